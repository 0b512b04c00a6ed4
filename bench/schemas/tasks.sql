-- A scheduler's tasks, which change state and beat into an indexed column.
CREATE TABLE {table} (
    id uuid PRIMARY KEY, flow text, step text, run text, slot int DEFAULT -1, state text,
    pool text, weight int, waker int, host text, beat timestamptz, touched timestamptz,
    began timestamptz, ended timestamptz, rest text,
    UNIQUE (flow, step, run, slot)
) USING heap {storage};
CREATE INDEX ON {table} (flow, state);
CREATE INDEX ON {table} (flow, run);
CREATE INDEX ON {table} (state);
CREATE INDEX ON {table} (flow, step, run, state);
CREATE INDEX ON {table} (pool, state, weight);
CREATE INDEX ON {table} (waker);
CREATE INDEX ON {table} (beat);

CREATE PROCEDURE {table}_add(first int, last int, new_state text) LANGUAGE sql AS $$
    INSERT INTO {table} (id, flow, step, run, state, pool, weight, rest)
    SELECT md5(n::text)::uuid, 'pipeline_' || n / 20 % 200, 'step_' || n % 20,
           'scheduled_run_' || n / 4000, new_state, 'default', n % 20, repeat('x', 200)
    FROM generate_series(first, last) n
$$;

CALL {table}_add(1, {rows}, 'success');
SELECT pg_stat_force_next_flush();
VACUUM (FREEZE, ANALYZE) {table};
