"""An installation of PostgreSQL, and building thermos for it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from harness.sandbox import Failure, run_as_caller

SUPPORTED_MAJORS = (15, 16, 17, 18)


class Immovable(Failure):
    """A copy of the installation would still use the original's files."""


class Installation:
    def __init__(self, prefix: Path) -> None:
        self.bindir = prefix.resolve() / "bin"
        if not (self.bindir / "pg_config").exists():
            raise Failure(f"{prefix} is not an installation: it has no bin/pg_config")
        self.version = self.config("version").split()[1]
        self.major = int(re.split(r"\D", self.version)[0])
        self.has_assertions = "--enable-cassert" in self.config("configure")
        self.name = f"{self.major}{'-assert' if self.has_assertions else ''}"
        self.test_programs = Path(self.config("pgxs")).parents[1] / "test"

    def config(self, item: str) -> str:
        command = [str(self.bindir / "pg_config"), f"--{item}"]
        return subprocess.check_output(command, text=True).strip()

    def environment(self) -> dict[str, str]:
        return {"PATH": f"{self.bindir}:/usr/bin:/bin"}

    def copy(self, destination: Path) -> "Installation":
        """One that thermos can be installed into, leaving this one as it is."""
        top = Path(os.path.commonpath([self.bindir, self.config("sharedir")]))
        if top in (Path("/"), Path("/usr"), Path("/usr/local")):
            raise Immovable(f"the installation in {self.bindir} has no directory of its own")
        shutil.copytree(top, destination / top.name, symlinks=True, copy_function=link_or_copy,
                        ignore=shutil.ignore_patterns("thermos*"))
        copy = Installation(destination / top.name / self.bindir.parent.relative_to(top))
        # conda-forge's builds, for one, do not find their files from where they stand.
        for item in ("pkglibdir", "sharedir"):
            if not Path(copy.config(item)).is_relative_to(destination.resolve()):
                raise Immovable(f"a copy of the installation in {self.bindir} keeps its {item}")
        return copy

    def objects(self, tree: Path, flavour: str) -> Path:
        return tree.parent / f"objects-{self.name}-{flavour}"

    def make(self, tree: Path, flavour: str, *arguments: str) -> tuple[bool, str]:
        """Build beside the tree.  A relative path to it lets the two be copied together."""
        directory = self.objects(tree, flavour)
        directory.mkdir(exist_ok=True)
        return run_as_caller(
            ["make", "-s", f"-j{os.cpu_count()}", "-f", f"../{tree.name}/Makefile",
             f"PG_CONFIG={self.bindir}/pg_config", *arguments], directory)

    def make_for_tests(self, tree: Path, *arguments: str) -> tuple[bool, str]:
        return self.make(tree, "test", "STOP_EVENTS=1", *arguments)


def link_or_copy(source: str, destination: str) -> None:
    try:
        os.link(source, destination)
    except OSError:
        shutil.copy2(source, destination)


def installations() -> list[Installation]:
    """Those that scripts/setup.sh obtained, or that the user named."""
    found = [Installation(Path(each)) for each in os.environ.get("PREFIXES", "").split()]
    if not found:
        raise Failure("PREFIXES names no installation; run this through make")
    return found
