"""Figures as text, and the report in Markdown."""

from pathlib import Path
from statistics import median
from typing import Iterator, Sequence

from bench.plots import save_plots
from bench.results import Figure, Result, Verdict, number

READING = """\
docs/benchmarks.md explains the method. Values are medians of the rounds. The gain is the median of
the rounds' ratios, with the least and the greatest in brackets; above 1, thermos is better. Where
it says "costs", the ratio is thermos's cost over heap's."""


def gain_text(figure: Figure) -> str:
    if figure.absolute:
        return ""
    ratios = figure.ratios()
    spread = f" ({number(min(ratios))} to {number(max(ratios))})" if len(ratios) > 1 else ""
    if figure.is_noise():
        return f"no difference: {number(median(ratios))}×{spread}"
    return f"{'costs ' if figure.cost else ''}{number(median(ratios))}×{spread}"


def bound(figure: Figure) -> str:
    sign = "≤" if figure.cost or figure.absolute and figure.better == "less" else "≥"
    return f"{sign} {figure.target:g}{'' if figure.absolute else '×'}"


def target_text(figure: Figure) -> str:
    return "" if figure.target is None else f"{bound(figure)}: {figure.verdict().value}"


def cells(figure: Figure) -> list[str]:
    baseline = number(median(figure.baseline)) if figure.baseline else ""
    if figure.baseline_name not in figure.name:
        baseline += f" ({figure.baseline_name})"
    return [f"{figure.name} ({figure.unit})", baseline, number(median(figure.thermos)),
            gain_text(figure), target_text(figure)]


def figure_line(figure: Figure) -> str:
    name, baseline, *rest = cells(figure)
    value, _, baseline_name = baseline.partition(" ")
    line = "  {:66} {:>9} {:>9}  {:36} {}".format(name, value, *rest).rstrip()
    return f"{line} {baseline_name}".rstrip()


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def figure_table(figures: Sequence[Figure]) -> str:
    baseline = "Baseline" if any(figure.baseline_name for figure in figures) else "Heap"
    rows = [["", baseline, "Thermos", "Gain", "Target"], ["---", "--:", "--:", "---", "---"]]
    return markdown_table([*rows, *map(cells, figures)])


def own_table(result: Result) -> Iterator[str]:
    if result.table:
        headings, *rows = result.table
        yield markdown_table([headings, ["---", *["--:"] * (len(headings) - 1)], *rows])


def listed(conditions: dict[str, str]) -> str:
    return "; ".join(f"{name}: {value}" for name, value in conditions.items()) + "."


def shared_conditions(results: Sequence[Result]) -> dict[str, str]:
    ran = [result.conditions for result in results if result.conditions] or [{}]
    return {name: value for name, value in ran[0].items()
            if all(each.get(name) == value for each in ran)}


def judged(*results: Result) -> list[Figure]:
    return [figure for result in results for figure in result.figures if figure.target is not None]


def summary(results: Sequence[Result]) -> str:
    verdicts = [figure.verdict() for figure in judged(*results)]
    unfinished = " ".join(result.workload for result in results if result.shortfall)
    return (f"Of {len(verdicts)} targets, {verdicts.count(Verdict.MET)} are met, "
            f"{verdicts.count(Verdict.MISSED)} are missed, and "
            f"{verdicts.count(Verdict.NO_DIFFERENCE)} show no difference."
            + (f" Not run to the end: {unfinished}." if unfinished else ""))


def overview(results: Sequence[Result]) -> str:
    rows = [["Workload", "Seconds", "Targets met", "Not met"], ["---", "--:", "--:", "---"]]
    for result in results:
        figures = judged(result)
        unmet = [figure.name for figure in figures if not figure.is_met()]
        rows.append([f"{result.workload}: {result.title}", f"{result.seconds:.0f}",
                     f"{len(figures) - len(unmet)} of {len(figures)}", "; ".join(unmet)])
    return markdown_table(rows)


def section(result: Result, directory: Path) -> Iterator[str]:
    yield f"## {result.workload}: {result.title}"
    yield result.method
    if result.shortfall:
        yield result.shortfall
    if result.figures:
        yield figure_table(result.figures)
    yield from own_table(result)
    for name, title in save_plots(result, directory).items():
        yield f"![{title}]({name})"
    yield from result.notes


def write_report(results: Sequence[Result], directory: Path) -> Path:
    """Everything that was saved, with its plots."""
    shared = shared_conditions(results)
    blocks = ["# Thermos beside heap", summary(results), overview(results), listed(shared), READING]
    for result in results:
        blocks += section(result, directory)
        if own := {name: value for name, value in result.conditions.items() if name not in shared}:
            blocks.append(listed(own))
    path = directory / "report.md"
    path.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
    return path
