-- A statement adds its rows to a GIN index's pending list several at a time, and nobody misses
-- one (S9).
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/include/sorted.sql
SET client_min_messages = warning;
SELECT prefer('bitmap');

CREATE FUNCTION new_table(indexes text) RETURNS text LANGUAGE sql
RETURN on_both('DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, tags int[], doc jsonb);' || indexes);
CREATE FUNCTION load(first int, last int, id text DEFAULT 'g') RETURNS text LANGUAGE sql
RETURN format($$INSERT INTO t SELECT %s, CASE g %% 10 WHEN 0 THEN NULL WHEN 1 THEN '{}' ELSE ARRAY[g, -1] END,
                jsonb_build_object('kind', g %% 3) FROM generate_series(%s, %s) g$$, id, first, last);
CREATE FUNCTION found() RETURNS text LANGUAGE sql
RETURN on_both($$SELECT concat_ws(' ', (SELECT count(*) FROM t WHERE tags @> '{-1}'),
                                       (SELECT count(*) FROM t WHERE tags = '{}'),
                                       (SELECT count(*) FROM t WHERE tags && '{15, 99, 150}'),
                                       (SELECT count(*) FROM t WHERE doc @> '{"kind": 1}'))$$)
       || ', ' || state_of('t');

-- How often the pending list has been added to.
CREATE FUNCTION additions(index text) RETURNS bigint LANGUAGE sql
RETURN (gin_metapage_info(get_raw_page(index, 0))).n_pending_tuples;

SELECT new_table('CREATE INDEX t_tags ON t USING gin (tags); CREATE INDEX t_doc ON t USING gin (doc);
                  CREATE INDEX t_both ON t USING gin (tags, doc jsonb_path_ops)');
SELECT on_both(load(1, 16)), additions('heap.t_tags'), additions('thermos.t_tags');
SELECT on_both(load(17, 116)), additions('heap.t_tags'), additions('thermos.t_tags');
SELECT found();

-- Btrees are held too once the statement is large.  The list is emptied on the way.
SET gin_pending_list_limit = 64;
SELECT on_both(load(117, 3000));
SELECT found();
SELECT on_both($$UPDATE t SET tags = tags || 15, doc = doc || '{"kind": 1}' WHERE id <= 60$$);
SELECT on_both(load(2950, 3050) || ' ON CONFLICT (id) DO UPDATE SET tags = ''{99}''');
SELECT on_both(copy_of('t', $$SELECT g, '{-1}', '[]' FROM generate_series(4001, 4050) g$$));
SELECT found();
RESET gin_pending_list_limit;

-- Some rows have more entries than a batch takes, and some more than a page.
SELECT on_both($$INSERT INTO t SELECT g, ARRAY(SELECT generate_series(-1, g % 7 * g % 5 * 200))
                 FROM generate_series(5001, 5060) g$$);
SELECT found();
VACUUM heap.t, thermos.t;
SELECT found();

-- A key that is too long fails at its own row, before the duplicate that follows.
SELECT new_table('CREATE INDEX t_words ON t USING gin (string_to_array(doc ->> 0, '' ''))');
SELECT left(on_both($$INSERT INTO t SELECT least(g, 50), NULL, jsonb_build_array(
                          (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 1 + 200 * (g = 50)::int) n))
                      FROM generate_series(1, 51) g$$), 20);

-- A function reads the table in mid-statement.  Then it adds rows of its own, and undoes that.
CREATE FUNCTION read_at(id int) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    IF id = 40 THEN
        PERFORM set_config('test.result', count(*)::text, false) FROM t WHERE tags @> '{-1}';
    END IF;
    RETURN id;
END $$;
CREATE FUNCTION undo_at(id int) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    IF id = 140 THEN
        EXECUTE load(1001, 1050, 'g + 0 / (1050 - g)');
    END IF;
    RETURN id;
EXCEPTION WHEN division_by_zero THEN
    RETURN id;
END $$;
SELECT new_table('CREATE INDEX t_tags ON t USING gin (tags)');
SELECT on_both(format($$WITH added AS (%s RETURNING id)
                        SELECT current_setting('test.result') FROM added WHERE id = 50$$, load(1, 50, 'read_at(g)')));
SELECT on_both(load(101, 150, 'undo_at(g)'));
VACUUM heap.t, thermos.t;
SELECT on_both(load(201, 260));
SELECT found();

-- These indexes get each row's entries at once: one has no pending list, and the other's keys
-- are compared by functions that could be a user's.
CREATE TYPE pair AS (a int, b int);
SELECT new_table('CREATE INDEX t_tags ON t USING gin (tags) WITH (fastupdate = off);
                  CREATE INDEX t_pairs ON t USING gin ((ARRAY[(id, id)::pair]))');
SELECT on_both(load(1, 100)), additions('thermos.t_tags'), additions('thermos.t_pairs');

-- An index that is created later is noticed, and the setting turns all this off.
SELECT new_table('');
SELECT on_both(load(1, 100));
CREATE INDEX t_tags ON thermos.t USING gin (tags);
SELECT on_both(load(101, 200)), additions('thermos.t_tags') < 30;
VACUUM thermos.t;
SET thermos.sort_index_writes = off;
SELECT on_both(load(201, 300)), additions('thermos.t_tags');
