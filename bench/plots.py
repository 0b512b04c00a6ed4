"""Line and bar charts as SVG."""

import math
from html import escape
from typing import Iterator

from bench.results import Plot

WIDTH, HEIGHT = 720, 380
TOP, BOTTOM, RIGHT = 64, HEIGHT - 52, WIDTH - 40
GRID = "#e2e2e2"
HEAP_COLOUR = "#6b7785"
OTHER_COLOURS = ("#d9531e", "#1f77b4", "#2a9d6f")


def text(x: float, y: float, content: str, anchor: str = "middle", extra: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {extra}>{escape(content)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return (f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" '
            f'fill="{colour}"/>')


def colours(plot: Plot) -> dict[str, str]:
    others = iter(OTHER_COLOURS)
    return {name: HEAP_COLOUR if name == "heap" else next(others) for name in plot.series}


def ticks(plot: Plot) -> list[float]:
    """Round values from zero to beyond the greatest."""
    greatest = max(max(values) for values in plot.series.values()) or 1
    power = 10 ** math.floor(math.log10(greatest / 5))
    step = next(power * n for n in (1, 2, 5, 10) if greatest / (power * n) <= 6)
    return [step * n for n in range(int(greatest / step) + 2)]


def lines(plot: Plot) -> Iterator[str]:
    left, marks, count = 80, ticks(plot), len(plot.labels)
    xs = [left + (RIGHT - left) * n / max(count - 1, 1) for n in range(count)]

    def height(value: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * value / marks[-1]

    for mark in marks:
        yield box(left, height(mark), RIGHT - left, 1, GRID)
        yield text(left - 8, height(mark) + 4, f"{mark:,g}", "end")
    for n in range(0, count, math.ceil(count / 11)):
        yield text(xs[n], BOTTOM + 18, plot.labels[n])
    for name, colour in colours(plot).items():
        points = [(x, height(value)) for x, value in zip(xs, plot.series[name])]
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        yield f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>'
        if count <= 25:
            yield from (box(x - 2.5, y - 2.5, 5, 5, colour) for x, y in points)
    yield text((left + RIGHT) / 2, HEIGHT - 12, plot.label_axis)
    yield text(-(TOP + BOTTOM) / 2, 18, plot.value_axis, extra='transform="rotate(-90)"')


def bars(plot: Plot) -> Iterator[str]:
    left, marks = 30 + 8 * max(map(len, plot.labels)), ticks(plot)
    per_unit = (RIGHT - left) / marks[-1]
    band = (BOTTOM - TOP) / len(plot.labels)
    thickness = band * 0.8 / len(plot.series)
    for mark in marks:
        yield box(left + mark * per_unit, TOP, 1, BOTTOM - TOP, GRID)
        yield text(left + mark * per_unit, BOTTOM + 18, f"{mark:,g}")
    for row, label in enumerate(plot.labels):
        yield text(left - 8, TOP + band * (row + 0.5) + 4, label, "end")
        for place, (name, colour) in enumerate(colours(plot).items()):
            value, y = plot.series[name][row], TOP + band * (row + 0.1) + thickness * place
            yield box(left, y, value * per_unit, thickness - 1, colour)
            yield text(left + value * per_unit + 4, y + thickness / 2 + 3,
                       f"{value:,.{0 if value >= 100 else 2}f}", "start", 'font-size="10"')
    yield text((left + RIGHT) / 2, HEIGHT - 12, plot.value_axis)


def legend(plot: Plot) -> Iterator[str]:
    x = 80
    for name, colour in colours(plot).items():
        yield box(x, 38, 12, 12, colour)
        yield text(x + 17, 48, name, "start")
        x += 40 + 7 * len(name)


def render(plot: Plot) -> str:
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" '
        f'viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="12" fill="#222">',
        box(0, 0, WIDTH, HEIGHT, "#fff"),
        text(80, 24, plot.title, "start", 'font-size="15" font-weight="bold"'),
        *legend(plot),
        *(lines(plot) if plot.kind == "lines" else bars(plot)),
        "</svg>\n",
    ])
