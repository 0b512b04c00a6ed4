"""Filling docs/benchmarks.md and docs/plots from saved results.

A block of the page begins with <!-- figures: NAME --> and ends with <!-- end -->.  NAME is
"headlines", "targets", "machine", "full size", or the first letters of workloads.  The rest of the
page is prose, which stays as it is.
"""

import re
import textwrap
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Iterator, Sequence

from bench.plots import save_plots
from bench.report import (
    bound, figure_table, gain_text, judged, listed, markdown_table, own_table, shared_conditions,
    summary,
)
from bench.results import Figure, Result, Verdict, number
from harness.sandbox import Failure

BLOCK = re.compile(r"(<!-- figures: (.*?) -->\n).*?(<!-- end -->)", re.DOTALL)
NOT_MEASURED = "Not measured."
# Conditions that differ between workloads, and that a reader needs beside the figures.
SHOWN_CONDITIONS = ("only the cases", "rounds", "checkpoints", "shared_buffers", "data", "MariaDB")


def paragraph(text: str) -> str:
    return textwrap.fill(text, 100, break_on_hyphens=False, break_long_words=False)


def headline_cell(result: Result, name: str) -> str:
    figure = next((each for each in result.figures if each.name == name), None)
    return gain_text(replace(figure, cost=False)) if figure else ""


def headlines(results: Sequence[Result], full_size: Sequence[Result]) -> Iterator[str]:
    """A workload that was also run at full size gets a second row."""
    larger = {(result.workload, each.label): (result, each)
              for result in full_size for each in result.headlines}
    rows = []
    for result in results:
        for each in result.headlines:
            rows.append((result.workload, each.label, result, each))
            if found := larger.pop((result.workload, each.label), None):
                rows.append(("", "The same, at full size", *found))
    rows += [(workload, f"{label}, at full size", *found)
             for (workload, label), found in larger.items()]
    if rows:
        yield markdown_table([
            ["", "Workload", "Times as fast", "Times less WAL"], ["---"] * 4,
            *([workload, label, headline_cell(result, each.speed), headline_cell(result, each.wal)]
              for workload, label, result, each in rows)])


def outcome(figure: Figure) -> str:
    return gain_text(figure) or f"{number(median(figure.thermos))} {figure.unit}"


def targets(results: Sequence[Result]) -> Iterator[str]:
    if results:
        yield paragraph(summary(results))
    # A figure that shows no difference is listed with its workload.
    rows = [[result.workload, figure.name, outcome(figure), bound(figure)] for result in results
            for figure in judged(result) if figure.verdict() is Verdict.MISSED]
    if rows:
        yield markdown_table([["", "Missed", "Measured", "Target"], ["---"] * 4, *rows])


def machine(results: Sequence[Result]) -> dict[str, str]:
    """A workload that chooses whether to have checksums says so itself."""
    shared = shared_conditions(results)
    return {name: value for name, value in results[0].conditions.items()
            if name in (*shared, "data_checksums") and name not in SHOWN_CONDITIONS}


def account(result: Result) -> Iterator[str]:
    shown = {name: result.conditions[name] for name in SHOWN_CONDITIONS
             if name in result.conditions}
    yield paragraph(f"{result.method} ({listed(shown)[:-1]})" if shown else result.method)
    if result.shortfall:
        yield f"**{result.shortfall.splitlines()[0]}**"


def folded_figures(result: Result) -> Iterator[str]:
    # A detail that misses its target is no detail.
    figures = [figure for figure in result.figures
               if not figure.detail or figure.target is not None and not figure.is_met()]
    if figures:
        verdicts = [figure.is_met() for figure in judged(result)]
        score = f": {sum(verdicts)} of {len(verdicts)} targets met" if verdicts else ""
        yield f"<details><summary>Figures{score}</summary>"
        yield figure_table(figures)
        yield "</details>"


def block(
    name: str, results: Sequence[Result], full_size: Sequence[Result], plots: Path
) -> Iterator[str]:
    if name == "headlines":
        yield from headlines(results, full_size)
    elif name == "targets":
        yield from targets(results)
    elif name == "machine":
        if results:
            yield paragraph(f"The conditions were {listed(machine(results))}")
    elif name == "full size":
        for result in full_size:
            yield f"### {result.workload} at full size"
            yield from account(result)
            yield from folded_figures(result)
    else:
        for result in results:
            if result.workload.startswith(name):
                yield f"### {result.workload}: {result.title}"
                yield from account(result)
                yield from own_table(result)
                for file, title in save_plots(result, plots, only_first=True).items():
                    yield f"![{title}]({plots.name}/{file})"
                yield from folded_figures(result)


def remove_unused_plots(plots: Path) -> None:
    docs = plots.parent
    pages = "".join(path.read_text(encoding="utf-8")
                    for path in [*docs.glob("*.md"), *docs.parent.glob("*.md")])
    for path in plots.glob("*.svg"):
        if f"{plots.name}/{path.name}" not in pages:
            path.unlink()


def publish(results: Sequence[Result], full_size: Sequence[Result], docs: Path) -> Path:
    page, plots = docs / "benchmarks.md", docs / "plots"
    text = page.read_text(encoding="utf-8")
    names = tuple(name for _, name, _ in BLOCK.findall(text))
    for result in results:
        if not result.workload.startswith(names):
            raise Failure(f"{page} has no block for the figures of {result.workload}")
    # The tables at the top follow the page's order.
    results = [result for name in names for result in results if result.workload.startswith(name)]
    plots.mkdir(exist_ok=True)

    def filled(found: re.Match[str]) -> str:
        parts = list(block(found[2], results, full_size, plots)) or [NOT_MEASURED]
        return "\n".join([found[1], *(f"{part}\n" for part in parts), found[3]])

    page.write_text(BLOCK.sub(filled, text), encoding="utf-8")
    remove_unused_plots(plots)
    return page
