"""Applications that set their own pace: the same work on each side between two checkpoints.

Such an application is idle for most of its time, and that is when autovacuum comes.  A cycle
leaves the idle time out.  It runs bursts of work flat out, and lets autovacuum in after each.
"""

import abc
import time
from pathlib import Path
from typing import Iterator, Mapping

from bench.run import (
    ASYNCHRONOUS, LZ4, MEGABYTE, METHODS, SAME_PAGE, TIME, WAL, Quantity, Run, Sample,
)
from bench.tables import storage
from bench.wal_records import WalByRecord

SCHEMAS = Path(__file__).parent / "schemas"
# A little longer than the throwaway server's autovacuum_naptime.
NAP_SECONDS = 1.2
SIZE = Quantity("size", "size with indexes", "MB", "less")
TABLE_SIZE = Quantity("pages", "the table alone", "pages", "less")
SIZE_BOUND = 1.15


class Application(abc.ABC):
    """One contender's copy of an application."""

    def __init__(self, run: Run, name: str) -> None:
        self.run = run
        self.name = name
        self.tables = [name]

    def create(self, schema: str, method: str, fillfactor: int, rows: int = 0) -> None:
        """Run a file of bench/schemas, which makes a heap table, and convert that if need be."""
        self.run.sql((SCHEMAS / f"{schema}.sql").read_text().format(
            table=self.name, storage=storage(fillfactor), rows=rows))
        if method == "thermos":
            self.run.convert(self.name)

    def clients(
        self, script: str, each: int, settings: Mapping[str, str] | None = None, **variables: int
    ) -> float:
        """Each writer runs the script so many times, counted in :step.  Returns the seconds."""
        writers = self.run.size.writers
        done = self.run.database.pgbench(
            [f"\\set step :step + 1\n{script}".replace("{table}", self.name)],
            [*self.run.pgbench_arguments(0, each * writers, writers), "--define=step=-1",
             *(f"--define={name}={value}" for name, value in variables.items())],
            settings or {}, None)
        return done.transactions / done.per_second

    @abc.abstractmethod
    def bursts(self) -> Iterator[float]:
        """Do the work of one cycle, and yield the seconds of each burst."""

    def _let_autovacuum_in(self) -> None:
        """Until it has been at the tables, or has had its chance and found nothing to do."""
        def visits() -> float:
            counts = self.run.statistics(*self.tables)
            return counts["autovacuums"] + counts["autoanalyzes"]

        self.run.await_statistics()
        before = visits()
        with self.run.autovacuuming(self.tables):
            deadline = time.monotonic() + (0 if self.run.size.is_smoke else NAP_SECONDS)
            while visits() == before and time.monotonic() < deadline:
                time.sleep(0.05)
            # The worker goes on from a table to its TOAST table.
            self.run.session.wait_until(
                "NOT EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'autovacuum worker')"
            )

    def cycle(self) -> Sample:
        with self.run.logging() as sample, self.run.counting(self.tables, sample):
            sample["seconds"] = 0
            for seconds in self.bursts():
                sample["seconds"] += seconds
                self._let_autovacuum_in()
        return sample | {"size": sum(map(self.run.total_size, self.tables)),
                         "pages": sum(map(self.run.pages, self.tables))}


def compare_cycles(
    run: Run, label: str, copies: Mapping[str, Application], wal: float,
    speed: float | None = None, size: float | None = None, many_commits: bool = False,
) -> None:
    """Warm up with one cycle, take the rounds, and add the figures with these targets.

    Copies other than heap's and thermos's are further baselines.
    """
    records, turns = WalByRecord(run), dict.fromkeys(copies, 0)

    def turn(contender: str) -> Sample:
        sample = copies[contender].cycle()
        turns[contender] += 1
        if contender in METHODS and turns[contender] == run.rounds():
            records.read_last_turn(contender, MEGABYTE)
        return sample

    with run.reloaded(ASYNCHRONOUS):
        for copy in copies.values():
            copy.cycle()
    case, samples = "defaults", run.alternate(turn, list(copies), rounds=run.rounds_beside())
    if more := run.rounds() - run.rounds_beside():
        for method, later in run.alternate(turn, rounds=more).items():
            samples[method] += later
    run.headline(label, run.compare(case, samples, TIME, speed),
                 run.compare(case, samples, WAL, wal))
    run.compare(case, samples, SAME_PAGE, absolute=True)
    for quantity in (SIZE, TABLE_SIZE):
        run.compare(case, {name: own[-1:] for name, own in samples.items()}, quantity, size,
                    cost=True)
    for baseline in copies.keys() - METHODS:
        for quantity in (TIME, WAL):
            run.compare(f"against {baseline}", samples, quantity, baseline=baseline)
    records.plot(f"{run.result.workload}: WAL by record type", "MB")
    for table in copies["thermos"].tables:
        run.note_counters(table)

    def cycle(method: str) -> Sample:
        return copies[method].cycle()

    run.beside("wal_compression = lz4", LZ4, cycle, WAL)
    if many_commits:
        run.beside("asynchronous commit", ASYNCHRONOUS, cycle, TIME, run.rounds_beside())
