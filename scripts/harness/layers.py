"""Dependencies under src/ point one way, between folders and between modules.

A module is a source file with its header.  It depends on those whose headers it includes, and on
those that define a symbol which its object file needs.
"""

import graphlib
import re
import subprocess
from pathlib import Path
from typing import Iterator

Graph = dict[str, set[str]]


def read_layers(tree: Path) -> dict[str, int]:
    """Each folder's line in the architecture's drawing, counted from the top."""
    drawing = (tree / "docs/architecture.md").read_text().split("```")[1]
    return {
        folder: number
        for number, line in enumerate(drawing.splitlines())
        for folder in re.split(r" {3,}", line)[0].split()
    }


def module_of(path: Path) -> str:
    return f"{path.parent.name}/{path.stem}"


def symbols(path: Path, which: str) -> list[str]:
    command = ["nm", "--extern-only", "--format=just-symbols", which, str(path)]
    return subprocess.check_output(command, text=True).split()


def dependencies(tree: Path, objects: Path) -> Graph:
    graph: Graph = {}
    files = sorted(tree.glob("src/*/*.[ch]"))
    for path in files:
        headers = re.findall(r'^#include "(\w+/\w+)\.h"', path.read_text(), re.MULTILINE)
        own = {name for name in headers if (tree / f"src/{name}.h").exists()}
        graph.setdefault(module_of(path), set()).update(own)

    built = [objects / f"src/{module_of(path)}.o" for path in files if path.suffix == ".c"]
    homes = {name: module_of(path) for path in built for name in symbols(path, "--defined-only")}
    for path in built:
        needed = symbols(path, "--undefined-only")
        graph[module_of(path)].update(homes[name] for name in needed if name in homes)
    return {module: used - {module} for module, used in graph.items()}


def faults(tree: Path, objects: Path) -> Iterator[str]:
    layers, graph = read_layers(tree), dependencies(tree, objects)
    folder = {module: module.partition("/")[0] for module in graph}
    if undrawn := set(folder.values()) - set(layers):
        yield f"docs/architecture.md does not draw {', '.join(sorted(undrawn))}"
        return
    for module, used in graph.items():
        for other in sorted(used):
            if folder[other] != folder[module] and layers[folder[other]] <= layers[folder[module]]:
                yield f"{module} uses {other}, which is not on a lower line"
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as circle:
        yield f"these modules form a circle: {' '.join(circle.args[1])}"
