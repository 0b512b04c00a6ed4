"""The first release, built from git history, for the test that today's code keeps its promises."""

import functools
import threading

from harness.installation import Immovable, Installation
from harness.sandbox import CHECKOUT, Failure, Sandbox, run_as_caller

COMMIT = "006e09f8c1c788b17a46124d3c720bbdb3ac9627"
TEST = "tap/first_release"

_building = threading.Lock()


def release_environment(sandbox: Sandbox, installation: Installation) -> dict[str, str]:
    """Tells the test where a copy of the installation has that release, or why none does."""
    if not installation.has_assertions:
        return {"THERMOS_NO_RELEASE": "runs only on an assertion build"}
    with _building:
        return _build(sandbox, installation)


@functools.cache
def _build(sandbox: Sandbox, installation: Installation) -> dict[str, str]:
    """The sandbox has no .git, so the source comes from the checkout."""
    if not (CHECKOUT / ".git").exists() or not run_as_caller(
            ["git", "cat-file", "-e", f"{COMMIT}^{{commit}}"], CHECKOUT)[0]:
        return {"THERMOS_NO_RELEASE": f"needs commit {COMMIT[:7]} from the git history"}

    with sandbox.workplace("release") as home:
        try:
            copy = installation.copy(home / "prefix")
        except Immovable as reason:
            return {"THERMOS_NO_RELEASE": str(reason)}
        home.chmod(0o755)
        archive = home / "release.tar"
        _expect(run_as_caller(
            ["git", "archive", "--prefix=tree/", f"--output={archive}", COMMIT], CHECKOUT))
        _expect(run_as_caller(["tar", "-xf", archive], home))
        # The test runs little of it, and it compiles sooner without optimization.
        _expect(copy.make_for_tests(home / "tree", "COPT=-O0", "install"))
    return {"THERMOS_RELEASE_PREFIX": str(copy.bindir.parent)}


def _expect(outcome: tuple[bool, str]) -> None:
    succeeded, output = outcome
    if not succeeded:
        raise Failure(f"the first release does not build:\n{output}")
