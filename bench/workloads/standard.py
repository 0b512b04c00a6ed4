"""A7: the standard benchmarks, sysbench and pgbench's TPC-B, with MariaDB as the peer."""

import contextlib
import shutil
import time
from functools import partial
from typing import Sequence

from bench import mariadb
from bench.database import in_background, output_of
from bench.run import METHODS, RATE, SAME_PAGE, Run, Sample, Workload, throwaway_only
from bench.steady import (
    ENDLESS, INTERVALS, LEAD_IN, WAL_EQUAL_TIME, WAL_EQUAL_WORK, Contender, Steady,
)
from bench.tables import analyze_as_at_full_size
from harness.sandbox import plain_environment

ROWS = 3_000_000
PEER = "MariaDB"
# Each of sysbench's tests, and MariaDB's counter of its transactions.
SYSBENCH_TESTS = {"oltp_update_index": "Com_update", "oltp_write_only": "Com_commit"}


def environment_in(run: Run, schema: str) -> dict[str, str]:
    return run.database.environment({"search_path": schema})


def load(run: Run, schema: str, method: str, command: Sequence[str]) -> list[str]:
    """Let a program make its tables in a schema of their own, and return their names."""
    run.sql(f"CREATE SCHEMA {schema}")
    output_of(command, environment_in(run, schema))
    run.await_statistics()
    tables = run.sql(
        f"SELECT '{schema}.' || tablename FROM pg_tables WHERE schemaname = '{schema}'").split()
    for table in tables:
        run.sql(f"""ALTER TABLE {table} SET (autovacuum_enabled = off);
                    {analyze_as_at_full_size(run, table)}; VACUUM (FREEZE, ANALYZE) {table}""")
        if method == "thermos":
            run.convert(table)
    return tables


def compare(
    run: Run, case: str, contenders: dict[str, Contender], peer: "partial[Sample] | None" = None
) -> None:
    samples = Steady(run, contenders).rounds(peers={PEER: peer} if peer else None)
    run.headline(case, run.compare(case, samples, RATE, 1),
                 run.compare(case, samples, WAL_EQUAL_WORK))
    run.compare(case, samples, WAL_EQUAL_TIME)
    run.compare(case, samples, SAME_PAGE, absolute=True, detail=True)
    if peer:
        run.compare(f"{case}, against {PEER}", samples, RATE, baseline=PEER)


def peer_turn(run: Run, server: mariadb.MariaDB, command: Sequence[str], counter: str) -> Sample:
    """As long as the others' turns.  InnoDB has no timed checkpoints: it flushes as it goes."""
    with in_background(command, plain_environment()) as check:
        def count_after(seconds: float) -> tuple[float, int]:
            before = server.counter(counter)
            time.sleep(seconds)
            while (count := server.counter(counter)) == before:
                check()
            return time.monotonic(), count

        began, first = count_after(run.size.interval * LEAD_IN)
        ended, last = count_after(run.size.interval * INTERVALS)
        check()
    return {"rate": (last - first) / (ended - began)}


def sysbench(run: Run, tests: Sequence[str]) -> None:
    assert run.database.server
    common = ["sysbench", f"--table-size={run.size.rows(ROWS)}", "--rand-type=uniform"]
    postgres = [*common, "--db-driver=pgsql", f"--pgsql-host={run.database.server.home}",
                "--pgsql-user=bench", "--pgsql-db=postgres"]
    running = [f"--threads={run.size.writers}", f"--time={ENDLESS}", "run"]
    tables = {method: load(run, f"sysbench_{method}", method, [*postgres, tests[0], "prepare"])
              for method in METHODS}
    with contextlib.ExitStack() as stack:
        server = None
        if mariadb.is_installed():
            buffers = run.sql("SELECT pg_size_bytes(current_setting('shared_buffers'))")
            server = stack.enter_context(
                mariadb.running_mariadb(run.database.server.sandbox, int(buffers)))
            run.result.conditions[PEER] = server.run("SELECT version()")
            server.run("CREATE DATABASE sbtest")
            mysql = [*common, "--db-driver=mysql", "--mysql-host=localhost",
                     f"--mysql-socket={server.socket}", "--mysql-user=root"]
            output_of([*mysql, tests[0], "prepare"], plain_environment())
        else:
            run.result.shortfall = "MariaDB is not installed, and was left out."
        for test in tests:
            contenders = {method: Contender(tables[method], partial(
                in_background, [*postgres, test, *running],
                environment_in(run, f"sysbench_{method}"))) for method in METHODS}
            compare(run, f"sysbench {test}", contenders, partial(
                peer_turn, run, server, [*mysql, test, *running], SYSBENCH_TESTS[test],
            ) if server else None)


def tpc_b(run: Run, case: str) -> None:
    # With fewer branches than clients, they would only queue for each other's commits.
    branches = 1 if run.size.is_smoke else max(run.size.writers, run.size.rows(ROWS) // 100_000)
    running = ["pgbench", "--no-vacuum", "--protocol=prepared",
               *run.pgbench_arguments(ENDLESS, clients=run.size.writers), run.database.conninfo]
    compare(run, case, {method: Contender(
        load(run, f"tpcb_{method}", method,
             ["pgbench", "--initialize", f"--scale={branches}", run.database.conninfo]),
        partial(in_background, running, environment_in(run, f"tpcb_{method}")),
    ) for method in METHODS})


def measure(run: Run) -> None:
    """sysbench's tests on one table of {3,000,000} rows, with keys drawn uniformly, and pgbench's
    TPC-B with a branch for each client or more.  Each program makes its own tables, and thermos's
    are then converted.  MariaDB takes turns too, with InnoDB, as much memory for buffers, a flush
    at each commit, the doublewrite buffer, and no binary log.  pgbench cannot drive it.
    """
    if tests := [test for test in SYSBENCH_TESTS if run.wants(f"sysbench {test}")]:
        if shutil.which("sysbench", path=plain_environment()["PATH"]):
            sysbench(run, tests)
        else:
            run.result.shortfall = "sysbench is not installed, and was left out."
    if run.wants(case := "pgbench TPC-B"):
        tpc_b(run, case)


A7 = Workload("sysbench and TPC-B, beside MariaDB", measure, throwaway_only, 1 / 30, 3)
