"""make demo: five kinds of write at default settings, on heap and on thermos, in about a minute."""

import argparse
import tempfile
from functools import partial
from typing import Callable

from bench.options import Size
from bench.results import Result, number
from bench.run import METHODS, TIME, WAL, Run, Sample, in_memory
from bench.servers import ThrowawayServers
from bench.tables import SCATTERED_ROWS, changing, scattered, scattered_table, storage
from bench.workloads.field import DocumentSync, Heartbeats
from bench.workloads.loads import NARROW, create_as, make_source
from harness.installation import installations
from harness.sandbox import Sandbox, run_main

SIZE = Size(scale=0.05, rounds=1, seconds=1, clients=2)
SMOKE_SIZE = Size(scale=0.001, rounds=1, seconds=0, clients=2)
EVENT_INDEXES = ("created", "account, created", "kind", "product", "token")


def show(run: Run, title: str, turn: Callable[[str], Sample]) -> None:
    """Both sides do the same work, after a checkpoint."""
    print(f"{title:66}{'heap':>9}{'thermos':>9}{'gain':>8}")
    heap, thermos = map(turn, METHODS)
    for quantity in (TIME, WAL):
        before, after = heap[quantity.key], thermos[quantity.key]
        print(f"  {f'{quantity.name} ({quantity.unit})':64}{number(before):>9}{number(after):>9}"
              f"{before / after:7.1f}×")


def single_updates(run: Run) -> None:
    table = scattered_table("scattered", run.size.rows(SCATTERED_ROWS)).create(run)
    scripts, count = [table.update(changing(1))], table.rows // 10
    table.warm_up(run, scripts)

    def turn(method: str) -> Sample:
        sample = run.writes(table.named(method), scripts, transactions=count,
                            clients=run.size.writers)
        return sample | {"seconds": sample["transactions"] / sample["rate"]}

    show(run, f"{count:,} updates, each of one of twelve indexed columns", turn)


def batch_update(run: Run) -> None:
    copies = {method: Heartbeats(run, f"agents_{method}", method) for method in METHODS}
    for copy in copies.values():
        copy.cycle()
    show(run, f"Six updates of an indexed column in all of {copies['heap'].agents:,} rows",
         lambda method: copies[method].cycle())


def upsert(run: Run) -> None:
    copies = {method: DocumentSync(run, f"documents_{method}", method) for method in METHODS}
    for copy in copies.values():
        copy.sync()
    documents = run.session.number("SELECT count(*) FROM documents_heap")
    show(run, f"An upsert of {documents:,.0f} documents, one in twenty of them changed",
         lambda method: copies[method].cycle())


def indexed_copy(run: Run) -> None:
    rows = run.size.rows(5_000_000)
    with tempfile.NamedTemporaryFile(prefix="thermos-events.") as file:
        run.sql(f"""
            COPY (SELECT id, timestamptz '2026-01-01' + id * interval '1 s', {scattered(1, 5000)},
                         {scattered(2, 8)}, {scattered(3, 50_000)}, md5(id::text)::uuid
                  FROM generate_series(1, {rows}) id) TO STDOUT \\g '{file.name}'""")

        def turn(method: str) -> Sample:
            table = f"events_{method}"
            run.sql(f"""
                CREATE TABLE {table} (id bigint PRIMARY KEY, created timestamptz, account int,
                                      kind int, product int, token uuid) {storage(100)}""")
            for columns in EVENT_INDEXES:
                run.sql(f"CREATE INDEX ON {table} ({columns})")
            if method == "thermos":
                run.convert(table)
            return run.timed(f"\\copy {table} FROM '{file.name}'")

        show(run, f"A COPY of {rows:,} rows into a table with six indexes", turn)


def materialized_view(run: Run) -> None:
    rows_in_full = 40_000_000
    make_source(run, NARROW, rows_in_full)
    show(run, f"A materialized view of {run.size.rows(rows_in_full):,} rows",
         partial(create_as, run, "MATERIALIZED VIEW"))


def main() -> int:
    parser = argparse.ArgumentParser(prog="make demo ARGS=")
    parser.add_argument("--smoke", action="store_true",
                        help="only show that it runs, with the thermos installed in PREFIXES")
    smoke = parser.parse_args().smoke
    size = SMOKE_SIZE if smoke else SIZE
    with Sandbox() as sandbox:
        servers = ThrowawayServers(sandbox, installations()[0], {})
        if not smoke:
            servers.build_thermos()
        print("== Starting a throwaway server: default fillfactor, synchronous commit")
        with servers.database(in_memory(size)) as database, database.scratch_schema() as session:
            run = Run(database, session, size, Result("demo", "", ""))
            for scene in (single_updates, batch_update, upsert, indexed_copy, materialized_view):
                scene(run)
    print("Each figure is from one short turn.  docs/benchmarks.md has longer ones, with spreads.")
    return 0


if __name__ == "__main__":
    run_main(main)
