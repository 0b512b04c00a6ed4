-- Single-row updates are pruned several at a time, and still find room.
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/include/warm.sql

-- Counts the prunings in 60 updates of five rows, and the pages that these end up on.
CREATE PROCEDURE churn(method text, width int, INOUT prunings int DEFAULT 0, INOUT pages int DEFAULT 0)
LANGUAGE plpgsql AS $$
DECLARE
    free_before int;
BEGIN
    EXECUTE format('CREATE TEMP TABLE t (id int PRIMARY KEY, v int, body text) USING %I
                    WITH (fillfactor = 90)', method);
    WHILE pg_relation_size('t') <= 8192 LOOP
        INSERT INTO t SELECT count(*), 0, repeat('x', width) FROM t;
    END LOOP;
    COMMIT;
    FOR i IN 1..60 LOOP
        free_before := (SELECT upper - lower FROM page_header(get_raw_page('t', 0)));
        UPDATE t SET v = i WHERE id = i % 5;
        prunings := prunings + (SELECT (upper - lower + width > free_before)::int
                                FROM page_header(get_raw_page('t', 0)));
        COMMIT;
    END LOOP;
    pages := (SELECT count(DISTINCT (ctid::text::point)[0]) FROM t WHERE id <= 5);
    DROP TABLE t;
END $$;
SELECT prefer('index');

CALL churn('heap', 50);
CALL churn('thermos', 50);

-- With room for only one more version, pruning does not wait.
CALL churn('heap', 700);
CALL churn('thermos', 700);
