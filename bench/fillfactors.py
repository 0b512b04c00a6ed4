"""Updates of a table at the default fillfactor, and beside it of a copy at fillfactor 90."""

from dataclasses import replace

from bench.run import METHODS, RATE, Run, Samples
from bench.steady import WAL_EQUAL_WORK, Contender, on_both
from bench.tables import Table

CASE = "fillfactor 90"
TUNED = {method: f"{method} at {CASE}" for method in METHODS}


def at_both_fillfactors(
    run: Run, table: Table, script: str, warm_up: float
) -> dict[str, Contender]:
    """Make the tables, and warm them up with updates of that share of the rows."""
    table.create(run).warm_up(run, [script], warm_up)
    contenders = on_both(run, table.name, [script])
    if run.wants(CASE, beside=True):
        roomy = replace(table, name=f"{table.name}_roomy", fillfactor=90)
        roomy.create(run).warm_up(run, [script], warm_up)
        contenders |= {TUNED[method]: contender
                       for method, contender in on_both(run, roomy.name, [script]).items()}
    return contenders


def compare_fillfactors(run: Run, samples: Samples) -> None:
    if TUNED["heap"] not in samples:
        return
    both = {method: samples[TUNED[method]] for method in METHODS}
    for quantity in (RATE, WAL_EQUAL_WORK):
        run.compare(f"both at {CASE}", both, quantity)
    for method, baseline in TUNED.items():
        for quantity in (RATE, WAL_EQUAL_WORK):
            run.compare(f"against {method} tuned", samples, quantity, baseline=baseline)
