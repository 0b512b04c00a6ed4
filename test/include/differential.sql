-- A thermos table t, its heap twin, and random things to do to them.
--
-- A writer changes t, and then the same rows of the twin in the same transaction.  So every
-- snapshot must see the same rows in both, and whatever does not raises "DIFFERENCE".
-- Values come from small sets, so that keys come back, and equal keys differ in their bytes.
-- Most episodes keep to three indexes, and all favour a few rows, so that sessions collide.
\ir warm.sql
SET client_min_messages = warning;
SELECT EXISTS (SELECT FROM pg_collation WHERE collname = 'und-x-icu') AS has_icu \gset
\if :has_icu
CREATE COLLATION caseless (provider = icu, locale = '@colStrength=secondary', deterministic = false);
\else
CREATE COLLATION caseless FROM "C";
\endif
CREATE FUNCTION bucket(n int) RETURNS int IMMUTABLE PARALLEL SAFE LANGUAGE plpgsql
AS 'BEGIN RETURN n / 2; END';

CREATE FUNCTION below(n int) RETURNS int LANGUAGE sql RETURN floor(random() * n);
CREATE FUNCTION one_of(VARIADIC choices text[]) RETURNS text LANGUAGE sql
RETURN choices[1 + below(cardinality(choices))];
CREATE FUNCTION nth(n int, choices text[]) RETURNS text IMMUTABLE PARALLEL SAFE LANGUAGE sql
RETURN choices[1 + n % cardinality(choices)];

-- Pairs of one size: compressed in the row, compressed in TOAST, and plain in TOAST.  Then short ones.
CREATE FUNCTION essay(n int) RETURNS text IMMUTABLE PARALLEL SAFE LANGUAGE sql
RETURN CASE n / 2 WHEN 0 THEN repeat('x', 2500)
                  WHEN 1 THEN (SELECT string_agg(repeat(md5(i::text), 2), '') FROM generate_series(1, 70) i)
                  WHEN 2 THEN (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 70) i)
                  ELSE '' END || n % 2;

-- In a value, # is any natural number.  A column's weight is its share of the updates.
CREATE TABLE columns (name text, type text, weight int, is_unique boolean, value text) USING heap;
INSERT INTO columns VALUES
    ('k',      'int',       12, false, '# % 7'),
    ('j',      'int',       5,  false, 'nullif(# % 4, 0)'),
    ('word',   'text',      8,  false, $$rpad((# % 23)::text, 180)$$),
    ('state',  'text',      8,  false, $$nth(#, '{ready, done, ready, NULL, held}')$$),
    ('c',      'int',       5,  false, '# % 5'),
    ('extra',  'int',       2,  false, '# % 2'),
    ('price',  'numeric',   4,  false, $$nth(#, '{1.0, 1.00, 2, 2.0, 3, NaN, NULL}')::numeric$$),
    ('ratio',  'float8',    4,  false, $$nth(#, '{0, -0, 1, NaN, 2, NULL}')::float8$$),
    ('nick',   'text COLLATE caseless', 4, false, $$nth(#, '{a, A, b, B, c}')$$),
    ('padded', 'bpchar',    3,  false, $$nth(#, '{a, "a ", b, "b  ", c}')::bpchar$$),
    ('label',  'name',      3,  false, $$nth(#, '{x, y, z}')::name$$),
    ('email',  'text',      5,  false, $$nth(#, '{a@x, A@x, b@x, B@X, c@x, NULL}')$$),
    ('n',      'int',       5,  false, '# % 6'),
    ('m',      'int',       6,  false, '# % 8'),
    ('big',    'text',      2,  false, $$repeat(nth(#, '{p, q, r}'), nth(# / 3, '{1, 2, 3, 2100}')::int)$$),
    ('doc',    'jsonb',     2,  false, $$jsonb_build_object('tags', ARRAY[(# / 70 % 3)::text], 'n', # % 9)$$),
    ('span',   'int4range', 1,  false, 'int4range(# % 3, 3)'),
    ('hashed', 'int',       1,  false, '# % 3'),
    ('at',     'int',       1,  false, '# % 100'),
    ('handle', 'text',      1,  true,  $$nth(#, '{h, H}') || id + # % 9 / 8$$),
    ('code',   'int',       1,  true,  'id + # % 4 / 3'),
    ('live',   'boolean',   1,  true,  '# % 5 = 0'),
    ('essay',  'text',      1,  false, 'essay(# % 11)'),
    ('v',      'int',       3,  false, '# % 1000');

SELECT format('CREATE TABLE twin (id int PRIMARY KEY, %s) USING heap',
              string_agg(name || ' ' || type, ', ' ORDER BY ctid))
FROM columns \gexec
CREATE TABLE t (LIKE twin INCLUDING INDEXES) USING thermos WITH (fillfactor = 35);
ALTER TABLE t ALTER big SET STORAGE external;

-- In a condition, {column} is one of that column's values.
CREATE TABLE all_indexes (name text, definition text, outputs text, conditions text[],
                          queries text[], number serial) USING heap;
INSERT INTO all_indexes VALUES
    ('t_k', 'INDEX t_k ON t (k)', 'k',
     ARRAY['k = {k}', 'k >= {k}', 'k IN ({k}, {k})']),
    ('t_pair', 'INDEX t_pair ON t (j DESC NULLS LAST, word)', 'j, trim(word)',
     ARRAY['j IS NULL', 'j = {j} AND word < {word}', '(j, word) > (coalesce({j}, 0), {word})']),
    ('t_word', 'INDEX t_word ON t (word) WITH (deduplicate_items = off)', 'trim(word)',
     ARRAY['word = {word}', 'word <= {word}']),
    ('t_ready', $$INDEX t_ready ON t (k, c) WHERE state = 'ready'$$, 'k, c',
     ARRAY[$$state = 'ready'$$, $$state = 'ready' AND c = {c}$$]),
    ('t_covering', 'INDEX t_covering ON t (c) INCLUDE (extra)', 'c, extra',
     ARRAY['c = {c}', 'c <= {c}']),
    ('t_price', 'INDEX t_price ON t (price)', 'price',
     ARRAY['price = {price}', 'price IS NOT NULL']),
    ('t_ratio', 'INDEX t_ratio ON t (ratio)', 'ratio',
     ARRAY['ratio = {ratio}', 'ratio >= 0']),
    ('t_nick', 'INDEX t_nick ON t (nick)', 'nick',
     ARRAY['nick = {nick}', 'nick >= {nick}']),
    -- Without INCLUDE, nbtree takes equal bpchars for identical.  On heap too, its posting lists
    -- then mix up trailing blanks, and its splits fail an assertion.
    ('t_padded', 'INDEX t_padded ON t (padded, label) INCLUDE (id)', 'padded, label',
     ARRAY['padded = {padded}', 'padded >= {padded} AND label = {label}']),
    ('t_email', 'INDEX t_email ON t (lower(email))', 'lower(email)',
     ARRAY['lower(email) = lower({email})', $$lower(email) > ''$$]),
    ('t_share', 'INDEX t_share ON t ((60 / n)) WHERE n <> 0', 'n',
     ARRAY['n <> 0 AND 60 / n > 14']),
    ('t_bucket', 'INDEX t_bucket ON t (bucket(m)) WHERE bucket(m) < 3', 'm',
     ARRAY['bucket(m) < 3', 'bucket(m) < 3 AND bucket(m) = {m} / 2']),
    ('t_big', 'INDEX t_big ON t (big)', 'left(big, 1), length(big)',
     ARRAY['big = {big}', $$big > 'q'$$]),
    ('t_tags', $$INDEX t_tags ON t USING gin ((doc -> 'tags'))$$, 'doc',
     ARRAY[$$doc -> 'tags' ? ({k} % 3)::text$$]),
    -- On heap too, GiST's index-only scans return dead rows that vacuum removes meanwhile.
    ('t_span', 'INDEX t_span ON t USING gist (span)', 'span',
     ARRAY['span @> {k} % 3 AND id >= 0']),
    ('t_hashed', 'INDEX t_hashed ON t USING hash (hashed)', 'hashed',
     ARRAY['hashed = {hashed}']),
    ('t_at', 'INDEX t_at ON t USING brin (at) WITH (pages_per_range = 1)', 'at',
     ARRAY['at > {at}']),
    ('t_handle', 'UNIQUE INDEX t_handle ON t (lower(handle))', 'handle',
     ARRAY[$$lower(handle) < 'h' || {k}$$]),
    ('t_code', 'UNIQUE INDEX t_code ON t (code) WHERE live', 'code',
     ARRAY['live']);

-- In a query, @@ is the table.
UPDATE all_indexes SET queries = ARRAY[
    'SELECT min(k), max(k) FROM @@',
    'SELECT k FROM @@ ORDER BY k DESC LIMIT 25',
    'SELECT i, (SELECT sum(id) FROM @@ WHERE k = i) FROM generate_series(0, 6) i',
    'SELECT count(*), sum(a.id * b.id) FROM @@ a JOIN @@ b USING (k)'] WHERE name = 't_k';
UPDATE all_indexes SET queries = ARRAY['SELECT trim(word) FROM @@ ORDER BY word LIMIT 25']
WHERE name = 't_word';
UPDATE all_indexes SET queries = ARRAY[$$SELECT k, c FROM @@ WHERE state = 'ready' ORDER BY k, c LIMIT 5$$]
WHERE name = 't_ready';

-- Those of the current episode.
CREATE TABLE indexes (LIKE all_indexes, columns text[]) USING heap;

-- Every seventh has all the indexes.  The first 13 can hold stale entries.
CREATE PROCEDURE begin_episode(seed int) LANGUAGE plpgsql SET client_min_messages = warning AS $$
DECLARE
    statement text;
BEGIN
    FOR statement IN SELECT 'DROP INDEX ' || name FROM indexes LOOP
        EXECUTE statement;
    END LOOP;
    -- Rows that came while there was no unique index may clash.
    UPDATE t SET handle = 'h' || id, code = id WHERE lower(handle) <> 'h' || id OR code <> id;
    UPDATE twin SET handle = 'h' || id, code = id WHERE lower(handle) <> 'h' || id OR code <> id;
    TRUNCATE indexes;
    INSERT INTO indexes
    SELECT *, ARRAY(SELECT name FROM columns WHERE definition ~ ('\m' || name || '\M'))
    FROM all_indexes
    WHERE seed % 7 = 0 OR number IN (1 + seed % 13, 1 + (seed + 6) % 13, 14 + seed % 6)
    ORDER BY number;
    FOR statement IN SELECT 'CREATE ' || definition FROM indexes LOOP
        EXECUTE statement;
    END LOOP;
END $$;

CREATE FUNCTION some_id() RETURNS int LANGUAGE sql
RETURN CASE WHEN random() < 0.6 THEN below(5) * 25 ELSE below(120) END;

CREATE FUNCTION some_condition(index indexes) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    condition text := one_of(VARIADIC index.conditions);
    wanted text;
BEGIN
    LOOP
        wanted := substring(condition FROM '\{([a-z]+)\}');
        EXIT WHEN wanted IS NULL;
        condition := regexp_replace(condition, '\{[a-z]+\}',
            (SELECT '(' || replace(value, '#', n::text) || ')'
             FROM columns, below(1000) n WHERE name = wanted));
    END LOOP;
    RETURN '(' || condition || ')';
END $$;

CREATE FUNCTION some_index() RETURNS indexes LANGUAGE sql
RETURN (SELECT i FROM indexes i ORDER BY random() - (number <= 13)::int * 0.3 LIMIT 1);

CREATE FUNCTION some_query() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    index indexes := some_index();
    condition text := some_condition(index);
    other indexes := some_index();
    dice int := below(20);
BEGIN
    -- On heap too, a recheck of an OR can divide before it has tested the predicate.
    IF dice < 4 AND 't_share' NOT IN (index.name, other.name) THEN
        condition := condition || one_of(' AND ', ' OR ') || some_condition(other);
    END IF;
    RETURN CASE
        WHEN dice < 10 THEN format('SELECT id, v, hashtext(essay), %s FROM @@ WHERE %s', index.outputs, condition)
        WHEN dice < 17 THEN format('SELECT %s FROM @@ WHERE %s', index.outputs, condition)
        ELSE one_of(VARIADIC index.queries || ('SELECT count(*) FROM @@ WHERE ' || condition))
    END;
END $$;

CREATE FUNCTION on_table(statement text, name text) RETURNS text LANGUAGE sql
RETURN replace(statement, '@@', name);

CREATE FUNCTION require_same(what text, got text, expected text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF got IS DISTINCT FROM expected THEN
        RAISE 'DIFFERENCE in %', what
            USING DETAIL = format(E'thermos: %s\nheap: %s', got, expected);
    END IF;
END $$;

-- The functions that read are STABLE, so that all their queries share a snapshot.
CREATE FUNCTION twin_rows(query text) RETURNS text STABLE LANGUAGE plpgsql AS $$
BEGIN
    PERFORM prefer('sequential', true);
    RETURN rows_of(on_table(query, 'twin'));
END $$;

CREATE FUNCTION compare(query text, VARIADIC plans text[]) RETURNS void STABLE LANGUAGE plpgsql AS $$
DECLARE
    expected text := twin_rows(query);
    plan text;
BEGIN
    FOREACH plan IN ARRAY plans LOOP
        PERFORM prefer(plan, true);
        PERFORM require_same(plan || ' scan: ' || query, rows_of(on_table(query, 't')), expected);
    END LOOP;
END $$;

CREATE FUNCTION some_plan() RETURNS text LANGUAGE sql RETURN one_of('index', 'index-only', 'bitmap');

CREATE FUNCTION compare_in_parallel() RETURNS void LANGUAGE sql
SET max_parallel_workers_per_gather = 1 SET parallel_setup_cost = 0 SET parallel_tuple_cost = 0
SET min_parallel_table_scan_size = 0 SET min_parallel_index_scan_size = 0
RETURN compare(some_query(), some_plan());

CREATE FUNCTION require_sound() RETURNS void LANGUAGE sql
RETURN require_same('thermos_check', (SELECT string_agg(f::text, E'\n') FROM thermos_check('t') f), NULL);

CREATE FUNCTION compare_each_index() RETURNS void LANGUAGE sql AS $$
    SELECT compare(format('SELECT id, %s FROM @@ WHERE %s', outputs, some_condition(i)), some_plan())
    FROM (SELECT i, (i).outputs FROM indexes i ORDER BY random() LIMIT 3) s
$$;

-- With nobody else at work.  If t has let a duplicate in, the twin's index is refused.
CREATE FUNCTION compare_everything() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    statement text;
BEGIN
    PERFORM require_sound();
    PERFORM compare('SELECT id, md5(r::text) FROM @@ r', 'sequential');
    PERFORM compare(format('SELECT %s FROM @@ WHERE %s', outputs, some_condition(i)),
                    'bitmap', 'index-only', 'index')
    FROM indexes i;
    FOR statement IN SELECT replace(definition, name || ' ON t', 'on_twin ON twin')
                     FROM indexes WHERE definition ~ 'UNIQUE' LOOP
        EXECUTE 'CREATE ' || statement || '; DROP INDEX on_twin';
    END LOOP;
END $$;

CREATE FUNCTION fetch_rows(held refcursor, count int) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    result text[] := '{}';
    next text;
BEGIN
    WHILE cardinality(result) < count LOOP
        FETCH held INTO next;
        EXIT WHEN NOT FOUND;
        result := result || next;
    END LOOP;
    RETURN result;
END $$;

-- Leaves a scan part-way, holding entries that it has read from the index.
CREATE FUNCTION start_cursor(query text, plan text) RETURNS void STABLE LANGUAGE plpgsql AS $$
DECLARE
    held refcursor := 'held';
BEGIN
    PERFORM set_config('held.what', plan || ' cursor: ' || query, true),
            set_config('held.expected', twin_rows(query), true);
    PERFORM prefer(plan, true);
    OPEN held NO SCROLL FOR EXECUTE format('SELECT r::text FROM (%s OFFSET 0) r', on_table(query, 't'));
    PERFORM set_config('held.fetched', fetch_rows(held, below(4))::text, true);
END $$;

CREATE FUNCTION finish_cursor() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    held refcursor := 'held';
BEGIN
    IF NOT EXISTS (SELECT FROM pg_cursors WHERE name = 'held') THEN
        RETURN;
    END IF;
    PERFORM require_same(current_setting('held.what'),
                         coalesce(string_agg(r, ' ' ORDER BY r COLLATE "C"), 'no rows'),
                         current_setting('held.expected'))
    FROM unnest(current_setting('held.fetched')::text[] || fetch_rows(held, 100000)) r;
    CLOSE held;
END $$;

-- Some updates also write large values back, as an ORM does, or give the essay any value.
CREATE FUNCTION with_large_values(assignments text) RETURNS text LANGUAGE sql
RETURN (SELECT assignments || CASE
            WHEN dice < 6 THEN format(', essay = essay(%s)', dice)
            WHEN dice < 10 THEN $$, essay = @@.essay || ''$$
            WHEN dice < 14 AND assignments !~ 'big =' THEN $$, essay = @@.essay || '', big = @@.big || ''$$
            ELSE '' END
        FROM abs(hashtext(assignments) % 40) dice);

-- With several rows, a passing clash of unique keys would depend on their order.
CREATE FUNCTION some_assignments(one_row boolean) RETURNS text LANGUAGE sql
RETURN (SELECT with_large_values(string_agg(format('%s = %s', name,
                   replace(value, '#', format('(@@.id * %s + %s)', below(2), below(1000)))), ', '))
        FROM (SELECT name, regexp_replace(value, '\mid\M', '@@.id') AS value FROM columns
              WHERE (one_row OR NOT is_unique) AND
                    name IN (SELECT 'v' UNION SELECT unnest(columns) FROM indexes)
              ORDER BY -ln(1 - random()) / weight LIMIT 1 + below(3) * below(2)) chosen);

CREATE FUNCTION new_row(id text, n text) RETURNS text LANGUAGE sql
RETURN (SELECT format('SELECT id, %s FROM (SELECT %s) s (id)',
                      string_agg(replace(value, '#', n), ', ' ORDER BY ctid), id)
        FROM columns);

-- Runs "command WHERE condition" on t, and then on the twin's rows with the same ids.
CREATE FUNCTION change(command text, condition text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    statement text := format('%s WHERE %s', command, condition);
    changed int[];
    matching int[];
BEGIN
    PERFORM prefer(one_of('sequential', some_plan(), some_plan()), true);
    EXECUTE format('WITH changed AS (%s RETURNING id)
                    SELECT ARRAY(SELECT id FROM changed ORDER BY id),
                           ARRAY(SELECT id FROM twin WHERE %s ORDER BY id)',
                   on_table(statement, 't'), condition)
    INTO changed, matching;

    -- There, a row that somebody else has changed meanwhile may no longer match.
    IF current_setting('transaction_isolation') = 'read committed' THEN
        matching := ARRAY(SELECT id FROM unnest(matching) id WHERE id = ANY (changed));
    END IF;
    PERFORM require_same(statement, changed::text, matching::text);
    EXECUTE format('%s WHERE id = ANY (%L)', on_table(command, 'twin'), changed);
END $$;

CREATE FUNCTION upsert() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    statement text := format('INSERT INTO @@ %s ON CONFLICT (id) DO UPDATE SET %s',
                             new_row(some_id()::text, below(1000)::text), some_assignments(true));
BEGIN
    EXECUTE on_table(statement, 't');
    EXECUTE on_table(statement, 'twin');
END $$;

CREATE FUNCTION write() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    dice int := below(20);
    -- On heap too, a row that changed meanwhile is rechecked by its key before its predicate.
    several text := format('%s AND id %% 6 = %s',
                           replace(some_condition(some_index()), '/ n', '/ nullif(n, 0)'), below(6));
BEGIN
    CASE
        WHEN dice < 6 THEN
            PERFORM change('UPDATE @@ SET ' || some_assignments(false), 'id % 3 = ' || below(2));
        WHEN dice < 11 THEN
            PERFORM change('UPDATE @@ SET ' || some_assignments(true), 'id = ' || id)
            FROM some_id() id, generate_series(0, below(3));
        WHEN dice < 14 THEN PERFORM change('UPDATE @@ SET ' || some_assignments(false), several);
        WHEN dice < 15 THEN PERFORM change('DELETE FROM @@', 'id = ' || some_id());
        WHEN dice < 18 THEN PERFORM upsert();
        ELSE
            PERFORM prefer(some_plan(), true);
            EXECUTE format('SELECT FROM t WHERE %s FOR %s SKIP LOCKED', several,
                           one_of('KEY SHARE', 'KEY SHARE', 'SHARE', 'NO KEY UPDATE', 'UPDATE'));
    END CASE;
END $$;

CREATE FUNCTION try_write() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM write();
    IF below(8) = 0 THEN
        RAISE SQLSTATE 'T0001';
    END IF;
EXCEPTION WHEN unique_violation OR SQLSTATE 'T0001' THEN
END $$;

-- One step of a transaction.
CREATE FUNCTION act(seed int, may_write boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    dice int;
BEGIN
    PERFORM setseed(seed / 2147483647.0);
    PERFORM set_config('thermos.warm_updates', (below(25) > 0)::text, true),
            set_config('thermos.trust_index_functions', (below(3) > 0)::text, true),
            set_config('enable_hashjoin', 'off', true),
            set_config('enable_nestloop', one_of('on', 'off'), true);
    dice := below(CASE WHEN may_write THEN 400 ELSE 80 END);
    CASE
        WHEN dice >= 120 THEN PERFORM try_write() FROM generate_series(0, below(2));
        WHEN dice >= 80 THEN PERFORM write();
        WHEN dice >= 50 THEN PERFORM compare_each_index();
        WHEN dice >= 15 THEN PERFORM compare(some_query(), some_plan(), some_plan());
        WHEN dice >= 14 THEN PERFORM compare_in_parallel();
        WHEN dice >= 10 THEN PERFORM require_sound();
        ELSE PERFORM finish_cursor(), start_cursor(some_query(), some_plan());
    END CASE;
EXCEPTION WHEN unique_violation THEN
END $$;

-- A statement that drops what a cancelled build has left, or brings back a dropped index.
CREATE FUNCTION repair() RETURNS text LANGUAGE sql RETURN coalesce(
    (SELECT min(format('DROP INDEX %s', indexrelid::regclass))
     FROM pg_index WHERE indrelid = 't'::regclass AND NOT indisvalid),
    (SELECT min('CREATE ' || replace(definition, 'INDEX', one_of('INDEX', 'INDEX CONCURRENTLY')))
     FROM indexes WHERE to_regclass(name) IS NULL));

-- A maintenance statement.  Only one session may run them.
CREATE FUNCTION some_chore(seed int, only_vacuum boolean) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    index indexes;
    dice int;
BEGIN
    PERFORM setseed(seed / 2147483647.0);
    IF repair() IS NOT NULL THEN
        RETURN one_of(repair(), repair(), 'VACUUM t');
    END IF;
    index := some_index();
    dice := below(CASE WHEN only_vacuum THEN 14 ELSE 40 END);
    RETURN CASE
        WHEN dice < 14 THEN format('VACUUM (%s) t, twin', one_of(
            'INDEX_CLEANUP on', 'INDEX_CLEANUP on', 'INDEX_CLEANUP auto', 'INDEX_CLEANUP off',
            'FREEZE', 'DISABLE_PAGE_SKIPPING', 'ANALYZE', 'PARALLEL 1'))
        WHEN dice < 16 THEN 'ALTER TABLE t SET (fillfactor = 35)'
        WHEN dice < 18 THEN format('SELECT bt_index_check(%L, true)',
                                   (SELECT i FROM btrees('t') i ORDER BY random() LIMIT 1))
        WHEN dice < 24 THEN 'REINDEX INDEX ' || index.name
        WHEN dice < 30 THEN 'REINDEX TABLE t'
        WHEN dice < 33 THEN 'REINDEX INDEX CONCURRENTLY ' || index.name
        WHEN dice < 36 AND index.definition !~ 'UNIQUE' THEN
            one_of('DROP INDEX ', 'DROP INDEX CONCURRENTLY ') || index.name
        WHEN index.definition !~ 'WHERE|gin|hash|brin' THEN 'CLUSTER t USING ' || index.name
        ELSE one_of('VACUUM FULL t', 'CLUSTER t USING t_pkey')
    END;
END $$;

SELECT 'INSERT INTO twin ' || new_row('generate_series(0, 119)', '(id * 36)') \gexec
INSERT INTO t TABLE twin;
ANALYZE t, twin;
