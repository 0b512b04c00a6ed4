"""make demo: a small U1 and a load, on heap and on thermos, in about a minute."""

import argparse
import sys
from statistics import median

from bench.options import Size
from bench.report import number
from bench.results import Figure, Result
from bench.run import INDEX_SIZE, METHODS, RATE, TIME, WAL, WAL_EACH, Run, Sample, in_memory
from bench.servers import ThrowawayServers
from bench.tables import SCATTERED_ROWS, changing, scattered_table
from bench.workloads.loads import NARROW, create_as, make_source
from harness.installation import installations
from harness.sandbox import Sandbox, run_main

SIZE = Size(scale=0.05, rounds=2, seconds=7, clients=2)
SMOKE_SIZE = Size(scale=0.001, rounds=1, seconds=0, clients=2)
LOADED_ROWS = 40_000_000
BAR = 30


class Progress:
    """A bar that is redrawn on a terminal; elsewhere, only its last state."""

    def __init__(self, label: str, length: int = 1) -> None:
        self.label = label
        self.length = length
        self.seconds = 0

    def draw(self, done: float, rate: float, end: str) -> None:
        bar = ("#" * round(BAR * min(done, 1))).ljust(BAR, ".")
        print(f"  {self.label:8} [{bar}] {rate:10,.0f} rows a second", end=end, flush=True)

    def tick(self, rate: float) -> None:
        self.seconds += 1
        if sys.stdout.isatty():
            self.draw(self.seconds / self.length, rate, "\r")


class Demo(Run):
    def add(self, figure: Figure) -> Figure:
        self.result.figures.append(figure)
        return figure

    def update(self) -> None:
        table = scattered_table("demo", self.size.rows(SCATTERED_ROWS))
        print(f"== Updating one of twelve indexed columns, in {table.rows:,} rows")
        table.create(self)

        def turn(method: str) -> Sample:
            progress, name = Progress(method, self.size.seconds), table.named(method)
            self.database.on_progress = progress.tick
            sample = self.writes(name, [table.update(changing(1))], self.size.seconds)
            progress.draw(1, sample["rate"], "\n")
            return sample | {"index_size": self.index_size(name)}

        samples = self.alternate(turn)
        self.compare("updates", samples, RATE)
        self.compare("updates", samples, WAL_EACH)
        self.compare("updates", {name: samples[name][-1:] for name in METHODS}, INDEX_SIZE)
        table.drop(self)

    def load(self) -> None:
        rows = self.size.rows(LOADED_ROWS)
        print(f"== Creating a materialized view of {rows:,} rows")
        make_source(self, NARROW, LOADED_ROWS)

        def turn(method: str) -> Sample:
            sample = create_as(self, "MATERIALIZED VIEW", method)
            Progress(method).draw(1, rows / sample["seconds"], "\n")
            return sample

        samples = self.alternate(turn)
        self.compare("load", samples, TIME)
        self.compare("load", samples, WAL)


def main() -> int:
    parser = argparse.ArgumentParser(prog="make demo ARGS=")
    parser.add_argument("--smoke", action="store_true",
                        help="only show that it runs, with the thermos installed in PREFIXES")
    smoke = parser.parse_args().smoke
    size, result = SMOKE_SIZE if smoke else SIZE, Result("demo", "", "")
    with Sandbox() as sandbox:
        servers = ThrowawayServers(sandbox, installations()[0], {})
        if not smoke:
            servers.build_thermos()
        print("== Starting a throwaway server")
        with servers.database(in_memory(size)) as database, database.scratch_schema() as session:
            demo = Demo(database, session, size, result)
            demo.update()
            demo.load()
    print(f"\n{'':36}{'heap':>10}{'thermos':>10}{'gain':>8}")
    for figure in result.figures:
        print(f"{f'{figure.name} ({figure.unit})':36}{number(median(figure.baseline)):>10}"
              f"{number(median(figure.thermos)):>10}{figure.gain():7.1f}×")
    return 0


if __name__ == "__main__":
    run_main(main)
