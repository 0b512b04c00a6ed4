"""make lint: every linter, and a release build with warnings as errors."""

import re
from functools import partial
from pathlib import Path
from typing import Iterator, Sequence

from harness.installation import Installation, installations
from harness.layers import faults
from harness.mutant import read_mutants
from harness.outcome import Job, Outcome, Tally
from harness.sandbox import Sandbox, run_as_caller, run_main

PYTHON = ("scripts/**/*.py", "bench/**/*.py", "test/**/*.py")
LINTERS = {
    "clang-format --dry-run --Werror": ("src/**/*.[ch]", "test/**/*.[ch]"),
    "perlcritic --quiet --profile .perlcriticrc": ("test/**/*.p[lm]",),
    "shellcheck --external-sources": ("**/*.sh", ".ci/run", "scripts/harness/bin/*"),
    "/usr/bin/python3 -m flake8": PYTHON,
    "/usr/bin/python3 -m mypy --strict": PYTHON[:2],
}
# clang-tidy's account of the path to a fault would crowd out the next fault.
ANALYZER_STEPS = re.compile(r"^\S+: note: .*\n(.*\n *[~^][~^ ]*\n)?|^\d+ warn.*\n", re.MULTILINE)


def files(tree: Path, patterns: Sequence[str]) -> list[str]:
    return sorted(str(path.relative_to(tree)) for each in patterns for path in tree.glob(each))


def run_linter(tree: Path, name: str, command: Sequence[str]) -> Iterator[Outcome]:
    succeeded, output = run_as_caller(command, tree)
    output = ANALYZER_STEPS.sub("", output)
    yield Outcome.of(f"lint {name}", succeeded, output.replace(f"{tree}/", ""))


def clang_tidy(tree: Path, installation: Installation, directory: str) -> Iterator[Outcome]:
    return run_linter(tree, f"clang-tidy {directory}", [
        "clang-tidy", "--quiet", *files(tree, [f"{directory}/*.c"]), "--",
        "-D_GNU_SOURCE", "-DTHERMOS_STOP_EVENTS", "-DUSE_ASSERT_CHECKING=1", "-Isrc",
        '-DTHERMOS_VERSION=""',
        "-isystem", installation.config("includedir-server"),
        "-idirafter", installation.config("includedir"), "-idirafter", "src/compat/fallback",
    ])


def release_build(tree: Path, installation: Installation) -> Iterator[Outcome]:
    succeeded, output = installation.make(tree, "release", "WERROR=1")
    yield Outcome.of("lint release build", succeeded, output)
    if succeeded:
        found = list(faults(tree, installation.objects(tree, "release")))
        yield Outcome.of("lint layers", not found, "\n".join(found))


def version_tests_in_compat(tree: Path) -> Iterator[Outcome]:
    strays = [
        f"{name} tests PG_VERSION_NUM outside src/compat"
        for name in files(tree, ["src/**/*.[ch]"])
        if not name.startswith("src/compat/") and "PG_VERSION_NUM" in (tree / name).read_text()
    ]
    yield Outcome.of("lint version tests", not strays, "\n".join(strays))


def mutants_still_apply(tree: Path) -> Iterator[Outcome]:
    defects = [f"{each}: {why}" for each in read_mutants(tree) if (why := each.defect(tree))]
    yield Outcome.of("lint mutants", not defects, "\n".join(defects))


def lint_jobs(sandbox: Sandbox, installation: Installation) -> list[Job]:
    tree = sandbox.tree
    directories = sorted({str(Path(name).parent) for name in files(tree, ["src/**/*.c"])})
    jobs: list[Job] = [
        *(partial(clang_tidy, tree, installation, each) for each in directories),
        partial(version_tests_in_compat, tree),
        partial(mutants_still_apply, tree),
    ]
    for command, patterns in LINTERS.items():
        name = command.removeprefix("/usr/bin/python3 -m ").split()[0]
        if found := files(tree, patterns):
            jobs.append(partial(run_linter, tree, name, command.split() + found))
    return [*jobs, partial(release_build, tree, installation)]


def main() -> int:
    with Sandbox() as sandbox:
        tally = Tally(sandbox)
        tally.run_all(lint_jobs(sandbox, installations()[0]))
        return tally.conclude()


if __name__ == "__main__":
    run_main(main)
