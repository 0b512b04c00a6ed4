-- All that a heap table does, a thermos table does alike while it has WARM chains.
-- It prepares transactions, so it is not for installcheck.
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/include/warm.sql

CREATE TABLE seen (n serial, method name DEFAULT current_schema, step text, result text) USING heap;

CREATE PROCEDURE see(step text, query text) LANGUAGE plpgsql AS $$
DECLARE
    result text := by_every_plan(query);
BEGIN
    INSERT INTO seen (step, result)
    SELECT step, concat_ws(' ', result, string_agg(f::text, ' '))
    FROM pg_class, thermos_check(oid) f
    WHERE relnamespace = current_schema::regnamespace AND relkind IN ('r', 'm');
END $$;

CREATE PROCEDURE see_outcome(step text, statement text) LANGUAGE plpgsql AS $$
BEGIN
    IF statement LIKE 'SELECT%' THEN
        INSERT INTO seen (step, result) VALUES (step, rows_of(statement));
    ELSE
        EXECUTE statement;
    END IF;
EXCEPTION WHEN integrity_constraint_violation THEN
    INSERT INTO seen (step, result) VALUES (step, SQLSTATE);
END $$;

CREATE PROCEDURE stir(t regclass) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('UPDATE %s SET k = k # 1 # (id & 2)', t);
    IF current_schema = 'thermos' AND NOT EXISTS (
        SELECT FROM pg_class
        WHERE (oid = t OR oid IN (SELECT relid FROM pg_partition_tree(t))) AND
              CASE WHEN relkind = 'r' THEN marks(oid) ~ 'S' END)
    THEN
        RAISE 'no WARM chain in %', t;
    END IF;
END $$;

\set ECHO none
SET client_min_messages = warning;
\set method heap
\i :tests/include/table_features.sql
\set method thermos
\i :tests/include/table_features.sql
\set ECHO all

SELECT step, CASE WHEN h.result = t.result AND h.result !~ 'WRONG|no rows' THEN 'as on heap'
                  ELSE format('%s, and on heap %s', t.result, h.result) END
FROM (SELECT * FROM seen WHERE method = 'heap') h
FULL JOIN (SELECT * FROM seen WHERE method = 'thermos') t USING (step)
ORDER BY h.n;

DROP SCHEMA heap, thermos CASCADE;
DROP TABLE seen;
DROP PROCEDURE see, see_outcome, stir;
