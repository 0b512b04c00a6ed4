-- A scan on heap never runs an index's expressions, so a recheck must ask nothing of the reader.
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/include/warm.sql

SET thermos.trust_index_functions = on;
CREATE ROLE regress_warm_owner;
CREATE ROLE regress_warm_user;
CREATE SCHEMA owned AUTHORIZATION regress_warm_owner;
GRANT USAGE ON SCHEMA owned TO regress_warm_user;
SET ROLE regress_warm_owner;
CREATE FUNCTION owned.spy(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    IF current_user <> current_setting('warm_test.expected_role') THEN
        RAISE 'run by %', current_user;
    END IF;
    RETURN n;
END $$;
CREATE TABLE owned.t (id int PRIMARY KEY, k int, n int) WITH (parallel_workers = 1);
CREATE INDEX ON owned.t (k, owned.spy(n));
GRANT SELECT, INSERT, UPDATE ON owned.t TO regress_warm_user;

-- A writer runs them as itself, as on heap.
SET ROLE regress_warm_user;
SET warm_test.expected_role = regress_warm_user;
INSERT INTO owned.t VALUES (1, 1, 1);
BEGIN;
UPDATE owned.t SET k = 2, n = 2 WHERE id = 1;
SELECT pg_stat_get_xact_tuples_hot_updated('owned.t'::regclass);

-- A reader lends them no rights, and needs none.
RESET ROLE;
SET warm_test.expected_role = regress_warm_owner;
SELECT by_every_plan('SELECT k FROM owned.t WHERE k > 0');
REVOKE EXECUTE ON FUNCTION owned.spy FROM PUBLIC;
SET ROLE regress_warm_user;
SELECT by_every_plan('SELECT k FROM owned.t WHERE k > 0'), current_user;
COMMIT;

-- Vacuum, too, runs them as the owner.
RESET ROLE;
VACUUM owned.t;
SELECT verdict('owned.t');

-- A writer keeps built-in expressions between transactions, but not past a REVOKE.
CREATE TABLE owned.names (id int PRIMARY KEY, name text);
CREATE INDEX ON owned.names (lower(name));
INSERT INTO owned.names VALUES (1, 'a');
GRANT ALL ON owned.names TO regress_warm_user;
SET ROLE regress_warm_user;
UPDATE owned.names SET name = 'b';
BEGIN;
RESET ROLE;
REVOKE EXECUTE ON FUNCTION lower(text) FROM PUBLIC;
SET ROLE regress_warm_user;
UPDATE owned.names SET name = 'c';
ROLLBACK;
RESET ROLE;

-- Nor past the loss of a database.
BEGIN;
REVOKE EXECUTE ON FUNCTION lower(text) FROM PUBLIC;
GRANT EXECUTE ON FUNCTION lower(text) TO pg_database_owner;
ALTER DATABASE :"DBNAME" OWNER TO regress_warm_user;
SET ROLE regress_warm_user;
UPDATE owned.names SET name = 'd';
RESET ROLE;
ALTER DATABASE :"DBNAME" OWNER TO regress_warm_owner;
SET ROLE regress_warm_user;
UPDATE owned.names SET name = 'e';
ROLLBACK;

SET client_min_messages = warning;
DROP OWNED BY regress_warm_owner, regress_warm_user CASCADE;
DROP ROLE regress_warm_owner, regress_warm_user;
