# For postgres_exporter's --extend.query-path; see operations.md.
pg_stat_thermos:
  query: SELECT current_database() AS datname, * FROM pg_stat_thermos
  metrics:
    - datname: {usage: LABEL, description: Database}
    - schemaname: {usage: LABEL, description: Schema}
    - relname: {usage: LABEL, description: Table}
    - relid: {usage: DISCARD, description: OID of the table}
    - hot_updates:
        usage: COUNTER
        description: Updates that stayed on their page and changed no index entry
    - warm_updates:
        usage: COUNTER
        description: Updates that stayed on their page and added entries only to the indexes that changed
    - ordinary_updates:
        usage: COUNTER
        description: Updates that added an entry to every index
    - not_warm_index:
        usage: COUNTER
        description: Ordinary updates that an index caused
    - not_warm_page_full:
        usage: COUNTER
        description: Ordinary updates that a full page caused
    - not_warm_old_snapshot:
        usage: COUNTER
        description: Ordinary updates that an old snapshot caused
    - entries_avoided:
        usage: COUNTER
        description: Index entries that heap would surely have added
    - stale_entries_met:
        usage: COUNTER
        description: Stale index entries that scans passed over
    - stale_entries_removed:
        usage: COUNTER
        description: Stale index entries deleted
    - chains_certified:
        usage: COUNTER
        description: Rows that vacuum found free of stale entries
    - pages_born_frozen:
        usage: COUNTER
        description: Pages that loads wrote frozen
    - pages_settled:
        usage: COUNTER
        description: Pages that the settle worker froze
    - pages_frozen_by_vacuum:
        usage: COUNTER
        description: Pages that vacuum froze
    - stats_since:
        usage: GAUGE
        description: When counting began
    - wal_bytes_saved:
        usage: GAUGE
        description: At least this much less WAL was written than heap would have written
    - entries_sorted:
        usage: COUNTER
        description: Index entries that were held, and written in key order
    - room_kept:
        usage: GAUGE
        description: Percentage of a page that the table has learned to keep free
    - large_values_kept:
        usage: COUNTER
        description: Large values that an update found unchanged, and did not store again
