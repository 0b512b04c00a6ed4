"""U2: updates of a table that is ten times shared_buffers."""

from bench.fillfactors import at_both_fillfactors, compare_fillfactors
from bench.options import Size
from bench.results import Figure
from bench.run import METHODS, TIME, WAL, Run, Workload
from bench.servers import Needs
from bench.steady import Steady
from bench.tables import Table, scattered

ROWS = 5_000_000
# The tables are built in memory and without WAL, which saves minutes.  The restart ends that.
FOR_BUILDING = {"wal_level": "minimal", "max_wal_senders": "0"}
FOR_MEASURING = {"wal_level": "replica"}


def needs(size: Size) -> Needs:
    return Needs({"shared_buffers": f"{max(128, round(3072 * size.scale))}MB", **FOR_BUILDING},
                 strict=True)


def accounts(rows: int) -> Table:
    texts = [(f"t{n} text", f"left(md5(({scattered(n)})::text), 20)") for n in range(1, 5)]
    columns = [("bid int", "id / 100000 + 1"), ("abalance int", "0"), ("filler char(84)", "''")]
    return Table("accounts", rows, columns + texts,
                 ["(abalance)", *(f"(t{n})" for n in range(1, 5))])


def measure(run: Run) -> None:
    """{5,000,000} rows of pgbench_accounts, with four more indexed text columns and an index on the
    balance, which each transaction changes.  Table and indexes are ten times shared_buffers, and
    from version 16 are read and written with direct I/O.  Autovacuum comes only once a fifth of
    the rows are dead, so one VACUUM after the last round shows what the turns left for it.
    """
    table = accounts(run.size.rows(ROWS))
    script = table.update("abalance = abalance + :value % 10001 - 5000")
    steady = Steady(run, at_both_fillfactors(run, table, script, 1 / 30))
    run.restart_beyond_memory(
        min(run.session.number(f"SELECT pg_total_relation_size('{table.named(method)}')")
            for method in METHODS), FOR_MEASURING)

    samples = steady.rounds()
    run.headline("Update a table ten times the size of shared_buffers",
                 *steady.compare("defaults", samples, speed=3, wal=4, same_page=90))
    heap, thermos = ([sum(each["autovacuums"] for each in samples[name])] for name in METHODS)
    run.add(Figure("all rounds: autovacuums", "in all", "more", heap, thermos, 3, absolute=True))
    compare_fillfactors(run, samples)
    steady.plot_last_turns("U2: transactions through the last turn")
    run.note_counters(table.named("thermos"))
    steady.with_lz4()
    if run.wants(case := "the vacuum afterwards", beside=True):
        samples = run.alternate(
            lambda method: run.timed(f"VACUUM (INDEX_CLEANUP ON) {table.named(method)}"), rounds=1)
        run.compare(case, samples, TIME)
        run.compare(case, samples, WAL)


# At this share the data is just over ten times 128 MB.
U2 = Workload("Updates of a table larger than memory", measure, needs, 0.68, 3)
