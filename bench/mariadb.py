"""A throwaway MariaDB server, reachable only through a socket in a private directory."""

import contextlib
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator

from bench.database import output_of
from harness.sandbox import Failure, Sandbox, plain_environment

SERVER, CLIENT, INSTALL = "/usr/sbin/mariadbd", "/usr/bin/mariadb", "/usr/bin/mariadb-install-db"
# As durable as PostgreSQL's defaults: each commit is flushed, and torn pages can be mended.
# There is no binary log, which would add a second flush.
DURABLE = ["--innodb-flush-log-at-trx-commit=1", "--innodb-doublewrite=1", "--skip-log-bin"]
LIFETIME_SECONDS = 86400


def is_installed() -> bool:
    return all(os.access(program, os.X_OK) for program in (SERVER, CLIENT, INSTALL))


class MariaDB:
    def __init__(self, home: Path) -> None:
        self.socket = home / "socket"

    def run(self, sql: str) -> str:
        return output_of([CLIENT, "--no-defaults", f"--socket={self.socket}", "--user=root",
                          "--batch", "--skip-column-names", f"--execute={sql}"],
                         plain_environment()).strip()

    def counter(self, name: str) -> int:
        return int(self.run(f"SHOW GLOBAL STATUS LIKE '{name}'").split()[1])


@contextlib.contextmanager
def running_mariadb(sandbox: Sandbox, buffer_bytes: int) -> Iterator[MariaDB]:
    with sandbox.workplace("mariadb") as home, ThreadPoolExecutor(1) as thread:
        mariadb, place = MariaDB(home), ["--no-defaults", f"--datadir={home}/data"]
        succeeded, output = sandbox.run(
            [INSTALL, *place, "--auth-root-authentication-method=normal", "--skip-test-db",
             "--skip-name-resolve", "--force"], home, {}, 600)
        if not succeeded:
            raise Failure(f"mariadb-install-db failed:\n{output}")
        server = thread.submit(sandbox.run, [
            SERVER, *place, "--skip-networking", f"--socket={mariadb.socket}", f"--tmpdir={home}",
            f"--innodb-buffer-pool-size={buffer_bytes}",
            f"--innodb-log-file-size={buffer_bytes // 2}", *DURABLE], home, {}, LIFETIME_SECONDS)
        try:
            while not mariadb.socket.exists():
                if server.done():
                    raise Failure(f"MariaDB did not start:\n{server.result()[1]}")
                time.sleep(0.05)
            yield mariadb
        finally:
            # It may not have made its socket yet.
            while not server.done():
                with contextlib.suppress(Failure):
                    mariadb.run("SHUTDOWN")
                time.sleep(0.1)
    shutil.rmtree(home)
