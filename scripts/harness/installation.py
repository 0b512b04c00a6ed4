"""An installation of PostgreSQL, and building thermos for it."""

import os
import re
import subprocess
from pathlib import Path

from harness.sandbox import Failure, Sandbox

SUPPORTED_MAJORS = (15, 16, 17, 18)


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

    def make(self, sandbox: Sandbox, flavour: str, *arguments: str) -> tuple[bool, str]:
        """Run make on the sandbox's tree.  Each flavour has its own objects."""
        directory = sandbox.root / f"objects-{self.name}-{flavour}"
        directory.mkdir(exist_ok=True)
        done = subprocess.run(
            ["make", "-s", f"-j{os.cpu_count()}", "-f", sandbox.tree / "Makefile",
             f"PG_CONFIG={self.bindir}/pg_config", *arguments],
            cwd=directory, env={"PATH": os.environ["PATH"]}, text=True,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        )
        return done.returncode == 0, done.stdout

    def install_for_tests(self, sandbox: Sandbox, *arguments: str) -> tuple[bool, str]:
        return self.make(sandbox, "test", "STOP_EVENTS=1", *arguments, "install")


def installations() -> list[Installation]:
    """Those that scripts/setup.sh obtained, or that the user named."""
    found = [Installation(Path(each)) for each in os.environ.get("PREFIXES", "").split()]
    if not found:
        raise Failure("PREFIXES names no installation; run this through make")
    return found
