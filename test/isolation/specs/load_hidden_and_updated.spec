# A rule's action runs with its statement's snapshot and a later command id.  So it sees
# this transaction's update of a row whose load it does not see (B3).

setup
{
	CREATE TABLE on_heap (id int PRIMARY KEY, n int) USING heap;
	CREATE TABLE on_thermos (id int PRIMARY KEY, n int) USING thermos;
	CREATE FUNCTION update_one() RETURNS int LANGUAGE plpgsql AS $$
	BEGIN
		PERFORM pg_advisory_xact_lock(1);
		UPDATE on_heap SET n = 1 WHERE id = 1;
		UPDATE on_thermos SET n = 1 WHERE id = 1;
		RETURN 0;
	END $$;
	CREATE FUNCTION keys_in(name text) RETURNS int STABLE LANGUAGE plpgsql
	SET enable_seqscan = off SET enable_bitmapscan = off AS $$
	DECLARE keys int;
	BEGIN
		EXECUTE format('SELECT count(id) FROM %I WHERE id > 0', name) INTO keys;
		RETURN keys;
	END $$;
	CREATE TABLE events (n int);
	CREATE TABLE seen (heap int, thermos int);
	CREATE RULE look AS ON INSERT TO events
	DO ALSO INSERT INTO seen VALUES (keys_in('on_heap'), keys_in('on_thermos'));
}
teardown
{
	DROP TABLE on_heap, on_thermos, events, seen;
	DROP FUNCTION update_one, keys_in;
}

session loader
setup { BEGIN; DO $$ BEGIN PERFORM pg_advisory_xact_lock(1); END $$; }
step load
{
	TRUNCATE on_heap, on_thermos;
	INSERT INTO on_heap SELECT generate_series(1, 20);
	INSERT INTO on_thermos TABLE on_heap;
	COMMIT;
}

session updater
step update { INSERT INTO events VALUES (update_one()); }
step show { TABLE seen; }

permutation update load show
