"""U2: updates of a table that is ten times shared_buffers."""

from dataclasses import replace

from bench.database import Until
from bench.options import Size
from bench.results import Figure, Plot
from bench.run import METHODS, RATE, SAME_PAGE, WAL_EACH, Run, Sample, Workload
from bench.servers import Needs
from bench.tables import LIMIT, Table, scattered

ROWS = 5_000_000
BYTES_FOR_EACH_ROW = 410  # with its index entries
LONGEST_TURN = 20  # in turns of U1
CASE = "balance changes"


def needs(size: Size) -> Needs:
    kilobytes = max(2048, size.rows(ROWS) * BYTES_FOR_EACH_ROW // 10 // 1024)
    # A process reads ahead only as far as its share of shared_buffers.
    return Needs({"shared_buffers": f"{kilobytes}kB", "wal_buffers": "16MB",
                  "max_connections": "20"}, direct_io=True)


def accounts(rows: int) -> Table:
    texts = [(f"t{n} text", f"left(md5(({scattered(n)})::text), 20)") for n in range(1, 5)]
    columns = [("bid int", "id / 100000 + 1"), ("abalance int", "0"), ("filler char(84)", "''")]
    return Table("accounts", rows, columns + texts,
                 ["(abalance)", *(f"(t{n})" for n in range(1, 5))])


def end_of_autovacuum(run: Run, table: str) -> Until:
    """Stop as an autovacuum ends, once the turn is as long as one of U1's."""
    query = f"SELECT pg_stat_get_autovacuum_count('{table}'::regclass)"
    counts = [run.session.number(query)]

    def has_come(elapsed: float) -> bool:
        counts.append(run.session.number(query))
        return counts[-1] > counts[-2] and elapsed >= run.size.seconds

    return has_come


def heap_turn(run: Run, table: str, script: str, seconds: int) -> Sample:
    """At least so long.  The WAL is that of those seconds, as page images thin out with time."""
    vacuuming = f"EXISTS (SELECT FROM pg_stat_progress_vacuum WHERE relid = '{table}'::regclass)"
    positions: list[str] = []

    def may_end(elapsed: float) -> bool:
        positions.append(run.sql("SELECT pg_current_wal_insert_lsn()"))
        return len(positions) >= seconds and not run.session.holds(vacuuming)

    sample = run.writes(table, [script], seconds * LONGEST_TURN, clients=8, until=may_end)
    if seconds:
        logged = run.session.number(
            f"SELECT '{positions[seconds - 1]}'::pg_lsn - '{run.last_wal[0]}'")
        sample["wal_each"] = logged / sum(run.last_rates[:seconds])
    return sample


def measure(run: Run) -> None:
    """{5,000,000} rows of pgbench_accounts, with four more indexed text columns and an index on the
    balance, which 8 clients change.  The throwaway server has a tenth of the data's size as
    shared_buffers and, from version 16, direct I/O.  Thermos's turn lasts until an autovacuum
    has come and finished.  Heap's lasts as long, and then until any autovacuum of its own has
    finished, so that each side runs beside all of its vacuums.  WAL is compared over the time
    that the two turns have in common.
    """
    table = accounts(run.size.rows(ROWS)).create(run)
    bare = replace(table, name="bare", indexes=[])
    bare.create_one(run, "heap")
    script = table.update("abalance = abalance + :value % 10001 - 5000")
    rates: dict[str, list[float]] = {method: [] for method in METHODS}
    times_buffers = run.session.number(f"""
        SELECT pg_total_relation_size('{table.named("heap")}')::float8
               / pg_size_bytes(current_setting('shared_buffers'))""")
    run.result.notes.append(f"Table and indexes began at {times_buffers:.1f} times shared_buffers.")

    lengths: list[int] = []

    def turn(method: str) -> Sample:
        name = table.named(method)
        if method == LIMIT:
            return run.writes(bare.named("heap"), [script], run.size.part(0.6), clients=8)
        if method == "heap":
            sample = heap_turn(run, name, script, lengths[-1])
        else:
            sample = run.writes(name, [script], run.size.part(LONGEST_TURN), clients=8,
                                until=end_of_autovacuum(run, name))
            lengths.append(len(run.last_rates) if run.size.seconds else 0)
        rates[method] += run.last_rates
        return sample

    samples = run.alternate(turn, ["thermos", "heap", LIMIT])
    run.result.notes.append(f"Thermos's turns took {min(lengths)} to {max(lengths)} seconds.")
    run.compare(CASE, samples, RATE, 3)
    run.compare(CASE, samples, WAL_EACH, 4)
    run.compare(CASE, samples, SAME_PAGE, 90, absolute=True)
    run.compare(f"{CASE}, against the limit", samples, RATE, baseline=LIMIT)
    heap, thermos = ([sum(each["autovacuums"] for each in samples[name])] for name in METHODS)
    run.add(Figure(f"{CASE}: autovacuums", "in all", "more", heap, thermos, 3, absolute=True))
    seconds = min(map(len, rates.values()))
    run.result.plots.append(Plot(
        "time", "U2: transactions over time", "lines", "seconds, with the turns end to end",
        "transactions a second", [str(second + 1) for second in range(seconds)],
        {method: rates[method][:seconds] for method in METHODS}))
    run.note_counters(table.named("thermos"))


U2 = Workload("Updates of a table larger than memory", measure, needs)
