"""B1 to B5: bulk loads."""

import tempfile
from functools import partial
from typing import Callable

from bench.options import Size
from bench.results import Figure
from bench.run import (
    ASYNCHRONOUS, METHODS, RATE, TIME, WAL, Quantity, Run, Sample, Workload,
)
from bench.servers import Needs
from bench.tables import scattered
from bench.wal_records import WalByRecord

NOT_FROZEN = "thermos, not freezing"
UNVACUUMED = "WITH (autovacuum_enabled = off)"
NARROW = "id"
WIDE = ", ".join(f"id + {n} AS c{n}" for n in range(32))
TOASTED = "id, (SELECT string_agg(md5(id || '.' || n), '') FROM generate_series(1, 200) n) AS body"
LINEITEM = f"""
    (id / 4)::int8 AS orderkey, {scattered(1, 200_000)} AS partkey,
    {scattered(2, 10_000)} AS suppkey, id % 4 AS linenumber,
    (1 + id % 50)::numeric(15, 2) AS quantity,
    ({scattered(3, 10**7)} / 100.0)::numeric(15, 2) AS extendedprice,
    (id % 11 / 100.0)::numeric(15, 2) AS discount, (id % 9 / 100.0)::numeric(15, 2) AS tax,
    'N'::char AS returnflag, 'O'::char AS linestatus, date '1992-01-01' + id % 2500 AS shipdate,
    date '1992-02-01' + id % 2500 AS commitdate, date '1992-03-01' + id % 2500 AS receiptdate,
    'DELIVER IN PERSON'::char(25) AS shipinstruct, 'TRUCK'::char(10) AS shipmode,
    left(md5(id::text), 10 + id % 23)::varchar(44) AS comment"""


def needs(size: Size) -> Needs:
    return Needs({"shared_buffers": f"{max(256, round(4096 * size.scale ** 0.6))}MB"})


def make_source(run: Run, columns: str, rows_in_full: int) -> None:
    run.sql(f"""
        DROP TABLE IF EXISTS source;
        CREATE UNLOGGED TABLE source USING heap AS
        SELECT {columns} FROM generate_series(1, {run.size.rows(rows_in_full)}) id;
        VACUUM (FREEZE, ANALYZE) source;
        SET max_parallel_workers_per_gather = 0""")


def compare_loads(
    run: Run, case: str, load: Callable[[str], Sample], speed: float, wal: float | None = None,
    times: int = 1,
) -> tuple[Figure, Figure]:
    samples = run.alternate(load, times=times)
    return run.compare(case, samples, TIME, speed), run.compare(case, samples, WAL, wal)


def create_as(run: Run, kind: str, method: str) -> Sample:
    sample = run.timed(f"CREATE {kind} loaded USING {method} {UNVACUUMED} AS SELECT * FROM source")
    run.sql(f"DROP {kind} loaded")
    return sample


def create_view(run: Run) -> None:
    """CREATE MATERIALIZED VIEW from an unlogged table of {10,000,000} int rows."""
    make_source(run, NARROW, 10_000_000)
    run.headline("Create a narrow materialized view",
                 *compare_loads(run, "create", partial(create_as, run, "MATERIALIZED VIEW"), 4, 5))


def refresh_view(run: Run) -> None:
    """REFRESH MATERIALIZED VIEW of {50,000,000} int rows, with and without
    thermos.freeze_on_load.
    """
    make_source(run, NARROW, 50_000_000)
    records = WalByRecord(run)

    def turn(contender: str) -> Sample:
        run.sql(f"""
            CREATE MATERIALIZED VIEW loaded USING {"heap" if contender == "heap" else "thermos"}
            {UNVACUUMED} AS SELECT * FROM source WITH NO DATA;
            SET thermos.freeze_on_load = {contender != NOT_FROZEN}""")
        sample = run.timed("REFRESH MATERIALIZED VIEW loaded")
        if contender in METHODS and contender not in records.sizes:
            records.read_last_turn(contender, 1024 * 1024)
        run.sql("DROP MATERIALIZED VIEW loaded")
        return sample

    samples = run.alternate(turn, [*METHODS, NOT_FROZEN])
    run.compare("refresh", samples, TIME, 4)
    run.compare("refresh", samples, WAL, 5)
    run.compare("the cost of freezing", samples, TIME, 0.98, baseline=NOT_FROZEN)
    records.plot("B2: WAL by record type", "MB")


def row_shapes(run: Run) -> None:
    """CREATE TABLE AS: {5,000,000} rows of 32 int columns, as many shaped like TPC-H's lineitem,
    and {50,000} with a TOASTed value of 6.4 kB.
    """
    for case, columns, rows, target in (
        ("32 columns", WIDE, 5_000_000, 1.8),
        ("lineitem", LINEITEM, 5_000_000, 1),
        ("TOASTed", TOASTED, 50_000, 1),
    ):
        if run.wants(case):
            make_source(run, columns, rows)
            compare_loads(run, case, partial(create_as, run, "TABLE"), target)


def small_loads(run: Run, rows: int, method: str) -> Sample:
    run.sql(f"CREATE TABLE loaded (id int) USING {method} {UNVACUUMED}")
    script = f"INSERT INTO {{table}} SELECT * FROM generate_series(1, {rows})"
    sample = run.writes("loaded", [script], run.size.part(0.25), settings=ASYNCHRONOUS,
                        autovacuum=False)
    run.sql("DROP TABLE loaded")
    return sample


def insert_select(run: Run) -> None:
    """INSERT … SELECT of {10,000,000} int rows into an empty table from an earlier transaction.
    Then small loads: pgbench inserts 5 or 50 rows at a time, with asynchronous commit, as
    waiting for the disk would hide a cost.
    """
    make_source(run, NARROW, 10_000_000)
    for case, key, target in (("no index", "", 2.5), ("primary key", "PRIMARY KEY", 1.3)):
        def load(method: str) -> Sample:
            run.sql(f"CREATE TABLE loaded (id int {key}) USING {method} {UNVACUUMED}")
            sample = run.timed("INSERT INTO loaded SELECT * FROM source")
            run.sql("DROP TABLE loaded")
            return sample

        if run.wants(case):
            compare_loads(run, case, load, target)
    for rows in (5, 50):
        if run.wants(case := f"{rows} rows at a time"):
            run.compare(case, run.alternate(partial(small_loads, run, rows)), RATE, 0.95)


def copy_then_vacuum(run: Run, method: str, path: str, options: str) -> Sample:
    sample = run.timed(f"""
        BEGIN;
        CREATE TABLE loaded (LIKE source) USING {method} {UNVACUUMED};
        \\copy loaded FROM '{path}' {options}
        COMMIT""")
    for vacuum in ("VACUUM", "VACUUM FREEZE"):
        before = run.statistics("loaded")["table_buffers"]
        sample[f"{vacuum} time"] = run.timed(f"{vacuum} loaded")["seconds"]
        read = run.statistics("loaded")["table_buffers"] - before
        sample[f"{vacuum} pages"] = 100 * read / run.pages("loaded")
    run.sql("DROP TABLE loaded")
    return sample


def copy(run: Run) -> None:
    """COPY and COPY FREEZE of {14,000,000} lineitem rows into a table created in the same
    transaction, then VACUUM and VACUUM FREEZE.  A vacuum that reads at most 1% as many buffers
    as the table has pages is taken to have found nothing to do.
    """
    make_source(run, LINEITEM, 14_000_000)
    with tempfile.NamedTemporaryFile(prefix="thermos-lineitem.") as file:
        run.sql(f"\\copy source TO '{file.name}'\nTRUNCATE source")
        for case, options in {"COPY": "", "COPY FREEZE": "(FREEZE)"}.items():
            if not run.wants(case):
                continue
            samples = run.alternate(lambda name: copy_then_vacuum(run, name, file.name, options))
            run.compare(case, samples, TIME, 1.05)
            for vacuum in ("VACUUM", "VACUUM FREEZE"):
                read = Quantity(f"{vacuum} pages", "buffers read", "% of pages", "less")
                taken = Quantity(f"{vacuum} time", "time", "s", "less")
                run.compare(f"{vacuum} after {case}", samples, read, 1, absolute=True)
                run.compare(f"{vacuum} after {case}", samples, taken,
                            detail=(vacuum, case) != ("VACUUM", "COPY"))


B1 = Workload("CREATE MATERIALIZED VIEW", create_view, needs, short_scale=0.2, short_rounds=3)
B2 = Workload("REFRESH MATERIALIZED VIEW", refresh_view, needs, short_scale=0.04)
B3 = Workload("CREATE TABLE AS, for three row shapes", row_shapes, needs, 0.05, 3)
B4 = Workload("INSERT … SELECT", insert_select, needs, short_rounds=3)
B5 = Workload("COPY, and the vacuums after it", copy, needs, short_scale=0.025, short_rounds=3)
