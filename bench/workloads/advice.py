"""E1: thermos_estimate's figures beside the savings that are then measured."""

import itertools
import time
from dataclasses import dataclass
from typing import Callable, Iterator, Mapping, Sequence

from bench.cycles import Application
from bench.options import Size
from bench.results import number
from bench.run import MEGABYTE, METHODS, Run, Workload, regclasses, throwaway_only
from bench.servers import Needs, Unsuitable
from bench.tables import storage
from bench.workloads.field import DocumentSync, Heartbeats, JobQueue, Scheduler
from bench.workloads.indexed_loads import batches, create_events, rows_between, set_aside
from bench.workloads.pg_boss import PgBoss
from bench.workloads.sorted_import import SETTLING_SECONDS


@dataclass
class Case:
    """work is given the method.  The tables are heap's."""

    name: str
    tables: Sequence[str]
    work: Callable[[str], object]
    freezes: bool = False


@dataclass
class Outcome:
    """In megabytes of WAL."""

    name: str
    heap: float
    saved: float
    estimated: float
    guessed: float


def applications(run: Run) -> Iterator[Case]:
    kinds: Mapping[str, Callable[[str], Application]] = {
        "A1: tasks that beat": lambda method: Scheduler(run, f"tasks_{method}", method),
        "A2: every row's heartbeat": lambda method: Heartbeats(run, f"agents_{method}", method),
        "A3: a job queue": lambda method: JobQueue(run, f"jobs_{method}", method),
        "A4: a sync of documents": lambda method: DocumentSync(run, f"pages_{method}", method),
        "A6: pg-boss": lambda method: PgBoss(run, method),
    }
    for name in filter(run.wants, kinds):
        try:
            copies = {method: kinds[name](method) for method in METHODS}
        except Unsuitable as reason:
            run.result.notes.append(f"{name} was left out: {reason}.")
            continue

        def cycle(method: str) -> None:
            for _ in copies[method].bursts():
                run.sql(f"VACUUM (ANALYZE) {', '.join(copies[method].tables)}")

        for method in METHODS:
            cycle(method)
        yield Case(name, copies["heap"].tables, cycle)


def sorted_import(run: Run) -> Iterator[Case]:
    def load(method: str) -> None:
        run.sql(f"""
            BEGIN;
            CREATE TABLE places_{method} (id int8, name text, at point, shape bytea)
            USING {method} {storage(100)};
            INSERT INTO places_{method}
            SELECT n, 'place ' || n % 5000, point(n / 1000, n % 1000),
                   decode(repeat(md5(n::text), 2 + n % 8), 'hex')
            FROM generate_series(1, {run.size.rows(1_000_000)}) n;
            CHECKPOINT;
            COMMIT""")
        if method == "thermos" and not run.size.is_smoke:
            time.sleep(SETTLING_SECONDS)
        run.sql(f"""
            CREATE INDEX ON places_{method} (id);
            CHECKPOINT; VACUUM places_{method}; CHECKPOINT; VACUUM FREEZE places_{method}""")

    if run.wants(name := "A5: an import, through its freezing"):
        with run.reloaded({"thermos.settle": "on"}):
            yield Case(name, ["places_heap"], load, freezes=True)


def large_writes(run: Run) -> Iterator[Case]:
    """Each statement finds the table as the ones before it have left it."""
    if not run.wants("I1 I2 I3 I4 I5"):
        return
    for method in METHODS:
        create_events(run, method)
        set_aside(run, method)
    rows = run.size.rows(1_000_000)
    with batches(run, rows, 1, 0.1) as (first, doubling, tenth):
        last = tenth.last_id
        statements = {
            "I1: COPY into an empty table": first.copy(),
            "I2: COPY that doubles it": doubling.copy(),
            "I2: COPY that adds a tenth": tenth.copy(),
            "I3: a backfill": "UPDATE events SET note = 'checked'",
            "I4: an upsert, half of it new": f"""
                INSERT INTO events {rows_between(last - rows + 1, last + rows)}
                ON CONFLICT (id) DO UPDATE SET amount = excluded.amount + 1""",
            "I5: INSERT … SELECT":
                f"INSERT INTO events {rows_between(last + rows + 1, last + 2 * rows)}",
        }
        for name, statement in statements.items():
            yield Case(name, ["events_heap"], lambda method: run.sql(
                statement.replace(" events ", f" events_{method} ", 1)))
            run.sql("VACUUM events_heap, events_thermos")


def outcome_of(run: Run, case: Case) -> Outcome:
    def wal_of(method: str) -> float:
        run.sql("""
            SELECT pg_stat_force_next_flush();
            SELECT pg_stat_reset(), public.pg_stat_statements_reset();
            SELECT pg_stat_reset_shared(replace(relname, 'pg_stat_', '')) FROM pg_class
            WHERE relname IN ('pg_stat_wal', 'pg_stat_bgwriter', 'pg_stat_checkpointer')""")
        with run.logging() as sample:
            case.work(method)
        return sample["wal"]

    thermos, heap = wal_of("thermos"), wal_of("heap")
    run.await_statistics()
    run.sql("SELECT pg_stat_force_next_flush()")
    run.sql(f"ANALYZE {', '.join(case.tables)}")
    estimate = f"""
        SELECT coalesce(sum(wal_bytes_saved - by_freezing * {int(not case.freezes)}), 0)
        FROM public.thermos_estimate() WHERE relation = ANY ({regclasses(case.tables)})"""
    without_statements = f"BEGIN; DROP EXTENSION pg_stat_statements; {estimate}; ROLLBACK"
    return Outcome(case.name, heap, heap - thermos, run.session.number(estimate) / MEGABYTE,
                   run.session.number(without_statements) / MEGABYTE)


def cells(outcome: Outcome) -> list[str]:
    return [outcome.name, number(outcome.heap), *(
        f"{number(saved)} ({100 * saved / outcome.heap:.0f}%)"
        for saved in (outcome.saved, outcome.estimated, outcome.guessed))]


def pairs_in_order(outcomes: Sequence[Outcome], estimate: Callable[[Outcome], float]) -> str:
    agree = [(a.saved - b.saved) * (estimate(a) - estimate(b)) > 0
             for a, b in itertools.combinations(outcomes, 2)]
    return f"{sum(agree)} of {len(agree)}"


def measure(run: Run) -> None:
    """Each piece of work is done once on thermos and once on heap, after a checkpoint and a reset
    of the statistics.  The heap table is then analyzed, and thermos_estimate is asked what it would
    have saved: with pg_stat_statements, and without.  The applications do one cycle after one to
    warm up, with a VACUUM after each burst.  A5 and the I cases begin with {1,000,000} rows.  Only
    A5, which has a btree alone, goes on until its pages are frozen.  So the others have no settle
    worker, and their estimates leave by_freezing out.  Nothing else runs on the server, which helps
    the estimate from counts.  Figures are megabytes of WAL, and shares of heap's.
    """
    run.sql("CREATE EXTENSION pg_stat_statements SCHEMA public")
    table = run.result.table
    table.append(["", "Heap's WAL", "Saved, measured", "Estimated", "Estimated from counts alone"])
    outcomes = []
    for case in itertools.chain(applications(run), sorted_import(run), large_writes(run)):
        outcomes.append(outcome_of(run, case))
        table.append(cells(outcomes[-1]))
        print("  {:36} {:>6}  saved {:>12}  estimated {:>12}  by counts {:>12}".format(*table[-1]))
    table.append(["Pairs of cases that are ranked rightly", "", "",
                  pairs_in_order(outcomes, lambda each: each.estimated),
                  pairs_in_order(outcomes, lambda each: each.guessed)])


def with_statements(size: Size) -> Needs:
    # The settle worker's WAL comes late, and would count against whoever is next.
    return Needs({**throwaway_only(size).settings, "thermos.settle": "off",
                  "shared_preload_libraries": "thermos,pg_stat_statements",
                  "pg_stat_statements.track": "all"}, strict=True)


E1 = Workload("Estimates beside measured savings", measure, with_statements, 0.05, 1)
