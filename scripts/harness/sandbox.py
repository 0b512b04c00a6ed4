"""A temporary copy of the checkout, and a user who may run servers in it."""

import contextlib
import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable, Iterator, Mapping, NoReturn, Sequence

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD_PRODUCTS = (".git", ".mypy_cache", "__pycache__", "*.[od]", "*.so")
OUTPUT_DIRECTORIES = {"build", "results"}

Command = Sequence[str | Path]


class Failure(Exception):
    """Something went wrong, and the message says all that a user needs."""


def left_out(directory: str, names: list[str]) -> set[str]:
    products = shutil.ignore_patterns(*BUILD_PRODUCTS)(directory, names)
    return products | OUTPUT_DIRECTORIES if Path(directory) == CHECKOUT else products


class Sandbox:
    """Root's commands run as nobody, who may be unable to read the checkout."""

    def __init__(self) -> None:
        os.umask(0o022)
        self.root = Path(tempfile.mkdtemp(prefix="thermos.", dir=scratch_parent()))
        self.root.chmod(0o755)
        self.tree = self.root / "tree"
        self.keep = False
        self._user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self._running: set[int] = set()
        self._closed = False
        shutil.copytree(CHECKOUT, self.tree, ignore=left_out, ignore_dangling_symlinks=True)
        subprocess.run(["chmod", "-R", "a+rX", self.tree], check=True)

    def __enter__(self) -> "Sandbox":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop_everything()
        if not self.keep:
            shutil.rmtree(self.root, ignore_errors=True)

    def stop_everything(self) -> None:
        self._closed = True
        for group in list(self._running):
            kill_group(group)
        stop_servers_under(self.root)

    def common(self, name: str) -> Path:
        """A directory that run() can write to, the same one for all who name it."""
        path = self.root / name
        path.mkdir(exist_ok=True)
        self.hand_over(path)
        return path

    def hand_over(self, *paths: Path) -> None:
        """Let run() write to these."""
        for path in paths:
            if self._user:
                os.lchown(path, self._user.pw_uid, self._user.pw_gid)

    @contextlib.contextmanager
    def workplace(self, name: str) -> Iterator[Path]:
        """A directory that run() can write to.  No server in it outlives this."""
        path = Path(tempfile.mkdtemp(prefix=name + ".", dir=self.root))
        self.hand_over(path)
        try:
            yield path
        finally:
            stop_servers_under(path)

    def run(
        self, command: Command, cwd: Path, env: Mapping[str, str], timeout: float
    ) -> tuple[bool, str]:
        """Whether the command succeeded, and its output.  Its children end with it."""
        if self._closed:
            raise Failure("interrupted")
        user = self._user
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            process = subprocess.Popen(
                command, cwd=cwd, env={**plain_environment(), "HOME": str(cwd), **env},
                stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                user=user.pw_uid if user else None, group=user.pw_gid if user else None,
                extra_groups=[] if user else None, start_new_session=True,
            )
            self._running.add(process.pid)
            note = ""
            try:
                process.wait(timeout)
            except subprocess.TimeoutExpired:
                note = f"\nstopped after {timeout:.0f} seconds\n"
            finally:
                kill_group(process.pid)
                self._running.discard(process.pid)
            output.seek(0)
            return process.wait() == 0, output.read() + note


def run_as_caller(
    command: Command, cwd: Path, env: Mapping[str, str] | None = None
) -> tuple[bool, str]:
    """Like Sandbox.run(), for builds and linters, which need the caller's rights and tools."""
    tools = ("PATH", "HOME", "CCACHE_")
    done = subprocess.run(
        command, cwd=cwd, text=True, errors="replace",
        env={**plain_environment(), **environment_under(tools), **(env or {})},
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
    )
    return done.returncode == 0, done.stdout


def environment_under(prefixes: tuple[str, ...]) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith(prefixes)}


def scratch_parent() -> str:
    return os.environ.get("THERMOS_SCRATCH", "/var/tmp")


def plain_environment() -> dict[str, str]:
    """Nothing of PGHOST's kind, which could lead a test to a real server."""
    kept = environment_under(("THERMOS_", "PG_TEST_"))
    return {**kept, "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}


def kill_group(group: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


def runs_in(pid: int, directory: Path) -> bool:
    try:
        return os.path.samefile(f"/proc/{pid}/cwd", directory)
    except PermissionError:
        # Root in a container may not look at another user's process.
        with contextlib.suppress(OSError):
            same_owner = os.stat(f"/proc/{pid}").st_uid == directory.stat().st_uid
            return same_owner and b"postgres" in Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        pass
    return False


def stop_servers_under(directory: Path) -> None:
    """A postmaster leaves its process group, so it is found by its pid file."""
    for parent, _, files in os.walk(directory):
        if "postmaster.pid" not in files:
            continue
        with contextlib.suppress(OSError, ValueError):
            pid = int(Path(parent, "postmaster.pid").read_text().partition("\n")[0])
            for how in (signal.SIGQUIT, signal.SIGKILL):
                deadline = time.monotonic() + 20
                if runs_in(pid, Path(parent)):
                    os.kill(pid, how)
                while runs_in(pid, Path(parent)) and time.monotonic() < deadline:
                    time.sleep(0.05)


def run_main(main: Callable[[], int]) -> NoReturn:
    """Run a program so that every way of ending it unwinds the stack."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        sys.exit(main())
    except Failure as failure:
        sys.exit(f"error: {failure}")
    except KeyboardInterrupt:
        sys.exit("interrupted")
