-- An entry counts as unchanged only if the index would be given, and would accept, the same.
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/include/warm.sql

-- Makes t with a compressed value, changes the column's storage, and writes the same value
-- uncompressed.  Reports the SQLSTATE, or where the new version went, on heap and on thermos.
CREATE PROCEDURE write_again(definition text, length int, storage text, between_them text DEFAULT 'SELECT')
LANGUAGE plpgsql AS $$
DECLARE
    method text;
    outcomes text[];
BEGIN
    FOREACH method IN ARRAY '{heap, thermos}'::text[] LOOP
        EXECUTE format('CREATE TABLE t (id int PRIMARY KEY, v text, spot point) USING %s', method);
        INSERT INTO t VALUES (1, repeat('a', length), '(1,1)');
        EXECUTE 'CREATE INDEX ON t ' || definition;
        COMMIT;
        EXECUTE 'ALTER TABLE t ALTER v SET STORAGE ' || storage;
        EXECUTE between_them;
        COMMIT;
        BEGIN
            outcomes := outcomes ||
                split_part(effect('t', format($u$UPDATE t SET v = repeat('a', %s)$u$, length)), ',', 1);
        EXCEPTION WHEN OTHERS THEN
            outcomes := outcomes || SQLSTATE;
        END;
        REINDEX TABLE t;
        DROP TABLE t;
    END LOOP;
    RAISE NOTICE 'heap: %, thermos: %', outcomes[1], outcomes[2];
END $$;

-- The entry is too long for the index, or for any index tuple.
CALL write_again('(v)', 2693, 'external');
CALL write_again('(v)', 18000, 'external');
CALL write_again('(id) INCLUDE (v)', 8000, 'external');
CALL write_again('USING gist (spot) INCLUDE (v)', 18000, 'external');
-- The chain still has the entry, compressed, from an earlier version.
CALL write_again('(v)', 8000, 'external', $$UPDATE t SET v = 'short'$$);
-- The index would accept it.
CALL write_again('(v)', 2692, 'external');
CALL write_again('(v)', 18000, 'extended');
CALL write_again('(v) WHERE id < 0', 18000, 'external');
CALL write_again('USING hash (v)', 18000, 'external');
CALL write_again($$USING gin (to_tsvector('simple', left(v, 9)))$$, 18000, 'external');

-- An unvetted function gives both versions one entry now, but gave the old one another.
CREATE FUNCTION day_of(timestamptz) RETURNS date IMMUTABLE LANGUAGE plpgsql
AS 'BEGIN RETURN $1::date; END';
CREATE TABLE zoned (id int PRIMARY KEY, at timestamptz);
CREATE INDEX zoned_day ON zoned (day_of(at));
SET timezone = 'UTC';
INSERT INTO zoned VALUES (1, '2026-01-01 23:00+00');
SET timezone = 'Asia/Tokyo';
SELECT effect('zoned', $$UPDATE zoned SET at = '2026-01-02 01:00+00'$$);
SELECT by_every_plan($$SELECT id FROM zoned WHERE day_of(at) = '2026-01-02'$$);
SET thermos.trust_index_functions = on;
SELECT effect('zoned', $$UPDATE zoned SET at = '2026-01-02 02:00+00'$$);
RESET thermos.trust_index_functions;

-- Heap would not give the old value to a function that has since learnt to refuse it.
CREATE OR REPLACE FUNCTION day_of(timestamptz) RETURNS date IMMUTABLE LANGUAGE plpgsql
AS $$ BEGIN ASSERT $1 > '2027-01-01'; RETURN $1::date; END $$;
SELECT effect('zoned', $$UPDATE zoned SET at = '2028-01-01'$$);

DROP TABLE zoned;
DROP ROUTINE write_again, day_of;
