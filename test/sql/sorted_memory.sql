-- Held entries stay within maintenance_work_mem, however many there are (S4).
-- The server runs a program here, so this is not for installcheck.
\pset format unaligned
\pset tuples_only on
SET default_table_access_method = thermos;

-- Notes the most memory that the backend has had at any thousandth row.
CREATE FUNCTION note_memory(id int) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('test.bytes', greatest(sum(total_bytes), current_setting('test.bytes')::int8)::text, false)
    FROM pg_backend_memory_contexts;
    RETURN true;
END $$;
CREATE FUNCTION bytes_of_copy(rows int, every int) RETURNS int8 LANGUAGE plpgsql AS $$
BEGIN
    SET test.bytes = 0;
    EXECUTE format($copy$COPY t (id) FROM PROGRAM 'seq %s' WHERE id %% %s > 0 OR note_memory(id)$copy$, rows, every);
    RETURN current_setting('test.bytes');
END $$;
CREATE FUNCTION is_within_limit(rows int, every int, OUT within boolean, OUT sorted boolean) LANGUAGE plpgsql AS $$
DECLARE
    unsorted int8;
BEGIN
    SET LOCAL thermos.sort_index_writes = off;
    unsorted := bytes_of_copy(rows / 4, every);
    SET LOCAL thermos.sort_index_writes = on;
    within := bytes_of_copy(rows, every) - unsorted <= pg_size_bytes(current_setting('maintenance_work_mem'));
    sorted := sum(entries_sorted) > rows FROM pg_stat_thermos WHERE relid IN (SELECT relid FROM pg_partition_tree('t') UNION SELECT 't');
END $$;

-- Ten times as many entries as fit.
CREATE UNLOGGED TABLE t (id int);
CREATE INDEX ON t (repeat(md5(id::text), 6));
CREATE INDEX ON t (hashint4(id));
SET maintenance_work_mem = '1MB';
SELECT * FROM is_within_limit(48000, 1000);
DROP TABLE t;

-- More partitions and indexes than there is memory to hold entries for.
CREATE TABLE t (id int) PARTITION BY LIST ((id / 150 % 60));
DO $$ BEGIN
    FOR i IN 0..59 LOOP
        EXECUTE format('CREATE UNLOGGED TABLE t%s PARTITION OF t FOR VALUES IN (%1$s)', i);
    END LOOP;
    FOR i IN 1..6 LOOP
        EXECUTE format('CREATE INDEX ON t (hashint4(id + %s))', i);
    END LOOP;
END $$;
SELECT * FROM is_within_limit(36000, 3000);
SELECT count(*) FROM thermos_check('t');
