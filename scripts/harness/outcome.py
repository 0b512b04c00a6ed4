"""Running checks side by side, and counting how they end."""

import enum
import os
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Callable, Iterable

from harness.sandbox import Sandbox


class Verdict(enum.Enum):
    PASSED = "ok"
    FAILED = "FAILED"
    SKIPPED = "skipped"


@dataclass
class Outcome:
    name: str
    verdict: Verdict
    detail: str = ""

    @staticmethod
    def of(name: str, succeeded: bool, detail: str) -> "Outcome":
        if succeeded:
            return Outcome(name, Verdict.PASSED)
        return Outcome(name, Verdict.FAILED, detail)


Job = Callable[[], Iterable[Outcome]]


def worker_count() -> int:
    """More than the cores, because a test spends much of its time waiting for a server."""
    return int(os.environ.get("JOBS") or min((os.cpu_count() or 1) + 2, 8))


def excerpt(text: str, limit: int) -> str:
    lines = text.strip().splitlines()
    if len(lines) > limit:
        lines[limit // 2:-limit // 2] = [f"[{len(lines) - limit} lines left out]"]
    return "".join(f"    {line[:300]}\n" for line in lines)


class Tally:
    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.outcomes: list[Outcome] = []
        self._lock = threading.Lock()
        self._started = time.monotonic()

    def names(self, verdict: Verdict) -> list[str]:
        return [each.name for each in self.outcomes if each.verdict is verdict]

    def record(self, outcome: Outcome, seconds: float = 0) -> None:
        with self._lock:
            self.outcomes.append(outcome)
            print(f"{outcome.verdict.value:8}{outcome.name:64}{seconds:6.1f} s")
            print(excerpt(outcome.detail, 120), end="", flush=True)

    def run(self, job: Job) -> None:
        started = time.monotonic()
        try:
            for outcome in job():
                self.record(outcome, time.monotonic() - started)
                started = time.monotonic()
        except Exception:
            self.record(Outcome("the test harness", Verdict.FAILED, traceback.format_exc()))

    def run_all(self, jobs: Iterable[Job]) -> None:
        with ThreadPoolExecutor(worker_count()) as pool:
            try:
                list(pool.map(self.run, jobs))
            except KeyboardInterrupt:
                pool.shutdown(wait=False, cancel_futures=True)
                self.sandbox.stop_everything()
                raise

    def conclude(self) -> int:
        """Print the last lines, and return the exit status."""
        passed, failed = self.names(Verdict.PASSED), self.names(Verdict.FAILED)
        for name in failed:
            print(f"failed: {name}")
        if failed and self.sandbox.keep:
            print(f"Logs and results are in {self.sandbox.root}")
        skipped = len(self.names(Verdict.SKIPPED))
        print(f"Took {time.monotonic() - self._started:.0f} s; {skipped} skipped")
        print(f"{len(passed)} passed, {len(failed)} failed")
        return 1 if failed or not passed else 0
