-- What the WARM tests use to see inside a table.  Tables are thermos tables from here on.
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS amcheck;
CREATE EXTENSION IF NOT EXISTS pageinspect;
CREATE EXTENSION IF NOT EXISTS pg_visibility;
SET default_table_access_method = thermos;

-- Makes the planner choose 'sequential', 'index', 'index-only' or 'bitmap' scans.
CREATE OR REPLACE FUNCTION prefer(plan text, is_local boolean DEFAULT false) RETURNS void
LANGUAGE sql AS $$
    SELECT set_config('enable_seqscan', (plan IN ('sequential', 'any'))::text, is_local),
           set_config('enable_indexscan', (plan IN ('index', 'index-only', 'any'))::text, is_local),
           set_config('enable_indexonlyscan', (plan IN ('index-only', 'any'))::text, is_local),
           set_config('enable_bitmapscan', (plan IN ('bitmap', 'any'))::text, is_local)
$$;

CREATE OR REPLACE FUNCTION rows_of(query text) RETURNS text STABLE LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE format('SELECT string_agg(r::text, '' '' ORDER BY r::text COLLATE "C")
                    FROM (%s OFFSET 0) r', query) INTO result;
    RETURN coalesce(result, 'no rows');
END $$;

CREATE OR REPLACE FUNCTION plan_of(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE 'EXPLAIN (COSTS OFF, FORMAT YAML) ' || query INTO result;
    RETURN result;
END $$;

-- A query's rows, or else how one plan differs from the sequential scan.  Bitmap scans go
-- first, since the others can remove the stale entries that they pass.
CREATE OR REPLACE FUNCTION by_every_plan(query text) RETURNS text LANGUAGE plpgsql
SET enable_seqscan = on SET enable_indexscan = on
SET enable_indexonlyscan = on SET enable_bitmapscan = on AS $$
DECLARE
    plan text;
    expected text;
    got text;
    read_an_index boolean := false;
BEGIN
    PERFORM prefer('sequential', true);
    expected := rows_of(query);
    FOREACH plan IN ARRAY '{bitmap, index-only, index}'::text[] LOOP
        PERFORM prefer(plan, true);
        read_an_index := read_an_index OR plan_of(query) LIKE '%Index Name%';
        got := rows_of(query);
        IF got <> expected THEN
            RETURN format('WRONG: %s scan gives %s, not %s', plan, got, expected);
        END IF;
    END LOOP;
    RETURN CASE WHEN read_an_index THEN expected ELSE 'WRONG: no plan reads an index' END;
END $$;

-- The number of (key, TID) pairs in a btree.
CREATE OR REPLACE FUNCTION entries(index regclass) RETURNS bigint LANGUAGE sql AS $$
    SELECT coalesce(sum((SELECT sum(coalesce(cardinality(tids), 1))
                         FROM bt_page_items(index::text, block)
                         WHERE itemoffset > 1 OR btpo_next = 0)), 0)
    FROM generate_series(1, pg_relation_size(index) / 8192 - 1) block,
         bt_page_stats(index::text, block)
    WHERE type = 'l'
$$;

CREATE OR REPLACE FUNCTION btrees(t regclass) RETURNS SETOF regclass LANGUAGE sql AS $$
    SELECT indexrelid::regclass
    FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am a ON a.oid = relam
    WHERE indrelid = t AND indisvalid AND amname = 'btree' ORDER BY relname
$$;

-- Runs an update.  Says whether the new versions stayed in their chains, as in a HOT or
-- WARM update, and what each btree gained.
CREATE OR REPLACE FUNCTION effect(t regclass, statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    before jsonb := (SELECT jsonb_object_agg(i::text, entries(i)) FROM btrees(t) i);
    chained bigint := -pg_stat_get_xact_tuples_hot_updated(t);
    updated bigint;
BEGIN
    EXECUTE statement;
    GET DIAGNOSTICS updated = ROW_COUNT;
    chained := chained + pg_stat_get_xact_tuples_hot_updated(t);
    RETURN concat_ws(', ',
        CASE WHEN updated = 0 THEN 'no row' WHEN chained = updated THEN 'same chain'
             WHEN chained = 0 THEN 'new chain' ELSE 'mixed' END,
        (SELECT string_agg(format('%s +%s', i, gain), ', ')
         FROM btrees(t) i, LATERAL (SELECT entries(i) - (before ->> i::text)::bigint) g (gain)
         WHERE gain <> 0));
END $$;

-- A letter for each version in the table: Suspect, suspect in All, Certified, or "-".
CREATE OR REPLACE FUNCTION marks(t regclass) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(CASE t_infomask2 & x'1800'::int
                          WHEN 0 THEN '-' WHEN x'0800'::int THEN 'S'
                          WHEN x'1000'::int THEN 'C' ELSE 'A' END, '' ORDER BY block, lp)
    FROM generate_series(0, pg_relation_size(t) / 8192 - 1) block,
         heap_page_items(get_raw_page(t::text, block))
    WHERE lp_flags = 1
$$;

-- What thermos_check finds, or "sound".  Fails if amcheck does.
CREATE OR REPLACE FUNCTION verdict(t regclass) RETURNS text LANGUAGE sql AS $$
    SELECT bt_index_check(i, true) FROM btrees(t) i;
    SELECT coalesce(string_agg(f::text, E'\n'), 'sound') FROM thermos_check(t) f
$$;

-- The buffers that a query's execution touches.
CREATE OR REPLACE FUNCTION buffers(query text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ' || query INTO plan;
    RETURN (SELECT sum(value::bigint) FROM jsonb_each_text(plan -> 0 -> 'Plan')
            WHERE key ~ '^(Shared|Local) (Hit|Read) Blocks');
END $$;
RESET client_min_messages;

-- A SQL test turns ECHO off to read this file.  What it prints from here on is compared.
\pset format unaligned
\pset tuples_only on
\set ECHO all
