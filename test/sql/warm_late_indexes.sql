-- An UPDATE, MERGE or upsert opens its indexes when a row first needs them, and no entry is lost by that.
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/include/warm.sql

CREATE TABLE late (id int PRIMARY KEY, k int, j int, v int) WITH (fillfactor = 30);
CREATE INDEX ON late (k);
CREATE INDEX late_j ON late (j);
INSERT INTO late SELECT i, i, i, 0 FROM generate_series(1, 4) i;

CREATE FUNCTION is_locked(index regclass) RETURNS boolean LANGUAGE sql AS $$
    SELECT EXISTS (SELECT FROM pg_locks WHERE relation = index AND pid = pg_backend_pid())
$$;
SET plan_cache_mode = force_generic_plan;
SET debug_discard_caches = 0; -- Planning again would lock every index.
PREPARE change(int, int) AS
UPDATE late SET k = k + 10, id = id + $2 WHERE id = $1 RETURNING is_locked('late_j');
EXECUTE change(0, 0);
EXECUTE change(1, 0);
EXECUTE change(1, 10);
RESET debug_discard_caches;

-- WARM for the first rows, and then heap's path.
SELECT effect('late', 'UPDATE late SET k = k + 100, id = CASE id WHEN 4 THEN 14 ELSE id END');
UPDATE late SET k = k + 100, id = CASE id WHEN 14 THEN 2 ELSE id END;

-- Statements inside it keep to their own indexes, and one that fails takes none with it.
CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    BEGIN
        MERGE INTO late USING (SELECT) s ON id = 11 WHEN MATCHED THEN UPDATE SET id = 12;
        UPDATE late SET id = 13 WHERE id = 12;
        INSERT INTO late VALUES (99, 99, 99, 0);
        RAISE division_by_zero;
    EXCEPTION WHEN division_by_zero THEN
        RETURN NEW;
    END;
END $$;
CREATE TRIGGER meddle BEFORE UPDATE ON late FOR EACH ROW WHEN (OLD.id < 4) EXECUTE FUNCTION meddle();
UPDATE late SET id = id + 20 WHERE id < 4;
SELECT by_every_plan('SELECT id, j FROM late WHERE j > 0'), verdict('late');

-- From 16 on, an update that stays in its chain can still leave a summary to the executor.
CREATE INDEX ON late USING brin (v);
UPDATE late SET k = k + 1, v = 1000 WHERE id = 11;
SELECT by_every_plan('SELECT id FROM late WHERE v = 1000');

-- A row that moves to a partition which the statement also updates.
CREATE TABLE parted (id int, k int, j int) PARTITION BY RANGE (id);
CREATE TABLE parted_low PARTITION OF parted FOR VALUES FROM (0) TO (10);
CREATE TABLE parted_high PARTITION OF parted FOR VALUES FROM (10) TO (20);
CREATE INDEX ON parted (k);
CREATE INDEX ON parted (j);
INSERT INTO parted VALUES (1, 1, 1), (11, 11, 11);
UPDATE parted SET k = k + 1, id = id % 10;
SELECT by_every_plan('SELECT id FROM parted WHERE j > 0'), verdict('parted_low');

-- Runs a statement from a plan that is cached, and says whether it had the index open at its end.
CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('test.opened', is_locked(current_setting('test.index')::regclass)::text, false);
    RETURN NULL;
END $$;
CREATE PROCEDURE try(index text, statement text, INOUT opened text DEFAULT NULL)
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('test.index', index, false), set_config('test.opened', 'unknown', false);
    EXECUTE 'PREPARE tried AS ' || statement;
    EXECUTE 'EXPLAIN EXECUTE tried';
    COMMIT;
    EXECUTE 'EXECUTE tried';
    opened := current_setting('test.opened');
    DEALLOCATE tried;
END $$;
CREATE TRIGGER look AFTER UPDATE ON parted EXECUTE FUNCTION look();
SET debug_discard_caches = 0;

-- Partitions, and an update inside WITH.
CALL try('parted_low_j_idx', 'UPDATE parted SET k = k + 1');
CALL try('parted_low_j_idx', 'WITH u AS (UPDATE parted SET k = k + 1 RETURNING 1) TABLE u');
CALL try('parted_high_j_idx', 'UPDATE parted SET id = id + 10 WHERE j + 0 = 11');

-- MERGE, whose inserts need every index, in whichever partition.
CALL try('parted_low_j_idx', $$
    MERGE INTO parted USING (VALUES (1), (11)) s (n) ON id = n
    WHEN MATCHED THEN UPDATE SET k = k + 1 WHEN NOT MATCHED THEN INSERT VALUES (n, n, n) $$);
CALL try('parted_low_j_idx', $$
    MERGE INTO parted USING (VALUES (1), (2), (12)) s (n) ON id = n
    WHEN MATCHED THEN UPDATE SET k = k + 1 WHEN NOT MATCHED THEN INSERT VALUES (n, n, n) $$);
SELECT by_every_plan('SELECT id, k FROM parted WHERE j > 0'), verdict('parted_low'), verdict('parted_high');

-- An upsert opens its arbiter, and the others for a new row or an ordinary update.
CREATE TABLE upserted (id int, code int UNIQUE, k int, j int);
CREATE INDEX ON upserted (k);
ALTER TABLE upserted ADD PRIMARY KEY (id);
CREATE INDEX upserted_j ON upserted (j);
CREATE TRIGGER look AFTER UPDATE ON upserted EXECUTE FUNCTION look();
INSERT INTO upserted VALUES (1, 1, 1, 1);
CALL try('upserted_j', 'INSERT INTO upserted VALUES (1, 1, 2, 1) ON CONFLICT (id) DO UPDATE SET k = excluded.k');
CALL try('upserted_j', 'INSERT INTO upserted VALUES (1, 1, 3, 1), (2, 2, 2, 2) ON CONFLICT (id) DO UPDATE SET k = excluded.k');
CALL try('upserted_j', 'INSERT INTO upserted VALUES (1, 3, 3, 1) ON CONFLICT (id) DO UPDATE SET code = excluded.code');
INSERT INTO upserted VALUES (4, 2, 4, 4) ON CONFLICT (id) DO UPDATE SET k = excluded.k;
INSERT INTO upserted VALUES (1, 2, 4, 4) ON CONFLICT (id) DO UPDATE SET code = excluded.code;
INSERT INTO upserted VALUES (5, 5, 5, 5), (5, 6, 6, 6) ON CONFLICT (id) DO UPDATE SET k = excluded.k;
SELECT by_every_plan('SELECT * FROM upserted WHERE j > 0'), verdict('upserted');
RESET debug_discard_caches;

DROP TABLE late, parted, upserted;
DROP ROUTINE is_locked, meddle, look, try;
