"""make bench: run workloads, save what each finds, and write the report."""

import argparse
import contextlib
import os
import re
import signal
import time
import traceback
from pathlib import Path
from typing import Iterator

from bench.database import Session
from bench.options import Size, parse_options, size_of
from bench.page import publish
from bench.report import summary, write_report
from bench.results import Result
from bench.run import Run
from bench.servers import OwnServer, Provider, ThrowawayServers, Unsuitable
from bench.workloads import WORKLOADS
from harness.installation import installations
from harness.sandbox import CHECKOUT, Failure, Sandbox, run_main


def this_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{os.cpu_count()} cores{f' of {model[1]}' if model else ''}, {memory:.0f} GB"


def conditions(session: Session, size: Size, options: argparse.Namespace) -> dict[str, str]:
    names = ["server_version", "debug_assertions", "data_checksums", "shared_buffers",
             "debug_io_direct", *(name for name, _ in options.set)]
    settings = {name: session.run(f"SELECT current_setting('{name}', true)") for name in names}
    return {
        **({"server": "the user's own, whose other work counts in the WAL"} if options.server
           else {"machine": this_machine()}),
        **{name: value for name, value in settings.items() if value},
        **({"only the cases": options.cases} if options.cases else {}),
        "scale": f"{size.scale:.2g}",
        "rounds": str(size.rounds),
        "clients": f"{size.clients}, or {size.writers} that wait for their commits",
    }


@contextlib.contextmanager
def provider_for(options: argparse.Namespace) -> Iterator[Provider]:
    if options.server:
        yield OwnServer(options.server)
        return
    with Sandbox() as sandbox:
        checksums = options.checksums == "on" if options.checksums else None
        servers = ThrowawayServers(sandbox, installations()[0], dict(options.set), checksums)
        if not options.no_build:
            servers.build_thermos()
        yield servers


@contextlib.contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    def give_up(*_: object) -> None:
        raise Failure(f"it took longer than the --time-limit of {seconds:g} seconds")

    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, seconds or 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def run_workload(
    name: str, provider: Provider, options: argparse.Namespace, directory: Path
) -> bool:
    """Whether it ended without an error.  Figures from before an error are kept."""
    workload = WORKLOADS[name]
    size = size_of(options, workload.short_scale, workload.short_rounds)
    result = Result(name, workload.title, workload.method(size))
    print(f"{f'== {name}: {workload.title}':68} {'heap':>9} {'thermos':>9}  gain")
    started, succeeded = time.monotonic(), True
    try:
        with provider.database(workload.needs(size)) as database:
            with database.scratch_schema() as session, time_limit(options.time_limit):
                result.conditions = conditions(session, size, options)
                workload.measure(Run(database, session, size, result, options.cases))
    except Unsuitable as reason:
        result.shortfall = f"Not run{' to its end' if result.figures else ''}: {reason}."
    except Exception as error:
        succeeded = False
        result.shortfall = (
            f"FAILED: {error if isinstance(error, Failure) else traceback.format_exc()}")
    # Counts need no second round, whatever the preset asks for.
    if result.figures and all(len(figure.thermos) == 1 for figure in result.figures):
        result.conditions["rounds"] = "1"
    result.seconds = time.monotonic() - started
    result.save(directory)
    if result.shortfall:
        print(f"  {result.shortfall}")
    print(f"  {name} took {result.seconds:.0f} s")
    return succeeded


def saved_in(directory: Path) -> list[Result]:
    results = []
    for path in (directory / f"{name}.json" for name in WORKLOADS):
        try:
            results.append(Result.load(path))
        except FileNotFoundError:
            pass
        except (KeyError, TypeError, ValueError):
            print(f"Leaving out {path}, which is not a result of this version of the benchmark")
    return results


def main() -> int:
    options = parse_options(WORKLOADS)
    # The headlines have a directory of their own, as they repeat workloads at another size.
    full_size = options.output / "headlines"
    failed = []
    if not options.report_only and not options.publish:
        directory = full_size if options.preset == "headlines" else options.output
        directory.mkdir(parents=True, exist_ok=True)
        with provider_for(options) as provider:
            failed = [name for name in options.workloads
                      if not run_workload(name, provider, options, directory)]
    saved = {directory: saved_in(directory) for directory in (options.output, full_size)}
    if not any(saved.values()):
        raise Failure(f"there are no results in {options.output}")
    for directory, results in saved.items():
        if results:
            print(f"{summary(results)} The report is {write_report(results, directory)}")
    if options.publish:
        print(f"Filled {publish(saved[options.output], saved[full_size], CHECKOUT / 'docs')}")
    if failed:
        raise Failure(f"these workloads failed: {' '.join(failed)}")
    return 0


if __name__ == "__main__":
    run_main(main)
