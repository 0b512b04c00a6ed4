"""Charts, drawn by matplotlib."""

import itertools
import math
from pathlib import Path
from statistics import median
from typing import Sequence

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import NullLocator

from bench.results import Figure, Plot, Result, number

HEAP_COLOUR = "#6b7785"
OTHER_COLOURS = ("#d9531e", "#1f77b4", "#2a9d6f", "#8e5ea2")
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
# For a logarithmic axis whose ends are at most so many times apart.
RATIO_TICKS = (
    (2, (0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.4, 1.6, 1.8)),
    (8, (0.2, 0.3, 0.5, 0.75, 1, 1.5, 2, 3, 4, 5, 7)),
    (100, (0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50)),
    (math.inf, (0.01, 0.1, 1, 10, 100, 1000, 10000)),
)


def colours(plot: Plot) -> dict[str, str]:
    others = itertools.cycle(OTHER_COLOURS)
    return {name: HEAP_COLOUR if name == "heap" else next(others) for name in plot.series}


def draw_lines(axes: Axes, plot: Plot) -> None:
    count = len(plot.labels)
    for name, colour in colours(plot).items():
        axes.plot(plot.series[name], color=colour, label=name, marker="o" if count <= 25 else "")
    step = math.ceil(count / 11)
    axes.set_xticks(range(0, count, step), plot.labels[::step])
    top = max(max(values) for values in plot.series.values())
    axes.set(xlabel=plot.label_axis, ylabel=plot.value_axis, ylim=(0, 1.1 * top or 1))
    axes.yaxis.set_major_formatter(VALUE_FORMAT)
    axes.grid(axis="y")


def draw_bars(axes: Axes, plot: Plot) -> None:
    rows, thickness = range(len(plot.labels)), 0.8 / len(plot.series)
    for place, (name, colour) in enumerate(colours(plot).items()):
        values, offset = plot.series[name], thickness * (place + 0.5) - 0.4
        bars = axes.barh([row + offset for row in rows], values, thickness,
                         color=colour, label=name)
        axes.bar_label(bars, [number(value) for value in values], padding=3, fontsize="x-small")
    axes.set_yticks(rows, plot.labels)
    axes.invert_yaxis()
    axes.set_xlabel(plot.value_axis)
    axes.margins(x=0.1)
    axes.xaxis.set_major_formatter(VALUE_FORMAT)
    axes.grid(axis="x")


def draw_ratios(axes: Axes, figures: Sequence[Figure]) -> None:
    """Each figure's ratio, with its spread and target: as costs if all are, or else as gains."""
    as_costs, shown = all(figure.cost for figure in figures), [1.0]
    for row, figure in enumerate(figures):
        ratios = figure.ratios() if as_costs else figure.gains()
        colour = HEAP_COLOUR if figure.is_noise() else OTHER_COLOURS[0]
        axes.plot([min(ratios), max(ratios)], [row, row], color=colour, alpha=0.5, linewidth=4)
        axes.plot(median(ratios), row, "o", color=colour)
        axes.text(1.01, row, f"{number(median(ratios))}×", transform=axes.get_yaxis_transform(),
                  color=colour, fontsize="small", va="center")
        shown += ratios
        if figure.target:
            shown.append(figure.target if figure.cost == as_costs else 1 / figure.target)
            axes.plot(shown[-1], row, "|", color="black", markersize=13, markeredgewidth=2)
    axes.plot([], "o-", color=OTHER_COLOURS[0], label="median and spread")
    axes.plot([], "o-", color=HEAP_COLOUR, label="no difference")
    axes.plot([], "|", color="black", markersize=13, markeredgewidth=2, label="target")
    axes.axvline(1, color=HEAP_COLOUR, linewidth=1)
    low, high = min(shown) / 1.1, max(shown) * 1.1
    ticks = next(each for widest, each in RATIO_TICKS if high / low <= widest)
    axes.set_xscale("log")
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xticks(ticks, [f"{tick:g}×" for tick in ticks])
    axes.set_yticks(range(len(figures)), [figure.name for figure in figures], fontsize="small")
    axes.set(xlim=(low, high), ylim=(len(figures) - 0.5, -0.5),
             xlabel="thermos's cost: less is better" if as_costs else "thermos's gain")
    axes.grid(axis="x")


def draw(chart: Plot | Sequence[Figure], title: str, path: Path) -> None:
    with matplotlib.rc_context(STYLE):
        height = 3.6 if isinstance(chart, Plot) else 1.3 + 0.25 * len(chart)
        canvas = Canvas(figsize=(8, height), constrained_layout=True)
        axes = canvas.subplots()
        if isinstance(chart, Plot):
            (draw_lines if chart.kind == "lines" else draw_bars)(axes, chart)
        else:
            draw_ratios(axes, chart)
        canvas.suptitle(title, x=0.01, ha="left", fontweight="bold")
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncol=4, frameon=False,
                    borderaxespad=0, fontsize="small")
        canvas.savefig(path, metadata={"Date": None})


def save_plots(result: Result, directory: Path, only_first: bool = False) -> dict[str, str]:
    """Draw the workload's own plots, or else its gains.  Returns their titles by file name."""
    charts: list[tuple[str, str, Plot | Sequence[Figure]]] = [
        (plot.name, plot.title, plot) for plot in result.plots if plot.labels]
    ratios = [figure for figure in result.figures if not figure.absolute and not figure.detail
              and all(0 < gain < math.inf for gain in figure.gains())]
    if ratios and not charts:
        charts.append(("gains", f"{result.workload}: {result.title}", ratios))
    titles = {}
    for name, title, chart in charts[:1] if only_first else charts:
        path = directory / f"{result.workload}-{name}.svg"
        draw(chart, title, path)
        titles[path.name] = title
    return titles
