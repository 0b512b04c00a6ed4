"""I1 to I6: large writes to a table that has its indexes."""

import contextlib
import tempfile
from dataclasses import dataclass
from functools import partial
from typing import Callable, Iterator, Sequence

from bench.database import Session, output_of
from bench.results import Figure
from bench.run import (
    ASYNCHRONOUS, INDEX_SIZE, MEGABYTE, METHODS, RATE, TIME, WAL, Run, Sample, Samples, Workload,
)
from bench.tables import scattered, storage

ROWS = 5_000_000
ROWS_BEYOND_MEMORY = 7_000_000
ACCOUNTS = 5000
PARTITIONS = 16
MORE_MEMORY = "thermos, maintenance_work_mem = 1GB"
REBUILD = "heap, dropping its indexes and building them again"

COLUMNS = """id int8 NOT NULL, created timestamptz NOT NULL, account int NOT NULL, kind text,
             product int, token uuid, amount numeric, note text"""
VALUES = f"""
    id, timestamptz '2026-01-01' + id * interval '1 second' AS created,
    {scattered(1, ACCOUNTS)} AS account, 'kind ' || {scattered(2, 8)} AS kind,
    {scattered(3, 50_000)} AS product, md5(id::text)::uuid AS token,
    {scattered(4, 100_000)} * 0.01 AS amount, NULL::text AS note"""
INDEXED = {"created": "created", "account": "account, created", "kind": "kind",
           "product": "product", "token": "token"}
BUILD_INDEXES = "ALTER TABLE events ADD PRIMARY KEY (id);" + ";".join(
    f"CREATE INDEX events_{name} ON events ({columns})" for name, columns in INDEXED.items())
DROP_INDEXES = ("ALTER TABLE events DROP CONSTRAINT events_pkey; DROP INDEX "
                + ", ".join(f"events_{name}" for name in INDEXED))


@dataclass(frozen=True)
class Batch:
    """Consecutive rows, in a file for COPY."""

    path: str
    last_id: int

    def copy(self) -> str:
        return f"\\copy events FROM '{self.path}'\n"


def rows_between(first: int | str, last: int | str) -> str:
    return f"SELECT {VALUES} FROM generate_series({first}::int8, {last}) id"


@contextlib.contextmanager
def batches(run: Run, rows: int, *shares: float) -> Iterator[list[Batch]]:
    """A first batch, and then one that adds each share of all the rows before it."""
    with tempfile.TemporaryDirectory(prefix="thermos-events.") as directory:
        made: list[Batch] = []
        for share in (0, *shares):
            before = made[-1].last_id if made else 0
            made.append(Batch(f"{directory}/{len(made)}", before + round(before * share or rows)))
            query = " ".join(rows_between(before + 1, made[-1].last_id).split())
            run.sql(f"\\copy ({query}) TO '{made[-1].path}'\n")
        yield made


def create_events(run: Run, contender: str, partitions: int = 0) -> None:
    using = f"USING {contender.split(',')[0]} {storage(100)}"
    run.sql(f"""
        DROP TABLE IF EXISTS events;
        CREATE TABLE events ({COLUMNS}) {"PARTITION BY HASH (id)" if partitions else using};
        SET maintenance_work_mem = {"'1GB'" if contender == MORE_MEMORY else "DEFAULT"}""")
    for number in range(partitions):
        run.sql(f"""CREATE TABLE events_{number} PARTITION OF events
                    FOR VALUES WITH (MODULUS {partitions}, REMAINDER {number}) {using}""")
    run.sql(BUILD_INDEXES)


def load_events(run: Run, contender: str, batch: Batch, partitions: int = 0) -> None:
    create_events(run, contender, partitions)
    run.sql(f"{batch.copy()} VACUUM ANALYZE events")


def set_aside(run: Run, method: str) -> None:
    """Rename the table to events_METHOD, so that another can be made."""
    run.sql(f"ALTER TABLE events RENAME TO events_{method}")
    for name in ("pkey", *INDEXED):
        run.sql(f"ALTER INDEX events_{name} RENAME TO events_{method}_{name}")


def measure(run: Run, contender: str, statement: str) -> Sample:
    if contender == REBUILD:
        statement = f"{DROP_INDEXES};\n{statement}{BUILD_INDEXES}"
    return run.timed(statement) | {"index_size": run.index_size("events")}


def contenders(run: Run, *others: str) -> Sequence[str]:
    return [*METHODS, *(each for each in others if run.wants(each, beside=True))]


def report(
    run: Run, case: str, samples: Samples, speed: float, wal: float | None = None
) -> tuple[Figure, Figure]:
    figures = run.compare(case, samples, TIME, speed), run.compare(case, samples, WAL, wal)
    if samples["heap"][0].get("index_size"):
        run.compare(case, samples, INDEX_SIZE, 1.1, cost=True)
    if MORE_MEMORY in samples:
        with_more = samples | {"thermos": samples[MORE_MEMORY]}
        run.compare(f"{case}, with 1 GB", with_more, TIME)
        run.compare(f"{case}, with 1 GB", with_more, WAL, detail=True)
    if REBUILD in samples:
        for quantity in (TIME, WAL):
            run.compare(f"{case}, against a rebuild", samples, quantity, baseline=REBUILD)
    return figures


def copy_into_empty_table(run: Run) -> None:
    """COPY of {5,000,000} events into an empty table from an earlier transaction.  Its six btrees
    are on an ascending bigint primary key, an ascending time, one of 5,000 accounts with that
    time, a kind with 8 values, one of 50,000 products, and a random uuid.
    """
    with batches(run, run.size.rows(ROWS)) as (batch,):
        def turn(contender: str) -> Sample:
            create_events(run, contender)
            return measure(run, contender, batch.copy())

        samples = run.alternate(turn, contenders(run, MORE_MEMORY, REBUILD))
    run.headline("COPY into a table with six indexes", *report(run, "COPY", samples, 3, 2.4))


def small_statements(run: Run, first: Batch) -> None:
    for method in METHODS:
        load_events(run, method, first)
        set_aside(run, method)
        run.sql(f"CREATE SEQUENCE ids_{method} START {first.last_id + 1} INCREMENT 100")
    for rows, case in ((1, "1 row"), (10, "10 rows"), (100, "100 rows")):
        def turn(method: str) -> Sample:
            script = (f"INSERT INTO {{table}} SELECT e.* FROM nextval('ids_{method}') n, "
                      f"LATERAL ({rows_between('n', f'n + {rows - 1}')}) e")
            return run.writes(f"events_{method}", [script], transactions=run.size.rows(
                200_000) // max(rows // 2, 1), clients=1, settings=ASYNCHRONOUS, autovacuum=False)

        run.compare(f"statements of {case}", run.alternate(turn), RATE, 0.98)


def copy_into_full_table(run: Run) -> None:
    """I1's table is loaded with {5,000,000} rows and vacuumed.  Three more COPYs add a hundredth,
    then a tenth, and then as many rows as it has.  Last, one client inserts 1, 10 or 100 rows at a
    time, with asynchronous commit, as waiting for the disk would hide a cost.
    """
    targets = {"adds a hundredth": (0.98, None), "adds a tenth": (1.6, 1.2), "doubles": (2.2, 1.7)}
    samples: dict[str, Samples] = {case: {} for case in targets}
    with batches(run, run.size.rows(ROWS), 0.01, 0.1, 1) as (first, *later):
        def turn(contender: str) -> Sample:
            load_events(run, "thermos" if contender == REBUILD else contender, first)
            if contender == REBUILD:
                run.sql(f"""{later[0].copy()}{later[1].copy()}
                            SELECT {run.extension_schema()}.thermos_revert('events')""")
            for case, batch in zip(targets, later):
                if case == "doubles" or contender in METHODS:
                    samples[case].setdefault(contender, []).append(
                        measure(run, contender, batch.copy()))
                elif contender != REBUILD:
                    run.sql(batch.copy())
            return {}

        run.alternate(turn, contenders(run, MORE_MEMORY, REBUILD))
        figures = [report(run, case, samples[case], *targets[case]) for case in targets]
        run.headline("COPY that doubles that table", *figures[-1])
        if run.wants("statements", beside=True):
            small_statements(run, first)


def on_loaded_table(run: Run, first: Batch, statement: str, contender: str) -> Sample:
    load_events(run, contender, first)
    return measure(run, contender, statement)


def backfill(run: Run) -> None:
    """One UPDATE sets an unindexed column in each of the {5,000,000} rows of I1's table."""
    with batches(run, run.size.rows(ROWS)) as (first,):
        samples = run.alternate(
            partial(on_loaded_table, run, first, "UPDATE events SET note = 'checked'"),
            contenders(run, MORE_MEMORY))
    run.headline("Backfill a column of that table", *report(run, "backfill", samples, 3, 1.3))


def stage(run: Run, first: int, last: int) -> None:
    run.sql(f"""CREATE UNLOGGED TABLE staged USING heap AS {rows_between(first, last)};
                VACUUM (FREEZE, ANALYZE) staged""")


def upsert_and_merge(run: Run) -> None:
    """I1's table has {5,000,000} rows, and gets as many from a staging table, half of them new.
    The others get a new value in an unindexed column.
    """
    statements = {
        "upsert": """INSERT INTO events TABLE staged
                     ON CONFLICT (id) DO UPDATE SET amount = excluded.amount + 1""",
        "MERGE": """MERGE INTO events e USING staged s ON e.id = s.id
                    WHEN MATCHED THEN UPDATE SET amount = s.amount + 1
                    WHEN NOT MATCHED THEN INSERT
                    VALUES (s.id, s.created, s.account, s.kind, s.product, s.token, s.amount)""",
    }
    rows = run.size.rows(ROWS)
    stage(run, rows // 2 + 1, rows // 2 + rows)
    with batches(run, rows) as (first,):
        for case, statement in statements.items():
            if run.wants(case):
                report(run, case, run.alternate(partial(on_loaded_table, run, first, statement),
                                                contenders(run, MORE_MEMORY)), 1.6, 1.2)


def with_foreign_key(run: Run, first: Batch, second: Batch) -> Callable[[str], Sample]:
    stage(run, first.last_id + 1, second.last_id)
    run.sql(f"""CREATE TABLE accounts USING heap AS SELECT generate_series(0, {ACCOUNTS - 1}) AS id;
                ALTER TABLE accounts ADD PRIMARY KEY (id); VACUUM ANALYZE accounts""")

    def turn(method: str) -> Sample:
        load_events(run, method, first)
        run.sql("ALTER TABLE events ADD FOREIGN KEY (account) REFERENCES accounts")
        return measure(run, method, "INSERT INTO events TABLE staged")

    return turn


def into_partitions(run: Run, first: Batch, second: Batch) -> Callable[[str], Sample]:
    def turn(method: str) -> Sample:
        load_events(run, method, first, PARTITIONS)
        return run.timed(second.copy())

    return turn


def by_restore(run: Run, first: Batch, second: Batch) -> Callable[[str], Sample]:
    environment = run.database.environment({})
    dump = f"{second.path}.dump"
    load_events(run, "thermos", second)
    output_of(["pg_dump", "-Fc", "-Z0", "-f", dump, "-t", f"{run.database.schema}.events",
               "-d", run.database.conninfo], environment)

    def turn(method: str) -> Sample:
        load_events(run, method, first)
        return run.timed_call(lambda: output_of(
            ["pg_restore", "--data-only", "-d", run.database.conninfo, dump], environment))

    return turn


def by_subscription(run: Run, first: Batch, second: Batch) -> Callable[[str], Sample]:
    """The publisher is another database of the same server, so its slot must be made for it."""
    run.restart({"wal_level": "logical", "wal_retrieve_retry_interval": "10ms"})
    run.sql("CREATE DATABASE publisher")
    source = run.sql("""SELECT format('host=%s port=%s user=%s dbname=publisher',
                                      current_setting('unix_socket_directories'),
                                      current_setting('port'), current_user)""")

    def on_publisher(sql: str) -> None:
        with Session(source, run.database.environment({})) as session:
            session.run(sql)

    def subscribe() -> None:
        run.sql("ALTER SUBSCRIPTION copied ENABLE")
        run.session.wait_until("bool_and(srsubstate IN ('f', 's', 'r')) FROM pg_subscription_rel")

    def turn(method: str) -> Sample:
        load_events(run, method, first)
        on_publisher("SELECT pg_create_logical_replication_slot('copied', 'pgoutput')")
        run.sql(f"""CREATE SUBSCRIPTION copied CONNECTION '{source}' PUBLICATION events
                    WITH (create_slot = off, enabled = off)""")
        sample = run.timed_call(subscribe)
        run.sql("DROP SUBSCRIPTION copied")
        return sample

    on_publisher(f"""CREATE SCHEMA {run.database.schema};
                     CREATE TABLE events ({COLUMNS}) USING heap;\n{second.copy()}
                     VACUUM FREEZE events; CREATE PUBLICATION events FOR TABLE events""")
    return turn


def other_ways_to_load(run: Run) -> None:
    """I1's table of {5,000,000} rows is doubled: by INSERT … SELECT with a foreign key on the
    account; by COPY, with 16 hash partitions; by pg_restore --data-only; and as a subscription's
    first copy.
    """
    ways = {"with a foreign key": with_foreign_key, "into partitions": into_partitions,
            "by pg_restore": by_restore, "by a subscription": by_subscription}
    with batches(run, run.size.rows(ROWS), 1) as (first, second):
        for case, prepare in ways.items():
            if run.wants(case):
                report(run, case, run.alternate(prepare(run, first, second)), 1.5)


def beyond_memory(run: Run) -> None:
    """I1's table gets {7,000,000} rows, and then its indexes, and the server is restarted with a
    tenth of that as shared_buffers.  Each round's COPY adds a hundredth.  The full preset goes on
    to add a tenth and to double the table, once each.
    """
    rows = run.size.rows(ROWS_BEYOND_MEMORY)
    cases = {"adds a hundredth": [0.01] * run.rounds()}
    if run.size.rounds >= 5:
        cases |= {"adds a tenth": [0.1], "doubles": [1]}
    for method in METHODS:
        run.sql(f"""
            CREATE TABLE events ({COLUMNS}) USING {method} {storage(100)};
            INSERT INTO events {rows_between(1, rows)};
            SET maintenance_work_mem = '1GB'; {BUILD_INDEXES}; VACUUM (FREEZE, ANALYZE) events""")
        set_aside(run, method)
    run.restart_beyond_memory(run.total_size("events_heap") * MEGABYTE)

    with tempfile.NamedTemporaryFile(prefix="thermos-events.") as file:
        for case, shares in cases.items():
            samples: Samples = {method: [] for method in METHODS}
            for number, share in enumerate(shares):
                first, rows = rows + 1, rows + round(rows * share)
                run.sql(f"\\copy ({' '.join(rows_between(first, rows).split())}) TO '{file.name}'")
                for method in reversed(METHODS) if number % 2 else METHODS:
                    samples[method].append(run.timed(f"\\copy events_{method} FROM '{file.name}'"))
            report(run, case, samples, 3)


I1 = Workload("COPY into an empty table with indexes", copy_into_empty_table, short_rounds=3)
I2 = Workload("COPY into a full table", copy_into_full_table, short_scale=0.05, short_rounds=3)
I3 = Workload("A backfill", backfill, short_scale=0.05, short_rounds=3)
I4 = Workload("Upsert and MERGE", upsert_and_merge, short_scale=0.04, short_rounds=3)
I5 = Workload("Other ways to load", other_ways_to_load, short_scale=0.04, short_rounds=3)
I6 = Workload("COPY beyond memory", beyond_memory, short_scale=1, short_rounds=3)
