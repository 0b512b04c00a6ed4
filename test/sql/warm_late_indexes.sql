-- An UPDATE opens its indexes when a row first needs them, and no entry is lost by that.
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

DROP TABLE late, parted;
DROP FUNCTION is_locked, meddle;
