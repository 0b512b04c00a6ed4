"""make mutants: disable each safety rule in turn, and expect its test to fail."""

import contextlib
import os
import queue
import re
import shutil
from functools import partial
from pathlib import Path
from typing import Iterator

from harness.installation import Immovable, Installation, installations
from harness.mutant import Mutant, read_mutants
from harness.outcome import Outcome, Tally, Verdict, worker_count
from harness.sandbox import Failure, Sandbox, run_main
from harness.suites import Suites


def build(installation: Installation, tree: Path, *targets: str) -> None:
    succeeded, output = installation.make_for_tests(tree, *targets)
    if not succeeded:
        raise Failure(f"thermos does not build:\n{output}")


class Lane:
    """Its own source, objects and installation, so that mutants can run side by side."""

    def __init__(self, sandbox: Sandbox, installation: Installation, home: Path) -> None:
        self.tree = shutil.copytree(sandbox.tree, home / sandbox.tree.name)
        shutil.copytree(installation.objects(sandbox.tree, "test"),
                        installation.objects(self.tree, "test"))
        self.installation = installation
        self.suites = Suites(sandbox, installation, [installation], fail_fast=True)

    def run(self, test: str) -> Outcome:
        build(self.installation, self.tree, "install")
        (outcome,) = self.suites.run([test])
        return outcome

    def catches(self, mutant: Mutant) -> bool:
        path = self.tree / mutant.file
        original = path.read_text()
        try:
            path.write_text(original.replace(mutant.find, mutant.replace))
            return self.run(mutant.test).verdict is Verdict.FAILED
        finally:
            path.write_text(original)


class Trials:
    def __init__(self, sandbox: Sandbox, installation: Installation, lanes: int) -> None:
        build(installation, sandbox.tree)
        self.unmutated: dict[str, Outcome] = {}
        self._idle: queue.SimpleQueue[Lane] = queue.SimpleQueue()
        try:
            for number in range(lanes):
                home = sandbox.root / f"lane-{number}"
                self._idle.put(Lane(sandbox, installation.copy(home / "prefix"), home))
        except Immovable as reason:
            print(f"One at a time, because {reason}")
            self._idle.put(Lane(sandbox, installation, sandbox.root / "only-lane"))

    @contextlib.contextmanager
    def _lane(self) -> Iterator[Lane]:
        lane = self._idle.get()
        try:
            yield lane
        finally:
            self._idle.put(lane)

    def run_unmutated(self, test: str) -> list[Outcome]:
        with self._lane() as lane:
            self.unmutated[test] = lane.run(test)
        return []

    def run_mutant(self, mutant: Mutant) -> list[Outcome]:
        unmutated = self.unmutated[mutant.test]
        if unmutated.verdict is not Verdict.PASSED:
            why = f"{mutant.test} does not pass unmutated\n{unmutated.detail}"
            return [Outcome(str(mutant), Verdict.FAILED, why)]
        try:
            with self._lane() as lane:
                caught = lane.catches(mutant)
            return [Outcome.of(str(mutant), caught, f"{mutant.test} passes without the rule")]
        except Failure as failure:
            return [Outcome(str(mutant), Verdict.FAILED, str(failure))]


def main() -> int:
    wanted = os.environ.get("MUTANTS", "")
    installation = installations()[0]
    with Sandbox() as sandbox:
        chosen = [each for each in read_mutants(sandbox.tree) if re.search(wanted, str(each))]
        if not chosen:
            raise Failure(f"no 'area: rule' in test/mutants matches '{wanted}'")
        tally = Tally(sandbox)
        for mutant in list(chosen):
            if defect := mutant.defect(sandbox.tree):
                tally.record(Outcome(str(mutant), Verdict.FAILED, defect))
                chosen.remove(mutant)
        print(f"== Trying {len(chosen)} mutants on PostgreSQL {installation.name}", flush=True)
        trials = Trials(sandbox, installation, min(worker_count(), len(chosen)))
        try:
            tally.run_all(partial(trials.run_unmutated, test) for test in {m.test for m in chosen})
            tally.run_all(partial(trials.run_mutant, mutant) for mutant in chosen)
        finally:
            build(installation, sandbox.tree, "install")
        return tally.conclude()


if __name__ == "__main__":
    run_main(main)
