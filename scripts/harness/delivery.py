"""Tests of what a user gets: packages, the README's example, the demo and the benchmark."""

import contextlib
import json
import os
import re
import shutil
import sys
import zipfile
from pathlib import Path
from typing import Callable, Iterator, Mapping, Sequence

from harness.installation import Immovable, Installation
from harness.outcome import Outcome, Verdict
from harness.sandbox import CHECKOUT, Command, Failure, Sandbox, run_as_caller
from harness.server import Server, running_server

PLOTS = ("U1-wal", "U1-indexes", "B2-wal", "V2-writes")


class Skipped(Exception):
    pass


def expect(condition: object, complaint: str) -> None:
    if not condition:
        raise Failure(complaint)


def output_of(outcome: tuple[bool, str]) -> str:
    expect(*outcome)
    return outcome[1]


def query(server: Server, sql: str) -> str:
    return server.tool("psql", "-XAtq", "-d", "postgres", "-c", sql).strip()


class Delivery:
    """The installations have thermos installed, and are left as they are."""

    def __init__(self, sandbox: Sandbox, built: Sequence[Installation]) -> None:
        self.sandbox = sandbox
        self.installation = built[-1]
        prefix = os.environ.get("THERMOS_DEBIAN_SERVER")
        self.debian = Installation(Path(prefix)) if prefix else None
        self.to_copy = self.debian or built[0]

    def run(self, test: str) -> Iterator[Outcome]:
        with self.sandbox.workplace(test.replace("/", "-")) as home:
            try:
                DELIVERY_TESTS[test](self, home)
                outcome = Outcome(test, Verdict.PASSED)
            except (Skipped, Immovable) as reason:
                outcome = Outcome(test, Verdict.SKIPPED, str(reason))
            except Failure as failure:
                outcome = Outcome(test, Verdict.FAILED, str(failure))
        shutil.rmtree(home)
        yield outcome

    @contextlib.contextmanager
    def _server(self, installation: Installation) -> Iterator[Server]:
        settings = {"fsync": "off", "autovacuum": "off"}
        with running_server(self.sandbox, installation, settings) as server:
            yield server
        shutil.rmtree(server.home)

    def _run_example(self, server: Server) -> None:
        readme = (self.sandbox.tree / "README.md").read_text()
        block = re.search(r"^```sql\n(.*?)^```", readme, re.MULTILINE | re.DOTALL)
        if not block:
            raise Failure("README.md has no sql block")
        (server.home / "example.sql").write_text(block[1])
        server.tool("psql", "-X", "-v", "ON_ERROR_STOP=1", "-d", "postgres", "-f", "example.sql")
        expect(query(server, "SELECT 1 FROM pg_am WHERE amname = 'thermos'"),
               "the README's example does not create the extension")

    def _clone(self, home: Path) -> Path:
        """What is committed, which is what others would get."""
        if not (CHECKOUT / ".git").exists():
            raise Skipped("this is not a git checkout")
        output_of(run_as_caller(["git", "clone", "--quiet", CHECKOUT.as_uri(), "thermos"], home))
        return home / "thermos"

    def _unpack_dist(self, home: Path) -> Path:
        clone = self._clone(home)
        archive = clone / output_of(run_as_caller(["make", "-s", "dist"], clone)).strip()
        with zipfile.ZipFile(archive) as opened:
            for member in opened.infolist():
                path = Path(opened.extract(member, home))
                if member.external_attr >> 16 & 0o100:
                    path.chmod(0o755)
        return home / archive.stem

    def from_git(self, home: Path) -> None:
        clone, installation = self._clone(home), self.to_copy.copy(home / "prefix")
        self.sandbox.hand_over(clone, *clone.rglob("*"))
        make: Command = ["make", "-s", f"PG_CONFIG={installation.bindir}/pg_config"]
        output_of(self.sandbox.run(make, clone, {}, 600))
        output_of(run_as_caller([*make, "install"], clone))
        with self._server(installation) as server:
            self._run_example(server)
            succeeded, output = self.sandbox.run(
                [*make, "installcheck"], clone, server.environment(), 600)
            differences = [path.read_text() for path in clone.glob("**/regression.diffs")]
            expect(succeeded and "tests passed" in output, "".join([output, *differences]))

    def dist(self, home: Path) -> None:
        tree = self._unpack_dist(home)
        meta = json.loads((tree / "META.json").read_text())
        version, provided = meta["version"], meta["provides"]["thermos"]
        release = version.rpartition(".")[0]
        expect(provided["version"] == version, "META.json gives two versions")
        expect(provided["file"].endswith(f"--{release}.sql"), "META.json names an old script")
        for name, wanted in {
            provided["file"]: "CREATE ",
            "thermos.control": f"default_version = '{release}'",
            "debian/changelog": f"thermos ({version}-",
        }.items():
            expect((tree / name).is_file() and wanted in (tree / name).read_text(),
                   f"{name} in the archive lacks {wanted}")

    def deb(self, home: Path) -> None:
        """The package is unpacked over a private copy of Debian's server."""
        if not self.debian:
            raise Skipped("it needs PACKAGING=1, and the tools that this installs")
        installation = self.debian.copy(home / "root")
        tree = self._unpack_dist(home)
        no_set_up = {"PREFIXES": str(installation.bindir.parent)}
        output_of(run_as_caller(["make", "-s", "deb"], tree, no_set_up))
        (package,) = tree.glob(f"build/postgresql-{installation.major}-thermos_*.deb")
        depends = output_of(run_as_caller(["dpkg-deb", "--field", package, "Depends"], home))
        expect(f"postgresql-{installation.major}" in depends, f"the package depends on {depends}")
        output_of(run_as_caller(["dpkg-deb", "--extract", package, "root"], home))
        with self._server(installation) as server:
            self._run_example(server)

    def _make(self, target: str, arguments: str, env: Mapping[str, str] | None = None) -> str:
        return output_of(run_as_caller(
            ["make", "-s", target, f"ARGS={arguments}"], self.sandbox.tree,
            {"PREFIXES": str(self.installation.bindir.parent), **(env or {})}))

    def demo(self, _: Path) -> None:
        output = self._make("demo", "--smoke")
        for scene in ("A COPY", "A materialized view"):
            gain = re.search(rf"^{scene} .*\n.*\n  WAL .* ([\d.]+)×$", output, re.MULTILINE)
            expect(gain and float(gain[1]) > 2, f"the demo shows no saving of WAL:\n{output}")

    def bench(self, home: Path) -> None:
        self._make("bench", f"--preset=smoke --no-build --output={home}")
        report = (home / "report.md").read_text()
        for plot in PLOTS:
            expect(f"({plot}.svg)" in report and (home / f"{plot}.svg").is_file(),
                   f"the report lacks the plot {plot}")

    def bench_on_own_server(self, home: Path) -> None:
        """As a role that may only create a schema, and nothing stays behind."""
        objects = "SELECT (SELECT count(*) FROM pg_class), (SELECT count(*) FROM pg_namespace)"
        with self._server(self.installation) as server:
            query(server, """CREATE EXTENSION thermos; CREATE ROLE visitor LOGIN;
                             GRANT CREATE ON DATABASE postgres TO visitor""")
            before = query(server, objects)
            output = self._make("bench", f"U2 B2 B5 V1 --preset=smoke --output={home}",
                                {**server.environment(), "SERVER": "user=visitor dbname=postgres",
                                 "PYTHON": sys.executable})
            expect("refresh: WAL" in output and "Not run" in output, output)
            expect(query(server, objects) == before, "the benchmark left objects behind")


DELIVERY_TESTS: dict[str, Callable[[Delivery, Path], None]] = {
    "package/git": Delivery.from_git,
    "package/deb": Delivery.deb,
    "package/dist": Delivery.dist,
    "smoke/bench": Delivery.bench,
    "smoke/bench_on_own_server": Delivery.bench_on_own_server,
    "smoke/demo": Delivery.demo,
}
