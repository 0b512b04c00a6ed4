"""Timed turns in a steady state: clients run flat out, through checkpoints and autovacuums."""

import bisect
import contextlib
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, Iterator, Mapping, NamedTuple, Sequence

from bench.database import in_background
from bench.options import SHORTEST_TIMEOUT
from bench.results import Figure, Plot
from bench.run import (
    ASYNCHRONOUS, LZ4, METHODS, RATE, SAME_PAGE, Quantity, Run, Sample, Samples,
)
from bench.wal_records import WalByRecord

INTERVALS = 2
# As a share of an interval.
LEAD_IN = 0.25
READING_SECONDS = 0.05
# A client is given this as its time limit, and is stopped by the turn.
ENDLESS = 1_000_000
WAL_EQUAL_TIME = Quantity("wal_each", "WAL, equal time", "bytes each", "less")
WAL_EQUAL_WORK = Quantity("wal_equal", "WAL, equal transactions", "bytes each", "less")

# Runs clients until its block ends, and yields a function that fails if they have.
Clients = Callable[[], contextlib.AbstractContextManager[Callable[[], None]]]


class Contender(NamedTuple):
    tables: Sequence[str]
    clients: Clients


class Reading(NamedTuple):
    """Transactions are counted by their ids, which works alike for every client program."""

    seconds: float
    transactions: float
    wal: float


def pgbench_on(run: Run, table: str, scripts: Sequence[str]) -> Contender:
    """Clients that run the scripts, in which {table} stands for the table."""
    @contextlib.contextmanager
    def clients() -> Iterator[Callable[[], None]]:
        with run.database.pgbench_command(
            [script.replace("{table}", table) for script in scripts],
            run.pgbench_arguments(ENDLESS, clients=run.size.writers),
        ) as command, in_background(command, run.database.environment({})) as check:
            yield check

    return Contender([table], clients)


def reading_at(readings: Sequence[Reading], field: str, value: float) -> Reading:
    """What would have been read when the field had this value, which lies within the readings."""
    values = [getattr(each, field) for each in readings]
    after = min(max(bisect.bisect_left(values, value), 1), len(values) - 1)
    share = (value - values[after - 1]) / (values[after] - values[after - 1] or 1)
    return Reading(*(low + share * (high - low)
                     for low, high in zip(readings[after - 1], readings[after])))


def wal_for_equal_work(intervals: Mapping[str, Sequence[Sequence[Reading]]]) -> dict[str, float]:
    """Each contender's WAL for a transaction, if all had run as many between checkpoints.

    Page images come mostly early in an interval, so the faster side spreads them over more
    transactions.  This counts only the first of each interval's, as many as the shortest has.
    """
    count = min(readings[-1].transactions - readings[0].transactions
                for own in intervals.values() for readings in own)
    return {
        name: sum(reading_at(readings, "transactions", readings[0].transactions + count).wal
                  - readings[0].wal for readings in own) / len(own) / count
        for name, own in intervals.items()
    }


class Turn:
    """One contender's turn: a lead-in, and then two intervals that each begin with a checkpoint."""

    def __init__(self, run: Run, contender: Contender, interval: float, by_server: bool) -> None:
        self.run = run
        self.interval = interval
        self.readings: list[Reading] = []
        self.redo_points: set[float] = set()
        self.sample: Sample = {}
        run.checkpoint()
        if by_server:
            # The server's timer counts from the start of the last checkpoint: make that quick.
            run.checkpoint()
        with run.counting(contender.tables, self.sample), run.autovacuuming(contender.tables):
            with run.database.session() as timer, ThreadPoolExecutor(1) as thread:
                checkpoints = []
                with contender.clients() as check:
                    self._watch(check, interval if by_server else interval * LEAD_IN)
                    self.first = self.readings[-1]
                    for _ in range(INTERVALS):
                        if run.may_checkpoint and not by_server:
                            checkpoints.append(thread.submit(timer.run, "CHECKPOINT"))
                            # A turn of no length could end before its checkpoints began.
                            if run.size.is_smoke:
                                checkpoints[-1].result()
                        self._watch(check, interval)
                for each in checkpoints:
                    each.result()
        self._read()
        last = self.readings[-1]
        transactions = last.transactions - self.first.transactions
        self.sample["rate"] = transactions / (last.seconds - self.first.seconds)
        self.sample["wal_each"] = (last.wal - self.first.wal) / transactions

    def _read(self) -> Reading:
        """Also notes where the last finished checkpoint began."""
        transactions, wal, redo = map(float, self.run.sql("""
            SELECT pg_snapshot_xmax(pg_current_snapshot()), pg_current_wal_insert_lsn() - '0/0',
                   redo_lsn - '0/0' FROM pg_control_checkpoint()""").split("|"))
        self.redo_points.add(redo)
        return Reading(time.monotonic(), transactions, wal)

    def _watch(self, check: Callable[[], None], seconds: float) -> None:
        """For so long, and at least until some transactions have ended."""
        start = self._read()
        self.readings.append(start)
        while (self.readings[-1].seconds < start.seconds + seconds
               or self.readings[-1].transactions < start.transactions + self.run.size.writers):
            time.sleep(READING_SECONDS)
            check()
            self.readings.append(self._read())

    def intervals(self) -> list[list[Reading]]:
        """The readings from the start of each checkpoint, or all the measured ones if none came."""
        first, last = self.readings[0], self.readings[-1]
        starts = [reading_at(self.readings, "wal", redo)
                  for redo in sorted(self.redo_points) if first.wal < redo < last.wal]
        found = []
        for start, end in zip(starts, [*starts[1:], last]):
            until = min(end.seconds, start.seconds + (self.interval or 1))
            finish = reading_at(self.readings, "seconds", until)
            # A checkpoint that came late leaves a stub, which would shorten all the others.
            if until - start.seconds >= self.interval / 2 and (
                    finish.transactions >= start.transactions + 1):
                found.append([start, *(each for each in self.readings
                                       if start.seconds < each.seconds < until), finish])
        return found or [self.readings[self.readings.index(self.first):]]

    def read_records(self, records: WalByRecord, contender: str) -> None:
        """Only the WAL since the last checkpoint is still there."""
        last, redo = self.readings[-1], max(self.redo_points)
        if redo < last.wal:
            self.run.last_wal = (as_lsn(redo), as_lsn(last.wal))
            since = reading_at(self.readings, "wal", max(redo, self.readings[0].wal))
            records.read_last_turn(contender, max(last.transactions - since.transactions, 1))

    def rates(self, points: int) -> list[float]:
        """Transactions a second, in so many equal parts of the measured time."""
        step = (self.readings[-1].seconds - self.first.seconds) / points
        counts = [reading_at(self.readings, "seconds", self.first.seconds + n * step).transactions
                  for n in range(points + 1)]
        return [(after - before) / step for before, after in zip(counts, counts[1:])]


def as_lsn(position: float) -> str:
    return "{:X}/{:X}".format(*divmod(int(position), 2**32))


class Steady:
    """Rounds of turns for the contenders, among whom are heap and thermos."""

    def __init__(self, run: Run, contenders: Mapping[str, Contender]) -> None:
        self.run = run
        self.contenders = contenders
        self.interval = run.size.interval
        self.by_server = self.interval >= SHORTEST_TIMEOUT and bool(run.database.server)
        self.last_turns: dict[str, Turn] = {}
        run.result.conditions["checkpoints"] = (
            f"every {self.interval:.3g} s{' by checkpoint_timeout' if self.by_server else ''}")

    def rounds(
        self, names: Sequence[str] = (), rounds: int | None = None,
        records: WalByRecord | None = None, peers: Mapping[str, Callable[[], Sample]] | None = None,
    ) -> Samples:
        """A peer is another server, which takes its own kind of turn in each round."""
        names, others = names or list(self.contenders), peers or {}
        rounds = rounds or self.run.rounds()
        turns: dict[str, list[Turn]] = {name: [] for name in names}

        def take(name: str) -> Sample:
            if name in others:
                self.run.checkpoint()
                return others[name]()
            turn = Turn(self.run, self.contenders[name], self.interval, self.by_server)
            turns[name].append(turn)
            if records and name in METHODS and len(turns[name]) == rounds:
                turn.read_records(records, name)
            return turn.sample

        timer = {"checkpoint_timeout": f"{SHORTEST_TIMEOUT}s"} if self.by_server else {}
        with self.run.reloaded(timer):
            samples = self.run.alternate(take, [*names, *others], rounds=rounds)
        for number in range(rounds):
            intervals = {name: turns[name][number].intervals() for name in names}
            for name, wal in wal_for_equal_work(intervals).items():
                samples[name][number]["wal_equal"] = wal
        self.last_turns = {name: own[-1] for name, own in turns.items()}
        return samples

    def compare(
        self, case: str, samples: Samples, speed: float | None = None, wal: float | None = None,
        same_page: float | None = None, autovacuums: float | None = None,
    ) -> tuple[Figure, Figure]:
        """Add the usual figures with their targets.  Returns those that a headline shows."""
        rate = self.run.compare(case, samples, RATE, speed)
        equal_work = self.run.compare(case, samples, WAL_EQUAL_WORK, wal)
        self.run.compare(case, samples, WAL_EQUAL_TIME)
        self.run.compare(case, samples, SAME_PAGE, same_page, absolute=True)
        heap, thermos = ([sum(each["autovacuums"] for each in samples[name])] for name in METHODS)
        self.run.add(Figure(f"{case}: autovacuums", "in all rounds", "more", heap, thermos,
                            autovacuums, absolute=True))
        return rate, equal_work

    def with_asynchronous_commit(self, prefix: str = "") -> None:
        case = f"{prefix}asynchronous commit"
        if self.run.wants(case, beside=True) and self.run.can_set(ASYNCHRONOUS):
            with self.run.reloaded(ASYNCHRONOUS):
                samples = self.rounds(METHODS, self.run.rounds_beside())
            self.run.compare(case, samples, RATE)
            self.run.compare(case, samples, WAL_EQUAL_WORK, detail=True)

    def with_lz4(self, prefix: str = "") -> None:
        """One round is enough for WAL, which varies little."""
        case = f"{prefix}wal_compression = lz4"
        if self.run.wants(case, beside=True) and self.run.can_set(LZ4):
            with self.run.reloaded(LZ4):
                self.run.compare(case, self.rounds(METHODS, 1), WAL_EQUAL_WORK)

    def plot_last_turns(self, title: str, points: int = 20) -> None:
        step = INTERVALS * self.interval / points
        self.run.result.plots.append(Plot(
            "time", title, "lines", f"seconds, with checkpoints at 0 and {self.interval:g}",
            "transactions a second", [f"{n * step:.3g}" for n in range(points)],
            {name: self.last_turns[name].rates(points) for name in METHODS}))


def on_both(run: Run, table: str, scripts: Sequence[str]) -> dict[str, Contender]:
    """Heap and thermos, on the tables TABLE_heap and TABLE_thermos."""
    return {method: pgbench_on(run, f"{table}_{method}", scripts) for method in METHODS}
