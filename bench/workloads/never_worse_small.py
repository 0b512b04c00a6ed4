"""N4 to N8: what small work, and writes with nothing to gain, cost over heap."""

import contextlib
import re
import statistics
import time
from dataclasses import dataclass
from typing import Sequence

from bench.database import Session
from bench.instructions import count_instructions
from bench.run import INSTRUCTIONS, METHODS, Quantity, Run, Sample, Workload
from bench.servers import Needs
from bench.tables import scattered
from harness.sandbox import Failure

WAL_BYTES = Quantity("wal", "WAL", "bytes each", "less")
MEMORY = Quantity("memory", "memory", "MB", "less")
WORKERS = Quantity("workers", "parallel workers", "at least", "more")

COUNTED_TABLES = 200
ROWS = 5000


def loop(times: int, statement: str, skipping: int = 0) -> str:
    """A loop in the server over n, with a transaction for each statement."""
    return (f"DO $$ BEGIN FOR n IN {skipping + 1}..{skipping + times}"
            f" LOOP {statement}; COMMIT; END LOOP; END $$")


def small_loads(run: Run) -> None:
    """The median WAL of 20 loads of one row of two integers, into a table with no index.  No
    checkpoint comes between, whose images of the catalogs would hide the difference.  Creating a
    thermos table also records that it depends on the extension.
    """
    times = 2 if run.size.is_smoke else 20
    for method in METHODS:
        run.sql(f"CREATE TABLE copied_{method} (id int, k int) USING {method}")
    for case, load, tidy in (
        ("TRUNCATE and COPY", "BEGIN; TRUNCATE copied_{method};"
         " COPY copied_{method} FROM STDIN;\n1\t1\n\\.\nCOMMIT", ""),
        ("CREATE TABLE AS", "CREATE TABLE made USING {method} AS SELECT 1 AS id, 1 AS k",
         "DROP TABLE made"),
    ):
        def turn(method: str) -> Sample:
            sizes = []
            for _ in range(times):
                start = run.sql("SELECT pg_current_wal_insert_lsn()")
                run.sql(load.format(method=method))
                sizes.append(run.session.number(f"SELECT pg_current_wal_insert_lsn() - '{start}'"))
                run.sql(tidy)
            return {"wal": statistics.median(sizes)}

        if run.wants(case):
            run.compare(case, run.alternate(turn), WAL_BYTES, 1.05, cost=True)


@dataclass(frozen=True)
class Write:
    """A statement on the table {t}, which is run so many times, with n rising."""

    name: str
    statement: str
    times: int
    indexes: Sequence[str] = ("a", "b")
    half_empty: bool = False


def count_writes(run: Run, writes: Sequence[Write], target: float) -> None:
    """Each table gets a tenth of its statements first, uncounted, to fill the backend's caches."""
    writes = [each for each in writes if run.wants(each.name)]
    scripts: dict[str, Sequence[str]] = {}
    times = {each.name: 1 if run.size.is_smoke else each.times for each in writes}
    for number, write in enumerate(writes):
        for method in METHODS:
            table = f"written{number}_{method}"
            run.sql(";".join([
                f"""CREATE TABLE {table} (id int PRIMARY KEY, a int, b int, note text) USING heap
                    WITH (fillfactor = {45 if write.half_empty else 100},
                          autovacuum_enabled = off)""",
                f"""INSERT INTO {table} SELECT id, {scattered(1)}, {scattered(2)}, md5(id::text)
                    FROM generate_series(1, {ROWS}) id""",
                f"ALTER TABLE {table} RESET (fillfactor)",
                *(f"CREATE INDEX ON {table} ({column})" for column in write.indexes),
                f"VACUUM (FREEZE, ANALYZE) {table}"]))
            if method == "thermos":
                run.convert(table)
            statement = write.statement.replace("{t}", table)
            uncounted = max(1, times[write.name] // 10)
            scripts[f"{write.name} {method} warm-up"] = [loop(uncounted, statement)]
            scripts[f"{write.name} {method}"] = [loop(times[write.name], statement, uncounted)]
    counts = count_instructions(
        run, scripts, {"plan_cache_mode": "force_generic_plan", "jit": "off"}) if writes else {}
    for write in writes:
        samples = {method: [{"instructions": counts[f"{write.name} {method}"] / times[write.name]}]
                   for method in METHODS}
        run.compare(write.name, samples, INSTRUCTIONS, target, cost=True)


def new_row(number: str) -> str:
    return f"({ROWS} + {number}, hashint4({number}), hashint4(-({number})), 'new')"


def insert_of(keys: range) -> str:
    return "INSERT INTO {t} VALUES " + ", ".join(
        new_row(f"n * {len(keys)} + {key}") for key in keys)


ONE_ROW = f"WHERE id = n * 37 % {ROWS} + 1"
MANY_ROWS = "WHERE id BETWEEN n * 200 AND n * 200 + 199"
BOTH_KEYS = "a = hashint4(a), b = hashint4(b)"
UNINDEXED = Write("update of an unindexed column",
                  f"UPDATE {{t}} SET note = reverse(note) {ONE_ROW}", 500, half_empty=True)


def plain_writes(run: Run) -> None:
    """Instructions for each prepared statement, in a transaction of its own and a loop in the
    server.  The table has 5,000 rows, a primary key and two more indexes, and was converted.  Where
    there is room, and for the last two cases, its pages are half empty, so that heap has no need to
    prune.  The settle worker, which is another process, is not counted.
    """
    insert = f"INSERT INTO {{t}} VALUES {new_row('n')}"
    every_index = f"UPDATE {{t}} SET id = -id, {BOTH_KEYS}"
    count_writes(run, [
        Write("insert, with only a primary key", insert, 500, indexes=()),
        Write("insert", insert, 500),
        Write("insert of 10 rows, with only a primary key", insert_of(range(10)), 50, indexes=()),
        Write("insert of 17 rows, with only a primary key", insert_of(range(17)), 30, indexes=()),
        Write("insert of 100 rows", insert_of(range(100)), 5),
        Write("insert of 100 rows, with falling keys", insert_of(range(99, -1, -1)), 5),
        Write("upsert of a new row", f"{insert} ON CONFLICT (id) DO UPDATE SET a = 0", 500),
        Write("update of every index", f"{every_index} {ONE_ROW}", 500),
        Write("update of every index, with room", f"{every_index} {ONE_ROW}", 500, half_empty=True),
        Write("update of every index, of 200 rows", f"{every_index} {MANY_ROWS}", 3),
        Write("update of every index, of 200 rows, with room", f"{every_index} {MANY_ROWS}", 3,
              half_empty=True),
        UNINDEXED,
        Write("delete", f"DELETE FROM {{t}} {ONE_ROW}", 500, half_empty=True),
    ], 1.03)


def beyond_the_statistics(run: Run) -> None:
    """N8's update of an unindexed column, after 200 other tables have taken all the room that
    thermos.stats_max_tables gives.
    """
    run.sql(loop(COUNTED_TABLES, "EXECUTE format('CREATE TABLE counted%s USING thermos AS SELECT"
                 " 1 AS k; UPDATE counted%1$s SET k = 2', n)"))
    run.sql("SELECT pg_stat_force_next_flush()")
    count_writes(run, [UNINDEXED], 1.05)
    if not run.session.holds(f"""count(hot_updates) = 0
            FROM {run.extension_schema()}.pg_stat_thermos WHERE relname LIKE 'written%'"""):
        raise Failure("the table was not beyond thermos.stats_max_tables")


def session_memory(run: Run) -> None:
    """All the memory of a new session, after one update of each of 2,000 tables.  Each has a
    primary key, an index on a column and one on an expression.
    """
    tables = 5 if run.size.is_smoke else 2000

    def on_each(method: str, statements: str) -> str:
        return loop(tables, f"EXECUTE format('{statements}', '{method}' || n)")

    for method in METHODS:
        run.sql(on_each(method, f"""
            CREATE TABLE %I (id int PRIMARY KEY, a int, b varchar(9), c int) USING {method};
            CREATE INDEX ON %1$I (a); CREATE INDEX ON %1$I (lower(b));
            INSERT INTO %1$I VALUES (1, 1, 1, 1)"""))
    for case, column in (("an unindexed column", "c"), ("an indexed column", "a"),
                         ("an indexed expression", "b")):
        def turn(method: str) -> Sample:
            with run.database.session() as session:
                session.run(on_each(method, f"UPDATE %I SET {column} = {column}::int + 1"))
                return {"memory": session.number(
                    "SELECT sum(total_bytes) / 2^20 FROM pg_backend_memory_contexts")}

        if run.wants(case):
            run.compare(case, run.alternate(turn, rounds=1), MEMORY, 1.2, cost=True)

    # One transaction could not lock them all to drop the schema.
    for method in METHODS:
        run.sql(on_each(method, "DROP TABLE %I"))


def worker_slots(run: Run) -> None:
    """The fewest workers that a query gets of the six that it plans, in 30 tries over six seconds.
    Before each, a row is inserted in each of four other databases.  max_worker_processes is 8, its
    default.
    """
    tries = 1 if run.size.is_smoke else 30
    run.sql("""SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
        SET max_parallel_workers_per_gather = 6;
        CREATE TABLE wide USING heap WITH (parallel_workers = 6)
        AS SELECT generate_series(1, 1000)""")
    with contextlib.ExitStack() as stack:
        writers = []
        for name in ("shop1", "shop2", "shop3", "shop4"):
            run.sql(f"CREATE DATABASE {name}")
            writers.append(stack.enter_context(Session(
                f"{run.database.conninfo} dbname={name}",
                run.database.environment({"search_path": "public"}))))
            writers[-1].run(";".join(["CREATE EXTENSION thermos", *(
                f"CREATE TABLE log_{method} (id int) USING {method}" for method in METHODS)]))

        def turn(method: str) -> Sample:
            launched: list[int] = []
            for _ in range(tries):
                for writer in writers:
                    writer.run(f"INSERT INTO log_{method} VALUES (1)")
                time.sleep(0.2)
                plan = run.sql("EXPLAIN ANALYZE SELECT count(*) FROM wide")
                launched += map(int, re.findall(r"Workers Launched: (\d+)", plan))
            return {"workers": min(launched)}

        samples = run.alternate(turn, rounds=1)
    run.compare("beside inserts", samples, WORKERS, samples["heap"][0]["workers"] - 1,
                absolute=True)


N4 = Workload("Loads of one row", small_loads, lambda _: Needs({"autovacuum": "off"}))
N5 = Workload("A table beyond the statistics", beyond_the_statistics,
              lambda _: Needs({"thermos.stats_max_tables": str(COUNTED_TABLES)}, strict=True))
N6 = Workload("A session that updates many tables", session_memory,
              lambda _: Needs({"fsync": "off", "autovacuum": "off"}, strict=True))
N7 = Workload("Parallel workers beside the settle worker", worker_slots,
              lambda _: Needs({"max_worker_processes": "8"}, strict=True))
N8 = Workload("Each kind of write", plain_writes)
