"""make sanitize and make discard-caches: the tests, on a server that is hard on mistakes."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from functools import partial

from harness.installation import Installation, installations
from harness.outcome import Tally
from harness.sandbox import Failure, Sandbox, run_main
from harness.suites import Suites, find_tests


@dataclass(frozen=True)
class Strain:
    compiler_flags: str
    before_server: str  # Shell commands, which may change the server's arguments.


def sanitizers() -> Strain:
    """Only thermos is instrumented.  A server process never frees all, and longjmp()s."""
    runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    options = "abort_on_error=1:detect_leaks=0:detect_stack_use_after_return=0"
    return Strain(
        "-fsanitize=address,undefined -fno-sanitize-recover=all",
        f"export LD_PRELOAD={runtime} ASAN_OPTIONS={options}"
        " UBSAN_OPTIONS=abort_on_error=1:print_stacktrace=1",
    )


def discarded_caches() -> Strain:
    """pg_ctl begins with -D.  initdb does not, and is spared."""
    return Strain("", '[ "$1" != -D ] || set -- "$@" -c debug_discard_caches=1')


STRAINS = {"sanitize": sanitizers, "discard-caches": discarded_caches}


def strained_copy(sandbox: Sandbox, original: Installation, strain: Strain) -> Installation:
    """Its postgres is a script, so the strain reaches every server that a test starts."""
    installation = original.copy(sandbox.root / "prefix")
    succeeded, output = installation.make_for_tests(
        sandbox.tree, f"COPT={strain.compiler_flags}", "install")
    if not succeeded:
        raise Failure(f"thermos does not build:\n{output}")

    server = installation.bindir / "postgres"
    real = server.rename(server.with_suffix(".real"))
    # Under the script's name, which pg_ctl restart then runs again.
    server.write_text(f'#!/bin/bash\n{strain.before_server}\nexec -a "$0" {real} "$@"\n')
    server.chmod(0o755)
    return installation


def main() -> int:
    wanted = os.environ.get("TESTS") or "^(sql|isolation)/"
    original = installations()[0]
    if not original.has_assertions:
        raise Failure(f"{original.bindir} was not configured with --enable-cassert")
    with Sandbox() as sandbox:
        installation = strained_copy(sandbox, original, STRAINS[sys.argv[1]]())
        suites = Suites(sandbox, installation, [installation])
        suites.timeout = 6 * 3600
        tally = Tally(sandbox)
        tests = [test for test in find_tests(sandbox.tree) if re.search(wanted, test)]
        tally.run_all(partial(suites.run, [test]) for test in tests)
        return tally.conclude()


if __name__ == "__main__":
    run_main(main)
