-- Keys that are equal but differ in their bytes: scans find the row, and its own bytes.
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/include/warm.sql

-- Takes one row through the values, and tells what each update did and what scans see.
CREATE FUNCTION journey(type text, opclass text, VARIADIC keys text[]) RETURNS SETOF text
LANGUAGE plpgsql AS $$
DECLARE
    key text;
    outcome text;
BEGIN
    EXECUTE format('CREATE TABLE t (id int PRIMARY KEY, k %s) WITH (fillfactor = 30)', type);
    EXECUTE format('CREATE INDEX t_k ON t (k %s)', opclass);
    EXECUTE format('INSERT INTO t VALUES (1, %L)', keys[1]);
    FOREACH key IN ARRAY keys[2:] LOOP
        outcome := effect('t', format('UPDATE t SET k = %L', key));
        RETURN NEXT format('[%s] %s: %s, %s', key, outcome,
            by_every_plan(format('SELECT k FROM t WHERE k%s = %L',
                                 CASE WHEN opclass LIKE 'bpchar%' THEN '::bpchar' END, key)),
            by_every_plan('SELECT k FROM t WHERE k IS NOT NULL'));
    END LOOP;
    RETURN NEXT verdict('t');
    DROP TABLE t;
END $$;

-- The first update is to an equal key.  The third comes back to a key that equals a
-- stale entry, and the last to one that is identical with it.
SELECT journey('bpchar', '', 'a', 'a ', 'b', 'a', 'c', 'a');
SELECT journey('varchar', 'bpchar_pattern_ops', 'a', 'a ', 'b', 'a', 'c', 'a');
SELECT journey('numeric', '', '1.0', '1.00', '2', '1.0', '3', '1.0');
SELECT journey('float8', '', '0', '-0', 'NaN', '0', '3', '0');
SELECT journey('float4', '', '0', '-0', 'NaN', '0', '3', '0');
SELECT journey('interval', '', '1 day', '24 hours', '2 days', '1 day', '3 days', '1 day');
SELECT journey('jsonb', '', '[1.0]', '[1.00]', '[2]', '[1.0]', '[3]', '[1.0]');
SELECT journey('numeric[]', '', '{1.0}', '{1.00}', '{2}', '{1.0}', '{3}', '{1.0}');
SELECT journey('numrange', '', '[1.0,)', '[1.00,)', '[2,)', '[1.0,)', '[3,)', '[1.0,)');

-- A nondeterministic collation goes the same way, on a server that has ICU.
DO $$
DECLARE
    told text;
BEGIN
    SET LOCAL client_min_messages = warning;
    IF EXISTS (SELECT FROM pg_collation WHERE collname = 'und-x-icu') THEN
        CREATE COLLATION caseless
            (provider = icu, locale = '@colStrength=secondary', deterministic = false);
        told := array_to_string(ARRAY(
            SELECT journey('text COLLATE caseless', '', 'a', 'A', 'b', 'a', 'c', 'a')), '; ');
        DROP COLLATION caseless;
        ASSERT told = '[A] new chain, t_k +1, t_pkey +1: (A), (A); [b] same chain, t_k +1: (b), (b); '
                      '[a] new chain, t_k +1, t_pkey +1: (a), (a); [c] same chain, t_k +1: (c), (c); '
                      '[a] same chain: (a), (a); sound', told;
    END IF;
END $$;

-- An expression whose results are equal but not identical.
CREATE TABLE priced (id int PRIMARY KEY, price numeric);
CREATE INDEX priced_double ON priced ((price * 2));
INSERT INTO priced VALUES (1, 1.0);
SELECT effect('priced', 'UPDATE priced SET price = 2');
SELECT effect('priced', 'UPDATE priced SET price = 1.00');
SELECT by_every_plan('SELECT price * 2 FROM priced WHERE price * 2 > 0'), verdict('priced');

-- The equal entry was left by an update that rolled back.
BEGIN;
SELECT effect('priced', 'UPDATE priced SET price = 5.0');
ROLLBACK;
UPDATE priced SET price = 5.00;
SELECT by_every_plan('SELECT price * 2 FROM priced WHERE price * 2 > 0'), verdict('priced');

DROP TABLE priced;
DROP FUNCTION journey;
