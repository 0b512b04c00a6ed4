"""Line and bar charts, drawn by matplotlib."""

import math
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.results import Plot

HEAP_COLOUR = "#6b7785"
OTHER_COLOURS = ("#d9531e", "#1f77b4", "#2a9d6f")
STYLE = {
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": "#e2e2e2",
    # Text stays text, and the same figures give the same file.
    "svg.fonttype": "none",
    "svg.hashsalt": "thermos",
}
VALUE_FORMAT = "{x:,.10g}"


def colours(plot: Plot) -> dict[str, str]:
    others = iter(OTHER_COLOURS)
    return {name: HEAP_COLOUR if name == "heap" else next(others) for name in plot.series}


def draw_lines(axes: Axes, plot: Plot) -> None:
    count = len(plot.labels)
    for name, colour in colours(plot).items():
        axes.plot(plot.series[name], color=colour, label=name, marker="o" if count <= 25 else "")
    step = math.ceil(count / 11)
    axes.set_xticks(range(0, count, step), plot.labels[::step])
    axes.set(xlabel=plot.label_axis, ylabel=plot.value_axis, ylim=(0, None))
    axes.yaxis.set_major_formatter(VALUE_FORMAT)
    axes.grid(axis="y")


def draw_bars(axes: Axes, plot: Plot) -> None:
    rows, thickness = range(len(plot.labels)), 0.8 / len(plot.series)
    for place, (name, colour) in enumerate(colours(plot).items()):
        values, offset = plot.series[name], thickness * (place + 0.5) - 0.4
        bars = axes.barh([row + offset for row in rows], values, thickness,
                         color=colour, label=name)
        axes.bar_label(bars, [f"{value:,.{0 if value >= 100 else 2}f}" for value in values],
                       padding=3, fontsize="x-small")
    axes.set_yticks(rows, plot.labels)
    axes.invert_yaxis()
    axes.set_xlabel(plot.value_axis)
    axes.margins(x=0.1)
    axes.xaxis.set_major_formatter(VALUE_FORMAT)
    axes.grid(axis="x")


def save_plot(plot: Plot, path: Path) -> None:
    """The path's suffix chooses the format."""
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(7.5, 4), constrained_layout=True)
        axes = figure.subplots()
        (draw_lines if plot.kind == "lines" else draw_bars)(axes, plot)
        axes.set_title(plot.title, loc="left", fontweight="bold", pad=26)
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncol=len(plot.series),
                    frameon=False, borderaxespad=0)
        figure.savefig(path, metadata={"Date": None})
