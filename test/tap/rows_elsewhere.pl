# Chunks and shards, with stand-ins for the catalogs of TimescaleDB and Citus, so that
# every server can run it.  tool_timescaledb.pl and tool_citus.pl use the real ones.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosProgram qw(gives start_thermos);
use ThermosTest qw(:all);

my $node = new_node('elsewhere', conf => ['allow_system_table_mods = on']);

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql); }
sub messages_of { my ($sql) = @_; return ($node->psql('postgres', $sql))[2]; }
sub converted { return sql(q{SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_stat_thermos}); }

sql(<<'SQL');
UPDATE pg_extension SET extname = 'timescaledb' WHERE extname = 'pageinspect';
CREATE SCHEMA _timescaledb_catalog CREATE TABLE hypertable (schema_name name, table_name name);
ALTER EXTENSION timescaledb ADD SCHEMA _timescaledb_catalog;
INSERT INTO _timescaledb_catalog.hypertable VALUES ('public', 'readings');
CREATE TABLE readings (a int, b int);
CREATE TABLE _timescaledb_catalog.chunk () INHERITS (readings);
CREATE TABLE _timescaledb_catalog.packed (a int, b int);
CREATE TABLE _timescaledb_catalog.compression_settings AS
SELECT '_timescaledb_catalog.chunk'::regclass AS relid, '_timescaledb_catalog.packed'::regclass AS compress_relid;

UPDATE pg_extension SET extname = 'citus' WHERE extname = 'pg_visibility';
CREATE SCHEMA shop CREATE TABLE orders (a int, b int);
CREATE TABLE pg_catalog.pg_dist_partition AS SELECT 'shop.orders'::regclass AS logicalrelid;
CREATE SCHEMA worker CREATE TABLE shard (LIKE shop.orders);
CREATE TABLE worker.placements AS SELECT 1 AS id, 'worker.shard' AS name;

-- Like a worker's session, it does not have the caller's search path.
CREATE FUNCTION pg_catalog.run_command_on_placements(regclass, command text, bool)
RETURNS TABLE (nodename text, nodeport int, shardid int, success bool, result text)
LANGUAGE plpgsql SET search_path = mine, public AS $$
DECLARE
	shard text;
BEGIN
	FOR nodename, nodeport, shardid, shard IN SELECT 'worker', 1, id, name FROM worker.placements LOOP
		BEGIN
			EXECUTE format(command, shard) INTO result;
			SELECT true, coalesce(result, '') INTO success, result;
		EXCEPTION WHEN OTHERS THEN
			SELECT false, SQLERRM INTO success, result;
		END;
		RETURN NEXT;
	END LOOP;
END $$;

CREATE SCHEMA mine;
CREATE FUNCTION mine.equal(oid, regclass) RETURNS bool LANGUAGE plpgsql AS $$BEGIN RAISE 'wrong operator'; END$$;
CREATE OPERATOR mine.= (LEFTARG = oid, RIGHTARG = regclass, FUNCTION = mine.equal);
SQL

sql(q{SELECT thermos_convert('readings')});
is(converted(), 'chunk readings', 'a hypertable is converted with its chunks');
sql(q{SELECT thermos_revert('readings')});
is(converted(), q{}, 'and reverted');
gives($node, [qw(convert -n public)], 0, qr/chunk: converted/, q{a schema brings chunks from an extension's schema});

like(messages_of(q{SELECT thermos_convert('shop.orders')}), qr/ERROR: .* before its shards/, 'a table waits for its shards');
like(messages_of(q{SELECT thermos_check('shop.orders')}), qr/WARNING:  skipping the shards/, 'a check says that it skips them');

my $other = new_session($node);
$other->query_safe('BEGIN; LOCK worker.shard');
gives($node, [qw(check -n shop --lock-timeout=20ms --retries=0)], 3,
	qr/shop.orders: shard 1 on worker:1 was not checked: .*lock timeout.*^not checked: 1$/ms,
	'a shard that gives no answer is not called sound');
$other->query_safe('COMMIT');

gives($node, [qw(convert -n shop)], 0, qr/^converted: 1$/m, 'the program converts a table with shards');
is(converted(), 'chunk orders readings shard', 'and the shards');
sql(q{SELECT thermos_revert('worker.shard')});
gives($node, [qw(convert -n shop)], 0, qr/^converted: 1$/m, 'a table is not done while a shard is not');

gives($node, [qw(convert -n shop)], 0, qr/^already thermos: 1$/m, q{a worker does not call another role's operator});

# Citus names a shard in public without its schema.
sql(q{CREATE TABLE public.bare (); CREATE TABLE mine.bare () USING thermos; INSERT INTO worker.placements VALUES (2, 'bare')});
gives($node, [qw(convert -n shop)], 0, qr/^converted: 1$/m, 'a table earlier on the path is not taken for the shard');
is(sql(q{SELECT count(*) FROM pg_stat_thermos WHERE relname = 'bare'}), 2, 'nor changed in its place');
sql('DROP TABLE public.bare, mine.bare; DELETE FROM worker.placements WHERE id = 2');

# A chunk is made while its hypertable waits, and a name on the command line goes away.
for my $case ([ 'revert', 'thermos', 0 ], [ 'convert', 'heap', 1 ])
{
	my ($verb, $old_method, $expected) = @{$case};

	sql('CREATE TABLE spared ()');
	$other->query_safe('BEGIN; LOCK ONLY readings');
	my $run = start_thermos($node, $verb, qw(-t readings -T spared --lock-timeout=50ms --retries=100000));
	$run->{harness}->pump until $run->{output} =~ /retry 1/;
	$other->query_safe("CREATE TABLE late () INHERITS (readings) USING $old_method; DROP TABLE spared; COMMIT");
	is($run->{finish}->(), 0, "$verb ends well") or diag($run->{output});
	is(sql(q{SELECT count(*) FROM pg_stat_thermos WHERE relname = 'late'}), $expected, 'and takes the new chunk');
	sql('DROP TABLE late');
}

# An index that no longer fits its definition.
for my $table (qw(worker.shard _timescaledb_catalog.chunk _timescaledb_catalog.packed))
{
	sql("INSERT INTO $table VALUES (1, 2); CREATE INDEX ON $table (a);"
		  . "UPDATE pg_index SET indkey = '2' WHERE indrelid = '$table'::regclass");
}
like(faults($node, 'readings'), qr/missing entry\|In "chunk"/, q{a hypertable's check covers its chunks});
gives($node, [qw(check -n shop)], 2, qr/^shop.orders: shard 1 on worker:1: .*missing entry/m, 'the program checks shards');

sql(q{INSERT INTO worker.placements VALUES (2, 'worker.lost'), (3, 'worker.gone')});
gives($node, [qw(check -n shop)], 2,
	qr/shard 2 \S+ \S+ was not checked: .*shard 3 \S+ \S+ was not checked: .*faults: 1, shards not checked: 2$/ms,
	'damage in one shard hides no failure of another');

sub covers_compressed_rows
{
	my ($chunk) = @_;

	like(faults($node, 'readings'), qr/missing entry\|In "packed"/, q{a hypertable's check covers its compressed rows});
	like(messages_of("SELECT thermos_check('_timescaledb_catalog.$chunk')"),
		qr/NOTICE:  skipping the compressed rows/, q{a chunk's says that it skips them});
	gives($node, [ 'check', @{$_} ], 2, qr/packed_a_idx, row \(0,1\), missing entry/, "check @{$_} covers them") for [qw(-t readings)], [qw(-n public)];
	return;
}
covers_compressed_rows('chunk');

# The catalog of an older TimescaleDB.
sql(<<'SQL');
SET search_path = _timescaledb_catalog;
DROP TABLE compression_settings;
ALTER TABLE chunk RENAME TO first;
CREATE TABLE chunk (id, table_name, compressed_chunk_id, schema_name) AS
VALUES (1, 'first'::name, 2, current_schema), (2, 'packed', NULL, current_schema);
SQL
covers_compressed_rows('first');

sql('CREATE TABLE parent ()');
$other->query_safe('CREATE TEMPORARY TABLE fleeting () INHERITS (parent)');
like(messages_of(q{SELECT thermos_convert('parent', children => true)}),
	qr/NOTICE:  skipping "fleeting"/, q{another session's child is skipped});
like(converted(), qr/orders parent readings/, 'and its parent is converted');
$other->quit;

done_testing();
