"""A5: an import that is copied, sorted, into a new table."""

import time

from bench.run import LZ4, TIME, WAL, Run, Sample, Workload

SETTLING_SECONDS = 3


def sorted_import(run: Run) -> None:
    """{2,000,000} rows of an unlogged import go into a new table by INSERT … SELECT, sorted by
    place.  A checkpoint passes before the commit, as it does in a long load.  The table then
    gets a GiST index and a btree, and is analyzed, vacuumed and frozen, with checkpoints between.
    WAL is that of all the steps; time is that of the load.
    """
    run.sql(f"""
        CREATE UNLOGGED TABLE staging USING heap AS
        SELECT n::int8 AS id, 'place ' || n % 5000 AS name,
               point(hashint4(n) % 1000, hashint4(-n) % 1000) AS at,
               decode(repeat(md5(n::text), 2 + n % 8), 'hex') AS shape
        FROM generate_series(1, {run.size.rows(2_000_000)}) n""")

    def turn(method: str) -> Sample:
        with run.logging() as sample:
            started = time.perf_counter()
            run.sql(f"""
                BEGIN;
                CREATE TABLE final (LIKE staging) USING {method} WITH (autovacuum_enabled = off);
                INSERT INTO final SELECT * FROM staging ORDER BY at[0], at[1], id""")
            sample["seconds"] = time.perf_counter() - started
            run.checkpoint()
            run.sql("COMMIT")
            # Nothing works on heap's table meanwhile.
            if method == "thermos" and not run.size.is_smoke:
                time.sleep(SETTLING_SECONDS)
            run.sql("""CREATE INDEX ON final USING gist (at); CREATE INDEX ON final (id);
                       ANALYZE final""")
            for vacuum in ("VACUUM", "VACUUM FREEZE"):
                run.checkpoint()
                run.sql(f"{vacuum} final")
        run.sql("DROP TABLE final")
        return sample

    samples = run.alternate(turn)
    run.headline("Import into a new table; WAL through indexing and freezing",
                 run.compare("the load", samples, TIME), run.compare("import", samples, WAL, 3.3))
    run.beside("wal_compression = lz4", LZ4, turn, WAL)


A5 = Workload("A sorted import into a new table", sorted_import, short_rounds=3)
