"""Tables that several workloads use."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Sequence

from bench.run import ASYNCHRONOUS, METHODS, Run

LARGEST_VALUE = 2**31 - 1
SCATTERED_ROWS = 3_000_000


def scattered(salt: int | str, below: int = LARGEST_VALUE) -> str:
    """An expression of id that looks random, and is the same in every run."""
    return f"(hashint8(id * 100::int8 + {salt}) & {LARGEST_VALUE}) % {below}"


def storage(fillfactor: int) -> str:
    """Options of a table that autovacuum may touch only in its turn."""
    chosen = "" if fillfactor == 100 else f", fillfactor = {fillfactor}"
    return f"WITH (autovacuum_enabled = off{chosen})"


def analyze_as_at_full_size(run: Run, table: str) -> str:
    """ANALYZE reads a sample of fixed size, so it should come after as many updates at any scale.

    Otherwise its snapshot would be held for much of a small table's time.
    """
    share = min(0.1 / run.size.scale, 100)
    return f"ALTER TABLE {table} SET (autovacuum_analyze_scale_factor = {share})"


@dataclass(frozen=True)
class Table:
    """Rows are expressions of id.  An index is what follows CREATE INDEX ON table."""

    name: str
    rows: int
    columns: Sequence[tuple[str, str]]
    indexes: Sequence[str] = ()
    unique_indexes: Sequence[str] = ()
    fillfactor: int = 100

    def named(self, contender: str) -> str:
        return f"{self.name}_{contender}"

    def _as_heap(self, run: Run, table: str) -> str:
        definitions = ", ".join(definition for definition, _ in self.columns)
        values = ", ".join(value for _, value in self.columns)
        return ";\n".join([
            "BEGIN",
            "SET LOCAL maintenance_work_mem = '512MB'",
            f"CREATE TABLE {table} (id int NOT NULL, {definitions}) USING heap "
            + storage(self.fillfactor),
            analyze_as_at_full_size(run, table),
            f"INSERT INTO {table} SELECT id, {values} FROM generate_series(1, {self.rows}) id",
            f"ALTER TABLE {table} ADD PRIMARY KEY (id)",
            *(f"CREATE INDEX {table}_{number} ON {table} {index}"
              for number, index in enumerate(self.indexes, 1)),
            *(f"CREATE UNIQUE INDEX ON {table} {index}" for index in self.unique_indexes),
            "COMMIT",
            # Counts that came after the vacuum would bring an autovacuum at once.
            "SELECT pg_stat_force_next_flush()",
            f"VACUUM (FREEZE, ANALYZE) {table}",
        ])

    def create_one(self, run: Run, method: str) -> None:
        """Each table starts as heap's.  Thermos's is then converted, as a user's would be."""
        run.sql(self._as_heap(run, self.named(method)))
        if method == "thermos":
            run.convert(self.named(method))

    def create(self, run: Run) -> "Table":
        """Both tables, side by side."""
        def build(method: str) -> None:
            with run.database.session() as session:
                session.run(self._as_heap(run, self.named(method)))

        with ThreadPoolExecutor() as threads:
            list(threads.map(build, METHODS))
        run.convert(self.named("thermos"))
        return self

    def warm_up(self, run: Run, scripts: Sequence[str], share: float = 0.1) -> None:
        """As many updates on each side, which take the pages out of their freshly loaded state."""
        for method in METHODS:
            run.pgbench(self.named(method), scripts, transactions=round(self.rows * share),
                        settings=ASYNCHRONOUS)

    def vacuum(self, run: Run) -> None:
        run.sql(f"VACUUM (INDEX_CLEANUP ON) {', '.join(map(self.named, METHODS))}")

    def drop(self, run: Run) -> None:
        run.sql(f"DROP TABLE {', '.join(map(self.named, METHODS))}")

    def update(self, assignments: str, among: int = 0) -> str:
        """A pgbench script that changes one row; :value is a random number."""
        return (f"\\set id random(1, {among or self.rows})\n"
                f"\\set value random(0, {LARGEST_VALUE})\n"
                f"UPDATE {{table}} SET {assignments} WHERE id = :id")


def scattered_table(name: str, rows: int, indexed: int = 12, fillfactor: int = 100) -> Table:
    """U1's table: indexed columns c1, c2 and so on, and one that has no index."""
    numbers = range(1, indexed + 1)
    columns = [(f"c{n} int", scattered(n)) for n in numbers] + [("unindexed int", "0")]
    return Table(name, rows, columns, [f"(c{n})" for n in numbers], fillfactor=fillfactor)


def changing(count: int) -> str:
    """Assignments that give the first columns of a scattered table new values."""
    return ", ".join(f"c{n} = :value" for n in range(1, count + 1))
