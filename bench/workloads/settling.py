"""V4: what the settle worker costs inserters."""

import bisect
import contextlib
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

from bench.run import ASYNCHRONOUS, RATE, Quantity, Run, Sample, Samples, Workload
from bench.workloads.freezing import frozen_share, new_log, set_up_with
from harness.sandbox import Failure

PAUSED = "thermos, its worker paused"
SETTLED = Quantity("frozen", "pages settled by the end", "%", "more")
WORKER_SHARE = Quantity("share", "the worker's share of the processors", "%", "less")
WORKERS = "FROM pg_stat_activity WHERE backend_type = 'thermos settle worker'"
PHASE_SECONDS = 0.5
FIRST_PAGES_DUE_SECONDS = 1.5


def worker(run: Run) -> int:
    """Its process id, once it sleeps between ticks and so holds no lock."""
    for _ in range(3000):
        if pid := run.sql(f"SELECT max(pid) {WORKERS} AND wait_event = 'Extension'"):
            return int(pid)
        time.sleep(0.01)
    raise Failure("no settle worker is running")


def clocks(run: Run) -> tuple[float, float]:
    """The time, and the worker's processor time."""
    nanoseconds = Path(f"/proc/{worker(run)}/schedstat").read_text().split()[0]
    return time.monotonic(), int(nanoseconds) / 1e9


def append_undisturbed(run: Run, rows_each: int) -> Sample:
    readings: list[tuple[float, float]] = []

    def read_clocks(elapsed: float) -> bool:
        if elapsed > FIRST_PAGES_DUE_SECONDS:
            readings.append(clocks(run))
        return False

    run.pgbench("log", [new_log(run, "thermos", rows_each)], run.size.part(1.5),
                settings=ASYNCHRONOUS, until=read_clocks)
    # A run of a few transactions has none.
    while len(readings) < 2:
        readings.append(clocks(run))
    (began, before), (ended, after) = readings[0], readings[-1]
    return {"share": 100 * (after - before) / (ended - began) / (os.cpu_count() or 1),
            "frozen": frozen_share(run, "log")}


def pause_on_and_off(run: Run, phases: int) -> list[float]:
    """Returns the times that bound the phases.  The worker is paused in the even ones."""
    time.sleep(FIRST_PAGES_DUE_SECONDS)
    bounds = []
    for _ in range(phases // 2):
        pid = worker(run)
        try:
            os.kill(pid, signal.SIGSTOP)
            bounds.append(time.time())
            time.sleep(PHASE_SECONDS)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)
        bounds.append(time.time())
        time.sleep(PHASE_SECONDS)
    return [*bounds, time.time()]


def append_with_pauses(run: Run, rows_each: int) -> tuple[float, float]:
    """The inserters' rate while the worker is paused, and while it is not."""
    seconds = max(run.size.seconds, 1)
    script = new_log(run, "thermos", rows_each)
    with ThreadPoolExecutor(1) as thread:
        appending = thread.submit(
            run.database.transactions, [script], run.pgbench_arguments(seconds + 2), ASYNCHRONOUS)
        bounds = pause_on_and_off(run, round(seconds / PHASE_SECONDS))
    ends = sorted(each.ended_at for each in appending.result())
    rates = [(bisect.bisect(ends, end) - bisect.bisect(ends, start)) / (end - start)
             for start, end in zip(bounds, bounds[1:])]
    return fmean(rates[::2]), fmean(rates[1::2])


def measure(run: Run) -> None:
    """Clients append to a thermos table, one row or 100 a transaction, with asynchronous commit.
    Whole turns differ by far more than the worker costs, so it is paused for every other half
    second of one run, and then has that time's pages to settle too.  Its share of the processors
    and the pages settled come from one more run, without pauses.
    """
    run.sql("CREATE EXTENSION pg_visibility")
    for case, rows in {"one row a transaction": 1, "100 rows a transaction": 100}.items():
        if not run.wants(case):
            continue
        rates = [append_with_pauses(run, rows) for _ in range(run.rounds())]
        samples: Samples = {PAUSED: [{"rate": paused} for paused, _ in rates],
                            "thermos": [{"rate": working} for _, working in rates]}
        run.compare(case, samples, RATE, 0.97, baseline=PAUSED)

        samples = {"heap": [], "thermos": [append_undisturbed(run, rows)]}
        run.compare(case, samples, WORKER_SHARE, 3, absolute=True)
        run.compare(case, samples, SETTLED, absolute=True)


V4 = Workload("The settle worker's cost to inserters", measure, set_up_with(None, {}),
              short_rounds=3)
