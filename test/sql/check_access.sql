-- Who may run thermos_check, on what, and with whose rights.
CREATE ROLE regress_check_owner;
CREATE ROLE regress_check_reader;
CREATE SCHEMA checked AUTHORIZATION regress_check_owner;
GRANT USAGE ON SCHEMA checked TO regress_check_reader;
SET search_path = checked, public;
SET ROLE regress_check_owner;

CREATE FUNCTION as_owner(k int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    IF current_user <> 'regress_check_owner' THEN
        RAISE 'run by %', current_user;
    END IF;
    RETURN k / current_setting('check_test.divisor')::int;
END $$;
SET check_test.divisor = 1;
CREATE TABLE t (id int PRIMARY KEY, k int) USING thermos;
CREATE INDEX ON t (as_owner(k));
INSERT INTO t VALUES (1, 10), (2, 20);
CREATE VIEW v AS SELECT 1;
CREATE MATERIALIZED VIEW unfilled USING thermos AS SELECT 1 WITH NO DATA;
CREATE TEMP TABLE empty (id int PRIMARY KEY) USING thermos;

SELECT * FROM thermos_check('t');
SELECT * FROM thermos_check('unfilled');
SELECT * FROM thermos_check('empty');
SELECT * FROM thermos_check('v');
SELECT * FROM thermos_check('t_pkey');
SELECT * FROM thermos_check(0);

-- A sequence has heap's pages, but is a table to none of the functions.
CREATE SEQUENCE s;
SELECT * FROM thermos_check('s');
SELECT * FROM thermos_bloat('s');
SELECT thermos_convert('s');
SELECT thermos_revert('s');

-- It takes the right to read every row.
SET ROLE regress_check_reader;
SELECT * FROM thermos_check('t');
RESET ROLE;
GRANT SELECT (id) ON t TO regress_check_reader;
SET ROLE regress_check_reader;
SELECT * FROM thermos_check('t');
RESET ROLE;
GRANT SELECT ON t TO regress_check_reader;
SET ROLE regress_check_reader;
SELECT * FROM thermos_check('t');
SELECT current_user;
RESET ROLE;
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
SET ROLE regress_check_reader;
SELECT * FROM thermos_check('t');
RESET ROLE;

-- A function that is not immutable after all leaves entries that are not the rows'.
SET check_test.divisor = 2;
SELECT index, tid, fault FROM thermos_check('t');
-- Its errors are not damage.
SET check_test.divisor = 0;
\set SHOW_CONTEXT never
SELECT * FROM thermos_check('t');
SET check_test.divisor = 1;

-- Neither our own changes nor the rows of a column that was never added are faults.
SET ROLE regress_check_owner;
BEGIN;
ALTER TABLE t ADD COLUMN extra int;
INSERT INTO t VALUES (3, 30, 1);
ROLLBACK;
BEGIN;
UPDATE t SET k = k + 1;
INSERT INTO t VALUES (4, 40);
SELECT * FROM thermos_check('t');
COMMIT;

-- Nor is it one that nbtree gives a row the trailing blanks of an equal key.
CREATE TABLE padded (id int, k bpchar) USING thermos;
INSERT INTO padded VALUES (1, 'a'), (2, 'b'), (3, 'a');
CREATE INDEX ON padded (k);
CREATE INDEX ON padded (id);
UPDATE padded SET k = 'a ' WHERE id = 2;
SELECT * FROM thermos_check('padded');

RESET ROLE;
SET client_min_messages = warning;
DROP OWNED BY regress_check_owner, regress_check_reader CASCADE;
DROP ROLE regress_check_owner, regress_check_reader;
