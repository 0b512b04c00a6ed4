"""Finding and running SQL, isolation and TAP tests, which are named KIND/NAME."""

import os
import re
import shutil
from pathlib import Path
from typing import Iterator, Sequence

from harness import release
from harness.installation import SUPPORTED_MAJORS, Installation
from harness.outcome import Outcome, Verdict
from harness.sandbox import Failure, Sandbox
from harness.server import Server, last_lines, running_server

TEST_FILES = {"sql": "sql/*.sql", "isolation": "isolation/specs/*.spec", "tap": "tap/*.pl"}
PGXS_VARIABLES = {"sql": "REGRESS", "isolation": "ISOLATION"}
# An autovacuum worker's snapshot would change what a test's own vacuum can remove.
SERVER_SETTINGS = {"autovacuum": "off", "fsync": "off", "max_prepared_transactions": "10"}


def find_tests(tree: Path) -> list[str]:
    return [
        f"{kind}/{path.stem}"
        for kind, pattern in TEST_FILES.items()
        for path in sorted((tree / "test").glob(pattern))
    ]


def find_tap_modules(installations: Sequence[Installation]) -> Path:
    """One version's modules serve them all; conda-forge ships none."""
    candidates = [each.test_programs / "perl" for each in installations]
    candidates += sorted(Path("/usr/lib/postgresql").glob("*/lib/pgxs/src/test/perl"))
    for candidate in candidates:
        if (candidate / "PostgreSQL/Test/Cluster.pm").exists():
            return candidate
    raise Failure("no installation has PostgreSQL's TAP modules")


class Suites:
    """The tests on one installation, which must have thermos installed.

    With fail_fast, a test ends at its first failure, and leaves no files to look at.
    """

    def __init__(
        self, sandbox: Sandbox, installation: Installation, peers: Sequence[Installation],
        fail_fast: bool = False,
    ) -> None:
        self.fail_fast = fail_fast
        self.sandbox = sandbox
        self.installation = installation
        self.peers = peers
        self.timeout = 6 * 3600 if os.environ.get("THERMOS_SOAK") else 600

    def run(self, tests: Sequence[str]) -> Iterator[Outcome]:
        if sharing := [test for test in tests if not test.startswith("tap/")]:
            with running_server(self.sandbox, self.installation, SERVER_SETTINGS) as server:
                outcomes = []
                for test in sharing:
                    outcomes.append(self._compare_output(server, test))
                    yield outcomes[-1]
            self._tidy(server.home, outcomes)
        for test in tests:
            if test not in sharing:
                with self.sandbox.workplace(f"{self.installation.name}-{test[4:]}") as home:
                    outcome = self._prove(home, test)
                self._tidy(home, [outcome])
                yield outcome

    def _tidy(self, home: Path, outcomes: Sequence[Outcome]) -> None:
        if not self.fail_fast and any(each.verdict is Verdict.FAILED for each in outcomes):
            self.sandbox.keep = True
        else:
            shutil.rmtree(home, ignore_errors=True)

    def _compare_output(self, server: Server, test: str) -> Outcome:
        """Through PGXS's installcheck, which makes the test's database anew."""
        kind, name = test.split("/")
        results = server.home / "results" / f"{kind}-{name}"
        succeeded, output = self.sandbox.run(
            ["make", "-s", "-f", self.sandbox.tree / "Makefile", "installcheck",
             f"PG_CONFIG={self.installation.bindir}/pg_config", f"{PGXS_VARIABLES[kind]}={name}"],
            server.home, server.environment(), self.timeout,
        )
        if not succeeded:
            differences = results / "regression.diffs"
            if differences.exists() and differences.stat().st_size > 0:
                output = differences.read_text(errors="replace")
            output += last_lines(server.log, 10)
            # After a crash, the next test must not meet a server in recovery.
            server.tool("pg_ctl", "restart", "-m", "immediate", "-D", server.data,
                        "--log", server.log)
        return Outcome.of(f"{self.installation.name} {test}", succeeded, output)

    def _tap_environment(self, home: Path) -> dict[str, str]:
        installation = self.installation
        full = installation.has_assertions or installation.major == SUPPORTED_MAJORS[-1]
        has_tools = (installation.bindir.parent / "tools").is_dir()
        return {
            "PATH": f"{self.sandbox.tree}/scripts/harness/bin:{installation.environment()['PATH']}",
            "THERMOS_INITDB": str(installation.bindir / "initdb"),
            "THERMOS_TEMPLATES": str(self.sandbox.common(f"templates-{installation.name}")),
            "PG_TEST_PORT_DIR": str(self.sandbox.common("ports")),
            **{f"THERMOS_BINDIR_{each.major}": str(each.bindir) for each in self.peers},
            **({"THERMOS_FULL": "1"} if full else {}),
            **({"THERMOS_TOOLS": "1"} if has_tools else {}),
            **({} if installation.has_assertions else
               {"THERMOS_PG_SOURCE": "", "THERMOS_PG_BUILD": ""}),
            "TESTDIR": str(home),
            "TESTDATADIR": str(home / "tmp_check"),
            "TESTLOGDIR": str(home / "tmp_check/log"),
            "PG_REGRESS": str(installation.test_programs / "regress/pg_regress"),
        }

    def _prove(self, home: Path, test: str) -> Outcome:
        """Not through PGXS, whose rule runs no TAP test for a server that was configured
        without them, as conda-forge's are.  It would also put the server's initdb before
        bin/initdb, and every cluster would take ten times as long to make.
        """
        name = f"{self.installation.name} {test}"
        modules = find_tap_modules([self.installation, *self.peers])
        tests = self.sandbox.tree / "test"
        extra = {"HARNESS_PERL_SWITCHES": "-MStopAtFailure"} if self.fail_fast else {}
        if test.startswith(release.TEST):
            extra |= release.release_environment(self.sandbox, self.installation)
        succeeded, output = self.sandbox.run(
            ["prove", "--norc", "-I", modules, "-I", tests / "perl", tests / f"{test}.pl"],
            home, self._tap_environment(home) | extra, self.timeout,
        )
        if succeeded and (skipped := re.search(r"\.\. skipped: (.*)", output)):
            return Outcome(name, Verdict.SKIPPED, skipped[1])
        for log in home.glob("tmp_check/log/regress_log_*"):
            output += last_lines(log, 25)
        return Outcome.of(name, succeeded, output)
