"""U5: the indexes that applications really have."""

from bench.fillfactors import at_both_fillfactors, compare_fillfactors, rounds_of_both
from bench.run import RATE, SAME_PAGE, WAL_EACH, Run, Sample, Workload
from bench.steady import Steady, on_both
from bench.tables import Table, scattered

SOME_TIME = f"timestamptz '2020-01-01' + {scattered(90, 10**8)} * interval '1 second'"
TOUCH = "updated_at = clock_timestamp()"


def orders(run: Run) -> None:
    statuses = "(ARRAY['open', 'paid', 'packed', 'shipped', 'delivered'])"
    table = Table("orders", run.size.rows(2_000_000), [
        ("customer int", scattered(1, 10**6)),
        ("status text", f"{statuses}[1 + {scattered(2, 5)}]"),
        ("email text", f"'User' || {scattered(3)} || '@example.com'"),
        ("price numeric(10, 2)", f"{scattered(4, 10**6)} / 100.0"),
        ("placed timestamptz", SOME_TIME),
        ("updated_at timestamptz", SOME_TIME),
        ("product int", scattered(5, 10**5)),
        ("warehouse int", scattered(6, 100)),
        ("postcode text", f"({scattered(7, 10**5)})::text"),
        ("tracking text", f"left(md5(({scattered(8)})::text), 16)"),
        ("invoice int", "id"),
    ], [
        "(placed) WHERE status = 'open'", "(lower(email))", "(updated_at) INCLUDE (customer)",
        "(price)", "(customer, placed)", "(placed)", "(product)", "(warehouse, product)",
        "(postcode)", "(tracking)",
    ], ["(invoice)"])
    scripts = [table.update(f"{change}, {TOUCH}") for change in (
        f"status = {statuses}[1 + :value % 5]",
        "email = 'User' || :value::int || '@example.com'",
        "price = :value % 1000000 / 100.0",
    )]
    steady = Steady(run, at_both_fillfactors(run, table, scripts))
    samples = rounds_of_both(steady)
    run.headline("Update orders with partial, expression and covering indexes",
                 *steady.compare("orders", samples, speed=2, wal=2, same_page=90))
    compare_fillfactors(run, samples, "orders, ")
    steady.with_lz4("orders, ")
    steady.with_asynchronous_commit("orders, ")


def jobs(run: Run) -> None:
    table = Table("jobs", run.size.rows(200_000), [
        ("state text", "'available'"),
        ("queue text", f"'queue' || {scattered(1, 8)}"),
        ("kind text", f"'kind' || {scattered(2, 40)}"),
        ("priority int", scattered(3, 4)),
        ("attempt int", "0"),
        ("batch int", "id / 50"),
        ("args jsonb", f"jsonb_build_object('account', {scattered(4, 10**6)}, 'item', id)"),
        ("unique_key text", "CASE WHEN id % 100 = 0 THEN md5(id::text) END"),
        ("created_at timestamptz", SOME_TIME),
        ("scheduled_at timestamptz", SOME_TIME),
        ("attempted_at timestamptz", "NULL"),
        ("finished_at timestamptz", "NULL"),
    ], [
        "(queue, priority, scheduled_at) WHERE state = 'available'",
        "(attempted_at) WHERE state = 'running'",
        "(scheduled_at) WHERE state = 'retryable'",
        "(finished_at) WHERE finished_at IS NOT NULL",
        "(kind, finished_at) WHERE state = 'discarded'",
        "(batch) WHERE batch IS NOT NULL",
        "(kind)", "(created_at)", "USING gin (args)",
    ], [
        "(unique_key) WHERE unique_key IS NOT NULL AND state IN ('available', 'running')",
    ])
    script = """
        UPDATE {table} SET state = 'running', attempt = attempt + 1, attempted_at = now()
        WHERE id = (SELECT nextval('{table}_next')) RETURNING id \\gset
        UPDATE {table} SET state = 'completed', finished_at = now() WHERE id = :id"""

    def turn(method: str) -> Sample:
        name = table.named(method)
        run.sql(f"""
            DROP TABLE IF EXISTS {name};
            DROP SEQUENCE IF EXISTS {name}_next;
            CREATE UNLOGGED SEQUENCE {name}_next""")
        table.create_one(run, method)
        return run.writes(name, [script], transactions=table.rows, clients=run.size.writers,
                          then_vacuum=True)

    samples = run.alternate(turn)
    run.compare("jobs", samples, RATE)
    run.compare("jobs", samples, WAL_EACH, 2)
    run.compare("jobs", samples, SAME_PAGE, 90, absolute=True)


def posts(run: Run) -> None:
    table = Table("posts", run.size.rows(500_000), [
        ("topic int", scattered(1, 10**5)),
        ("author int", scattered(2, 10**5)),
        ("category int", scattered(3, 50)),
        ("reply_to int", f"CASE WHEN id % 3 = 0 THEN {scattered(4)} END"),
        ("slug text", "md5(id::text)"),
        ("likes int", "0"),
        ("views int", "0"),
        ("rank float8", f"{scattered(5)} / 1e6"),
        ("created_at timestamptz", SOME_TIME),
        ("deleted_at timestamptz", "NULL"),
        ("body text", "repeat(md5(id::text), 37)"),
    ], [
        "(topic, created_at)", "(author, created_at)", "(category)", "(created_at)",
        "(reply_to) WHERE reply_to IS NOT NULL", "(deleted_at) WHERE deleted_at IS NOT NULL",
        "(topic) WHERE deleted_at IS NULL", "(author, topic)", "(rank)",
    ], ["(slug)"]).create(run)
    scripts = [table.update(f"{counter} = {counter} + 1, rank = :value::float8 / 1e6")
               for counter in ("likes", "views")]
    table.warm_up(run, scripts)
    steady = Steady(run, on_both(run, table.name, scripts))
    steady.compare("posts", steady.rounds(), wal=2, same_page=90)


def measure(run: Run) -> None:
    """Three tables of eleven or twelve indexes.  {2,000,000} orders, with partial, expression,
    covering and numeric indexes: status, e-mail or price changes, each with updated_at.
    {200,000} jobs, with partial, GIN and partial unique indexes: each is claimed, then finished,
    which counts as one transaction, and a turn works off a new table and vacuums it.
    {500,000} posts of 1.3 kB: a counter and the rank change.
    """
    for case, measure_case in {"orders": orders, "jobs": jobs, "posts": posts}.items():
        if run.wants(case):
            measure_case(run)
            run.note_counters(f"{case}_thermos")
            run.sql(f"DROP TABLE {case}_heap, {case}_thermos")


U5 = Workload("Application tables", measure, short_scale=1 / 30, short_rounds=3)
