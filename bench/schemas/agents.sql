-- Agents, whose heartbeats are flushed together into an indexed column.
CREATE TABLE {table} (
    id uuid PRIMARY KEY, team uuid, owner uuid, daemon text, status text, seen timestamptz,
    info text,
    UNIQUE (team, daemon)
) USING heap {storage};
CREATE INDEX ON {table} (team, status);
CREATE INDEX ON {table} (owner);
CREATE INDEX ON {table} (seen);

INSERT INTO {table}
SELECT md5(n::text)::uuid, md5('t' || n / 10)::uuid, md5('o' || n / 3)::uuid, md5('d' || n),
       'online', '2026-01-01', repeat('i', 150)
FROM generate_series(1, {rows}) n;
SELECT pg_stat_force_next_flush();
VACUUM (FREEZE, ANALYZE) {table};
