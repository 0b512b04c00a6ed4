"""U1: one of many indexed columns changes."""

from dataclasses import replace

from bench.results import Plot
from bench.run import (
    INDEX_SIZE, METHODS, OVERRUN, RATE, SAME_PAGE, WAL_EACH, Run, Sample, Samples, Workload,
)
from bench.tables import LIMIT, SCATTERED_ROWS, Table, changing, scattered_table
from bench.wal_records import WalByRecord


def update_rounds(run: Run, table: Table, changed: int, seconds: int) -> Samples:
    script = table.update(changing(changed))
    return run.alternate(lambda method: run.writes(table.named(method), [script], seconds))


def twelve_indexes(run: Run, case: str) -> None:
    table = scattered_table("u1", run.size.rows(SCATTERED_ROWS)).create(run)
    bare = replace(table, name="bare", indexes=[])
    bare.create_one(run, "heap")
    names = {LIMIT: bare.named("heap"), **{method: table.named(method) for method in METHODS}}
    records, turns = WalByRecord(run), dict.fromkeys(names, 0)

    def turn(contender: str) -> Sample:
        name = names[contender]
        seconds = run.size.part(0.4) if contender == LIMIT else run.size.seconds
        sample = run.writes(name, [table.update(changing(1))], seconds)
        turns[contender] += 1
        if contender != LIMIT and turns[contender] == run.rounds(2):
            records.read_last_turn(contender, sample["transactions"])
        return sample | {"index_size": run.index_size(name)}

    samples = run.alternate(turn, [*METHODS, LIMIT], times=2)
    run.compare(case, samples, RATE, 2.2)
    run.compare(case, samples, WAL_EACH, 5)
    run.compare(case, samples, SAME_PAGE, absolute=True)
    run.compare(case, samples, INDEX_SIZE)
    run.compare(case, samples, OVERRUN, absolute=True)
    run.compare(f"{case}, against the limit", samples, RATE, baseline=LIMIT)
    records.plot("U1: WAL by record type", "bytes for each transaction")
    run.note_counters(table.named("thermos"))
    table.drop(run)


def full_pages(run: Run, case: str) -> None:
    table = scattered_table("full", run.size.rows(SCATTERED_ROWS), fillfactor=100).create(run)
    samples = update_rounds(run, table, 1, run.size.part(0.4))
    run.compare(case, samples, RATE)
    run.compare(case, samples, WAL_EACH)
    run.compare(case, samples, SAME_PAGE, absolute=True)
    table.drop(run)


def plot_sweep(run: Run, name: str, axis: str, points: dict[int, Samples]) -> None:
    lines = {"thermos, more transactions": RATE, "thermos, less WAL": WAL_EACH}
    series = {"heap": [1.0] * len(points), **{line: [] for line in lines}}
    for count, samples in sorted(points.items()):
        for line, quantity in lines.items():
            series[line].append(run.compare(f"{axis}, {count}", samples, quantity).gain())
    run.result.plots.append(Plot(
        name, f"U1: gain against the number of {axis}", "lines", axis, "times better than heap",
        [str(count) for count in sorted(points)], series))


def sweep_indexes(run: Run, _: str) -> None:
    table = scattered_table("wide", run.size.rows(SCATTERED_ROWS // 4), indexed=64).create(run)
    points = {}
    for count in (64, 32, 16, 8, 4, 2, 1):
        for method in METHODS:
            unwanted = [f"{table.named(method)}_{n}" for n in range(count + 1, 66)]
            run.sql(f"DROP INDEX IF EXISTS {', '.join(unwanted)}")
        table.vacuum(run)
        points[count] = update_rounds(run, table, 1, run.size.part(0.2))
    plot_sweep(run, "indexes", "secondary indexes", points)
    table.drop(run)


def sweep_changed(run: Run, _: str) -> None:
    table = scattered_table("some", run.size.rows(SCATTERED_ROWS // 4)).create(run)
    points = {}
    for count in (1, 4, 8, 12):
        table.vacuum(run)
        points[count] = update_rounds(run, table, count, run.size.part(0.2))
    plot_sweep(run, "changed", "changed columns", points)
    table.drop(run)


def measure(run: Run) -> None:
    """{3,000,000} rows in memory, with a primary key and twelve indexed int columns of scattered
    values.  Each transaction gives one column of one row a random value.  The sweeps use a
    quarter of the rows, and that over indexes has 64 columns throughout.  The first case takes
    twice the rounds.
    """
    for case, measure_case in {
        "fillfactor 90": twelve_indexes,
        "fillfactor 100": full_pages,
        "sweep of secondary indexes": sweep_indexes,
        "sweep of changed columns": sweep_changed,
    }.items():
        if run.wants(case):
            measure_case(run, case)


U1 = Workload("One of twelve indexed columns changes", measure)
