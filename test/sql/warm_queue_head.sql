-- Scans delete the stale entries at the head of a queue several at a time (W10).
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/include/warm.sql

-- Temporary, so that no other session's snapshot keeps the old versions.
CREATE TEMP TABLE jobs (id int PRIMARY KEY, done boolean) WITH (fillfactor = 30);
INSERT INTO jobs SELECT i, false FROM generate_series(1, 60) i;
CREATE INDEX waiting ON jobs (id) WHERE NOT done;
SELECT FROM prefer('index');

-- After each scan for the next job, how many stale entries are left.
CREATE PROCEDURE work(scans int, finishes boolean, INOUT stale text DEFAULT '') LANGUAGE plpgsql AS $$
DECLARE
    next int;
    waiting int := (SELECT count(*) FROM jobs WHERE done IS NOT TRUE);
BEGIN
    FOR n IN 1..scans LOOP
        SELECT id INTO next FROM jobs WHERE NOT done ORDER BY id LIMIT 1;
        stale := stale || entries('waiting') - waiting;
        IF finishes THEN
            UPDATE jobs SET done = true WHERE id = next;
            waiting := waiting - 1;
        END IF;
        COMMIT;
    END LOOP;
END $$;
CALL work(33, true);

-- The last ones go too, if no more follow.
CALL work(1, true);
CALL work(9, false);
SELECT by_every_plan('SELECT count(*), min(id) FROM jobs WHERE NOT done'), verdict('jobs');

DROP TABLE jobs;
DROP PROCEDURE work;
