# Chunks and shards, with stand-ins for the catalogs of TimescaleDB and Citus, so that
# every server can run it.  tool_timescaledb.pl and tool_citus.pl use the real ones.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosProgram qw(gives);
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

UPDATE pg_extension SET extname = 'citus' WHERE extname = 'pg_visibility';
CREATE SCHEMA shop CREATE TABLE orders (a int, b int);
CREATE TABLE pg_catalog.pg_dist_partition AS SELECT 'shop.orders'::regclass AS logicalrelid;
CREATE SCHEMA worker CREATE TABLE shard (LIKE shop.orders);
CREATE FUNCTION pg_catalog.run_command_on_placements(regclass, command text, bool)
RETURNS TABLE (nodename text, nodeport int, shardid int, success bool, result text)
LANGUAGE plpgsql AS $$
BEGIN
	SELECT 'worker', 1, 1, true INTO nodename, nodeport, shardid, success;
	EXECUTE format(command, 'worker.shard') INTO result;
	result := coalesce(result, '');
	RETURN NEXT;
EXCEPTION WHEN OTHERS THEN
	SELECT false, SQLERRM INTO success, result;
	RETURN NEXT;
END $$;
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
gives($node, [qw(check -n shop --lock-timeout=20ms --retries=0)], 3, qr/shop.orders: shard 1 on worker:1: .*lock timeout/,
	'a shard that gives no answer is not called sound');
$other->query_safe('COMMIT');

gives($node, [qw(convert -n shop)], 0, qr/^converted: 1$/m, 'the program converts a table with shards');
is(converted(), 'chunk orders readings shard', 'and the shards');
sql(q{SELECT thermos_revert('worker.shard')});
gives($node, [qw(convert -n shop)], 0, qr/^converted: 1$/m, 'a table is not done while a shard is not');

# An index that no longer fits its definition.
for my $table (qw(worker.shard _timescaledb_catalog.chunk))
{
	sql("INSERT INTO $table VALUES (1, 2); CREATE INDEX ON $table (a);"
		  . "UPDATE pg_index SET indkey = '2' WHERE indrelid = '$table'::regclass");
}
like(faults($node, 'readings'), qr/missing entry\|In "chunk"/, q{a hypertable's check covers its chunks});
gives($node, [qw(check -n shop)], 2, qr/^shop.orders: shard 1 on worker:1: .*missing entry/m, 'the program checks shards');

sql('CREATE TABLE parent ()');
$other->query_safe('CREATE TEMPORARY TABLE fleeting () INHERITS (parent)');
like(messages_of(q{SELECT thermos_convert('parent', children => true)}),
	qr/NOTICE:  skipping "fleeting"/, q{another session's child is skipped});
like(converted(), qr/orders parent readings/, 'and its parent is converted');
$other->quit;

done_testing();
