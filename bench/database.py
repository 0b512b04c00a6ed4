"""Talking to a server through psql, pgbench and other clients."""

import contextlib
import re
import secrets
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator, Mapping, NamedTuple, Sequence

from harness.sandbox import Failure
from harness.server import Server


class Session:
    """One psql process, kept open so that no time measured includes a connection."""

    END = "-- end of answer --"

    def __init__(self, conninfo: str, environment: Mapping[str, str]) -> None:
        self._command = ["psql", "-XqAtw", "-v", "ON_ERROR_STOP=1", "-d", conninfo]
        self._environment = environment
        self.connect()

    def connect(self) -> None:
        self._errors = tempfile.TemporaryFile("w+")
        self._psql = subprocess.Popen(
            self._command, env=self._environment,
            text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._errors,
        )

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._psql.terminate()
        self._psql.wait()
        self._errors.close()

    def run(self, sql: str) -> str:
        assert self._psql.stdin and self._psql.stdout
        with contextlib.suppress(BrokenPipeError):
            print(f"{sql}\n;\n\\echo '{self.END}'", file=self._psql.stdin, flush=True)
        answer: list[str] = []
        for line in self._psql.stdout:
            if line.strip() == self.END:
                return "".join(answer).strip()
            answer.append(line)
        self._errors.seek(0)
        raise Failure(f"{self._errors.read().strip()}\nwhile running: {sql.strip()[:200]}")

    def number(self, sql: str) -> float:
        return float(self.run(sql))

    def holds(self, condition: str) -> bool:
        return self.run(f"SELECT {condition}") == "t"

    def wait_until(self, condition: str) -> None:
        while not self.holds(condition):
            time.sleep(0.02)


# Given the seconds so far, whether pgbench should stop before its time is up.
Until = Callable[[float], bool]


@dataclass
class Throughput:
    transactions: int = 0
    per_second: float = 0


class Transaction(NamedTuple):
    script: int
    seconds: float
    ended_at: float


def output_of(command: Sequence[str], environment: Mapping[str, str]) -> str:
    done = subprocess.run(
        command, env=environment, text=True, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode != 0:
        raise Failure(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


@contextlib.contextmanager
def in_background(
    command: Sequence[str], environment: Mapping[str, str]
) -> Iterator[Callable[[], None]]:
    """Run a client until the block ends.  Yields a function that fails if the client has ended."""
    with tempfile.TemporaryFile("a+") as output, subprocess.Popen(
        command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
    ) as process:
        def check() -> None:
            output.seek(0)
            # pgbench carries on without a client that has had an error.
            if process.poll() is not None or "error:" in output.read():
                output.seek(0)
                raise Failure(f"{command[0]} failed:\n{output.read()}")

        try:
            yield check
        finally:
            process.kill()


class Database:
    """Where to connect.  Every connection works in one scratch schema."""

    def __init__(self, conninfo: str, environment: Mapping[str, str]) -> None:
        self.conninfo = conninfo
        self.schema = f"thermos_bench_{secrets.token_hex(4)}"
        # A throwaway server, and the settings that the workload's needs gave it.
        self.server: Server | None = None
        self.server_settings: Mapping[str, str] = {}
        self._environment = environment

    def environment(self, settings: Mapping[str, str]) -> dict[str, str]:
        chosen = {"search_path": self.schema, "client_min_messages": "warning", **settings}
        options = [f"-c {name}={value}" for name, value in chosen.items()]
        return {
            **self._environment,
            "PGAPPNAME": self.schema,
            "PGOPTIONS": " ".join([self._environment.get("PGOPTIONS", ""), *options]),
        }

    def session(self, settings: Mapping[str, str] | None = None) -> Session:
        return Session(self.conninfo, self.environment(settings or {}))

    @contextlib.contextmanager
    def scratch_schema(self) -> Iterator[Session]:
        with self.session() as session:
            session.run(f"CREATE SCHEMA {self.schema}")
        try:
            with self.session() as session:
                if not session.holds(f"current_schema() = '{self.schema}'"):
                    raise Failure("PGOPTIONS has no effect: connect without a pooler or options=")
                yield session
        finally:
            self._drop_schema()

    def _drop_schema(self) -> None:
        try:
            with self.session() as session:
                session.run(f"""
                    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                    WHERE application_name = '{self.schema}' AND pid <> pg_backend_pid();
                    DROP SCHEMA {self.schema} CASCADE""")
        except Failure as failure:
            earlier = f"{failure.__context__}\n" if failure.__context__ else ""
            raise Failure(f"{earlier}schema {self.schema} was not dropped: {failure}") from None

    @contextlib.contextmanager
    def pgbench_command(
        self, scripts: Sequence[str], arguments: Sequence[str]
    ) -> Iterator[list[str]]:
        with tempfile.TemporaryDirectory() as directory:
            command = ["pgbench", "--no-vacuum", "--protocol=prepared", *arguments]
            for number, script in enumerate(scripts):
                path = Path(directory, f"{number}.sql")
                # pgbench reads past the end of a script that ends in a variable.
                path.write_text(f"{script};\n")
                command.append(f"--file={path}")
            yield [*command, self.conninfo]

    def pgbench(
        self, scripts: Sequence[str], arguments: Sequence[str], settings: Mapping[str, str],
        until: Until | None,
    ) -> Throughput:
        with self.pgbench_command(scripts, ["--progress=1", *arguments]) as command:
            with subprocess.Popen(
                command, text=True, env=self.environment(settings),
                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            ) as process:
                try:
                    return self._follow(process, until)
                finally:
                    process.kill()

    def transactions(
        self, scripts: Sequence[str], arguments: Sequence[str], settings: Mapping[str, str]
    ) -> list[Transaction]:
        """Run pgbench, and read its log."""
        with tempfile.TemporaryDirectory() as directory:
            logging = ["--log", f"--log-prefix={directory}/log"]
            self.pgbench(scripts, [*arguments, *logging], settings, None)
            lines = (line.split() for log in Path(directory).iterdir()
                     for line in log.read_text().splitlines())
            return [Transaction(int(script), int(latency) / 1e6, int(second) + int(micro) / 1e6)
                    for _, _, latency, script, second, micro in lines]

    def _follow(self, pgbench: "subprocess.Popen[str]", until: Until | None) -> Throughput:
        assert pgbench.stdout
        result, output = Throughput(), ""
        elapsed = transactions = 0.0
        for line in pgbench.stdout:
            if found := re.match(r"progress: ([\d.]+) s, ([\d.]+) tps", line):
                now, rate = float(found[1]), float(found[2])
                elapsed, transactions = now, transactions + rate * (now - elapsed)
                if until and until(elapsed):
                    return Throughput(round(transactions), transactions / now)
            elif found := re.match(r"number of transactions actually processed: (\d+)", line):
                result.transactions = int(found[1])
            elif found := re.match(r"tps = ([\d.]+)", line):
                result.per_second = float(found[1])
            else:
                output += line
        if pgbench.wait() != 0 or result.transactions == 0:
            raise Failure(f"pgbench failed:\n{output}")
        return result
