"""What workloads are made of: turns, rounds, and figures."""

import contextlib
import json
import re
import time
from dataclasses import dataclass
from typing import Callable, Iterator, Mapping, Sequence

from bench.database import Database, Session, Until
from bench.options import Size
from bench.report import figure_line
from bench.results import Better, Figure, Headline, Result
from bench.servers import Needs, Unsuitable
from harness.sandbox import Failure
from harness.server import Server

METHODS = ("heap", "thermos")
MEGABYTE = 1024 * 1024
FEW_TRANSACTIONS = 200
LEAST_BUFFERS_BEYOND_MEMORY = 128 * MEGABYTE
ASYNCHRONOUS = {"synchronous_commit": "off"}
LZ4 = {"wal_compression": "lz4"}

# One turn's measurements by name; then each contender's turns, in order.
Sample = dict[str, float]
Samples = dict[str, list[Sample]]


@dataclass(frozen=True)
class Quantity:
    key: str
    name: str
    unit: str
    better: Better


RATE = Quantity("rate", "transactions", "a second", "more")
WAL_EACH = Quantity("wal_each", "WAL", "bytes each", "less")
SAME_PAGE = Quantity("same_page", "updates HOT or WARM", "%", "more")
BUFFERS_EACH = Quantity("buffers_each", "buffers read", "each", "less")
TIME = Quantity("seconds", "time", "s", "less")
WAL = Quantity("wal", "WAL", "MB", "less")
INDEX_SIZE = Quantity("index_size", "index size", "MB", "less")
INSTRUCTIONS = Quantity("instructions", "instructions", "count", "less")


def regclasses(tables: Sequence[str]) -> str:
    return f"'{{{','.join(tables)}}}'::regclass[]"


class Run:
    """One workload on one server.  Tables are named NAME_heap and NAME_thermos."""

    def __init__(
        self, database: Database, session: Session, size: Size, result: Result, cases: str = ""
    ) -> None:
        self.database = database
        self.session = session
        self.sql = session.run
        self.size = size
        self.result = result
        self.last_wal = ("", "")
        self._cases = cases.lower()
        self.may_checkpoint = session.holds("pg_has_role('pg_checkpoint', 'USAGE')")
        if not self.may_checkpoint:
            result.notes.append("This role may not CHECKPOINT, so turns did not start with one.")

    def wants(self, case: str, beside: bool = False) -> bool:
        """A case that only stands beside the workload's headline is left out of "headlines"."""
        return self._cases in case.lower() and not (beside and self.size.headlines_only)

    @contextlib.contextmanager
    def stopped(self, settings: Mapping[str, str] | None = None) -> Iterator[Server]:
        """Stop the server, and start it after the block with these settings over the workload's.

        The run's session connects anew, so it loses what it has SET.
        """
        server = self.database.server
        if not server:
            raise Unsuitable("it needs a server that it may restart")
        self.session.close()
        server.stop()
        try:
            yield server
        finally:
            server.start({**self.database.server_settings, **(settings or {})})
            self.session.connect()

    def restart(self, settings: Mapping[str, str] | None = None) -> None:
        """These settings take the place of those of any earlier restart."""
        with self.stopped(settings):
            pass

    def restart_beyond_memory(
        self, data_bytes: float, settings: Mapping[str, str] | None = None
    ) -> None:
        """Restart with a tenth of the data as shared_buffers, and direct I/O from version 16.

        Tiny buffers would thrash in a way that no real server does, so the data must be at least
        ten times 128 MB.  If it is not, the result says that it was not beyond memory.
        """
        buffers = max(LEAST_BUFFERS_BEYOND_MEMORY, int(data_bytes / 10))
        chosen = {"shared_buffers": f"{buffers // MEGABYTE}MB"}
        if self.session.holds("current_setting('debug_io_direct', true) IS NOT NULL"):
            chosen["debug_io_direct"] = "data"
        self.restart(chosen | dict(settings or {}))
        self.result.conditions |= chosen
        self.note_data_size(data_bytes)

    def note_data_size(self, data_bytes: float) -> None:
        buffers = self.session.number("SELECT pg_size_bytes(current_setting('shared_buffers'))")
        is_beyond = buffers >= LEAST_BUFFERS_BEYOND_MEMORY and data_bytes >= 10 * buffers
        self.result.conditions["data"] = (
            f"{data_bytes / buffers:.1f} times shared_buffers"
            + ("" if is_beyond else ", which is NOT beyond memory"))

    def can_set(self, settings: Mapping[str, str]) -> bool:
        """Whether reloaded() may be given these: the server is ours, and was built for them."""
        return bool(self.database.server) and all(self.session.holds(f"""
            enumvals IS NULL OR '{value}' = ANY (enumvals) FROM pg_settings WHERE name = '{name}'
            """) for name, value in settings.items())

    @contextlib.contextmanager
    def reloaded(self, settings: Mapping[str, str]) -> Iterator[None]:
        """Change settings for all processes, autovacuum's too.  Each is as SHOW prints it."""
        def change(values: Mapping[str, str]) -> None:
            for name, value in values.items():
                self.sql(f"ALTER SYSTEM SET {name} = '{value}'; SELECT pg_reload_conf()")
                self.session.wait_until(f"current_setting('{name}') = '{value}'")

        before = {name: self.sql(f"SHOW {name}") for name in settings}
        change(settings)
        yield
        change(before)

    def beside(
        self, case: str, settings: Mapping[str, str], turn: Callable[[str], Sample],
        quantity: Quantity, rounds: int = 1,
    ) -> None:
        """Take more turns under other settings, and add a figure beside the headline's."""
        if self.wants(case, beside=True) and self.can_set(settings):
            with self.reloaded(settings):
                samples = self.alternate(turn, rounds=rounds)
            self.compare(case, samples, quantity)

    def extension_schema(self) -> str:
        return self.sql(
            "SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'thermos'")

    def convert(self, table: str) -> None:
        self.sql(f"SELECT {self.extension_schema()}.thermos_convert('{table}')")

    def checkpoint(self) -> None:
        if self.may_checkpoint:
            self.sql("CHECKPOINT")

    def rounds(self, times: int = 1) -> int:
        """A noisy case takes so many times the rounds."""
        return self.size.rounds * (times if self.size.seconds else 1)

    def rounds_beside(self) -> int:
        """A case that stands beside a headline takes only enough rounds to have a spread."""
        return min(self.rounds(), 2)

    def alternate(
        self, turn: Callable[[str], Sample], contenders: Sequence[str] = METHODS,
        times: int = 1, rounds: int | None = None,
    ) -> Samples:
        """The order is reversed in every other round, so that drift favours nobody."""
        samples: Samples = {name: [] for name in contenders}
        for number in range(rounds or self.rounds(times)):
            for name in reversed(contenders) if number % 2 else contenders:
                samples[name].append(turn(name))
        return samples

    def statement_rounds(
        self, statement: Callable[[str], str], prepare: Callable[[str], object] | None = None,
        finish: Callable[[str], Sample | None] | None = None,
        contenders: Sequence[str] = METHODS, times: int = 1,
    ) -> Samples:
        """Alternate one statement, each time after a checkpoint, and sample its TIME and WAL.

        Each function is given the contender.  Neither prepare nor finish is measured; what finish
        returns is added to the sample.
        """
        def turn(contender: str) -> Sample:
            if prepare:
                prepare(contender)
            sample = self.timed(statement(contender))
            return sample | ((finish(contender) if finish else None) or {})

        return self.alternate(turn, contenders, times)

    def add(self, figure: Figure) -> Figure:
        self.result.figures.append(figure)
        print(figure_line(figure))
        return figure

    def compare(
        self, case: str, samples: Samples, quantity: Quantity, target: float | None = None,
        absolute: bool = False, baseline: str = "heap", cost: bool = False, detail: bool = False,
    ) -> Figure:
        """Add a figure of thermos against the baseline.  Figure explains the options.

        A baseline that took fewer rounds is compared with thermos's first ones.
        """
        own = samples["thermos"][:len(samples[baseline]) or None]
        return self.add(Figure(
            f"{case}: {quantity.name}", quantity.unit, quantity.better,
            [each[quantity.key] for each in samples[baseline]],
            [each[quantity.key] for each in own],
            target, absolute, "" if baseline == "heap" else baseline, cost, detail,
        ))

    def headline(self, label: str, speed: Figure | None, wal: Figure | None) -> None:
        """Put figures that have been added into the table of headlines."""
        self.result.headlines.append(
            Headline(label, speed.name if speed else "", wal.name if wal else ""))

    @contextlib.contextmanager
    def logging(self) -> Iterator[Sample]:
        """After a checkpoint, put the WAL that the block writes into the sample."""
        self.checkpoint()
        sample: Sample = {}
        start = self.sql("SELECT pg_current_wal_insert_lsn()")
        yield sample
        end = self.sql("SELECT pg_current_wal_insert_lsn()")
        sample["wal"] = self.session.number(f"SELECT '{end}'::pg_lsn - '{start}'") / MEGABYTE
        self.last_wal = (start, end)

    def timed(self, sql: str) -> Sample:
        return self.timed_call(lambda: self.sql(sql))

    def timed_call(self, action: Callable[[], object]) -> Sample:
        with self.logging() as sample:
            started = time.perf_counter()
            action()
            sample["seconds"] = time.perf_counter() - started
        return sample

    def statistics(self, *tables: str) -> Sample:
        """The tables' counters, added up."""
        self.sql("SELECT pg_stat_force_next_flush()")
        counts: Sample = json.loads(self.sql(f"""
            SELECT json_build_object(
                'updates', sum(n_tup_upd), 'same_page', sum(n_tup_hot_upd),
                'autovacuums', sum(autovacuum_count), 'autoanalyzes', sum(autoanalyze_count),
                'table_buffers', sum(heap_blks_read + heap_blks_hit),
                'index_buffers', coalesce(sum(idx_blks_read + idx_blks_hit), 0))
            FROM pg_stat_all_tables JOIN pg_statio_all_tables USING (relid)
            WHERE relid = ANY ({regclasses(tables)})"""))
        return counts

    @contextlib.contextmanager
    def counting(self, tables: Sequence[str], sample: Sample) -> Iterator[None]:
        """Put into the sample what the block's clients, which must have ended, did to tables."""
        before = self.statistics(*tables)
        yield
        self.await_statistics()
        grown = {name: count - before[name] for name, count in self.statistics(*tables).items()}
        sample["same_page"] = 100 * grown["same_page"] / max(grown["updates"], 1)
        sample["buffers"] = grown["table_buffers"] + grown["index_buffers"]
        sample["autovacuums"] = grown["autovacuums"]

    def pages(self, table: str) -> float:
        return self.session.number(
            f"SELECT pg_relation_size('{table}') / current_setting('block_size')::int")

    def total_size(self, table: str) -> float:
        return self.session.number(f"SELECT pg_total_relation_size('{table}')") / MEGABYTE

    def index_size(self, table: str) -> float:
        return self.session.number(f"SELECT pg_indexes_size('{table}')") / MEGABYTE

    @contextlib.contextmanager
    def autovacuuming(self, tables: Sequence[str]) -> Iterator[None]:
        """A table is vacuumed only in its own turn, which waits for the worker."""
        for table in tables:
            self.sql(f"ALTER TABLE {table} SET (autovacuum_enabled = on)")
        yield
        # A worker that blocks the ALTER TABLE for a second would be cancelled.
        self.session.wait_until(f"""NOT EXISTS (
            SELECT FROM pg_locks WHERE relation = ANY ({regclasses(tables)})
            AND mode = 'ShareUpdateExclusiveLock')""")
        for table in tables:
            self.sql(f"ALTER TABLE {table} SET (autovacuum_enabled = off)")

    def pgbench(
        self, table: str, scripts: Sequence[str], seconds: int = 0, transactions: int = 0,
        clients: int = 0, settings: Mapping[str, str] | None = None, until: Until | None = None,
    ) -> Sample:
        """Run scripts, in which {table} stands for the table, for a time or a count."""
        done = self.database.pgbench(
            [script.replace("{table}", table) for script in scripts],
            self.pgbench_arguments(seconds, transactions, clients), settings or {}, until)
        return {"rate": done.per_second, "transactions": done.transactions}

    def pgbench_arguments(
        self, seconds: int, transactions: int = 0, clients: int = 0
    ) -> list[str]:
        clients = clients or self.size.clients
        each_client = max(1, (transactions or FEW_TRANSACTIONS) // clients)
        return [f"-T{seconds}" if seconds else f"-t{each_client}", f"--client={clients}",
                f"--jobs={min(clients, self.size.clients)}"]

    def interleave(
        self, scripts: Mapping[str, str], seconds: int, settings: Mapping[str, str]
    ) -> Samples:
        """Each transaction is a contender's by lot, so the machine's moods are the same for all.

        Only for reads: a writer leaves work behind, which would be charged to the others.
        """
        samples: Samples = {name: [] for name in scripts}
        for _ in range(self.rounds()):
            done = self.database.transactions(
                list(scripts.values()), self.pgbench_arguments(seconds), settings)
            for number, name in enumerate(scripts):
                own = [each.seconds for each in done if each.script == number]
                if not own:
                    raise Failure(f"a round was too short for {name} to run: raise --seconds")
                samples[name].append({"rate": self.size.clients * len(own) / sum(own)})
        return samples

    def await_statistics(self) -> None:
        """A backend reports as it ends.  Sessions of ours that stay are in a transaction."""
        self.session.wait_until(f"""NOT EXISTS (
            SELECT FROM pg_stat_activity
            WHERE application_name = '{self.database.schema}' AND xact_start IS NULL)""")

    def writes(
        self, table: str, scripts: Sequence[str], seconds: int = 0, transactions: int = 0,
        clients: int = 0, settings: Mapping[str, str] | None = None, autovacuum: bool = True,
        until: Until | None = None, then_vacuum: bool = False,
    ) -> Sample:
        """pgbench, and what its transactions cost."""
        with self.logging() as sample, self.counting([table], sample):
            with self.autovacuuming([table] if autovacuum else []):
                sample |= self.pgbench(
                    table, scripts, seconds, transactions, clients, settings, until)
            if then_vacuum:
                self.sql(f"VACUUM {table}")
        return sample | {"wal_each": sample["wal"] * MEGABYTE / sample["transactions"],
                         "buffers_each": sample["buffers"] / sample["transactions"]}

    def note_counters(self, table: str) -> None:
        counters = self.sql(f"""
            SELECT string_agg(key || ' ' || value, ', ')
            FROM {self.extension_schema()}.pg_stat_thermos s, json_each_text(to_json(s))
            WHERE relid = '{table}'::regclass AND key <> 'relid' AND value ~ '^[1-9][0-9]*$'""")
        if counters:
            self.result.notes.append(f"pg_stat_thermos for {table}: {counters}.")
            print(f"  {self.result.notes[-1]}")


def in_memory(size: Size) -> Needs:
    return Needs({"shared_buffers": f"{max(256, round(8192 * size.scale ** 0.8))}MB"})


def throwaway_only(size: Size) -> Needs:
    return Needs(in_memory(size).settings, strict=True)


@dataclass(frozen=True)
class Workload:
    """The docstring of measure is the report's account of the method.

    A number of rows in braces there is that of the full size.  The short preset has a tenth of
    them, and five rounds, unless short_scale and short_rounds say otherwise.
    """

    title: str
    measure: Callable[[Run], None]
    needs: Callable[[Size], Needs] = in_memory
    short_scale: float | None = None
    short_rounds: int | None = None

    def method(self, size: Size) -> str:
        text = " ".join((self.measure.__doc__ or "").split())
        return re.sub(r"\{([\d,]+)\}",
                      lambda full: f"{size.rows(int(full[1].replace(',', ''))):,}", text)
