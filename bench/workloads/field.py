"""A1 to A4: schemas and statements that are modelled on public reports about real applications."""

import time
from typing import Iterator

from bench.cycles import SIZE, SIZE_BOUND, Application, compare_cycles
from bench.instructions import count_instructions
from bench.run import INSTRUCTIONS, METHODS, WAL, Run, Sample, Workload, throwaway_only
from bench.tables import storage

SETTLING_SECONDS = 4
FIELDS = 350
UPSERT = """
    INSERT INTO {table} SELECT id, id % 40, now(), body::jsonb FROM editions WHERE {chosen}
    ON CONFLICT (id) DO UPDATE
    SET site = excluded.site, synced = excluded.synced, body = excluded.body"""


def document(fields: int | str) -> str:
    """The text of edition e of document n."""
    return f"""(SELECT json_object_agg('field' || i, md5(n || '.' || i || '.' || e))
                FROM generate_series(1, {fields}) i)"""


class Scheduler(Application):
    BEATS = 20
    # A wave's tasks are dealt out to the clients.  Each takes all of its own through one phase,
    # then through the next.
    SCRIPT = f"""
        \\set task :first + :step % :share * :writers + :client_id
        \\set phase :step / :share
        \\if :phase = 0
        UPDATE {{table}} SET state = 'queued', touched = now() WHERE id = md5(:task)::uuid;
        \\elif :phase = 1
        UPDATE {{table}} SET state = 'running', host = 'worker-' || :task::int % 9, began = now()
        WHERE id = md5(:task)::uuid;
        \\elif :phase < {BEATS + 2}
        UPDATE {{table}} SET beat = now(), touched = now()
        WHERE id = md5(:task)::uuid AND state || '' = 'running';
        \\else
        UPDATE {{table}} SET state = 'success', ended = now() WHERE id = md5(:task)::uuid;
        \\endif
        """

    def __init__(self, run: Run, name: str, method: str, fillfactor: int = 100) -> None:
        super().__init__(run, name)
        self.tasks = run.size.rows(400_000)
        self.share = max(1, round(5000 * run.size.scale / run.size.writers))
        self.create("tasks", method, fillfactor, self.tasks)

    def wave(self) -> float:
        first, writers = self.tasks + 1, self.run.size.writers
        self.tasks += self.share * writers
        started = time.perf_counter()
        self.run.sql(f"CALL {self.name}_add({first}, {self.tasks}, 'scheduled')")
        return time.perf_counter() - started + self.clients(
            self.SCRIPT, self.share * (self.BEATS + 3), first=first, share=self.share,
            writers=writers)

    def bursts(self) -> Iterator[float]:
        yield self.wave() + self.wave()


class Heartbeats(Application):
    def __init__(self, run: Run, name: str, method: str, fillfactor: int = 100) -> None:
        super().__init__(run, name)
        self.agents = run.size.rows(90_000)
        self.create("agents", method, fillfactor, self.agents)

    def flush(self) -> float:
        self.run.sql(f"""
            SELECT array_agg(md5(n::text)::uuid) AS ids FROM generate_series(1, {self.agents}) n
            \\gset""")
        started = time.perf_counter()
        self.run.sql(
            f"UPDATE {self.name} SET seen = now() WHERE id = ANY (:'ids') AND status = 'online'")
        return time.perf_counter() - started

    def bursts(self) -> Iterator[float]:
        for _ in range(3):
            yield self.flush() + self.flush()


class JobQueue(Application):
    SCRIPT = """
        \\if :step % 10 = 0
        \\set first :jobs + (:step / 10 * :writers + :client_id) * 100
        INSERT INTO {table} (kind, due, args, meta)
        SELECT 'kind' || n % 5, now(),
               jsonb_build_object('account', n % 977, 'token', md5(n::text), 'path', '/a/' || n),
               jsonb_build_object('trace', md5('t' || n))
        FROM generate_series(:first::int, :first::int + 99) n;
        \\endif
        WITH taken AS (
            UPDATE {table} SET state = 'busy', tries = tries + 1, tried = now(),
                               workers = workers || 'worker-0123456789'::text
            WHERE id = ANY (ARRAY(
                SELECT id FROM {table} WHERE state = 'ready' AND lane = 'default'
                ORDER BY rank, due, id LIMIT 10 FOR UPDATE SKIP LOCKED))
            RETURNING id)
        SELECT ARRAY(TABLE taken) AS ids \\gset
        UPDATE {table} SET state = 'done', ended = now() WHERE id = ANY (:ids)"""

    def __init__(self, run: Run, name: str, method: str, fillfactor: int = 100) -> None:
        super().__init__(run, name)
        self.jobs = 0
        self.batches_each = max(1, round(run.size.rows(48_000) / 100 / run.size.writers))
        self.create("jobs", method, fillfactor)

    def bursts(self) -> Iterator[float]:
        writers = self.run.size.writers
        # The table starts empty, and a plan made then would scan it for every job.
        yield self.clients(self.SCRIPT, 10 * self.batches_each, {"enable_seqscan": "off"},
                           jobs=self.jobs, writers=writers)
        self.jobs += 100 * self.batches_each * writers


class DocumentSync(Application):
    SCRIPT = "\\set first (:step * :writers + :client_id) * :batch + 1" + UPSERT.format(
        table="{table}", chosen="""id BETWEEN :first AND :first::int + :batch::int - 1
                                   AND edition = (:sync + id) / 20""")

    def __init__(self, run: Run, name: str, method: str) -> None:
        super().__init__(run, name)
        self.syncs = 0
        share = max(1, round(30_000 * run.size.scale / run.size.writers))
        self.batches_each = -(-share // 100)
        self.batch = share // self.batches_each
        self.create("documents", method, 100)

    def sync(self) -> float:
        writers = self.run.size.writers
        self.run.sql(f"""
            INSERT INTO editions SELECT n, e, {document(FIELDS)}
            FROM generate_series(1, {self.batch * self.batches_each * writers}) n,
                 div({self.syncs} + n, 20) e
            WHERE NOT EXISTS (SELECT FROM editions WHERE id = n AND edition = e::int)""")
        self.syncs += 1
        return self.clients(self.SCRIPT, self.batches_each, batch=self.batch, writers=writers,
                            sync=self.syncs - 1)

    def bursts(self) -> Iterator[float]:
        yield self.sync()


def beside_tuned_heap(
    run: Run, kind: type[Scheduler | Heartbeats | JobQueue], name: str, fillfactor: int
) -> dict[str, Application]:
    copies: dict[str, Application] = {
        method: kind(run, f"{name}_{method}", method) for method in METHODS}
    if run.wants(tuned := f"heap at fillfactor {fillfactor}", beside=True):
        copies[tuned] = kind(run, f"{name}_tuned", "heap", fillfactor)
    return copies


def task_heartbeat(run: Run) -> None:
    """A scheduler's table has nine indexes and {400,000} finished tasks.  A cycle has two waves,
    each of a new task for every 80 of those.  A task is queued, starts, beats twenty times into
    an indexed column, and ends, each in a transaction of its own.
    """
    compare_cycles(run, "A scheduler's tasks change state and beat",
                   beside_tuned_heap(run, Scheduler, "tasks", 70), 3, size=SIZE_BOUND,
                   many_commits=True)


def sizes_without_heartbeats(run: Run) -> None:
    """Room that is kept for updates must not be kept in tables that have no use for it."""
    steps = {
        "a table that only grows": "INSERT INTO {table} SELECT * FROM agents_heap ORDER BY id",
        "a table that is backfilled once": "UPDATE {table} SET seen = seen + interval '1 day'",
    }
    for method in METHODS:
        run.sql(f"""CREATE TABLE quiet_{method} (LIKE agents_heap INCLUDING INDEXES)
                    USING {method} {storage(100)}""")
    for (case, statement), bound in zip(steps.items(), (1, SIZE_BOUND)):
        def turn(method: str) -> Sample:
            run.sql(statement.format(table=f"quiet_{method}"))
            run.sql(f"VACUUM quiet_{method}")
            return {"size": run.total_size(f"quiet_{method}")}

        run.compare(case, run.alternate(turn, rounds=1), SIZE, bound, cost=True)


def last_seen(run: Run) -> None:
    """One statement sets the indexed time at which each of {90,000} agents was last seen, on a
    table with five indexes.  A cycle has six such statements, and autovacuum may come after every
    second one.  Last, a copy is filled, and then updated once, to show its size.
    """
    compare_cycles(run, "One statement sets every row's heartbeat",
                   beside_tuned_heap(run, Heartbeats, "agents", 48), 3, size=SIZE_BOUND)
    if run.wants("a table that only grows, a table that is backfilled once", beside=True):
        sizes_without_heartbeats(run)


def job_queue(run: Run) -> None:
    """A queue has seven indexes, two of them GIN.  In a cycle about {48,000} jobs are added a
    hundred at a time, and are claimed with SKIP LOCKED and finished ten at a time.
    """
    compare_cycles(run, "A job queue, worked in batches of ten",
                   beside_tuned_heap(run, JobQueue, "jobs", 50), 1.7, size=SIZE_BOUND,
                   many_commits=True)


def all_documents_changed(run: Run) -> None:
    """Thermos compares each value with the stored one, and here that is in vain."""
    # Editions below zero are no sync's.  The last has one more field, and so another size.
    first, second, changed, grown = -1, -2, -3, -4
    cases = {changed: "every document changed", grown: "every document changed and grew"}
    run.sql(f"""
        INSERT INTO editions SELECT n, e, {document(f"{FIELDS} + (e = {grown})::int")}
        FROM generate_series(1, {2 if run.size.is_smoke else 20}) n,
             generate_series({grown}, {first}) e""")

    def upsert(method: str, edition: int) -> str:
        return UPSERT.format(table=f"changed_{method}", chosen=f"edition = {edition}")

    for method in METHODS:
        DocumentSync(run, f"changed_{method}", method)
        run.sql(upsert(method, first))
    for edition, case in cases.items():
        samples = run.alternate(lambda method: run.timed(upsert(method, edition)), rounds=1)
        run.compare(case, samples, WAL, cost=True)
    counts = count_instructions(run, {
        f"{method} {edition}": [upsert(method, edition)]
        for method in METHODS for edition in (first, second, *cases)})
    for edition, case in cases.items():
        samples = {method: [{"instructions": counts[f"{method} {edition}"]}] for method in METHODS}
        run.compare(case, samples, INSTRUCTIONS, 1.05, cost=True)


def document_sync(run: Run) -> None:
    """A cycle upserts about {30,000} documents of 16 kB, up to a hundred in a statement.  Each
    gets a new time, and one in twenty has changed.  Four seconds after the first sync, the table
    is vacuumed and then frozen, with a checkpoint before each.  Where every document changes,
    one statement upserts twenty, and its instructions are counted.
    """
    copies = {method: DocumentSync(run, f"documents_{method}", method) for method in METHODS}
    vacuums = {}
    for method, copy in copies.items():
        copy.sync()
        # Nothing works on heap's table meanwhile.
        if method == "thermos" and not run.size.is_smoke:
            time.sleep(SETTLING_SECONDS)
        vacuums[method] = [{"wal": sum(run.timed(f"{vacuum} {copy.name}")["wal"]
                                       for vacuum in ("VACUUM", "VACUUM FREEZE"))}]
    compare_cycles(run, "Upserts of mostly unchanged documents", copies, 8, speed=2)
    run.compare("vacuums after the first sync", vacuums, WAL, 10)
    if run.wants("every document changed and grew", beside=True):
        all_documents_changed(run)


A1 = Workload("Tasks that change state and beat", task_heartbeat, throwaway_only, short_rounds=3)
A2 = Workload("Every row's heartbeat in one statement", last_seen, throwaway_only, short_rounds=3)
A3 = Workload("A job queue with GIN indexes", job_queue, throwaway_only, short_rounds=3)
A4 = Workload("A sync of documents", document_sync, throwaway_only, short_rounds=3)
