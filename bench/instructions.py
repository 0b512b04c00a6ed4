"""Counting a backend's instructions with valgrind's callgrind, where noise would hide a cost."""

import re
import shlex
import shutil
from pathlib import Path
from typing import Mapping, Sequence

from bench.run import Run
from bench.servers import Unsuitable
from harness.sandbox import Failure

# Callgrind writes out its count, and starts anew, whenever the backend calls this function.
BOUNDARY = "timeofday"
SETTINGS = {"exit_on_error": "on", "fsync": "off", "shared_buffers": "256MB"}


def callgrind() -> list[str]:
    if not shutil.which("valgrind", path="/usr/bin:/bin"):
        raise Unsuitable("valgrind is not installed")
    return ["valgrind", "--quiet", "--tool=callgrind"]


def count_in(dump: Path) -> int:
    return int(re.findall(r"^(?:summary|totals): (\d+)", dump.read_text(), re.MULTILINE)[0])


def options_for(run: Run, settings: Mapping[str, str]) -> list[str]:
    """The process that is counted does its own reading."""
    chosen = {**SETTINGS, "search_path": run.database.schema, **settings}
    if run.session.holds("current_setting('io_method', true) IS NOT NULL"):
        chosen["io_method"] = "sync"
    return [f"--{name}={value}" for name, value in chosen.items()]


def count_instructions(
    run: Run, scripts: Mapping[str, Sequence[str]], settings: Mapping[str, str] | None = None
) -> dict[str, float]:
    """Run the scripts in order in one backend, and return the instructions that each took.

    A script is a list of statements, each of which is parsed, planned, run and committed.  The
    backend runs alone on the stopped server's data, and starts with empty caches: begin with a
    script that warms them, and ignore its count.  Starting takes seconds, so give one call all
    the scripts.  Afterwards the server runs with the workload's own settings.
    """
    valgrind, options = callgrind(), options_for(run, settings or {})
    # The second of two empty scripts counts what a boundary itself costs.
    parts: list[Sequence[str]] = [[], [], [], *scripts.values()]
    statements = [each for part in parts for each in (*part, f"SELECT {BOUNDARY}()")]
    with run.stopped() as server, server.sandbox.workplace("callgrind") as directory:
        # With -j, a semicolon and an empty line end a statement.
        (directory / "input").write_text(
            "".join(re.sub(r"\n+", "\n", each) + ";\n\n" for each in statements))
        succeeded, output = server.sandbox.run(
            ["sh", "-c", 'exec "$@" <input >/dev/null', "sh",
             *valgrind, "--callgrind-out-file=count", f"--dump-before={BOUNDARY}",
             server.installation.bindir / "postgres", "--single", "-j", "-D", server.data, *options,
             "postgres"], directory, server.environment(), 3600)
        if not succeeded or len(list(directory.glob("count.*"))) != len(parts):
            raise Failure(f"the backend under callgrind failed:\n{output}")
        counts = [count_in(directory / f"count.{number}") for number in range(3, len(parts) + 1)]
    shutil.rmtree(directory)
    return {name: count - counts[0] for name, count in zip(scripts, counts[1:])}


def count_in_workers(
    run: Run, scripts: Mapping[str, Sequence[str]], settings: Mapping[str, str]
) -> dict[str, float]:
    """Run the scripts in one session, and return the instructions of each one's parallel worker.

    Each script must start exactly one.  A backend that runs alone can start none, so here the whole
    server runs under callgrind.  Every script runs twice, the first time to fill shared_buffers.
    """
    valgrind, options = callgrind(), options_for(run, {"autovacuum": "off", **settings})
    counts: dict[str, float] = {}
    with run.stopped() as server, server.sandbox.workplace("callgrind") as directory:
        program = directory / "postgres"
        program.write_text("#!/bin/sh\nexec " + shlex.join([
            *valgrind, f"--callgrind-out-file={directory}/count.%p",
            "--zero-before=ParallelWorkerMain", "--dump-before=DetachSession",
            str(server.installation.bindir / "postgres"), *options]) + ' "$@"\n')
        program.chmod(0o755)
        server.tool("pg_ctl", "start", "--pgdata", server.data, "--log", server.log, "-p", program,
                    "--timeout=3000")
        try:
            with run.database.session() as session:
                for name, script in scripts.items():
                    session.run(";".join(["SET max_parallel_workers = 0", *script,
                                          "RESET max_parallel_workers", *script]))
                    dumps = list(directory.glob("count.*.1"))
                    if len(dumps) != 1:
                        raise Failure(f"{name} had {len(dumps)} parallel workers")
                    counts[name] = count_in(dumps[0])
                    dumps[0].unlink()
        finally:
            server.stop()
    shutil.rmtree(directory)
    return counts
