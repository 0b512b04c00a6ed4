"""Updates of a table at the default fillfactor, and beside it of a copy at fillfactor 90."""

from dataclasses import replace
from typing import Sequence

from bench.run import METHODS, RATE, Run, Samples
from bench.steady import WAL_EQUAL_WORK, Contender, Steady, on_both
from bench.tables import Table
from bench.wal_records import WalByRecord

CASE = "fillfactor 90"
TUNED = {method: f"{method} at {CASE}" for method in METHODS}


def at_both_fillfactors(
    run: Run, table: Table, scripts: Sequence[str], warm_up: float = 0.1
) -> dict[str, Contender]:
    """Make the tables, and warm them up with updates of that share of the rows."""
    table.create(run).warm_up(run, scripts, warm_up)
    contenders = on_both(run, table.name, scripts)
    if run.wants(CASE, beside=True):
        roomy = replace(table, name=f"{table.name}_roomy", fillfactor=90)
        roomy.create(run).warm_up(run, scripts, warm_up)
        contenders |= {TUNED[method]: contender
                       for method, contender in on_both(run, roomy.name, scripts).items()}
    return contenders


def rounds_of_both(steady: Steady, records: WalByRecord | None = None) -> Samples:
    """The copies at fillfactor 90 take part in the first rounds only."""
    first = steady.run.rounds_beside()
    more = steady.run.rounds() - first
    samples = steady.rounds(rounds=first, records=None if more else records)
    if more:
        for method, later in steady.rounds(METHODS, more, records).items():
            samples[method] += later
    return samples


def compare_fillfactors(run: Run, samples: Samples, prefix: str = "") -> None:
    if TUNED["heap"] not in samples:
        return
    both = {method: samples[TUNED[method]] for method in METHODS}
    for quantity in (RATE, WAL_EQUAL_WORK):
        run.compare(f"{prefix}both at {CASE}", both, quantity)
    for baseline in TUNED.values():
        for quantity in (RATE, WAL_EQUAL_WORK):
            run.compare(f"{prefix}against {baseline}", samples, quantity, baseline=baseline)
