-- What the statements of perl/RandomDdl.pm call.  Both twin servers get all of it.
--
-- These are procedures, so that one text serves in psql and in PL/pgSQL.  They answer with
-- INFO messages, which the test compares.
\ir warm.sql
SET client_min_messages = warning;
SET allow_in_place_tablespaces = on;
CREATE TABLESPACE elsewhere LOCATION '';
CREATE ROLE other_owner SUPERUSER;
CREATE SCHEMA other_schema;
-- SET ACCESS METHOD to this and back rewrites a table on both servers, whichever it had.
CREATE ACCESS METHOD other_heap TYPE TABLE HANDLER heap_tableam_handler;
CREATE DOMAIN natural_number AS int CHECK (VALUE >= 0);

CREATE FUNCTION tests_thermos() RETURNS boolean STABLE LANGUAGE sql
RETURN current_setting('default_table_access_method') <> 'heap';

-- Long enough to be TOASTed, and short enough for a btree.
CREATE FUNCTION noise(n int) RETURNS text IMMUTABLE PARALLEL SAFE LANGUAGE sql
RETURN (SELECT string_agg(md5((n + i)::text), '') FROM generate_series(1, 70) i);

CREATE FUNCTION bucket(n bigint) RETURNS int IMMUTABLE PARALLEL SAFE LANGUAGE plpgsql
AS 'BEGIN RETURN n / 2; END';

CREATE FUNCTION turn_j() RETURNS trigger LANGUAGE plpgsql
AS 'BEGIN NEW.j := NEW.j % 3 + 1; RETURN NEW; END';

-- A view that reads through this keeps nobody from altering or dropping the table.
CREATE FUNCTION rows_in(name text)
RETURNS TABLE (id int, p int, k int, j int, word text, tags int[], big text, v int)
STABLE LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE 'SELECT id, p, k::int, j::int, word::text, tags, big, v FROM ' || name;
END $$;

CREATE PROCEDURE run(statement text) LANGUAGE plpgsql AS 'BEGIN EXECUTE statement; END';

-- For COPY ... FROM 'rows'.
CREATE PROCEDURE write_rows(query text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('COPY (%s) TO %L', query, current_setting('data_directory') || '/rows');
END $$;

CREATE FUNCTION other_tablespace(name regclass) RETURNS text STABLE LANGUAGE sql
RETURN (SELECT CASE reltablespace WHEN 0 THEN 'elsewhere' ELSE 'pg_default' END FROM pg_class WHERE oid = name);

-- For ALTER TABLE ... OF.
CREATE PROCEDURE create_type_like(name regclass) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE (SELECT format('CREATE TYPE shape AS (%s)',
                           string_agg(attname || ' ' || format_type(atttypid, atttypmod) ||
                                      CASE attcollation WHEN 0 THEN ''
                                          ELSE ' COLLATE ' || attcollation::regcollation END,
                                      ', ' ORDER BY attnum))
             FROM pg_attribute WHERE attrelid = name AND attnum > 0 AND NOT attisdropped);
END $$;

-- The statement, for the table's nth index among those that match.  Null if none does.
CREATE FUNCTION for_index(name regclass, pattern text, n int, statement text) RETURNS text
STABLE LANGUAGE sql AS $$
    SELECT format(statement, (array_agg(indexrelid::regclass ORDER BY indexrelid::regclass::text))
                             [1 + n % count(*)])
    FROM pg_index WHERE indrelid = name AND pg_get_indexdef(indexrelid) ~ pattern
    HAVING count(*) > 0
$$;

CREATE PROCEDURE on_index(name regclass, pattern text, n int, statement text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE coalesce(for_index(name, pattern, n, statement), '');
END $$;

CREATE PROCEDURE rebuild_indexes(name regclass) LANGUAGE plpgsql AS $$
DECLARE
    statement text;
BEGIN
    FOR statement IN SELECT CASE WHEN indisvalid THEN 'REINDEX' ELSE 'DROP' END ||
                            ' INDEX ' || indexrelid::regclass
                     FROM pg_index WHERE indrelid = name LOOP
        EXECUTE statement;
    END LOOP;
END $$;

-- Calls thermos_convert or thermos_revert, where there is thermos.  Their documented refusals
-- change nothing.  Both servers then hold the same lock, or fail to get it.
CREATE PROCEDURE change_method(function text, name text) LANGUAGE plpgsql AS $$
BEGIN
    BEGIN
        IF tests_thermos() THEN
            EXECUTE format('SELECT %s(%L::regclass)', function, name);
        END IF;
    EXCEPTION WHEN object_in_use OR active_sql_transaction OR lock_not_available THEN
    END;
    EXECUTE 'LOCK ' || name;
END $$;

CREATE FUNCTION digest(query text) RETURNS text STABLE LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE format('SELECT count(*) || '' rows, hash '' || coalesce(sum(hashtext(r::text)), 0)
                    FROM (%s) r', query) INTO result;
    RETURN result;
END $$;

-- A query is asked of a table that has an index which matches its pattern.  # is any number.
-- Bitmap scans go first, since the others can remove the stale entries that they pass.
CREATE TABLE index_queries (pattern text, query text, plans text[] DEFAULT '{bitmap, index-only, index}')
USING heap;
INSERT INTO index_queries VALUES
    ('btree \(id', 'SELECT id FROM @@ WHERE id >= 0'),
    ('btree \(k', 'SELECT k FROM @@ WHERE k >= # % 4'),
    ('btree \(j', 'SELECT j FROM @@ WHERE j <= 1 + # % 3'),
    ('btree \(word', 'SELECT length(word) FROM @@ WHERE word >= (1 + # % 2)::text'),
    ('btree \(big', 'SELECT left(big, 9) FROM @@ WHERE big IS NOT NULL'),
    ('WHERE \(k', 'SELECT v FROM @@ WHERE k < 3 AND v >= # % 2 * 50'),
    ('gist', 'SELECT span FROM @@ WHERE span @> 2 + # % 3');
INSERT INTO index_queries VALUES
    ('upper', 'SELECT id FROM @@ WHERE upper(word) >= (1 + # % 2)::text', '{bitmap, index}'),
    ('bucket', 'SELECT id FROM @@ WHERE bucket(k) >= # % 2', '{bitmap, index}'),
    ('hash', 'SELECT id FROM @@ WHERE j = 1 + # % 3', '{bitmap, index}'),
    ('gin', 'SELECT id FROM @@ WHERE tags && ARRAY[# % 5, (# + 1) % 5]', '{bitmap}'),
    ('gin', 'SELECT id FROM @@ WHERE tags && ARRAY[(# + 2) % 5, (# + 3) % 5, (# + 4) % 5]', '{bitmap}'),
    ('brin', 'SELECT id FROM @@ WHERE v > # % 100', '{bitmap}');

CREATE FUNCTION leaves(name regclass) RETURNS SETOF regclass STABLE LANGUAGE sql AS $$
    SELECT oid::regclass FROM pg_class
    WHERE relkind <> 'p' AND oid = ANY (name::oid || ARRAY(SELECT inhrelid FROM pg_inherits
                                                           WHERE inhparent = name))
$$;

-- With may_dangle, the indexes can have entries for rows that a rolled-back file took with it.
-- On heap too, only a bitmap scan copes with those: the others read beyond the table's end.
CREATE FUNCTION require_same_by_every_plan(query text, plans text[], may_dangle boolean) RETURNS void
STABLE LANGUAGE plpgsql AS $$
DECLARE
    plan text;
    expected text;
    got text;
BEGIN
    PERFORM prefer('sequential', true);
    expected := digest(query);
    FOREACH plan IN ARRAY CASE WHEN may_dangle THEN '{bitmap}' ELSE plans END LOOP
        PERFORM prefer(plan, true);
        got := digest(query);
        IF got <> expected THEN
            RAISE 'DIFFERENCE: % scan gives %, not %: %', plan, got, expected, query;
        END IF;
    END LOOP;
END $$;

-- A bit beyond the table's end does harm only later, once rows are put there.
CREATE FUNCTION require_sound(name regclass) RETURNS void STABLE LANGUAGE plpgsql AS $$
DECLARE
    fault text := (SELECT min(f::text) FROM thermos_check(name) f);
BEGIN
    SELECT coalesce(fault, min(format('%s has no page %s, but a map bit for it', leaf, block)))
    INTO fault
    FROM leaves(name) leaf, div(pg_relation_size(leaf), 8192) size,
         generate_series(size::bigint, size::bigint + 3) block, pg_visibility_map(leaf, block)
    WHERE all_visible;
    IF fault IS NOT NULL THEN
        RAISE 'DIFFERENCE: %', fault;
    END IF;
END $$;

-- Sums up the table's rows, read without an index.  Thermos must also get the same from its indexes.
CREATE FUNCTION contents(name text, n int, may_dangle boolean) RETURNS text STABLE LANGUAGE plpgsql
SET enable_seqscan = on SET enable_indexscan = off
SET enable_indexonlyscan = off SET enable_bitmapscan = off AS $$
DECLARE
    scan text := (ARRAY['', '', 'TABLESAMPLE system (100)',
                        $s$WHERE ctid BETWEEN '(0,0)' AND '(99999,0)'$s$])[1 + n % 4];
    result text := digest(format('SELECT tableoid::regclass, * FROM %s %s', name, scan));
    definitions text;
BEGIN
    IF tests_thermos() THEN
        SELECT string_agg(pg_get_indexdef(indexrelid), ' ') INTO definitions
        FROM pg_index WHERE indrelid = ANY (ARRAY(SELECT leaves(name::regclass)));
        PERFORM require_same_by_every_plan(replace(replace(query, '@@', name), '#', n::text), plans,
                                           may_dangle)
        FROM index_queries WHERE definitions ~ pattern;
        PERFORM require_sound(name::regclass) WHERE NOT may_dangle;
    END IF;
    RETURN name || ': ' || result;
END $$;

CREATE PROCEDURE look(name text, n int, may_dangle boolean DEFAULT false) LANGUAGE plpgsql AS $$
BEGIN
    RAISE INFO '%', contents(name, n, may_dangle);
END $$;

-- The cursor reads the table only when it is fetched from, with the snapshot that it had before.
CREATE PROCEDURE open_cursor(held refcursor, name text) LANGUAGE plpgsql AS $$
BEGIN
    OPEN held FOR SELECT contents(name, n, false) FROM generate_series(1, 1) n;
END $$;

CREATE PROCEDURE read_cursor(held refcursor) LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    FETCH held INTO result;
    CLOSE held;
    RAISE INFO '%', result;
END $$;

-- What the planner and autovacuum believe of each of the table's leaves, and what is so.
CREATE FUNCTION figures(name regclass) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    leaf regclass;
    plan json;
    actual bigint;
BEGIN
    FOR leaf IN SELECT l FROM leaves(name) l ORDER BY l::text LOOP
        EXECUTE format('EXPLAIN (FORMAT JSON) SELECT FROM ONLY %s', leaf) INTO plan;
        EXECUTE format('SELECT count(*) FROM ONLY %s', leaf) INTO actual;
        RETURN QUERY
        SELECT concat_ws(' ', 'table', leaf, 'rows', actual, 'reltuples', reltuples,
                         'planned', plan -> 0 -> 'Plan' ->> 'Plan Rows',
                         'n_live_tup', pg_stat_get_live_tuples(leaf),
                         'n_dead_tup', pg_stat_get_dead_tuples(leaf),
                         'n_tup_ins', pg_stat_get_tuples_inserted(leaf),
                         'n_ins_since_vacuum', pg_stat_get_ins_since_vacuum(leaf),
                         'vacuums', pg_stat_get_vacuum_count(leaf),
                         'entries', (SELECT coalesce(max(entries(i)), 0) FROM btrees(leaf) i))
        FROM pg_class WHERE oid = leaf;
    END LOOP;
END $$;
