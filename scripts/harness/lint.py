"""make lint: every linter, and a release build with warnings as errors."""

import re
import subprocess
from functools import partial
from pathlib import Path
from typing import Iterator, Sequence

from harness.installation import Installation, installations
from harness.mutant import read_mutants
from harness.outcome import Job, Outcome, Tally
from harness.sandbox import Sandbox, run_main

PYTHON = ("scripts/**/*.py", "bench/**/*.py", "test/**/*.py")
LINTERS = {
    "clang-format --dry-run --Werror": ("src/**/*.[ch]", "test/**/*.[ch]"),
    "perlcritic --quiet --profile .perlcriticrc": ("test/**/*.p[lm]",),
    "shellcheck --external-sources": ("**/*.sh", ".ci/run"),
    "/usr/bin/python3 -m flake8": PYTHON,
    "/usr/bin/python3 -m mypy --strict": PYTHON[:2],
}


def files(tree: Path, patterns: Sequence[str]) -> list[str]:
    return sorted(str(path.relative_to(tree)) for each in patterns for path in tree.glob(each))


def run_linter(tree: Path, name: str, command: Sequence[str]) -> Iterator[Outcome]:
    done = subprocess.run(
        command, cwd=tree, text=True, stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
    )
    output = re.sub(r"\d+ warnings? generated.\n", "", done.stdout)
    yield Outcome.of(f"lint {name}", done.returncode == 0, output.replace(f"{tree}/", ""))


def clang_tidy(tree: Path, installation: Installation) -> Iterator[Outcome]:
    return run_linter(tree, "clang-tidy", [
        "clang-tidy", "--quiet", *files(tree, ["src/*/*.c"]), "--",
        "-D_GNU_SOURCE", "-DTHERMOS_STOP_EVENTS", "-DUSE_ASSERT_CHECKING=1", "-Isrc",
        "-isystem", installation.config("includedir-server"),
        "-idirafter", installation.config("includedir"), "-idirafter", "src/compat/fallback",
    ])


def release_build(sandbox: Sandbox, installation: Installation) -> Iterator[Outcome]:
    yield Outcome.of("lint release build", *installation.make(sandbox, "release", "WERROR=1"))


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
    jobs: list[Job] = [
        partial(clang_tidy, tree, installation),
        partial(version_tests_in_compat, tree),
        partial(mutants_still_apply, tree),
    ]
    for command, patterns in LINTERS.items():
        name = command.removeprefix("/usr/bin/python3 -m ").split()[0]
        if found := files(tree, patterns):
            jobs.append(partial(run_linter, tree, name, command.split() + found))
    return [*jobs, partial(release_build, sandbox, installation)]


def main() -> int:
    with Sandbox() as sandbox:
        tally = Tally(sandbox)
        tally.run_all(lint_jobs(sandbox, installations()[0]))
        return tally.conclude()


if __name__ == "__main__":
    run_main(main)
