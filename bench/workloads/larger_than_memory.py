"""U2: updates of a table that is ten times shared_buffers."""

from bench.options import Size
from bench.results import Figure, Plot
from bench.run import METHODS, RATE, SAME_PAGE, WAL_EACH, Run, Sample, Samples, Workload
from bench.servers import Needs
from bench.tables import Table, scattered

ROWS = 5_000_000
BYTES_FOR_EACH_ROW = 410  # with its index entries
CASE = "balance changes"
AUTOVACUUMS = 3


def needs(size: Size) -> Needs:
    kilobytes = max(2048, size.rows(ROWS) * BYTES_FOR_EACH_ROW // 10 // 1024)
    return Needs({"shared_buffers": f"{kilobytes}kB", "wal_buffers": "16MB"}, direct_io=True)


def accounts(rows: int) -> Table:
    texts = [(f"t{n} text", f"left(md5(({scattered(n)})::text), 20)") for n in range(1, 5)]
    columns = [("bid int", "id / 100000 + 1"), ("abalance int", "0"), ("filler char(84)", "''")]
    return Table("accounts", rows, columns + texts,
                 ["(abalance)", *(f"(t{n})" for n in range(1, 5))])


def autovacuums(samples: Samples) -> list[float]:
    return [sum(each["autovacuums"] for each in samples[name]) for name in METHODS]


def measure(run: Run) -> None:
    """{5,000,000} rows of pgbench_accounts, with four more indexed text columns and an index on the
    balance, which 8 clients change.  The throwaway server has a tenth of the data's size as
    shared_buffers and, from version 16, direct I/O.
    """
    table = accounts(run.size.rows(ROWS)).create(run)
    script = table.update("abalance = abalance + :value % 10001 - 5000")
    rates: dict[str, list[float]] = {method: [] for method in METHODS}
    times_buffers = run.session.number(f"""
        SELECT pg_total_relation_size('{table.named("heap")}')::float8
               / pg_size_bytes(current_setting('shared_buffers'))""")
    run.result.notes.append(f"Table and indexes began at {times_buffers:.1f} times shared_buffers.")

    def turn(method: str) -> Sample:
        sample = run.writes(table.named(method), [script], run.size.part(3), clients=8)
        rates[method] += run.last_rates
        return sample

    samples = run.alternate(turn, is_enough=lambda so_far: min(autovacuums(so_far)) >= AUTOVACUUMS)
    run.compare(CASE, samples, RATE, 3)
    run.compare(CASE, samples, WAL_EACH, 4)
    run.compare(CASE, samples, SAME_PAGE, 90, absolute=True)
    heap, thermos = autovacuums(samples)
    run.add(Figure(f"{CASE}: autovacuums", f"in {len(samples['heap'])} rounds", "more",
                   [heap], [thermos], AUTOVACUUMS, absolute=True))
    seconds = min(map(len, rates.values()))
    run.result.plots.append(Plot(
        "time", "U2: transactions over time", "lines", "seconds, with the turns end to end",
        "transactions a second", [str(second + 1) for second in range(seconds)],
        {method: rates[method][:seconds] for method in METHODS}))
    run.note_counters(table.named("thermos"))


U2 = Workload("Updates of a table larger than memory", measure, needs)
