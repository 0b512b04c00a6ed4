"""The server that a workload runs on: a throwaway one, or the user's own."""

import contextlib
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator, Mapping, Protocol

from bench.database import Database
from harness.installation import Installation
from harness.sandbox import Failure, Sandbox
from harness.server import Server, running_server

THROWAWAY_SETTINGS = {
    "shared_preload_libraries": "thermos",
    # No checkpoint starts by itself, and WAL files are reused as on a busy server.
    "max_wal_size": "200GB",
    "min_wal_size": "8GB",
    "checkpoint_timeout": "1d",
    # A turn is shorter than the default nap.
    "autovacuum_naptime": "1s",
    "jit": "off",
}


@dataclass(frozen=True)
class Needs:
    """What a workload asks of the server."""

    settings: Mapping[str, str] = field(default_factory=dict)
    checksums: bool | None = None
    # The workload means nothing on a server that is set up otherwise.
    strict: bool = False


class Unsuitable(Exception):
    """The workload cannot run on this server, for the reason given."""


class Provider(Protocol):
    def database(self, needs: Needs) -> contextlib.AbstractContextManager[Database]:
        ...


@dataclass
class ThrowawayServers:
    """A new cluster for each workload, so that none inherits another's state."""

    sandbox: Sandbox
    installation: Installation
    settings: Mapping[str, str]
    checksums: bool | None = None

    def build_thermos(self) -> None:
        print(f"== Building thermos for PostgreSQL {self.installation.version}")
        succeeded, output = self.installation.make(self.sandbox.tree, "release", "install")
        if not succeeded:
            raise Failure(f"thermos does not build:\n{output}")

    def _initdb_options(self, needs: Needs) -> list[str]:
        checksums = self.checksums if needs.checksums is None else needs.checksums
        on_by_default = self.installation.major >= 18
        if checksums is None or checksums == on_by_default:
            return []
        return ["--data-checksums" if checksums else "--no-data-checksums"]

    def _template(self, options: list[str]) -> Path:
        """Copying a cluster is much quicker than initdb."""
        home = self.sandbox.common("".join(["template", *options]))
        template = Server(self.sandbox, self.installation, home)
        if not template.data.exists():
            template.create(["--username=bench", *options])
        return template.data

    @contextlib.contextmanager
    def database(self, needs: Needs) -> Iterator[Database]:
        settings = {**THROWAWAY_SETTINGS, **needs.settings, **self.settings}
        template = self._template(self._initdb_options(needs))
        with running_server(self.sandbox, self.installation, settings, template) as server:
            database = Database("user=bench dbname=postgres", server.environment())
            database.server, database.server_settings = server, settings
            with database.session({"search_path": "public"}) as session:
                session.run("CREATE EXTENSION thermos")
            yield database
        shutil.rmtree(server.home)


@dataclass
class OwnServer:
    """Nothing is changed outside the scratch schema."""

    conninfo: str

    def __post_init__(self) -> None:
        for program in ("psql", "pgbench"):
            if not shutil.which(program):
                raise Failure(f"{program} is not in PATH")
        with Database(self.conninfo, os.environ).session() as session:
            if not session.holds("EXISTS (SELECT FROM pg_am WHERE amname = 'thermos')"):
                raise Failure("run CREATE EXTENSION thermos in that database first")

    @contextlib.contextmanager
    def database(self, needs: Needs) -> Iterator[Database]:
        if needs.strict:
            raise Unsuitable("it needs a server that is set up for it")
        yield Database(self.conninfo, os.environ)
