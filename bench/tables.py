"""Tables that several workloads use."""

from dataclasses import dataclass
from typing import Sequence

from bench.run import METHODS, Run

LARGEST_VALUE = 2**31 - 1
LIMIT = "heap with no secondary index"
SCATTERED_ROWS = 3_000_000


def scattered(salt: int | str, below: int = LARGEST_VALUE) -> str:
    """An expression of id that looks random, and is the same in every run."""
    return f"(hashint8(id * 100::int8 + {salt}) & {LARGEST_VALUE}) % {below}"


@dataclass(frozen=True)
class Table:
    """Rows are expressions of id.  An index is what follows CREATE INDEX ON table."""

    name: str
    rows: int
    columns: Sequence[tuple[str, str]]
    indexes: Sequence[str] = ()
    unique_indexes: Sequence[str] = ()
    fillfactor: int = 90

    def named(self, contender: str) -> str:
        return f"{self.name}_{contender}"

    def create_one(self, run: Run, method: str) -> None:
        table = self.named(method)
        definitions = ", ".join(definition for definition, _ in self.columns)
        values = ", ".join(value for _, value in self.columns)
        # ANALYZE reads a sample of fixed size, so it comes after as many updates at any scale.
        analyze_after = min(0.1 / run.size.scale, 100)
        run.sql(f"""
            CREATE TABLE {table} (id int NOT NULL, {definitions}) USING {method}
            WITH (fillfactor = {self.fillfactor}, autovacuum_enabled = off,
                  autovacuum_analyze_scale_factor = {analyze_after});
            INSERT INTO {table} SELECT id, {values} FROM generate_series(1, {self.rows}) id;
            ALTER TABLE {table} ADD PRIMARY KEY (id)""")
        for number, index in enumerate(self.indexes, 1):
            run.sql(f"CREATE INDEX {table}_{number} ON {table} {index}")
        for index in self.unique_indexes:
            run.sql(f"CREATE UNIQUE INDEX ON {table} {index}")
        run.sql(f"VACUUM (FREEZE, ANALYZE) {table}")

    def create(self, run: Run) -> "Table":
        for method in METHODS:
            self.create_one(run, method)
        return self

    def vacuum(self, run: Run) -> None:
        run.sql(f"VACUUM (INDEX_CLEANUP ON) {', '.join(map(self.named, METHODS))}")

    def drop(self, run: Run) -> None:
        run.sql(f"DROP TABLE {', '.join(map(self.named, METHODS))}")

    def update(self, assignments: str, among: int = 0) -> str:
        """A pgbench script that changes one row; :value is a random number."""
        return (f"\\set id random(1, {among or self.rows})\n"
                f"\\set value random(0, {LARGEST_VALUE})\n"
                f"UPDATE {{table}} SET {assignments} WHERE id = :id")


def scattered_table(name: str, rows: int, indexed: int = 12, fillfactor: int = 90) -> Table:
    """U1's table: indexed columns c1, c2 and so on, and one that has no index."""
    numbers = range(1, indexed + 1)
    columns = [(f"c{n} int", scattered(n)) for n in numbers] + [("unindexed int", "0")]
    return Table(name, rows, columns, [f"(c{n})" for n in numbers], fillfactor=fillfactor)


def changing(count: int) -> str:
    """Assignments that give the first columns of a scattered table new values."""
    return ", ".join(f"c{n} = :value" for n in range(1, count + 1))
