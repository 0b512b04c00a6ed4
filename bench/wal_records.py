"""WAL by record type, from pg_waldump --stats."""

import re
import subprocess
from collections import Counter

from bench.results import Plot
from bench.run import Run

IMAGES = "page images"
SHOWN = 7


class WalByRecord:
    """Only a throwaway server's WAL files are within reach."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.sizes: dict[str, dict[str, float]] = {}
        self.counts: dict[str, dict[str, int]] = {}

    def read_last_turn(self, contender: str, divisor: float) -> None:
        database = self.run.database
        if not database.server:
            return
        start, end = self.run.last_wal
        # A commit that wrote WAL flushes all that comes before it.
        self.run.sql("SELECT pg_logical_emit_message(true, 'bench', '')")
        output = subprocess.check_output(
            ["pg_waldump", "--stats=record", f"--start={start}", f"--end={end}",
             f"--path={database.server.data}/pg_wal"], env=database.environment({}), text=True)
        sizes = self.sizes[contender] = {IMAGES: 0.0}
        counts = self.counts[contender] = {}
        row = r"^(\S+/.*?) +(\d+) \(.*?\) +(\d+) \(.*?\) +(\d+) \("
        for kind, count, size, images in re.findall(row, output, re.MULTILINE):
            counts[kind] = int(count)
            sizes[kind] = int(size) / divisor
            sizes[IMAGES] += int(images) / divisor

    def plot(self, title: str, unit: str) -> None:
        if not self.sizes:
            return
        contenders = sorted(self.sizes)
        greatest: Counter[str] = Counter()
        for sizes in self.sizes.values():
            greatest |= Counter(sizes)
        shown = [kind for kind, size in greatest.most_common(SHOWN)
                 if size >= greatest.total() / 1000]
        series = {
            name: [self.sizes[name].get(kind, 0) for kind in shown]
            + [sum(size for kind, size in self.sizes[name].items() if kind not in shown)]
            for name in contenders
        }
        self.run.result.plots.append(
            Plot("wal", title, "bars", "", unit, [*shown, "others"], series))
        for name in contenders:
            commonest = sorted(self.counts[name].items(), key=lambda pair: -pair[1])[:SHOWN]
            listed = ", ".join(f"{kind} {count:,} ({self.sizes[name][kind]:,.1f} {unit})"
                               for kind, count in commonest)
            self.run.result.notes.append(f"Records in one turn of {name}: {listed}.")
