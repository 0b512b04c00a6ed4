"""R1 and R2: what the recheck costs readers."""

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
HEADLINES = {"index range scan, after U1": "Read a range of an index, after updates"}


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
            plan = session.run(f"EXPLAIN {query}")
            if read.scan not in plan or "Filter:" in plan:
                raise Failure(f"{case} is not planned as {read.scan}:\n{plan}")
    script = f"\\set key random(1, {read.keys})\n{read.query}"
    scripts = {method: script.replace("{table}", table.named(method)) for method in METHODS}
    samples = run.interleave(scripts, run.size.part(0.25), read.settings())
    figure = run.compare(case, samples, RATE, target)
    if case in HEADLINES:
        run.headline(HEADLINES[case], figure, None)


def update_half(run: Run, table: Table, *assignments: str) -> None:
    """The same number of updates on each side, and no vacuum."""
    table.warm_up(run, [table.update(each) for each in assignments], 0.5)
    run.checkpoint()


def among(table: Table, rows: int, scan: str, column: str, key: str = "c1", also: str = "") -> Read:
    """Sum a column over a range of a scattered key that holds about so many rows."""
    width = LARGEST_VALUE // max(table.rows // rows, 2)
    condition = f"{key} BETWEEN :key::int AND :key::int + {width} {also}"
    return Read(scan, f"SELECT sum({column}) FROM {{table}} WHERE {condition}",
                LARGEST_VALUE - width)


def reads_of(table: Table) -> dict[str, Read]:
    return {
        "point lookup": Read("Index Scan", "SELECT * FROM {table} WHERE id = :key", table.rows),
        "index range scan": among(table, 100, "Index Scan", "c2"),
        "index-only scan": among(table, 100, "Index Only Scan", "c1"),
        "bitmap scan": among(table, 1000, "Bitmap Heap Scan", "c2"),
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


def plain_indexes(run: Run) -> None:
    """Reads of {3,000,000} rows like U1's: clean, then after one of U1's updates for every two
    rows, with no vacuum.  Ranges are of the column that changed, and hold 100 rows, or 1,000 for
    the bitmap scan.  The GIN search is of {300,000} documents whose other indexed column changed
    likewise.
    """
    table = scattered_table("r1", run.size.rows(SCATTERED_ROWS)).create(run)
    # The tables are built side by side, and one's snapshot can keep the other from being frozen.
    run.sql(f"VACUUM FREEZE {', '.join(map(table.named, METHODS))}")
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


def other_indexes(run: Run) -> None:
    """{1,000,000} rows with a partial, a covering, a numeric and two expression indexes, one of
    which hashes 4 kB for each row.  After one update for every two rows, each of one index's
    key, the table is vacuumed.  Ranges hold 100 rows.
    """
    cheap, costly = "(abs(c3))", f"(hashtext(md5(repeat(c4::text, 400))) & {LARGEST_VALUE})"
    table = Table("r2", run.size.rows(1_000_000), [
        *((f"c{n} int", scattered(n)) for n in range(1, 5)),
        ("price numeric", scattered(5)), ("open bool", "id % 2 = 0"), ("amount int", "id"),
    ], ["(c1) WHERE open", "(c2) INCLUDE (amount)", "(price)", f"({cheap})", f"({costly})"])
    table.create(run)
    update_half(run, table, "open = NOT open", "price = :value",
                *(f"c{n} = :value" for n in range(2, 5)))
    table.vacuum(run)
    run.checkpoint()
    for case, read in {
        "partial index": among(table, 200, "Index Scan", "amount", "c1", "AND open"),
        "covering index": among(table, 100, "Index Only Scan", "amount", "c2"),
        "numeric index": among(table, 100, "Index Scan", "amount", "price"),
        "expression index": among(table, 100, "Index Scan", "amount", cheap),
        "costly expression index": among(table, 100, "Index Scan", "amount", costly),
    }.items():
        compare_reads(run, case, table, read, 0.9)


R1 = Workload("Reads", plain_indexes, short_scale=0.05, short_rounds=3)
R2 = Workload("Reads through other kinds of index", other_indexes, short_scale=0.05, short_rounds=3)
