-- A program that uses all that docs/reference.md of release 0.1 offers.  Its output must
-- stay what that release prints.  It needs the extension in public, and leaves nothing.
\set VERBOSITY sqlstate
SET client_min_messages = warning;
CREATE SCHEMA program;
CREATE ROLE visitor;
GRANT ALL ON SCHEMA program TO visitor;
SET search_path = program, public;

\echo settings
SET ROLE visitor;
SET thermos.warm_updates = off;
SET thermos.batch_loads = off;
SET thermos.freeze_on_load = off;
SET thermos.eager_freeze = off;
SET thermos.trust_index_functions = on;
SET thermos.compact_freeze = on;
SET thermos.settle = off;
RESET ROLE;
SET thermos.trust_index_functions = on;
SET thermos.compact_freeze = off;
SET thermos.settle = off;
SELECT name, vartype, unit, context FROM pg_settings
WHERE name IN ('thermos.warm_updates', 'thermos.trust_index_functions', 'thermos.batch_loads',
               'thermos.freeze_on_load', 'thermos.eager_freeze', 'thermos.compact_freeze',
               'thermos.settle', 'thermos.settle_delay', 'thermos.wal_resource_id',
               'thermos.stats_max_tables')
ORDER BY name COLLATE "C";
RESET thermos.warm_updates;
RESET thermos.batch_loads;
RESET thermos.freeze_on_load;
RESET thermos.eager_freeze;

\echo the access method
CREATE TABLE named (id int PRIMARY KEY, k int) USING thermos WITH (fillfactor = 30);
CREATE MATERIALIZED VIEW summary USING thermos AS SELECT 1 AS one;
SET default_table_access_method = thermos;
CREATE TABLE by_default (id int);
RESET default_table_access_method;
CREATE TABLE rewritten (id int);
ALTER TABLE rewritten SET ACCESS METHOD thermos;
SELECT relid::regclass, schemaname, relname FROM public.pg_stat_thermos
WHERE schemaname = 'program' ORDER BY relname COLLATE "C";

\echo advice
CREATE TABLE orders (id int PRIMARY KEY, a int, b int, note text) WITH (fillfactor = 30);
CREATE INDEX ON orders (a);
CREATE INDEX ON orders (b);
INSERT INTO orders SELECT g, g, g FROM generate_series(1, 20) g;
UPDATE orders SET a = -a;
SELECT pg_stat_force_next_flush();
SET ROLE visitor;
SELECT relation, entries_avoidable, reason IS NOT NULL, obstacles, sql
FROM thermos_advise() WHERE relation = 'orders'::regclass;
RESET ROLE;
SELECT sql FROM thermos_advise() WHERE relation = 'orders'::regclass \gexec

\echo statistics
UPDATE orders SET note = 'hot' WHERE id = 1;
UPDATE orders SET a = 0 WHERE id = 2;
UPDATE orders SET id = -id WHERE id = 3;
SELECT hot_updates, warm_updates, ordinary_updates, not_warm_index, not_warm_page_full,
       not_warm_old_snapshot, entries_avoided, stale_entries_met, stale_entries_removed,
       chains_certified, pages_born_frozen, pages_settled, pages_frozen_by_vacuum,
       stats_since IS NOT NULL
FROM pg_stat_thermos WHERE relname = 'orders';
SELECT table_len, tuple_count, tuple_len, tuple_percent > 0, dead_tuple_count, dead_tuple_len,
       dead_tuple_percent > 0, free_space, free_percent > 0, suspect_count
FROM public.thermos_bloat(relation => 'orders');
SELECT index, tid, fault, detail FROM public.thermos_check(relation => 'orders');
SELECT public.pg_stat_thermos_reset(relation => 'orders');
SELECT warm_updates FROM public.pg_stat_get_thermos(relid => 'orders'::regclass);
SELECT pg_stat_thermos_reset();

\echo refusals
CREATE VIEW a_view AS SELECT 1;
SELECT thermos_convert('a_view');
SELECT thermos_check('a_view');
SELECT thermos_convert('pg_class');
SELECT thermos_revert('orders') FROM orders;
BEGIN READ ONLY;
SELECT thermos_revert('orders');
ROLLBACK;
BEGIN;
UPDATE orders SET a = 1 WHERE id = 1;
SELECT thermos_revert('orders');
ROLLBACK;
SET ROLE visitor;
SELECT thermos_revert('orders');
SELECT thermos_check('orders');
SELECT thermos_bloat('orders');
SELECT pg_stat_thermos_reset();
RESET ROLE;

\echo back and forth, from another schema
CREATE TABLE tree (id int) PARTITION BY RANGE (id);
CREATE TABLE leaf PARTITION OF tree DEFAULT;
CREATE SCHEMA elsewhere;
ALTER EXTENSION thermos SET SCHEMA elsewhere;
SET lock_timeout = '100s';
SELECT elsewhere.thermos_revert(relation => 'orders'::regclass);
SELECT elsewhere.thermos_convert(relation => 'tree'::regclass);
BEGIN;
SELECT elsewhere.thermos_convert('orders');
ROLLBACK;
SELECT relname FROM elsewhere.pg_stat_thermos WHERE relname IN ('orders', 'leaf');
SELECT count(*) >= 0 FROM elsewhere.thermos_advise();
ALTER EXTENSION thermos SET SCHEMA public;

DROP SCHEMA program, elsewhere CASCADE;
DROP ROLE visitor;
