"""U4: stale entries must not pile up."""

from bench.results import Figure, Plot
from bench.run import ASYNCHRONOUS, BUFFERS_EACH, METHODS, RATE, Run, Workload
from bench.tables import LARGEST_VALUE, Table, scattered, scattered_table

CYCLES = 20
LAST_CYCLES = 5
NEW_VALUE = f"c1 = hashint4(c1 # id) & {LARGEST_VALUE}"
WAYS_TO_UPDATE = {
    "row by row": f"""
        DO $$BEGIN FOR wanted IN 1..{{rows}} LOOP
            UPDATE {{table}} SET {NEW_VALUE} WHERE id = wanted;
            COMMIT;
        END LOOP; END$$""",
    "one statement": f"UPDATE {{table}} SET {NEW_VALUE}",
}
QUEUE_INDEXES = {"plain": "(done, place)", "partial": "(place) WHERE NOT done"}
BY_INDEX = dict.fromkeys(["enable_seqscan", "enable_bitmapscan", "enable_sort"], "off")


def growth(sizes: list[float]) -> float:
    return 100 * (sizes[-1] / sizes[-1 - LAST_CYCLES] - 1)


def cycles(run: Run, case: str, statement: str) -> None:
    table = scattered_table("cycled", run.size.rows(100_000)).create(run)
    sizes = {method: [run.index_size(table.named(method))] for method in METHODS}
    run.sql("SET synchronous_commit = off")
    for _ in range(LAST_CYCLES if run.size.is_smoke else CYCLES):
        for method in METHODS:
            name = table.named(method)
            run.sql(statement.format(table=name, rows=table.rows))
            run.sql(f"VACUUM {name}")
            sizes[method].append(run.index_size(name))
    heap, thermos = sizes.values()
    run.add(Figure(f"{case}: final index size", "MB", "less", heap[-1:], thermos[-1:], 1))
    run.add(Figure(f"{case}: index growth in the last five cycles", "%", "less",
                   [growth(heap)], [growth(thermos)], 5, absolute=True))
    run.result.plots.append(Plot(
        case.replace(" ", "-"), f"U4: index size, updating every row ({case})", "lines",
        "cycles of update and vacuum", "MB", [str(n) for n in range(len(heap))], sizes))
    table.drop(run)


def queue(run: Run, case: str, index: str, batch: int) -> None:
    columns = [("place int", "id"), ("done bool", "false"),
               ("owner int", scattered(1)), ("subject int", scattered(2))]
    rows = run.size.rows(200_000 if batch == 1 else 1_000_000)
    table = Table("queue", rows, columns, [index, "(owner)", "(subject)"]).create(run)
    script = f"""
        UPDATE {{table}} SET done = true WHERE id = ANY (ARRAY(
            SELECT id FROM {{table}} WHERE NOT done ORDER BY place LIMIT {batch}
            FOR UPDATE SKIP LOCKED))"""
    polls = rows // batch // (run.size.rounds + 1)
    samples = run.alternate(lambda method: run.writes(
        table.named(method), [script], transactions=polls, settings=BY_INDEX | ASYNCHRONOUS,
        autovacuum=False))
    run.compare(case, samples, BUFFERS_EACH, 0.5)
    run.compare(case, samples, RATE, detail=True)
    table.drop(run)


def measure(run: Run) -> None:
    """In {100,000} rows of U1's shape, an indexed column of every row is updated and the table
    vacuumed, twenty times.  Then a queue that is never vacuumed: workers take the first rows
    that are not done, with SKIP LOCKED, through a plain or a partial index.  Sizes and buffers
    are what count here, so commits are asynchronous.
    """
    for case, statement in WAYS_TO_UPDATE.items():
        if run.wants(case):
            cycles(run, case, statement)
    for kind, index in QUEUE_INDEXES.items():
        for batch in (1, 100):
            if run.wants(case := f"queue, {kind} index, {batch} at a time"):
                queue(run, case, index, batch)


U4 = Workload("Steady state", measure, short_scale=0.04, short_rounds=3)
