-- Every kind of large statement has its index entries sorted, and gives heap's result (S1 to S3).
-- The server writes and reads a file here, so this is not for installcheck.
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/include/sorted.sql

CREATE FUNCTION events(first int, last int)
RETURNS TABLE (id int, account int, kind text, token uuid, note text) LANGUAGE sql AS $$
    SELECT g, scattered(g, 200), 'kind ' || scattered(g, 4), md5(g::text)::uuid, ''
    FROM generate_series(first, last) g
$$;
CREATE FUNCTION create_events(options text) RETURNS text LANGUAGE sql RETURN on_both(
    'DROP TABLE IF EXISTS e;
     CREATE TABLE e (id int PRIMARY KEY, account int, kind text, token uuid, note text) ' || options || ';
     CREATE INDEX ON e (account, id); CREATE INDEX ON e (kind); CREATE INDEX ON e (token)');
SET client_min_messages = warning;
SELECT create_events('');

-- COPY also sorts a primary key that ascends.  Nothing else does for new keys.
SELECT sorting(copy_of('e', 'SELECT * FROM events(1, 4000)'));
SELECT sorting(copy_of('e', 'SELECT * FROM events(4001, 8000) ORDER BY token'));
SELECT sorting('INSERT INTO e SELECT * FROM events(8001, 12000)');
SELECT sorting('INSERT INTO e SELECT * FROM events(12001, 16000) ORDER BY token RETURNING id');
SELECT state_of('e');
SELECT pg_indexes_size('thermos.e') <= 1.1 * pg_indexes_size('heap.e');

-- An update that keeps the key holds the primary key's entries too.
SELECT sorting($$UPDATE e SET note = repeat('x', 100) WHERE id <= 5000$$);
SELECT sorting('UPDATE e SET id = -id WHERE id BETWEEN 5001 AND 9000');
SELECT sorting($$INSERT INTO e SELECT * FROM events(14001, 18000)
                 ON CONFLICT (id) DO UPDATE SET note = repeat('y', 100)$$);
SELECT sorting($$MERGE INTO e USING (SELECT * FROM events(16001, 20000) ORDER BY token) s ON e.id = s.id
                 WHEN MATCHED THEN UPDATE SET note = repeat('z', 100)
                 WHEN NOT MATCHED THEN INSERT VALUES (s.*)$$);
SELECT state_of('e');

-- Small statements are left alone, as is everything with the setting off.
SELECT sorting('INSERT INTO e SELECT * FROM events(20001, 20100)');
SET thermos.sort_index_writes = off;
SELECT sorting('INSERT INTO e SELECT * FROM events(20101, 21000)');
RESET thermos.sort_index_writes;

-- A duplicate is refused at heap's row: in the table, within the batch, and behind a held entry.
SELECT on_both(copy_of('e', 'SELECT * FROM events(30001, 30500) UNION ALL SELECT * FROM events(7, 7)'));
SELECT on_both('INSERT INTO e SELECT * FROM events(40700, 40700)');
SELECT on_both(copy_of('e', 'SELECT * FROM events(40001, 41000)'));
SELECT on_both(copy_of('e', 'SELECT * FROM events(50001, 50500) UNION ALL SELECT * FROM events(50500, 50600)'));
SELECT on_both($$UPDATE e SET note = repeat('u', 200), id = CASE id WHEN 2000 THEN 1500 ELSE id END
                 WHERE id IN (SELECT generate_series(1, 2000) ORDER BY 1)$$) ~ '^23505 .*1500';
SELECT on_both($$WITH moved AS (UPDATE e SET note = repeat('v', 200) WHERE id BETWEEN 1 AND 1000 RETURNING id)
                 INSERT INTO e SELECT 700 FROM moved OFFSET 900 RETURNING id$$);
SELECT state_of('e');

-- So is one that equals a leaf's high key, and whose live version is on a later leaf.
SELECT on_both($$CREATE TABLE u (id int, pad text DEFAULT repeat('x', 200), UNIQUE (id) INCLUDE (pad))$$);
SELECT count(on_both('DELETE FROM u; INSERT INTO u VALUES (5000)')) FROM generate_series(1, 100);
SELECT on_both($$INSERT INTO u VALUES (1, '')$$);
VACUUM heap.u, thermos.u;
SELECT on_both(copy_of('u', $$SELECT generate_series(4801, 5100), ''$$));

-- COPY writes no key early if a function could run meanwhile, as this one ends the holding.
CREATE FUNCTION run_utility(n int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RESET work_mem; RETURN n; END';
CREATE FUNCTION own_hash(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN run_utility(n); END';
CREATE OPERATOR CLASS own_ops FOR TYPE int USING hash AS OPERATOR 1 =, FUNCTION 1 own_hash(int);
CREATE FUNCTION do_nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
SELECT on_both('DROP TABLE u; CREATE TABLE u (id int PRIMARY KEY); ' || addition || ';'
               || copy_of('u', 'SELECT generate_series(1, 300)'))
FROM (VALUES ('CREATE INDEX ON u (own_hash(id))'), ('CREATE INDEX ON u USING hash (id own_ops)'),
             ('CREATE TRIGGER after AFTER INSERT ON u FOR EACH ROW WHEN (run_utility(NEW.id) < 0)
               EXECUTE FUNCTION do_nothing()')) v (addition);

-- Nor if there is a second constraint.
SELECT on_both('DROP TABLE u; CREATE TABLE u (id int PRIMARY KEY, n serial UNIQUE)');
SELECT sorting(copy_of('u', 'SELECT g, g FROM generate_series(1, 1000) g'));

-- An entry that is too large, and an expression that fails, do so at heap's row.
SELECT on_both('CREATE TABLE x (id int, body text); CREATE INDEX ON x (body); CREATE INDEX ON x ((1 / (id - 900)))');
SELECT on_both(copy_of('x', $$SELECT g, CASE g WHEN 700 THEN (SELECT string_agg(md5(n::text), '')
                              FROM generate_series(1, 100) n) ELSE '' END FROM generate_series(1, 1000) g$$));
SELECT on_both(copy_of('x', $$SELECT generate_series(1, 1000), ''$$));

-- A comparison that can fail, a deferred constraint and an exclusion constraint get their entries at once.
CREATE TYPE wrapped AS (place point);
SELECT on_both('CREATE TABLE y (id int, w wrapped[]); CREATE INDEX ON y (id, w)');
SELECT on_both(copy_of('y', $$SELECT least(g, 600), ARRAY[ROW('0,0')::wrapped] FROM generate_series(1, 1000) g$$));
SELECT on_both('CREATE TABLE d (id int UNIQUE DEFERRABLE, n int, EXCLUDE (n WITH =))');
SELECT sorting('INSERT INTO d SELECT g, g FROM generate_series(1, 1000) g');
SELECT sorting('UPDATE d SET id = id + 1');
SELECT on_both('UPDATE d SET id = least(id, 900)');
SELECT on_both('INSERT INTO d SELECT g, least(g, 2900) FROM generate_series(2001, 3000) g');

-- The row's lock says nothing of a unique index with an expression or a predicate.
SELECT on_both('CREATE TABLE p (id int, n int, live boolean); CREATE UNIQUE INDEX ON p ((n + 0)) WHERE live');
SELECT on_both('INSERT INTO p SELECT g, g, true FROM generate_series(1, 1000) g');
SELECT on_both('UPDATE p SET n = CASE id WHEN 900 THEN 950 ELSE -n END');

-- Partitions, with rows that move between them, and a foreign key to the table itself.
SELECT create_events('PARTITION BY HASH (id);
    CREATE TABLE e0 PARTITION OF e FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE e1 PARTITION OF e FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    ALTER TABLE e ADD FOREIGN KEY (account) REFERENCES e');
SELECT sorting(copy_of('e', 'SELECT * FROM events(0, 2999)'));
SELECT sorting('UPDATE e SET id = id + 10000 WHERE id >= 200');
SELECT state_of('e0'), state_of('e1');

-- The flush is part of the statement's node, and the statement logs far less than heap's.
SELECT create_events('');
CREATE FUNCTION wal_of(method text, OUT node numeric, OUT total numeric) LANGUAGE plpgsql AS $$
DECLARE
    start pg_lsn := pg_current_wal_insert_lsn();
    plan jsonb;
BEGIN
    EXECUTE format('EXPLAIN (ANALYZE, WAL, FORMAT JSON) INSERT INTO %I.e SELECT * FROM events(1, 5000)', method)
    INTO plan;
    node := plan -> 0 -> 'Plan' ->> 'WAL Bytes';
    total := pg_current_wal_insert_lsn() - start;
END $$;
BEGIN;
SELECT t.node > 0.9 * t.total, h.total > 1.5 * t.total, entries('thermos.e_token_idx')
FROM wal_of('heap') h, wal_of('thermos') t;
COMMIT;
SELECT wal_bytes_saved > 500000 FROM pg_stat_thermos WHERE relid = 'thermos.e'::regclass;
