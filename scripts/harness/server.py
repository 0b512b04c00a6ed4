"""A throwaway server, reachable only through a socket in a private directory."""

import contextlib
import subprocess
from pathlib import Path
from typing import Iterator, Mapping, Sequence

from harness.installation import Installation
from harness.sandbox import Failure, Sandbox


def last_lines(path: Path, count: int) -> str:
    lines = path.read_text(errors="replace").splitlines()[-count:]
    return "\n".join([f"--- end of {path}", *lines, ""])


class Server:
    def __init__(self, sandbox: Sandbox, installation: Installation, home: Path) -> None:
        self.sandbox = sandbox
        self.installation = installation
        self.home = home
        self.data = home / "data"
        self.log = home / "server.log"

    def environment(self) -> dict[str, str]:
        return {**self.installation.environment(), "PGHOST": str(self.home)}

    def tool(self, program: str, *arguments: str | Path) -> str:
        command = [self.installation.bindir / program, *arguments]
        succeeded, output = self.sandbox.run(command, self.home, self.environment(), 3600)
        if not succeeded:
            raise Failure(f"{program} failed:\n{output}")
        return output

    def create(self, options: Sequence[str] = ()) -> None:
        self.tool("initdb", "--no-sync", "--auth=trust", "--no-locale", "--encoding=UTF8",
                  "--pgdata", self.data, *options)

    def start(self, settings: Mapping[str, str]) -> None:
        chosen = {"listen_addresses": "", "unix_socket_directories": str(self.home), **settings}
        lines = "".join(f"{name} = '{value}'\n" for name, value in chosen.items())
        (self.data / "postgresql.auto.conf").write_text(lines)
        self.tool("pg_ctl", "start", "--pgdata", self.data, "--log", self.log)

    def stop(self) -> None:
        self.tool("pg_ctl", "stop", "--pgdata", self.data, "--timeout=3000")


@contextlib.contextmanager
def running_server(
    sandbox: Sandbox,
    installation: Installation,
    settings: Mapping[str, str],
    template: Path | None = None,
) -> Iterator[Server]:
    """A new cluster, or a copy of the template, which is a stopped server's data directory."""
    with sandbox.workplace(f"server-{installation.name}") as home:
        server = Server(sandbox, installation, home)
        if template:
            subprocess.run(["cp", "-a", template, server.data], check=True)
        else:
            server.create()
        try:
            server.start(settings)
            yield server
        except Failure as failure:
            log = last_lines(server.log, 30) if server.log.exists() else ""
            raise Failure(f"{failure}\n{log}") from None
