"""What a workload found.  The JSON holds every sample; ratios are derived."""

import json
import math
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

Better = Literal["more", "less"]


@dataclass
class Figure:
    """One quantity, with a sample from each round.

    The target is the least gain over the baseline, or, if absolute, a bound on
    thermos's own value.
    """

    name: str
    unit: str
    better: Better
    baseline: list[float]
    thermos: list[float]
    target: float | None = None
    absolute: bool = False
    baseline_name: str = ""

    def gains(self) -> list[float]:
        """Each round's ratio, turned so that above 1 is in thermos's favour."""
        pairs = zip(self.thermos, self.baseline)
        if self.better == "less":
            pairs = zip(self.baseline, self.thermos)
        return [top / bottom if bottom else math.inf if top else 1 for top, bottom in pairs]

    def gain(self) -> float:
        return statistics.median(self.gains())

    def is_met(self) -> bool:
        assert self.target is not None
        if not self.absolute:
            return self.gain() >= self.target
        value = statistics.median(self.thermos)
        return value >= self.target if self.better == "more" else value <= self.target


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

    def plot_files(self) -> dict[str, Plot]:
        """The plots that have something to show, by the name of their file."""
        return {f"{self.workload}-{plot.name}.svg": plot for plot in self.plots if plot.labels}

    def save(self, directory: Path) -> None:
        (directory / f"{self.workload}.json").write_text(json.dumps(asdict(self)) + "\n")

    @staticmethod
    def load(path: Path) -> "Result":
        saved = json.loads(path.read_text())
        saved["figures"] = [Figure(**each) for each in saved["figures"]]
        saved["plots"] = [Plot(**each) for each in saved["plots"]]
        return Result(**saved)
