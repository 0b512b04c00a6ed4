"""U1: one of many indexed columns changes."""

from bench.fillfactors import at_both_fillfactors, compare_fillfactors, rounds_of_both
from bench.results import Plot
from bench.run import ASYNCHRONOUS, INDEX_SIZE, METHODS, WAL_EACH, Run, Workload
from bench.steady import Steady
from bench.tables import SCATTERED_ROWS, changing, scattered_table
from bench.wal_records import WalByRecord

SWEEP = (16, 8, 4, 2, 1)


def twelve_indexes(run: Run) -> None:
    table = scattered_table("u1", run.size.rows(SCATTERED_ROWS))
    steady = Steady(run, at_both_fillfactors(run, table, [table.update(changing(1))]))
    records = WalByRecord(run)
    samples = rounds_of_both(steady, records)
    run.headline("Update one of twelve indexed columns",
                 *steady.compare("defaults", samples, speed=2.2, wal=5))
    sizes = {name: [{"index_size": run.index_size(table.named(name))}] for name in METHODS}
    run.compare("defaults", sizes, INDEX_SIZE)
    compare_fillfactors(run, samples)
    records.plot("U1: WAL by record type", "bytes for each transaction")
    run.note_counters(table.named("thermos"))
    steady.with_lz4()
    steady.with_asynchronous_commit()


def sweep_indexes(run: Run) -> None:
    """WAL for as many transactions after a checkpoint, one for every twenty rows."""
    table = scattered_table("wide", run.size.rows(SCATTERED_ROWS // 4), SWEEP[0]).create(run)
    scripts, gains = [table.update(changing(1))], {}
    table.warm_up(run, scripts)
    for count in SWEEP:
        for method in METHODS:
            for number in range(count + 1, SWEEP[0] + 1):
                run.sql(f"DROP INDEX IF EXISTS {table.named(method)}_{number}")
        table.vacuum(run)
        samples = run.alternate(lambda method: run.writes(
            table.named(method), scripts, transactions=table.rows // 20, settings=ASYNCHRONOUS,
            autovacuum=False), rounds=1)
        gains[count] = run.compare(
            f"secondary indexes, {count}", samples, WAL_EACH, detail=count not in (1, 4)).gain()
    run.result.plots.append(Plot(
        "indexes", "U1: gain against the number of secondary indexes", "lines",
        "secondary indexes", "times less WAL", [str(count) for count in sorted(gains)],
        {"heap": [1.0] * len(gains), "thermos": [gains[count] for count in sorted(gains)]}))


def measure(run: Run) -> None:
    """{3,000,000} rows in memory, with a primary key and twelve indexed int columns of scattered
    values.  Each transaction gives one column of one row a random value.  The cases with fewer
    indexes have a quarter of the rows, and a fixed number of transactions.
    """
    twelve_indexes(run)
    if run.wants("secondary indexes", beside=True):
        sweep_indexes(run)


U1 = Workload("One of twelve indexed columns changes", measure, short_scale=0.05, short_rounds=3)
