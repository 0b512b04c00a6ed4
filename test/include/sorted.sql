-- What the tests of sorted index writes share.  Each table exists twice: in the schema "heap",
-- and in the schema "thermos".
\ir warm.sql
\set ECHO none
CREATE SCHEMA heap;
CREATE SCHEMA thermos;

-- A statement's result, or its error, in one of the schemas.
CREATE FUNCTION outcome(method text, statement text) RETURNS text LANGUAGE plpgsql
SET search_path = public SET default_table_access_method = heap AS $$
DECLARE
    result text;
    detail text;
    context text;
BEGIN
    PERFORM set_config('search_path', method || ', public', true),
            set_config('default_table_access_method', method, true);
    IF statement ~ '^\s*(SELECT|WITH)' THEN
        EXECUTE statement INTO result;
    ELSE
        EXECUTE statement;
        GET DIAGNOSTICS result = ROW_COUNT;
    END IF;
    RETURN result;
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, context = PG_EXCEPTION_CONTEXT;
    RETURN concat_ws(' ', SQLSTATE, SQLERRM, substring(detail FROM '^Key.*'),
                     substring(context FROM 'COPY \w+, line \d+'));
END $$;

-- Runs the statement in both schemas, and gives the outcome that they share.
CREATE FUNCTION on_both(statement text) RETURNS text LANGUAGE sql
RETURN (SELECT CASE WHEN heap = thermos THEN heap
                    ELSE format('WRONG: %s, but heap gives %s', thermos, heap) END
        FROM outcome('heap', statement) heap, outcome('thermos', statement) thermos);

CREATE FUNCTION entries_sorted() RETURNS bigint LANGUAGE sql
RETURN (SELECT coalesce(sum(entries_sorted), 0) FROM pg_stat_thermos);

-- The same, with how many entries were sorted for each row, to the nearest whole.
CREATE FUNCTION sorting(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    before bigint := entries_sorted();
    result text := on_both(statement);
BEGIN
    IF result !~ '^\d+$' THEN
        RETURN result;
    END IF;
    RETURN format('%s rows, %s sorted for each', result,
                  round((entries_sorted() - before) / result::numeric));
END $$;

-- A COPY into the table, from a file with the query's rows.
CREATE FUNCTION copy_of(target text, query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    path text := current_setting('data_directory') || '/thermos_test_rows';
BEGIN
    EXECUTE format('COPY (%s) TO %L', query, path);
    RETURN format('COPY %s FROM %L', target, path);
END $$;

-- "sound" if the thermos table has heap's rows, and neither checker finds fault with it.
CREATE FUNCTION state_of(name text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    t regclass := ('thermos.' || name)::regclass;
    rows text := on_both(format('SELECT sum(hashtext(r::text)) FROM %I r', name));
BEGIN
    PERFORM bt_index_parent_check(i) FROM btrees(t) i;
    RETURN CASE WHEN rows ~ '^-?\d+$' THEN verdict(t) ELSE rows END;
END $$;

CREATE FUNCTION scattered(id int, below int) RETURNS int IMMUTABLE LANGUAGE sql
RETURN abs(hashint4(id + below) % below);
\set ECHO all
