"""U3: where thermos cannot help, it must not cost."""

from bench.run import RATE, TIME, Run, Sample, Workload
from bench.steady import WAL_EQUAL_WORK, Steady, on_both
from bench.tables import SCATTERED_ROWS, Table, changing, scattered_table

TARGET = 0.95


def updates(run: Run, case: str, table: Table, assignments: str) -> None:
    scripts = [table.update(assignments)]
    table.warm_up(run, scripts)
    samples = Steady(run, on_both(run, table.name, scripts)).rounds()
    run.headline(f"Updates with nothing to gain: {case}", run.compare(case, samples, RATE, TARGET),
                 run.compare(case, samples, WAL_EQUAL_WORK))


def vacuum_after(run: Run, case: str, table: Table, statement: str) -> None:
    def turn(method: str) -> Sample:
        run.sql(statement.format(table=table.named(method)))
        return run.timed(f"VACUUM {table.named(method)}")

    run.compare(case, run.alternate(turn, times=3), TIME, TARGET)


def behind_old_snapshot(run: Run, case: str, table: Table) -> None:
    def turn(method: str) -> Sample:
        name, script = table.named(method), table.update(changing(1), among=10)
        with run.database.session() as old:
            old.run(f"BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM {name} LIMIT 1")
            sample = run.writes(name, [script], run.size.part(0.25), autovacuum=False)
            old.run("COMMIT")
        run.sql(f"VACUUM (INDEX_CLEANUP ON) {name}")
        return sample

    run.compare(case, run.alternate(turn), RATE, TARGET)


def whole_table(run: Run, case: str) -> None:
    table = scattered_table("whole", run.size.rows(SCATTERED_ROWS // 5))

    def turn(method: str) -> Sample:
        table.create_one(run, method)
        sample = run.timed(f"UPDATE {table.named(method)} SET c1 = hashint4(c1)")
        run.sql(f"DROP TABLE {table.named(method)}")
        return sample

    run.compare(case, run.alternate(turn), TIME, TARGET)


def measure(run: Run) -> None:
    """{3,000,000} rows like U1's.  The vacuums follow HOT updates, or FOR KEY SHARE locks such
    as a foreign key takes, of one row in twenty; being short, they take three times the rounds.
    Ten rows change behind the old snapshot.  The whole table is a new one in each turn, with a
    fifth of the rows.
    """
    table = scattered_table("u3", run.size.rows(SCATTERED_ROWS)).create(run)
    if run.wants(case := "vacuum after HOT updates"):
        vacuum_after(run, case, table,
                     "UPDATE {table} SET unindexed = unindexed + 1 WHERE id % 20 = 0")
    if run.wants(case := "vacuum after foreign key locks"):
        vacuum_after(run, case, table,
                     "SELECT count(*) FROM (SELECT FROM {table} WHERE id % 20 = 0 FOR KEY SHARE) s")
    if run.wants(case := "only an unindexed column changes"):
        updates(run, case, table, "unindexed = :value")
    if run.wants(case := "hot rows behind an old snapshot"):
        behind_old_snapshot(run, case, table)
    if run.wants(case := "all twelve columns change"):
        updates(run, case, table, changing(12))
    if run.wants(case := "one UPDATE of the whole table"):
        whole_table(run, case)


U3 = Workload("Nothing to gain", measure, short_scale=1 / 30, short_rounds=3)
