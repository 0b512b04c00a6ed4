"""make bench: run workloads, save what each finds, and write the report."""

import argparse
import contextlib
import os
import re
import time
from pathlib import Path
from typing import Iterator

from bench.database import Session
from bench.options import Size, parse_options, size_of
from bench.plots import save_plot
from bench.report import summary, write_report
from bench.results import Result
from bench.run import Run
from bench.servers import OwnServer, Provider, ThrowawayServers, Unsuitable
from bench.workloads import WORKLOADS
from harness.installation import installations
from harness.sandbox import Failure, Sandbox, run_main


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
        "scale": f"{size.scale:g}",
        "rounds": str(size.rounds),
        "seconds for a turn of U1": str(size.seconds),
        "clients": str(size.clients),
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


def run_workload(name: str, provider: Provider, options: argparse.Namespace) -> bool:
    """Whether it ended without an error.  Figures from before an error are kept."""
    workload, size = WORKLOADS[name], size_of(WORKLOADS[name].short_scale, options)
    result = Result(name, workload.title, workload.method(size))
    print(f"{f'== {name}: {workload.title}':68} {'heap':>9} {'thermos':>9}  gain")
    started, succeeded = time.monotonic(), True
    try:
        with provider.database(workload.needs(size)) as database:
            with database.scratch_schema() as session:
                result.conditions = conditions(session, size, options)
                workload.measure(Run(database, session, size, result, options.cases))
    except (Unsuitable, Failure) as reason:
        succeeded = isinstance(reason, Unsuitable)
        result.notes.append(f"{'Not run' if succeeded else 'FAILED'}: {reason}.")
        print(f"  {result.notes[-1]}")
    result.save(options.output)
    print(f"  {name} took {time.monotonic() - started:.0f} s")
    return succeeded


def main() -> int:
    options = parse_options(WORKLOADS)
    options.output.mkdir(parents=True, exist_ok=True)
    succeeded = []
    if not options.report_only:
        with provider_for(options) as provider:
            succeeded = [run_workload(name, provider, options) for name in options.workloads]
    saved = [options.output / f"{name}.json" for name in WORKLOADS]
    results = [Result.load(path) for path in saved if path.exists()]
    if not results:
        raise Failure(f"there are no results in {options.output}")
    for result in results:
        for name, plot in result.plot_files().items():
            save_plot(plot, options.output / name)
    print(f"{summary(results)} The report is {write_report(results, options.output)}")
    return 0 if all(succeeded) else 1


if __name__ == "__main__":
    run_main(main)
