"""The command line, and the sizes that it leads to."""

import argparse
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Collection

# The least that checkpoint_timeout can be.  At full size, checkpoints come this often.
SHORTEST_TIMEOUT = 30
HEADLINES = ("U1", "B1", "I1")


@dataclass(frozen=True)
class Size:
    scale: float
    rounds: int
    seconds: int
    clients: int
    # Whether the cases that stand beside a headline are left out.
    headlines_only: bool = False

    @property
    def is_smoke(self) -> bool:
        return self.seconds == 0

    @property
    def writers(self) -> int:
        """Clients that wait for their commits need to be more, to keep the cores busy."""
        return 4 * self.clients

    @property
    def interval(self) -> float:
        """The seconds between checkpoints.  They shrink with the data, and so do page images."""
        return min(max(SHORTEST_TIMEOUT * self.scale, 1), self.seconds)

    def rows(self, in_full: int) -> int:
        return max(1000, round(in_full * self.scale))

    def part(self, fraction: float) -> int:
        """The length of a turn that has no checkpoints, in whole seconds."""
        return max(1, round(self.seconds * fraction)) if self.seconds else 0


@dataclass(frozen=True)
class Preset:
    scale: float
    rounds: int
    seconds: int
    # A workload that takes longer is given up, so that the others still run.
    time_limit: float | None


PRESETS = {
    "full": Preset(1, 5, SHORTEST_TIMEOUT, None),
    "headlines": Preset(1, 1, SHORTEST_TIMEOUT, 600),
    "short": Preset(0.1, 5, 3, 600),
    # Turns of no length are a few transactions: this shows only that everything runs.
    "smoke": Preset(0.001, 1, 0, 600),
}


def positive_number(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise ValueError
    return float(text)


def positive_integer(text: str) -> int:
    return int(positive_number(str(int(text))))


def name_and_value(text: str) -> tuple[str, str]:
    name, value = text.split("=", 1)
    return name.strip(), value.strip()


def parse_options(workloads: Collection[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench ARGS=")
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD",
        help=f"any of {' '.join(workloads)}, or a group such as U (default: all)")
    add("--preset", choices=PRESETS, default="short",
        help=f"sizes and times (default: short); headlines is {' '.join(HEADLINES)} at full size")
    add("--scale", type=positive_number, help="share of the full number of rows")
    add("--rounds", type=positive_integer, help="turns that heap and thermos each take")
    add("--seconds", type=positive_integer, help="the longest time between checkpoints")
    add("--time-limit", type=positive_number, metavar="SECONDS",
        help="for each workload (default: 600, or none with the preset full or --server)")
    add("--clients", type=positive_integer, default=min(os.cpu_count() or 1, 32),
        help="default: one a core, up to 32")
    add("--cases", default="", metavar="TEXT", help="only the cases whose name contains this")
    add("--output", type=Path, default=Path("build/bench"), help="default: build/bench")
    add("--report-only", action="store_true", help="write the report from saved results")
    add("--publish", action="store_true",
        help="like --report-only, and fill docs/benchmarks.md and docs/plots")
    add("--no-build", action="store_true", help="use the thermos that is installed in PREFIXES")
    add("--checksums", choices=["on", "off"], help="default: that of initdb")
    add("--set", type=name_and_value, action="append", default=[], metavar="NAME=VALUE",
        help="a setting of the throwaway server")
    add("--server", metavar="CONNINFO", default=os.environ.get("SERVER") or None,
        help="run in a scratch schema of this database, with the psql and pgbench in PATH")
    options = parser.parse_args()

    if options.server and (options.set or options.checksums):
        parser.error("--set and --checksums are for the throwaway server")
    wanted = tuple(name.upper() for name in options.workloads) or (
        HEADLINES if options.preset == "headlines" else ("",))
    for name in wanted:
        if options.workloads and not any(each.startswith(name) for each in workloads):
            parser.error(f"there is no workload {name}")
    options.workloads = [each for each in workloads if each.startswith(wanted)]
    if not options.time_limit and not options.server:
        options.time_limit = PRESETS[options.preset].time_limit
    return options


def size_of(
    options: argparse.Namespace, short_scale: float | None, short_rounds: int | None
) -> Size:
    preset = PRESETS[options.preset]
    if options.preset != "short":
        short_scale = short_rounds = None
    return Size(
        scale=options.scale or short_scale or preset.scale,
        rounds=options.rounds or short_rounds or preset.rounds,
        seconds=options.seconds or preset.seconds,
        clients=options.clients,
        headlines_only=options.preset == "headlines",
    )
