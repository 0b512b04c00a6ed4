"""What a workload found.  The JSON holds every sample; ratios are derived."""

import enum
import json
import math
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

Better = Literal["more", "less"]


def number(value: float) -> str:
    if math.isinf(value):
        return "∞"
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.3g}"


class Verdict(enum.Enum):
    MET = "met"
    MISSED = "missed"
    # The noise hides whether the target is met.  This does not count as met.
    NO_DIFFERENCE = "no difference"


@dataclass
class Figure:
    """One quantity, with a sample from each round.

    The target is the least gain over the baseline.  If the figure is absolute, the target bounds
    thermos's own value.  If it is a cost, the ratio is shown the other way up, as thermos's cost
    over the baseline's, and the target is its greatest value.  A detail stays in the report, and
    is left out of docs/benchmarks.md.
    """

    name: str
    unit: str
    better: Better
    baseline: list[float]
    thermos: list[float]
    target: float | None = None
    absolute: bool = False
    baseline_name: str = ""
    cost: bool = False
    detail: bool = False

    def gains(self) -> list[float]:
        """Each round's ratio, turned so that above 1 is in thermos's favour."""
        pairs = zip(self.thermos, self.baseline)
        if self.better == "less":
            pairs = zip(self.baseline, self.thermos)
        return [top / bottom if bottom else math.inf if top else 1 for top, bottom in pairs]

    def gain(self) -> float:
        return statistics.median(self.gains())

    def ratios(self) -> list[float]:
        """Each round's ratio, the way up that it is shown."""
        return [(1 / gain if gain else math.inf) if self.cost else gain for gain in self.gains()]

    def is_noise(self) -> bool:
        """Whether the spread of the rounds includes 1.  A single round has no spread."""
        gains = self.gains()
        return len(gains) > 1 and min(gains) <= 1 <= max(gains)

    def verdict(self) -> Verdict:
        """Inside the noise no gain is met, and parity is met only if every round reaches it."""
        assert self.target is not None
        if self.absolute:
            value = statistics.median(self.thermos)
            reached = value >= self.target if self.better == "more" else value <= self.target
            return Verdict.MET if reached else Verdict.MISSED
        least_gain = 1 / self.target if self.cost else self.target
        if not self.is_noise():
            return Verdict.MET if self.gain() >= least_gain else Verdict.MISSED
        if min(self.gains()) >= least_gain:
            return Verdict.MET
        if least_gain > 1 and self.gain() < least_gain:
            return Verdict.MISSED
        return Verdict.NO_DIFFERENCE

    def is_met(self) -> bool:
        return self.verdict() is Verdict.MET


@dataclass
class Headline:
    """A row of the table of headlines.  It names two of its workload's figures."""

    label: str
    speed: str
    wal: str


@dataclass
class Plot:
    """Each series has one value for each label."""

    name: str
    title: str
    kind: Literal["lines", "bars"]
    label_axis: str
    value_axis: str
    labels: list[str]
    series: dict[str, list[float]]


@dataclass
class Result:
    workload: str
    title: str
    method: str
    conditions: dict[str, str] = field(default_factory=dict)
    figures: list[Figure] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    headlines: list[Headline] = field(default_factory=list)
    # For what is no comparison with heap: a row of headings, and then rows of figures.
    table: list[list[str]] = field(default_factory=list)
    # Why the workload did not run, or not to its end.
    shortfall: str = ""
    seconds: float = 0

    def save(self, directory: Path) -> None:
        """By renaming, so that a report that is being written meanwhile finds a whole file."""
        path = directory / f"{self.workload}.tmp"
        path.write_text(json.dumps(asdict(self)) + "\n")
        path.replace(path.with_suffix(".json"))

    @staticmethod
    def load(path: Path) -> "Result":
        saved = json.loads(path.read_text())
        saved["figures"] = [Figure(**each) for each in saved["figures"]]
        saved["plots"] = [Plot(**each) for each in saved["plots"]]
        saved["headlines"] = [Headline(**each) for each in saved["headlines"]]
        return Result(**saved)
