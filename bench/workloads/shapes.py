"""A8 and A9: further shapes of update, and the statements that can make one."""

from typing import Callable

from bench.cycles import SIZE_BOUND, TABLE_SIZE
from bench.instructions import count_instructions
from bench.run import INSTRUCTIONS, METHODS, WAL, Run, Sample, Workload, throwaway_only
from bench.tables import Table, scattered, storage
from bench.workloads.never_worse_small import WAL_BYTES, loop

BURSTS = 12
COLUMNS = [("owner int", scattered(1, 1000)), ("created int", "id"), ("score int", scattered(2)),
           ("hits int", "0"), ("note text", "repeat('n', 100)")]
INDEXES = ["(owner)", "(created)", "(score)"]
VALUES = ", ".join(value for _, value in COLUMNS)

# Given the rows that the table began with and a burst's number, its statements for {table}.
Shape = Callable[[int, int], list[str]]


def insert(after: int, count: int) -> str:
    return (f"INSERT INTO {{table}} SELECT id, {VALUES}"
            f" FROM generate_series({after + 1}, {after + count}) id")


def recomputing(rows: int, burst: int) -> list[str]:
    added = rows // 100
    return [statement for last in range(rows + 4 * burst * added, rows + 4 * (burst + 1) * added,
                                        added)
            for statement in (insert(last, added), f"""
                UPDATE {{table}} SET score = hashint4(score) WHERE id > {last - 4 * added}""")]


def counting(column: str) -> Shape:
    def shape(rows: int, burst: int) -> list[str]:
        rank = f"floor({rows} * (({scattered(burst, 10**6).replace('id', 'n')}) / 1e6) ^ 4)::int"
        return [loop(rows // 4, f"""UPDATE {{table}} SET {column} = {column} # n
                                    WHERE id = 1 + {rank} * 7919::int8 % {rows}""")]

    return shape


def growing(rows: int, burst: int) -> list[str]:
    added = rows // 50
    last = rows + burst * added
    return [insert(last, added), *8 * [loop(added, """
        UPDATE {table} SET score = hashint4(score), note = note || md5(note) || md5(n::text)
        WHERE id = n""", last)]]


def busy_then_still(rows: int, burst: int) -> list[str]:
    if burst < BURSTS // 3:
        return 2 * ["UPDATE {table} SET score = hashint4(score)"]
    added = rows // 200
    first = rows + (burst - BURSTS // 3) * 40 * added
    return [insert(first + step * added, added) for step in range(40)]


SHAPES: dict[str, Shape] = {
    "a job recomputes the recent rows": recomputing,
    "counters": counting("hits"),
    "indexed counters": counting("score"),
    "rows that grow": growing,
    "busy, and then still": busy_then_still,
}


def shapes(run: Run) -> None:
    """A table of {200,000} rows and four indexes is converted, and all WAL counts from then on.
    One session works in twelve bursts, with a vacuum after each and a checkpoint after every
    second.  The job sets an indexed column of the latest twentieth of the rows, after each
    hundredth that is added.  Counters change one at a time, a few of them far more often than the
    rest.  Rows that grow are new, and get 64 bytes longer eight times.  The busy table has every
    row updated eight times, and then only gets inserts.
    """
    for case, shape in SHAPES.items():
        if not run.wants(case):
            continue
        table = Table("shaped", run.size.rows(200_000), COLUMNS, INDEXES).create(run)

        def turn(method: str) -> Sample:
            name, wal = table.named(method), 0.0
            for first in range(0, BURSTS, 2):
                with run.logging() as sample:
                    for burst in (first, first + 1):
                        for statement in shape(table.rows, burst):
                            run.sql(statement.replace("{table}", name))
                        run.sql(f"SELECT pg_stat_force_next_flush(); VACUUM {name}")
                wal += sample["wal"]
            return {"wal": wal, "pages": run.pages(name)}

        samples = run.alternate(turn, rounds=1)
        run.compare(case, samples, WAL, 1)
        run.compare(case, samples, TABLE_SIZE, SIZE_BOUND, cost=True)
        table.drop(run)


FORMS = {
    "UPDATE": "UPDATE {table} SET c1 = hashint4(c1) WHERE id = n",
    "MERGE": """MERGE INTO {table} t USING (SELECT n) s (key) ON id = key
                WHEN MATCHED THEN UPDATE SET c1 = hashint4(c1)
                WHEN NOT MATCHED THEN INSERT VALUES (key)""",
    "upsert": """INSERT INTO {table} AS t VALUES (n)
                 ON CONFLICT (id) DO UPDATE SET c1 = hashint4(t.c1)""",
}
INDEXED_COLUMNS = range(1, 9)
FORM_ROWS = 4000


def create_for_form(run: Run, table: str, method: str, is_partitioned: bool) -> None:
    columns = "id int PRIMARY KEY, " + ", ".join(f"c{n} int" for n in INDEXED_COLUMNS)
    stored = f"USING {method} {storage(80)}"
    if is_partitioned:
        run.sql(f"CREATE TABLE {table} ({columns}) PARTITION BY HASH (id)")
        for part in range(4):
            run.sql(f"""CREATE TABLE {table}_{part} PARTITION OF {table}
                        FOR VALUES WITH (MODULUS 4, REMAINDER {part}) {stored}""")
    else:
        run.sql(f"CREATE TABLE {table} ({columns}) {stored}")
    run.sql(";".join([
        f"""INSERT INTO {table} SELECT id, {", ".join(map(scattered, INDEXED_COLUMNS))}
            FROM generate_series(1, {FORM_ROWS}) id""",
        *(f"CREATE INDEX ON {table} (c{n})" for n in INDEXED_COLUMNS),
        f"VACUUM (FREEZE, ANALYZE) {table}"]))


def forms(run: Run) -> None:
    """One indexed column of one row changes, by a prepared statement in a loop in the server.  The
    table has 4,000 rows, nine indexes and room on its pages, and is plain or has four partitions.
    The WAL is without page images, and autovacuum is off so that the catalogs add nothing.
    """
    run.restart({"autovacuum": "off"})
    times = 2 if run.size.is_smoke else 200
    scripts: dict[str, list[str]] = {}
    cases = [(f"{form}{kind}", statement, bool(kind))
             for kind in ("", ", partitioned") for form, statement in FORMS.items()]
    for number, (case, statement, is_partitioned) in enumerate(cases):
        def turn(method: str) -> Sample:
            table = f"form{number}_{method}"
            own = statement.format(table=table)
            run.checkpoint()
            create_for_form(run, table, method, is_partitioned)
            scripts[f"{case} {method} warm-up"] = [loop(times, own, times)]
            scripts[f"{case} {method}"] = [loop(times, own, 2 * times)]
            start = run.sql("SELECT pg_current_wal_insert_lsn()")
            run.sql(loop(times, own))
            written = run.session.number(f"SELECT pg_current_wal_insert_lsn() - '{start}'")
            return {"wal": written / times}

        run.compare(case, run.alternate(turn, rounds=1), WAL_BYTES)
    counts = count_instructions(run, scripts, {"jit": "off"})
    for case, _, _ in cases:
        run.compare(case, {method: [{"instructions": counts[f"{case} {method}"] / times}]
                           for method in METHODS}, INSTRUCTIONS)


A8 = Workload("Other shapes of update", shapes, throwaway_only)
A9 = Workload("UPDATE, MERGE and upsert, with and without partitions", forms, throwaway_only)
