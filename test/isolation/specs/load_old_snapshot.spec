# A snapshot older than a load sees none of its rows, and so sees moved rows once (L4).

setup
{
	CREATE TABLE parent (id int) PARTITION BY LIST (id);
	CREATE TABLE rest PARTITION OF parent DEFAULT USING heap;
	INSERT INTO parent SELECT g % 2 FROM generate_series(1, 900) g;
}
teardown { DROP TABLE IF EXISTS parent, moved; }

session reader
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT; }
step count { SELECT (SELECT count(*) FROM moved) AS moved, (SELECT count(*) FROM parent) AS total; }
teardown { COMMIT; }

session mover
setup { RESET ALL; }
step on_heap { SET default_table_access_method = heap; }
step on_thermos { SET default_table_access_method = thermos; }
step no_freezing { SET thermos.freeze_on_load = off; }
step move
{
	CREATE TABLE moved AS SELECT * FROM rest WHERE id = 1;
	DELETE FROM rest WHERE id = 1;
	ALTER TABLE parent ATTACH PARTITION moved FOR VALUES IN (1);
}

permutation snapshot on_heap move count
permutation snapshot on_thermos move count
permutation snapshot on_thermos no_freezing move count
