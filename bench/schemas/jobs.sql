-- A job queue with two GIN indexes.  A job may have a key that is unique in some states.
CREATE TYPE {table}_phase AS ENUM ('ready', 'busy', 'done');
CREATE FUNCTION holds_key(mask bit(8), phase {table}_phase) RETURNS bool
LANGUAGE sql IMMUTABLE AS $$
    SELECT get_bit(mask, CASE phase WHEN 'ready' THEN 0 WHEN 'busy' THEN 1 ELSE 2 END) = 1
$$;

CREATE TABLE {table} (
    id bigserial PRIMARY KEY, state {table}_phase DEFAULT 'ready', lane text DEFAULT 'default',
    rank int2 DEFAULT 1, kind text, due timestamptz, tries int2 DEFAULT 0, tried timestamptz,
    workers text[], ended timestamptz, args jsonb, meta jsonb DEFAULT jsonb_build_object(),
    ukey bytea, umask bit(8)
) USING heap {storage};
CREATE INDEX ON {table} (kind);
CREATE INDEX ON {table} (state, lane, rank, due, id);
CREATE INDEX ON {table} (state, ended) WHERE ended IS NOT NULL;
CREATE INDEX ON {table} USING gin (args);
CREATE INDEX ON {table} USING gin (meta);
CREATE UNIQUE INDEX ON {table} (ukey) WHERE ukey IS NOT NULL AND holds_key(umask, state);
