"""Figures as text, and the report in Markdown."""

import math
from pathlib import Path
from statistics import median
from typing import Iterator, Sequence

from bench.results import Figure, Result

METHOD = """\
Heap and thermos take turns in one server, and a turn that writes starts with a checkpoint. The
throwaway server preloads thermos. Reads take no turns: in one pgbench run each transaction goes
to either table by lot, and a side's rate is the number of clients over its mean latency.

Values are medians of the rounds. The gain is the median of the rounds' ratios, with the least
and the greatest in brackets; above 1, thermos is better.

WAL includes page images. The shorter the turn, the more they weigh; and as under timed
checkpoints, the side that runs more transactions spreads them further.

Updates come from pgbench: prepared statements, one row a transaction by primary key,
`synchronous_commit = off`, and fillfactor 90 unless stated. Autovacuum works on a table only in
that table's turn. If it is still at work when the turn ends, its WAL counts but the rest of its
time does not. It analyzes a table after as many updates as it would at scale 1."""


def number(value: float) -> str:
    if math.isinf(value):
        return "∞"
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.3g}"


def gain_text(figure: Figure) -> str:
    if figure.absolute:
        return ""
    ratios = figure.ratios()
    spread = f" ({number(min(ratios))} to {number(max(ratios))})" if len(ratios) > 1 else ""
    if figure.is_noise():
        return f"no difference: {number(median(ratios))}×{spread}"
    return f"{'costs ' if figure.cost else ''}{number(median(ratios))}×{spread}"


def target_text(figure: Figure) -> str:
    if figure.target is None:
        return ""
    sign = "≤" if figure.cost or figure.absolute and figure.better == "less" else "≥"
    return f"{sign} {figure.target:g}{'' if figure.absolute else '×'}: {figure.verdict().value}"


def cells(figure: Figure) -> list[str]:
    baseline = number(median(figure.baseline)) if figure.baseline else ""
    if figure.baseline_name:
        baseline += f" ({figure.baseline_name})"
    return [f"{figure.name} ({figure.unit})", baseline, number(median(figure.thermos)),
            gain_text(figure), target_text(figure)]


def figure_line(figure: Figure) -> str:
    name, baseline, *rest = cells(figure)
    value, _, baseline_name = baseline.partition(" ")
    line = "  {:66} {:>9} {:>9}  {:24} {}".format(name, value, *rest).rstrip()
    return f"{line} {baseline_name}".rstrip()


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def section(result: Result) -> Iterator[str]:
    yield f"## {result.workload}: {result.title}"
    yield result.method
    if result.figures:
        rows = [["", "Heap", "Thermos", "Gain", "Target"], ["---", "--:", "--:", "---", "---"]]
        yield markdown_table([*rows, *map(cells, result.figures)])
    for name, plot in result.plot_files().items():
        yield f"![{plot.title}]({name})"
    yield from result.notes


def listed(conditions: dict[str, str]) -> str:
    return "; ".join(f"{name}: {value}" for name, value in conditions.items()) + "."


def summary(results: Sequence[Result]) -> str:
    judged = [f for result in results for f in result.figures if f.target is not None]
    return f"{sum(figure.is_met() for figure in judged)} of {len(judged)} targets met."


def overview(results: Sequence[Result]) -> str:
    rows = [["Workload", "Targets met", "Missed"], ["---", "--:", "---"]]
    for result in results:
        judged = [figure for figure in result.figures if figure.target is not None]
        missed = [figure.name for figure in judged if not figure.is_met()]
        rows.append([f"{result.workload}: {result.title}",
                     f"{len(judged) - len(missed)} of {len(judged)}" if judged else "not run",
                     "; ".join(missed)])
    return markdown_table(rows)


def write_report(results: Sequence[Result], directory: Path) -> Path:
    ran = [result.conditions for result in results if result.conditions] or [{}]
    shared = {name: value for name, value in ran[0].items()
              if all(each.get(name) == value for each in ran)}
    blocks = ["# Thermos beside heap", summary(results), overview(results),
              "## Method", listed(shared), METHOD]
    for result in results:
        blocks += section(result)
        if own := {name: value for name, value in result.conditions.items() if name not in shared}:
            blocks.append(listed(own))
    path = directory / "report.md"
    path.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
    return path
