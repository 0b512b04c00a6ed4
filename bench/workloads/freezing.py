"""V1 to V3: vacuum and freezing."""

import time
from statistics import median
from typing import Callable

from bench.options import Size
from bench.results import Plot
from bench.run import (
    ASYNCHRONOUS, MEGABYTE, METHODS, TIME, WAL, Quantity, Run, Sample, Workload, in_memory,
)
from bench.servers import Needs
from bench.tables import SCATTERED_ROWS, scattered_table

HEAP_FREEZE = "heap's VACUUM FREEZE"
SETTLING_SECONDS = 5
LOG_STEPS = {"read": "SELECT count(*) FROM log", "VACUUM": "VACUUM log",
             "VACUUM FREEZE": "VACUUM FREEZE log"}


def set_up_with(checksums: bool | None, settings: dict[str, str]) -> Callable[[Size], Needs]:
    """Only checkpoints write pages, and only the workload vacuums."""
    quiet = {"autovacuum_naptime": "1d", "bgwriter_lru_maxpages": "0"}
    return lambda size: Needs(
        {**in_memory(size).settings, **quiet, **settings}, checksums, strict=True)


def frozen_share(run: Run, table: str) -> float:
    frozen = run.session.number(f"SELECT all_frozen FROM pg_visibility_map_summary('{table}')")
    return 100 * frozen / run.pages(table)


def first_vacuum(run: Run) -> None:
    """{10,000,000} pgbench_accounts rows are inserted and left unfrozen, with no checksums, the
    settle worker off and thermos.compact_freeze on.  After a checkpoint, heap runs VACUUM or
    VACUUM FREEZE, and thermos runs plain VACUUM.
    """
    run.sql("CREATE EXTENSION pg_visibility")

    def turn(contender: str) -> Sample:
        run.sql(f"""
            CREATE TABLE accounts (aid int, bid int, abalance int, filler char(84))
            USING {"thermos" if contender == "thermos" else "heap"};
            INSERT INTO accounts SELECT id, id / 100000 + 1, 0, ''
            FROM generate_series(1, {run.size.rows(10_000_000)}) id""")
        sample = run.timed(f"VACUUM (FREEZE {contender == HEAP_FREEZE}) accounts")
        sample["frozen"] = frozen_share(run, "accounts")
        run.sql("DROP TABLE accounts")
        return sample

    samples = run.alternate(turn, [*METHODS, HEAP_FREEZE])
    run.compare("VACUUM", samples, Quantity("frozen", "pages all-frozen", "%", "more"), 100, True)
    run.compare("VACUUM", samples, WAL, 2)
    run.compare("VACUUM", samples, TIME, 1)
    run.compare("freezing the table", samples, WAL, 250, baseline=HEAP_FREEZE)
    run.compare("freezing the table", samples, TIME, baseline=HEAP_FREEZE)


def new_log(run: Run, method: str, rows_each: int) -> str:
    """Makes the table anew, and returns a script that appends to it."""
    run.sql(f"""
        DROP TABLE IF EXISTS log;
        CREATE TABLE log (at timestamptz, source int, message text) USING {method};
        CHECKPOINT""")
    return f"""INSERT INTO log SELECT now(), n, repeat('x', 100)
               FROM generate_series(1, {rows_each}) n"""


def dirty_pages(run: Run) -> float:
    """The log's pages that the next checkpoint will write."""
    return run.session.number("""
        SELECT count(*) FROM pg_buffercache
        WHERE relfilenode = pg_relation_filenode('log') AND relforknumber = 0 AND isdirty
    """)


def life_of_a_log(run: Run) -> None:
    """With checksums on, rows go into a log table one a transaction, with asynchronous commit.
    Five seconds later, and with a checkpoint before each, it is read, vacuumed, and frozen.  The
    table fits in shared_buffers, so its writes are the dirty buffers that each checkpoint finds.
    """
    run.sql("CREATE EXTENSION pg_buffercache")

    def turn(method: str) -> Sample:
        run.pgbench("log", [new_log(run, method, 1)], run.size.part(0.25), settings=ASYNCHRONOUS)
        if method == "thermos":
            time.sleep(SETTLING_SECONDS if run.size.seconds else 0)
        writes, wal = {"insert": dirty_pages(run)}, 0.0
        for step, statement in LOG_STEPS.items():
            wal += run.timed(statement)["wal"]
            writes[step] = dirty_pages(run)
        totals = writes | {"writes": sum(writes.values()), "later": wal * MEGABYTE}
        filled = run.session.number("SELECT count(DISTINCT (ctid::text::point)[0]) FROM log")
        return {name: total / filled for name, total in totals.items()}

    samples = run.alternate(turn)
    run.compare("in all", samples, Quantity("writes", "writes", "for each page", "less"), 1.2, True)
    run.compare("read, vacuum and freeze", samples,
                Quantity("later", "WAL", "bytes for each page", "less"), 20)
    steps = ["insert", *LOG_STEPS]
    run.result.plots.append(Plot(
        "writes", "V2: writes for each page", "bars", "", "writes for each page", steps,
        {name: [median(each[step] for each in samples[name]) for step in steps]
         for name in METHODS}))


def vacuum_at_two_sizes(run: Run) -> None:
    """VACUUM, with its index passes, after one in twenty of {3,000,000} rows like U1's has had an
    indexed column changed; and the same at a tenth of the size.  Time is taken to grow in step
    if ten times the rows take at most fifteen times as long.
    """
    small, large = (
        scattered_table(name, run.size.rows(SCATTERED_ROWS // 10) * times).create(run)
        for name, times in (("small", 1), ("large", 10)))

    def turn(method: str) -> Sample:
        sample = {}
        for table in (small, large):
            name = table.named(method)
            run.sql(f"UPDATE {name} SET c1 = hashint4(c1) WHERE id % 20 = 0")
            sample[table.name] = run.timed(f"VACUUM (INDEX_CLEANUP ON) {name}")["seconds"]
        return sample | {"growth": sample["large"] / sample["small"]}

    samples = run.alternate(turn)
    run.compare("a tenth of the size", samples, Quantity("small", "time", "s", "less"))
    run.compare("full size", samples, Quantity("large", "time", "s", "less"))
    run.compare("ten times the rows", samples, Quantity("growth", "time", "×", "less"), 15, True)


V1 = Workload("The first vacuum of a table", first_vacuum,
              set_up_with(False, {"thermos.compact_freeze": "on", "thermos.settle": "off"}),
              short_rounds=3)
V2 = Workload("The life of a log table", life_of_a_log, set_up_with(True, {}), short_rounds=3)
V3 = Workload("Vacuum at ten times the size", vacuum_at_two_sizes, short_scale=1 / 15,
              short_rounds=3)
