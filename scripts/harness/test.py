"""make test: the linters, then every test on every installation."""

import os
import re
from functools import partial
from typing import Iterator, Sequence

from harness.delivery import DELIVERY_TESTS, Delivery
from harness.installation import SUPPORTED_MAJORS, Installation, installations
from harness.lint import lint_jobs
from harness.outcome import Job, Outcome, Tally, Verdict
from harness.sandbox import Failure, Sandbox, run_main
from harness.suites import Suites, find_tests


def build(
    sandbox: Sandbox, installation: Installation, built: list[Installation]
) -> Iterator[Outcome]:
    succeeded, output = installation.make_for_tests(sandbox.tree, "WERROR=1", "install")
    if succeeded:
        built.append(installation)
    yield Outcome.of(f"{installation.name} build", succeeded, output)


def test_jobs(
    sandbox: Sandbox, built: Sequence[Installation], tests: Sequence[str]
) -> Iterator[Job]:
    """A TAP test starts its own servers; the others share one.

    The installations that run the costly tests come first, so that the last jobs are short.
    """
    groups = [[test] for test in tests if test.startswith("tap/")]
    groups.insert(0, [test for test in tests if not test.startswith("tap/")])
    for installation in sorted(built, key=lambda each: (not each.has_assertions, -each.major)):
        for group in groups:
            yield partial(Suites(sandbox, installation, built).run, group)


def report_versions(tally: Tally, built: Sequence[Installation]) -> None:
    ran = [each.version + (" with assertions" if each.has_assertions else "") for each in built]
    print(f"Ran on PostgreSQL {', '.join(ran)}" if ran else "Ran on no PostgreSQL")
    for major in sorted(set(SUPPORTED_MAJORS) - {each.major for each in built}):
        if os.environ.get("THERMOS_REQUIRE_ALL_VERSIONS"):
            tally.record(Outcome(f"PostgreSQL {major}", Verdict.FAILED, "it was not run"))
        else:
            print(f"Not run on {major} (16 to 18 come from conda-forge, through micromamba)")


def main() -> int:
    wanted = os.environ.get("TESTS", "")
    available = installations()
    with Sandbox() as sandbox:
        tests = [test for test in find_tests(sandbox.tree) if re.search(wanted, test)]
        deliveries = [test for test in DELIVERY_TESTS if re.search(wanted, test)]
        if wanted and not tests + deliveries:
            raise Failure(f"no test matches '{wanted}'")
        tally = Tally(sandbox)
        built: list[Installation] = []
        for installation in available:
            tally.run(partial(build, sandbox, installation, built))
        linters = [] if wanted else lint_jobs(sandbox, available[0])
        as_a_user = [partial(Delivery(sandbox, built).run, test) for test in deliveries if built]
        tally.run_all([*linters, *as_a_user, *test_jobs(sandbox, built, tests)])
        report_versions(tally, built)
        return tally.conclude()


if __name__ == "__main__":
    run_main(main)
