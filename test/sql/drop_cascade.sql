-- A command drops a thermos table only if it names the table, its schema, its owner or
-- the extension.  Each \c starts a session that has not loaded the library.
SET client_min_messages = warning;
CREATE ROLE regress_app;
CREATE ROLE regress_installer SUPERUSER;
CREATE SCHEMA billing;
CREATE TABLE billing.invoice (id int PRIMARY KEY) USING thermos;
INSERT INTO billing.invoice VALUES (1);
CREATE VIEW billing.state AS
SELECT extnamespace::regnamespace AS schema, extowner = 10 AS is_bootstrap_superusers,
       (SELECT count(*) FROM pg_class WHERE relname = 'invoice') AS invoice_tables
FROM pg_extension WHERE extname = 'thermos';

-- Nothing but its schema holds the extension up: no language, and no system view.
WITH ours (classid, objid) AS (
    SELECT classid, objid FROM pg_depend, pg_extension e
    WHERE (refclassid, refobjid, deptype) = (e.tableoid, e.oid, 'e') AND extname = 'thermos'
    UNION SELECT tableoid, oid FROM pg_extension WHERE extname = 'thermos'
    UNION SELECT tableoid, oid FROM pg_rewrite WHERE ev_class = 'pg_stat_thermos'::regclass)
SELECT DISTINCT pg_describe_object(refclassid, refobjid, 0)
FROM ours JOIN pg_depend USING (classid, objid)
WHERE (refclassid, refobjid) NOT IN (TABLE ours);

BEGIN;
DROP EXTENSION plpgsql CASCADE;
DROP VIEW pg_stats CASCADE;
SELECT FROM billing.invoice;
ROLLBACK;

-- A framework drops every view in public, whoever owns it.
GRANT CREATE ON SCHEMA public TO regress_app;
\c
SET ROLE regress_app;
CREATE VIEW theirs AS SELECT 1;
SELECT 'DROP VIEW ' || string_agg(viewname, ', ' ORDER BY viewname) || ' CASCADE'
FROM pg_views WHERE schemaname = 'public' \gexec
DROP VIEW IF EXISTS public.pg_stat_thermos, nowhere.nothing;
SELECT viewname FROM pg_views WHERE schemaname = 'public';

-- One who may not drop the schema moves nothing.
DROP SCHEMA public CASCADE;
RESET ROLE;
TABLE billing.state;

-- An application starts afresh, and the extension's names still work.
ALTER SCHEMA public OWNER TO regress_app;
CREATE TABLE scratch (id int) USING thermos;
\c
SET session_replication_role = replica;
SET ROLE regress_app;
DROP SCHEMA public CASCADE;
RESET ROLE;
RESET session_replication_role;
TABLE billing.state;
CREATE SCHEMA public AUTHORIZATION regress_app;
CREATE EXTENSION IF NOT EXISTS thermos;
CREATE TABLE scratch (id int) USING heap;
SELECT thermos_convert('scratch');
SELECT relname FROM pg_stat_thermos ORDER BY 1;
SELECT count(*) FROM thermos_advise();

-- The same through the schema's owner, and from inside a function.
ALTER EXTENSION thermos SET SCHEMA public;
SELECT count(*) FROM public.pg_stat_thermos;
\c
DO $$ BEGIN DROP OWNED BY regress_app CASCADE; END $$;
TABLE billing.state;

-- A command that names the extension does drop the tables, also from a function.
\c
BEGIN;
DO $$ BEGIN DROP EXTENSION thermos CASCADE; END $$;
SELECT to_regclass('billing.invoice');
ROLLBACK;

-- The role that installed the extension leaves.
ALTER TABLE billing.invoice SET ACCESS METHOD heap;
DROP EXTENSION thermos;
CREATE SCHEMA public;
SET ROLE regress_installer;
CREATE EXTENSION thermos;
CREATE TABLE installers (id int) USING thermos;
RESET ROLE;
ALTER TABLE billing.invoice SET ACCESS METHOD thermos;
BEGIN;
REASSIGN OWNED BY regress_installer TO regress_app;

-- An owner that is no superuser gets nothing of its own run with a superuser's rights.
SELECT proowner FROM pg_proc WHERE proname = 'thermos_before_drop';
GRANT ALL ON SCHEMA public TO regress_app;
SET LOCAL client_min_messages = warning;
SET LOCAL ROLE regress_app;
CREATE FUNCTION public.whoami() RETURNS name SECURITY DEFINER RETURN current_user;
ALTER EXTENSION thermos ADD FUNCTION public.whoami();
SAVEPOINT attempt;
DROP OWNED BY regress_app CASCADE;
ROLLBACK TO attempt;
SELECT public.whoami();
ROLLBACK;
BEGIN;
SET LOCAL client_min_messages = warning;
DROP OWNED BY regress_installer CASCADE;
SELECT *, to_regclass('installers') FROM billing.state;
SELECT count(*) FROM pg_init_privs, aclexplode(initprivs)
WHERE 'regress_installer'::regrole IN (grantor, grantee);
DROP ROLE regress_installer;
ROLLBACK;

-- Without the trigger, as before the extension is updated, such commands are refused.
ALTER EVENT TRIGGER thermos_before_drop DISABLE;
\c
SET client_min_messages = warning;
DROP SCHEMA public CASCADE;
\c
SET client_min_messages = warning;
DO $$ BEGIN DROP OWNED BY regress_installer CASCADE; END $$;
TABLE billing.state;

-- But not if each table has a reason of its own to go.
BEGIN;
DROP SCHEMA public, billing CASCADE;
ROLLBACK;
BEGIN;
DROP TABLE billing.invoice;
DROP SCHEMA public CASCADE;
ROLLBACK;
BEGIN;
ALTER TABLE billing.invoice OWNER TO regress_installer;
DROP OWNED BY regress_installer CASCADE;
TABLE billing.state;
ROLLBACK;

-- The trigger does not see a schema go with another extension.
ALTER EVENT TRIGGER thermos_before_drop ENABLE ALWAYS;
CREATE SCHEMA other;
CREATE EXTENSION pageinspect SCHEMA other;
ALTER EXTENSION pageinspect ADD SCHEMA public;
\c
SET client_min_messages = warning;
DROP EXTENSION pageinspect CASCADE;
TABLE billing.invoice;

DROP EXTENSION thermos CASCADE;
DROP ROLE regress_app, regress_installer;
