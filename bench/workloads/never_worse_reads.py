"""N0 to N3: what reads cost in instructions, in plain scans and where rechecks cost most."""

from dataclasses import dataclass, replace
from typing import Mapping, Sequence

from bench.instructions import count_in_workers, count_instructions
from bench.options import Size
from bench.run import INSTRUCTIONS, METHODS, Run, Workload
from bench.servers import Needs, Unsuitable
from bench.tables import scattered
from harness.sandbox import Failure

SCAN_SETTINGS = {
    "Seq Scan": ["enable_seqscan"],
    "Index Scan": ["enable_indexscan"],
    "Index Only Scan": ["enable_indexscan", "enable_indexonlyscan"],
    "Bitmap Heap Scan": ["enable_bitmapscan"],
    "Tid Scan": ["enable_tidscan"],
    "Tid Range Scan": ["enable_tidscan"],
    "Nested Loop": ["enable_indexscan", "enable_nestloop"],
}
PLANNER_SETTINGS = sorted({name for names in SCAN_SETTINGS.values() for name in names})
PLANNING = {"plan_cache_mode": "force_generic_plan", "enable_sort": "off", "jit": "off",
            "enable_hashjoin": "off", "enable_mergejoin": "off", "enable_memoize": "off",
            "max_parallel_workers_per_gather": "0"}
# The planner would see no gain in one worker, so it plans for two.
ONE_WORKER = {"max_parallel_workers_per_gather": "2", "max_parallel_workers": "1",
              "parallel_leader_participation": "off", "parallel_setup_cost": "0",
              "min_parallel_table_scan_size": "0", "min_parallel_index_scan_size": "0"}
CLEAN_TARGET = 1.03
PREPARED_TRANSACTIONS = {"max_prepared_transactions": "1"}


@dataclass(frozen=True)
class Read:
    """A query of the table {t}, and its plan.  It is run with $1 from times down to 1."""

    name: str
    table: str
    scan: str
    query: str
    times: int
    target: float | None

    def text(self, method: str) -> str:
        return self.query.replace("{t}", f"{self.table}_{method}")

    def settings(self) -> list[str]:
        wanted = SCAN_SETTINGS[self.scan]
        return [f"SET {name} = {name in wanted}" for name in PLANNER_SETTINGS]

    def procedure(self, method: str) -> str:
        """A loop in the server, so that parsing and printing do not dilute the scan's cost."""
        return f"""CREATE OR REPLACE PROCEDURE read_all(remaining int) LANGUAGE plpgsql AS $$
            DECLARE answer record;
            BEGIN
                WHILE remaining > 0 LOOP
                    {self.text(method)} INTO answer;
                    COMMIT;
                    remaining := remaining - 1;
                END LOOP;
            END $$"""


def on_both(run: Run, table: str, statements: Sequence[str]) -> None:
    for method in METHODS:
        for statement in statements:
            run.sql(statement.replace("{t}", f"{table}_{method}").replace("{method}", method))


def check_plan_and_answers(run: Run, read: Read) -> None:
    answers = set()
    for method in METHODS:
        with run.database.session(PLANNING) as session:
            plan = session.run(";".join([
                *read.settings(), f"PREPARE q(int) AS {read.text(method)}",
                "EXPLAIN EXECUTE q(1)"]))
            if read.scan not in plan:
                raise Failure(f"{read.name} is not planned as {read.scan}:\n{plan}")
            answers.add(session.run(";".join(f"EXECUTE q({n + 1})" for n in range(read.times))))
    if len(answers) > 1:
        raise Failure(f"{read.name} gives other rows than heap")


def add_figures(run: Run, reads: Sequence[Read], counts: Mapping[str, float]) -> None:
    for read in reads:
        samples = {method: [{"instructions": counts[f"{read.name} {method}"] / read.times}]
                   for method in METHODS}
        run.compare(read.name, samples, INSTRUCTIONS, read.target, cost=True)


def count_reads(run: Run, reads: Sequence[Read]) -> None:
    """Each series of executions runs twice, and the second is counted."""
    reads = [replace(each, times=1) if run.size.is_smoke else each
             for each in reads if run.wants(each.name)]
    scripts: dict[str, Sequence[str]] = {}
    for read in reads:
        check_plan_and_answers(run, read)
        call = f"CALL read_all({read.times})"
        for method in METHODS:
            scripts[f"{read.name} {method} warm-up"] = [
                *read.settings(), read.procedure(method), call]
            scripts[f"{read.name} {method}"] = [call]
    counts = count_instructions(run, scripts, PLANNING | PREPARED_TRANSACTIONS) if reads else {}
    add_figures(run, reads, counts)


def count_parallel_reads(run: Run, reads: Sequence[Read]) -> None:
    reads = [each for each in reads if run.wants(each.name) and not run.size.is_smoke]
    scripts = {}
    with run.database.session(PLANNING | ONE_WORKER) as session:
        for read in reads:
            for method in METHODS:
                plan = session.run(";".join([*read.settings(), f"EXPLAIN {read.text(method)}"]))
                if f"Parallel {read.scan}" not in plan:
                    raise Failure(f"{read.name} is planned otherwise:\n{plan}")
                scripts[f"{read.name} {method}"] = [*read.settings(), read.text(method)]
    counts = count_in_workers(run, scripts, PLANNING | ONE_WORKER) if reads else {}
    add_figures(run, reads, counts)


def create(columns: str, fillfactor: int, kind: str = "") -> str:
    return (f"CREATE {kind} TABLE {{t}} (id int PRIMARY KEY, {columns}) USING {{method}}"
            f" WITH (fillfactor = {fillfactor}, autovacuum_enabled = off)")


def among(column: str, key: str, rows: int) -> str:
    return (f"SELECT sum({column}) FROM {{t}}"
            f" WHERE {key} >= $1 * {rows} AND {key} < ($1 + 1) * {rows}")


def plain_scans(run: Run) -> None:
    """Instructions for each execution of a prepared query, in a transaction of its own.  The table
    has 20,000 rows, which are either clean, or have each had an indexed column updated and were
    then vacuumed.  The key k is scattered over the table, and the key serial follows its order.
    Ranges hold about 100 rows, or 1,000 if they are long.  Parallel scans read the whole table,
    and count the life of one worker, which does all the work.
    """
    scans = (
        ("point lookup", "Index Scan", "SELECT * FROM {t} WHERE id = $1", 200),
        ("point lookup by another index", "Index Scan", "SELECT * FROM {t} WHERE serial = $1", 200),
        ("index range scan", "Index Scan", among("amount", "k", 100), 50),
        ("index range scan in order", "Index Scan", among("amount", "serial", 100), 50),
        ("index-only scan", "Index Only Scan", among("k", "k", 100), 50),
        ("bitmap lookup", "Bitmap Heap Scan", "SELECT * FROM {t} WHERE serial = $1", 200),
        ("bitmap scan", "Bitmap Heap Scan", among("amount", "k", 100), 20),
        ("long bitmap scan", "Bitmap Heap Scan", among("amount", "k", 1000), 5),
        ("long bitmap scan in order", "Bitmap Heap Scan", among("amount", "serial", 1000), 5),
        ("nested loop", "Nested Loop", "SELECT sum(b.amount) FROM {t} a JOIN {t} b ON b.k = a.id"
         " WHERE a.id >= $1 * 100 AND a.id < ($1 + 1) * 100", 10),
        ("TID lookup", "Tid Scan", "SELECT * FROM {t} WHERE ctid = '(7,7)' AND id > $1 - 200", 200),
        ("TID range scan", "Tid Range Scan",
         "SELECT sum(amount) FROM {t} WHERE ctid < '(10,0)'", 10),
        ("sequential scan", "Seq Scan", "SELECT sum(amount) FROM {t}", 2))
    reads = []
    for table, fillfactor, updates, target in (
        ("clean", 100, (), CLEAN_TARGET),
        ("vacuumed", 45, (f"UPDATE {{t}} SET k = {scattered(2, 20000)}",), None),
    ):
        on_both(run, table, [
            create("k int, serial int, amount int, note text", fillfactor),
            f"""INSERT INTO {{t}} SELECT id, {scattered(1, 20000)}, id, id, md5(id::text)
                FROM generate_series(1, 20000) id""",
            "CREATE INDEX ON {t} (k)", "CREATE INDEX ON {t} (serial)", *updates,
            "VACUUM (FREEZE, ANALYZE) {t}"])
        reads += [Read(f"{name}, {table}", table, scan, query, times, target)
                  for name, scan, query, times in scans
                  if not (updates and scan.startswith("Tid"))]
    count_reads(run, reads)
    count_parallel_reads(run, [
        Read(f"parallel {scan.lower()}, clean", "clean", scan,
             "SELECT sum(amount) FROM {t} WHERE serial > 0", 1, CLEAN_TARGET)
        for scan in ("Seq Scan", "Index Scan", "Bitmap Heap Scan")])


def large_documents(run: Run) -> None:
    """Instructions to read an owner's 10 documents through an index on doc->>'owner', after one
    statement has updated another indexed column of all 200.  Fillfactor 40.  A document has 50 kB,
    and is out of line unless the case says otherwise.
    """
    random_text = "(SELECT string_agg(md5(id || '.' || n), '') FROM generate_series(1, 1600) n)"
    index = "CREATE INDEX ON {t} ((doc->>'owner'))"
    update = "UPDATE {t} SET status = status + 1"
    vacuum = "VACUUM (INDEX_CLEANUP on) {t}"
    scans = ("Index Scan", "Bitmap Heap Scan")
    reads = []
    for number, (name, kind, body, steps) in enumerate((
        ("out of line", "", random_text, [index, update]),
        ("compressed in the row", "", "repeat(md5(id::text), 1600)", [index, update]),
        ("unlogged", "UNLOGGED", random_text, [index, update]),
        ("unlogged and vacuumed", "UNLOGGED", random_text, [index, update, vacuum]),
        ("unlogged, indexed after the update and vacuumed", "UNLOGGED", random_text,
         [update, index, vacuum]),
        ("indexed after the update, not yet vacuumed", "", random_text, [update, index]),
    )):
        if not any(run.wants(f"{name}, {scan}") for scan in scans):
            continue
        on_both(run, f"documents{number}", [
            create("status int, doc jsonb", 40, kind),
            f"""INSERT INTO {{t}}
                SELECT id, 0, jsonb_build_object('owner', (id % 20 + 1)::text, 'body', {body})
                FROM generate_series(1, 200) id""",
            "CREATE INDEX ON {t} (status)", *steps, "ANALYZE {t}"])
        reads += [Read(f"{name}, {scan.lower()}", f"documents{number}", scan,
                       "SELECT sum(id) FROM {t} WHERE doc->>'owner' = $1::text", 5, 1.5)
                  for scan in scans]
    count_reads(run, reads)


def old_snapshot(run: Run) -> None:
    """Instructions for ORDER BY key LIMIT 1, after the key of 1,000 rows has risen 20 times while
    a prepared transaction keeps every version.  Fillfactor 50.  Either 20 statements change all
    rows, or one row after another has its 20 updates.
    """
    if not run.session.holds("current_setting('max_prepared_transactions')::int > 0"):
        raise Unsuitable("it needs a prepared transaction")
    tables = {"all rows at once": "at_once", "row after row": "in_turn"}
    for table in tables.values():
        on_both(run, table, [
            create("key int, amount int", 50),
            "INSERT INTO {t} SELECT id, id, id FROM generate_series(1, 1000) id",
            "CREATE INDEX ON {t} (key)", "VACUUM ANALYZE {t}"])
    run.sql(f"BEGIN; SELECT pg_current_xact_id(); PREPARE TRANSACTION '{run.database.schema}'")
    try:
        update = "UPDATE {t} SET key = key + 1000"
        on_both(run, "at_once", [update] * 20)
        on_both(run, "in_turn", [f"""DO $$ BEGIN
            SET synchronous_commit = off;
            FOR n IN 0..19999 LOOP {update} WHERE id = n / 20 + 1; COMMIT; END LOOP; END $$"""])
        count_reads(run, [
            Read(name, table, "Index Scan", "SELECT * FROM {t} ORDER BY key LIMIT 1", 2, 1.5)
            for name, table in tables.items()])
    finally:
        run.sql(f"ROLLBACK PREPARED '{run.database.schema}'")


def partial_index(run: Run) -> None:
    """Instructions for a bitmap lookup through a partial index whose predicate lists 40 states.
    Each of 2,000 rows has had an update of the key.  Fillfactor 40.
    """
    states = ", ".join(f"'state {number}'" for number in range(40))
    reads = []
    for table, upkeep, target in (
        ("vacuumed", "VACUUM (INDEX_CLEANUP on, ANALYZE) {t}", 1.1),
        ("unvacuumed", "ANALYZE {t}", None),
    ):
        on_both(run, table, [
            create("key int, state text", 40),
            "INSERT INTO {t} SELECT id, -id, 'state 7' FROM generate_series(1, 2000) id",
            f"CREATE INDEX ON {{t}} (key) WHERE state IN ({states})",
            "UPDATE {t} SET key = id", upkeep])
        reads += [Read(f"{name}, {table}", table, "Bitmap Heap Scan",
                       f"{query} AND state = 'state 7'", 100, target)
                  for name, query in (("one row", "SELECT * FROM {t} WHERE key = $1"),
                                      ("ten rows", among("id", "key", 10)))]
    count_reads(run, reads)


def with_prepared_transactions(_: Size) -> Needs:
    return Needs(PREPARED_TRANSACTIONS)


N0 = Workload("Each kind of scan", plain_scans)
N1 = Workload("Reads by an expression of large documents", large_documents)
N2 = Workload("The first row, under an old snapshot", old_snapshot, with_prepared_transactions)
N3 = Workload("Bitmap lookups by a partial index", partial_index)
