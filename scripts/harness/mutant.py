"""The files in test/mutants: each block disables one safety rule."""

from dataclasses import dataclass
from pathlib import Path

from harness.sandbox import Failure
from harness.suites import find_tests

FIELDS = ("rule", "file", "find", "replace", "test")


@dataclass(frozen=True)
class Mutant:
    area: str
    rule: str
    file: str
    find: str
    replace: str
    test: str

    def __str__(self) -> str:
        return f"{self.area}: {self.rule}"

    def defect(self, tree: Path) -> str | None:
        """Why this block no longer describes the tree, if it does not."""
        if not (tree / self.file).is_file():
            return f"there is no file {self.file}"
        count = (tree / self.file).read_text().count(self.find)
        if count != 1:
            return f"'{self.find}' occurs {count} times in {self.file}"
        if self.test not in find_tests(tree):
            return f"there is no test {self.test}"
        return None


def parse_block(path: Path, block: str) -> Mutant:
    pairs = [line.partition(":") for line in block.splitlines()]
    fields = {key.strip(): value.strip() for key, _, value in pairs}
    if len(pairs) != len(FIELDS) or set(fields) != set(FIELDS):
        raise Failure(f"{path.name}: a block needs each of {', '.join(FIELDS)} once:\n{block}")
    return Mutant(area=path.stem, **fields)


def read_mutants(tree: Path) -> list[Mutant]:
    mutants = []
    for path in sorted(tree.glob("test/mutants/*.mutants")):
        lines = [line.strip() for line in path.read_text().splitlines()]
        text = "\n".join(line for line in lines if not line.startswith("#"))
        blocks = [block.strip() for block in text.split("\n\n")]
        mutants += [parse_block(path, block) for block in blocks if block]
    return mutants
