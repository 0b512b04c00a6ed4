"""U2: updates of a table that is ten times shared_buffers."""

from bench.fillfactors import TUNED, at_both_fillfactors, compare_fillfactors, rounds_of_both
from bench.options import Size
from bench.run import ASYNCHRONOUS, METHODS, RATE, SAME_PAGE, TIME, WAL, Run, Workload
from bench.servers import Needs
from bench.steady import WAL_EQUAL_WORK, Steady
from bench.tables import Table

ROWS = 5_000_000
# The tables are built in memory and without WAL, which saves minutes.  The restart ends that.
FOR_BUILDING = {"wal_level": "minimal", "max_wal_senders": "0"}
FOR_MEASURING = {"wal_level": "replica"}


def needs(size: Size) -> Needs:
    return Needs({"shared_buffers": f"{max(128, round(3072 * size.scale))}MB", **FOR_BUILDING})


def accounts(rows: int) -> Table:
    texts = [(f"t{n} text", f"rpad(to_hex(hashint8extended(id, {n})), 20, '0')")
             for n in range(1, 5)]
    columns = [("bid int", "id / 100000 + 1"), ("abalance int", "0"), ("filler char(84)", "''")]
    return Table("accounts", rows, columns + texts,
                 ["(abalance)", *(f"(t{n})" for n in range(1, 5))])


def with_room_made(run: Run, steady: Steady, script: str, rows: int, data: float) -> None:
    """The first update of a full page moves its row, and the turns have missed many pages."""
    names = ["thermos", TUNED["thermos"]]
    run.restart()
    for name in names:
        table, = steady.contenders[name].tables
        run.sql(f"VACUUM {table}")
        run.pgbench(table, [script], transactions=rows // 7, settings=ASYNCHRONOUS)
    run.restart_beyond_memory(data, FOR_MEASURING)
    samples = steady.rounds(names, run.rounds_beside())
    for quantity in (RATE, WAL_EQUAL_WORK, SAME_PAGE):
        run.compare(f"later, against {names[1]}", samples, quantity, baseline=names[1],
                    absolute=quantity is SAME_PAGE)


def measure(run: Run) -> None:
    """{5,000,000} rows of pgbench_accounts, with four more indexed text columns and an index on the
    balance, which each transaction changes.  Table and indexes are ten times shared_buffers, and
    from version 16 are read and written with direct I/O.  Autovacuum comes only once a fifth of
    the rows are dead, so one VACUUM after the last round shows what the turns left for it.  Later,
    both of thermos's tables are vacuumed, get an update for every seventh row, and take turns
    again.
    """
    table = accounts(run.size.rows(ROWS))
    script = table.update("abalance = abalance + :value % 10001 - 5000")
    steady = Steady(run, at_both_fillfactors(run, table, [script], 1 / 30))
    data = min(run.session.number(f"SELECT pg_total_relation_size('{table.named(method)}')")
               for method in METHODS)
    if run.database.server:
        run.restart_beyond_memory(data, FOR_MEASURING)
    else:
        run.note_data_size(data)

    samples = rounds_of_both(steady)
    run.headline("Update a table ten times the size of shared_buffers",
                 *steady.compare("defaults", samples, speed=3, wal=4, same_page=90, autovacuums=3))
    compare_fillfactors(run, samples)
    steady.plot_last_turns("U2: transactions through the last turn")
    run.note_counters(table.named("thermos"))
    steady.with_lz4()
    steady.with_asynchronous_commit()
    if run.wants(case := "the vacuum afterwards", beside=True):
        samples = run.alternate(
            lambda method: run.timed(f"VACUUM (INDEX_CLEANUP ON) {table.named(method)}"), rounds=1)
        run.compare(case, samples, TIME)
        run.compare(case, samples, WAL)
    if TUNED["thermos"] in steady.contenders and run.database.server:
        with_room_made(run, steady, script, table.rows, data)


# At this share the data is just over ten times 128 MB.
U2 = Workload("Updates of a table larger than memory", measure, needs, 0.68, 3)
