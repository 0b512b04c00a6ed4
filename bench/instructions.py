"""Counting a backend's instructions with valgrind's callgrind, where noise would hide a cost."""

import re
import shutil
from typing import Mapping, Sequence

from bench.run import Run
from bench.servers import Unsuitable
from harness.sandbox import Failure

# Callgrind writes out its count, and starts anew, whenever the backend calls this function.
BOUNDARY = "timeofday"
SETTINGS = {"exit_on_error": "on", "fsync": "off", "shared_buffers": "256MB"}


def count_instructions(
    run: Run, scripts: Mapping[str, Sequence[str]], settings: Mapping[str, str] | None = None
) -> dict[str, float]:
    """Run the scripts in order in one backend, and return the instructions that each took.

    A script is a list of statements, each of which is parsed, planned, run and committed.  The
    backend runs alone on the stopped server's data, and starts with empty caches: begin with a
    script that warms them, and ignore its count.  Starting takes seconds, so give one call all
    the scripts.  Afterwards the server runs with the workload's own settings.
    """
    if not shutil.which("valgrind", path="/usr/bin:/bin"):
        raise Unsuitable("valgrind is not installed")
    chosen = {**SETTINGS, "search_path": run.database.schema, **(settings or {})}
    if run.session.holds("current_setting('io_method', true) IS NOT NULL"):
        chosen["io_method"] = "sync"
    # The second of two empty scripts counts what a boundary itself costs.
    parts: list[Sequence[str]] = [[], [], [], *scripts.values()]
    statements = [each for part in parts for each in (*part, f"SELECT {BOUNDARY}()")]
    with run.stopped() as server, server.sandbox.workplace("callgrind") as directory:
        # With -j, a semicolon and an empty line end a statement.
        (directory / "input").write_text(
            "".join(re.sub(r"\n+", "\n", each) + ";\n\n" for each in statements))
        succeeded, output = server.sandbox.run(
            ["sh", "-c", 'exec "$@" <input >/dev/null', "sh",
             "valgrind", "--quiet", "--tool=callgrind", "--callgrind-out-file=count",
             f"--dump-before={BOUNDARY}", server.installation.bindir / "postgres", "--single",
             "-j", "-D", server.data, *(f"--{name}={value}" for name, value in chosen.items()),
             "postgres"], directory, server.environment(), 3600)
        if not succeeded or len(list(directory.glob("count.*"))) != len(parts):
            raise Failure(f"the backend under callgrind failed:\n{output}")
        counts = [int(re.findall(r"^(?:summary|totals): (\d+)",
                                 (directory / f"count.{number}").read_text(), re.MULTILINE)[0])
                  for number in range(3, len(parts) + 1)]
    shutil.rmtree(directory)
    return {name: count - counts[0] for name, count in zip(scripts, counts[1:])}
