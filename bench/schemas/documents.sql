-- Documents of about 16 kB, which a job copies from another system.
CREATE TABLE {table} (id int PRIMARY KEY, site int, synced timestamptz, body jsonb)
USING heap {storage};
CREATE INDEX ON {table} (site);
CREATE INDEX ON {table} (synced);

-- The other system.  Its documents are text, as a client would send them.
CREATE UNLOGGED TABLE IF NOT EXISTS editions (
    id int, edition int, body text, PRIMARY KEY (id, edition)
) USING heap WITH (autovacuum_enabled = off);
ALTER TABLE editions ALTER body SET STORAGE EXTERNAL;
