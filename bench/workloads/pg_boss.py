"""A6: pg-boss, a job queue for Node.js, unmodified."""

import os
import shutil
from pathlib import Path
from typing import Iterator

from bench.cycles import Application, compare_cycles
from bench.database import output_of
from bench.run import METHODS, Run, Workload, throwaway_only
from bench.servers import Unsuitable
from harness.sandbox import Failure

DRIVER = Path(__file__).parents[1] / "pg-boss" / "jobs.js"


class PgBoss(Application):
    """The name is that of a schema, in which pg-boss makes its own tables."""

    def __init__(self, run: Run, method: str) -> None:
        super().__init__(run, f"pgboss_{method}")
        # scripts/setup.sh installs it there.
        installed, node = os.environ.get("THERMOS_PG_BOSS"), shutil.which("node")
        if not installed or not node or not Path(installed, "installed.json").exists():
            raise Unsuitable("pg-boss is not installed")
        self.command = [node, str(DRIVER), self.name]
        self.environment = {**run.database.environment({}), "PGUSER": "bench",
                            "PGDATABASE": "postgres", "NODE_PATH": f"{installed}/node_modules"}
        self.work(0)
        self.tables = run.sql(f"""
            SELECT oid::regclass FROM pg_class
            WHERE relnamespace = '{self.name}'::regnamespace AND relkind = 'r'""").split()
        for table in self.tables:
            run.sql(f"ALTER TABLE {table} SET (autovacuum_enabled = off)")
            if method == "thermos":
                run.convert(table)

    def work(self, jobs: int) -> float:
        return float(output_of([*self.command, str(jobs), str(self.run.size.writers)],
                               self.environment))

    def bursts(self) -> Iterator[float]:
        yield self.work(round(20_000 * self.run.size.scale))
        if self.run.sql(f"SELECT id FROM {self.name}.job WHERE state <> 'completed' LIMIT 1"):
            raise Failure("pg-boss left jobs undone")


def measure(run: Run) -> None:
    """pg-boss 10.4.2 from npm makes its own schema, and thermos's copy of it is converted.  In a
    cycle, {20,000} jobs are sent, fetched and completed, each in a call of its own.
    """
    compare_cycles(run, "pg-boss, unmodified", {name: PgBoss(run, name) for name in METHODS}, 1.3,
                   many_commits=True)


A6 = Workload("pg-boss", measure, throwaway_only, 0.05, 3)
