"""R1: what the recheck costs readers."""

from dataclasses import dataclass

from bench.run import METHODS, RATE, Run, Workload
from bench.tables import (
    LARGEST_VALUE, SCATTERED_ROWS, Table, changing, scattered, scattered_table,
)
from harness.sandbox import Failure

SCAN_SETTINGS = {
    "Seq Scan": ["enable_seqscan"],
    "Index Scan": ["enable_indexscan"],
    "Index Only Scan": ["enable_indexscan", "enable_indexonlyscan"],
    "Bitmap Heap Scan": ["enable_bitmapscan"],
}
WORDS = 5000


@dataclass(frozen=True)
class Read:
    """A query, in which :key is a random number from 1 to keys, and its plan."""

    scan: str
    query: str
    keys: int

    def settings(self) -> dict[str, str]:
        return {
            **{name: "off" for names in SCAN_SETTINGS.values() for name in names},
            **dict.fromkeys(SCAN_SETTINGS[self.scan], "on"),
            "max_parallel_workers_per_gather": "0",
        }


def compare_reads(run: Run, case: str, table: Table, read: Read, target: float) -> None:
    if not run.wants(case):
        return
    with run.database.session(read.settings()) as session:
        for method in METHODS:
            query = read.query.replace("{table}", table.named(method)).replace(":key", "1")
            if read.scan not in (plan := session.run(f"EXPLAIN {query}")):
                raise Failure(f"{case} is not planned as {read.scan}:\n{plan}")
    script = f"\\set key random(1, {read.keys})\n{read.query}"
    samples = run.alternate(lambda method: run.pgbench(
        table.named(method), [script], run.size.part(0.2), settings=read.settings()))
    run.compare(case, samples, RATE, target)


def update_half(run: Run, table: Table, assignments: str) -> None:
    """The same number of updates on each side, and no vacuum."""
    for method in METHODS:
        run.pgbench(table.named(method), [table.update(assignments)], transactions=table.rows // 2)
    run.checkpoint()


def reads_of(table: Table) -> dict[str, Read]:
    def among(rows: int, scan: str, column: str) -> Read:
        width = LARGEST_VALUE // max(table.rows // rows, 2)
        condition = f"c1 BETWEEN :key AND :key::int + {width}"
        return Read(scan, f"SELECT sum({column}) FROM {{table}} WHERE {condition}",
                    LARGEST_VALUE - width)

    return {
        "point lookup": Read("Index Scan", "SELECT * FROM {table} WHERE id = :key", table.rows),
        "index range scan": among(100, "Index Scan", "c2"),
        "index-only scan": among(100, "Index Only Scan", "c1"),
        "bitmap scan": among(1000, "Bitmap Heap Scan", "c2"),
        "sequential scan": Read("Seq Scan", "SELECT sum(c2) FROM {table}", 1),
    }


def text_search(run: Run, case: str) -> None:
    body = f"(SELECT string_agg('w' || {scattered('n', WORDS)}, ' ') FROM generate_series(1, 30) n)"
    table = Table(
        "documents", run.size.rows(300_000), [("score int", scattered(0)), ("body text", body)],
        ["(score)", "USING gin (to_tsvector('english', body))"]).create(run)
    update_half(run, table, "score = :value")
    for method in METHODS:
        run.sql(f"SELECT gin_clean_pending_list('{table.named(method)}_2')")
    query = """SELECT sum(score) FROM {table}
               WHERE to_tsvector('english', body) @@ to_tsquery('english', 'w' || :key::int)"""
    compare_reads(run, case, table, Read("Bitmap Heap Scan", query, WORDS), 0.95)


def measure(run: Run) -> None:
    """Reads of {3,000,000} rows like U1's: clean, then after one of U1's updates for every two
    rows, with no vacuum.  Ranges are of the column that changed, and hold 100 rows, or 1,000 for
    the bitmap scan.  The GIN search is of {300,000} documents whose other indexed column changed
    likewise.
    """
    table = scattered_table("r1", run.size.rows(SCATTERED_ROWS)).create(run)
    run.checkpoint()
    reads = reads_of(table)
    for name, read in reads.items():
        compare_reads(run, f"{name}, clean", table, read, 0.95)
    if any(run.wants(f"{name}, after U1") for name in reads):
        update_half(run, table, changing(1))
    for name, read in reads.items():
        compare_reads(run, f"{name}, after U1", table, read, 0.85)
    if run.wants(case := "GIN search, after updates"):
        text_search(run, case)


R1 = Workload("Reads", measure)
