"""make mutants: disable each safety rule in turn, and expect its test to fail."""

import os
import re
from functools import partial
from typing import Iterator

from harness.installation import installations
from harness.mutant import Mutant, read_mutants
from harness.outcome import Outcome, Tally, Verdict
from harness.sandbox import Failure, Sandbox, run_main
from harness.suites import Suites


def install(suites: Suites) -> None:
    succeeded, output = suites.installation.install_for_tests(suites.sandbox)
    if not succeeded:
        raise Failure(f"thermos does not build:\n{output}")


def verdict_of(suites: Suites, test: str) -> Verdict:
    (outcome,) = suites.run([test])
    suites.sandbox.keep = False
    return outcome.verdict


def try_mutant(suites: Suites, mutant: Mutant, unmutated: Verdict) -> Iterator[Outcome]:
    if unmutated is not Verdict.PASSED:
        yield Outcome(str(mutant), Verdict.FAILED, f"{mutant.test} does not pass unmutated")
        return
    path = suites.sandbox.tree / mutant.file
    original = path.read_text()
    try:
        path.write_text(original.replace(mutant.find, mutant.replace))
        install(suites)
        caught = verdict_of(suites, mutant.test) is Verdict.FAILED
        yield Outcome.of(str(mutant), caught, f"{mutant.test} passes without the rule")
    except Failure as failure:
        yield Outcome(str(mutant), Verdict.FAILED, str(failure))
    finally:
        path.write_text(original)


def try_all(suites: Suites, tally: Tally, mutants: list[Mutant]) -> None:
    install(suites)
    unmutated = {test: verdict_of(suites, test) for test in {each.test for each in mutants}}
    try:
        for mutant in mutants:
            tally.run(partial(try_mutant, suites, mutant, unmutated[mutant.test]))
    finally:
        install(suites)


def main() -> int:
    wanted = os.environ.get("MUTANTS", "")
    peers = installations()
    with Sandbox() as sandbox:
        chosen = [each for each in read_mutants(sandbox.tree) if re.search(wanted, str(each))]
        if not chosen:
            raise Failure(f"no 'area: rule' in test/mutants matches '{wanted}'")
        tally = Tally(sandbox)
        for mutant in list(chosen):
            if defect := mutant.defect(sandbox.tree):
                tally.record(Outcome(str(mutant), Verdict.FAILED, defect))
                chosen.remove(mutant)
        print(f"== Trying {len(chosen)} mutants on PostgreSQL {peers[0].name}", flush=True)
        try_all(Suites(sandbox, peers[0], peers[:1]), tally, chosen)
        return tally.conclude()


if __name__ == "__main__":
    run_main(main)
