# Loads are born frozen, yet a snapshot that is older than one gets heap's answer: for
# each route of loading, each way of reading and writing, and each kind of snapshot
# (B1 to B6).
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);
use WarmTest qw(include_sql);

my $node = new_node(
	'primary',
	allows_streaming => 'logical',
	conf => [
		'allow_in_place_tablespaces = on', 'max_prepared_transactions = 1',
		'parallel_setup_cost = 0', 'parallel_tuple_cost = 0',
		'min_parallel_table_scan_size = 0', 'min_parallel_index_scan_size = 0',
		'parallel_leader_participation = off', 'jit = off',
		'max_locks_per_transaction = 256', 'max_pred_locks_per_transaction = 256',
		'shared_buffers = 32MB' ]);
my $file = $node->basedir . '/rows';
my @methods = qw(heap thermos);

sub sql { my ($text) = @_; return $node->safe_psql('postgres', $text) }

my $create = 'CREATE TABLE $t (LIKE source)';
my $filled = "$create; INSERT INTO \$t TABLE source";
my $create_as = 'CREATE TABLE $t AS TABLE source';
my $copy = "COPY \$t FROM '$file'";
my $view = 'CREATE MATERIALIZED VIEW $t AS TABLE source';

# Each route: what precedes the snapshots, then the load's transaction, then any others.
my %routes = (
	create_as => [ q{}, $create_as ],
	view => [ q{}, $view ],
	copy => [ q{}, "$create; $copy" ],
	copy_by_row => [ q{}, "$create; $copy WHERE random() < 2" ],
	copy_to_parent => [ q{}, "CREATE TABLE \$t PARTITION OF \$t_parent DEFAULT; COPY \$t_parent FROM '$file'" ],
	truncate_copy => [ $filled, "TRUNCATE \$t; $copy" ],
	truncate_twice => [ q{}, "$create; $copy; TRUNCATE \$t; $copy" ],
	insert => [ q{}, $filled ],
	insert_by_row => [ q{}, "$filled RETURNING id" ],
	insert_to_parent => [ q{}, 'CREATE TABLE $t PARTITION OF $t_parent DEFAULT; INSERT INTO $t_parent TABLE source' ],
	truncate_insert => [ $filled, 'TRUNCATE $t; INSERT INTO $t TABLE source' ],
	rewrite => [ $filled, 'ALTER TABLE $t ALTER owner TYPE int USING owner + 0' ],
	unbatched => [ q{}, "SET LOCAL thermos.batch_loads = off; $create_as" ],
	in_savepoint => [ q{}, "SAVEPOINT s; $create_as; RELEASE s" ],
	prepared => [ q{}, "$create_as; PREPARE TRANSACTION 'load'; COMMIT PREPARED 'load'; BEGIN" ],
	serializable => [ q{}, "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; $create_as" ],
	self_updated => [ q{}, "$create_as; DELETE FROM \$t WHERE id = 300" ],
	updated => [ q{}, $create_as, 'UPDATE $t SET owner = 1 WHERE id > 295' ],
	vacuumed => [ q{}, $create_as, 'BEGIN; DELETE FROM $t; ROLLBACK', 'VACUUM (FREEZE) $t' ],
	clustered => [ q{}, $create_as, 'VACUUM FULL $t' ],
	moved => [ q{}, $create_as, 'ALTER TABLE $t SET TABLESPACE elsewhere' ],

	# Heap freezes these, or some of their rows, for every snapshot.
	refresh => [ $view, 'REFRESH MATERIALIZED VIEW $t' ],
	copy_freeze => [ q{}, "$create; $copy (FREEZE)" ],
	freeze_then_copy => [ q{}, "$create; $copy (FREEZE) WHERE id <= 200; $copy WHERE id > 200" ],
	copy_then_freeze => [ q{}, "$create; $copy WHERE id <= 100; $copy (FREEZE) WHERE id > 100" ],
	cluster_then_copy => [
		"CREATE TABLE \$t AS SELECT * FROM source WHERE id <= 200; CREATE INDEX \$t_order ON \$t (id)",
		"CLUSTER \$t USING \$t_order; DROP INDEX \$t_order; $copy WHERE id > 200" ]);
my @routes = sort keys %routes;

# The steps from first to last of every route, for both access methods.
sub take_steps
{
	my ($first, $last) = @_;
	my $script = q{};

	for my $method (@methods)
	{
		$script .= "SET search_path = $method, public; SET default_table_access_method = $method;\n";
		for my $route (@routes)
		{
			my @steps = @{ $routes{$route} };

			$steps[0] = "CALL prepare_for('\$t'); $steps[0]";
			$steps[1] = "BEGIN; $steps[1]; COMMIT; CALL complete('\$t')";
			$script .= "$_;\n" =~ s/\$t/$route/gr for grep { defined } @steps[ $first .. $last ];
		}
	}
	return sql($script);
}

# Starting a worker is slow, so only a few routes get parallel scans.
sub reads_query
{
	my ($method) = @_;

	return <<"SQL";
SELECT route, read_all('$method.' || route, route IN ('create_as', 'insert'))
FROM unnest(string_to_array('@routes', ' ')) route
SQL
}

sub writes_query
{
	my ($method) = @_;

	return "SELECT route, write_all('$method.' || route) FROM unnest(string_to_array('@routes', ' ')) route";
}

sub is_like_heap
{
	my ($session, $query_for, $name) = @_;
	my ($heap, $thermos) = map { +{ split /[|\n]/, $session->query_safe($query_for->($_)) } } @methods;

	is_deeply($thermos, $heap, $name);
	return $heap;
}

sub snapshot_on
{
	my ($server, $begin) = @_;
	my $session = new_session($server);

	$session->query_safe("BEGIN ISOLATION LEVEL $begin; SELECT");
	return $session;
}

include_sql($node, 'old_snapshots.sql');
sql("CREATE SCHEMA heap; CREATE SCHEMA thermos; CREATE TABLESPACE elsewhere LOCATION ''; COPY source TO '$file'");
take_steps(0, 0);

my $standby = new_standby($node, 'standby');
my %old = map { $_ => snapshot_on($node, $_) } 'REPEATABLE READ', 'SERIALIZABLE';
my $on_standby = snapshot_on($standby, 'REPEATABLE READ');
my $exported = $old{'REPEATABLE READ'}->query_safe('SELECT pg_export_snapshot()');

# A cursor keeps its statement's snapshot under READ COMMITTED.
my $committed = snapshot_on($node, 'READ COMMITTED');
$committed->query_safe("DECLARE $_ CURSOR FOR " . reads_query($_)) for @methods;

# A subscription copies its tables with the snapshot of a new slot.
my $subscriber = $node->background_psql('postgres', replication => 'database');
$subscriber->query_safe(<<'SQL');
BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ;
CREATE_REPLICATION_SLOT first_copy TEMPORARY LOGICAL pgoutput (SNAPSHOT 'use');
SQL

take_steps(1, 3);
is(sql(q{SELECT * FROM misplanned('thermos.create_as')}), q{}, 'each read has its own kind of scan');
is( sql(<<"SQL"), q{}, 'every route leaves frozen, all-visible pages');
SELECT route FROM unnest(string_to_array('@routes', ' ')) route, pg_visibility_map_summary('thermos.' || route)
WHERE CASE route WHEN 'vacuumed' THEN all_visible ELSE all_frozen END < 2
SQL

my $answers = is_like_heap($committed, sub { "FETCH ALL FROM $_[0]" }, 'a stable function under READ COMMITTED');
like($answers->{create_as}, qr/\A(?:[\w ]+: [01] 0; )+\z/, 'heap shows an older snapshot none of a load');
like($answers->{copy_then_freeze}, qr/\ASeq Scan: 200 /, 'but all of a COPY FREEZE');

my $importer = new_session($node);
$importer->query_safe("BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '$exported'");
is_like_heap($importer, \&reads_query, 'an exported snapshot');
is_like_heap($subscriber, sub { reads_query($_[0]) =~ s/route IN .*\)\)/false)/r }, q{a replication slot's snapshot});
$_->quit for $importer, $subscriber;

my ($heap_dump, $thermos_dump) = map {
	(run_command([ 'pg_dump', "--snapshot=$exported", "--table=$_.truncate_*", '--data-only', $node->connstr('postgres') ]))[0]
	  =~ s/^(?:--|\\(?:un)?restrict).*|\b$_\.//mgr
} @methods;
like($heap_dump, qr/^COPY truncate_copy .*\n\\[.]$/m, 'pg_dump finds a reloaded heap table empty');
is($thermos_dump, $heap_dump, 'and a thermos table too');

$node->wait_for_catchup($standby);
is_like_heap($on_standby, \&reads_query, 'a snapshot on a standby');

for my $level (sort keys %old)
{
	is_like_heap($old{$level}, \&reads_query, "$level reads");
	$answers = is_like_heap($old{$level}, \&writes_query, "$level writes");
	like($answers->{create_as}, qr/23505.*40001.*23503; DELETE: 40001; UPDATE: 40001/, "$level: heap has errors to raise");
}
$answers = is_like_heap($committed, \&reads_query, 'a new snapshot reads');
like($answers->{create_as}, qr/\ASeq Scan: 300 /, 'it sees the load');
is_like_heap($committed, \&writes_query, 'a new snapshot writes');
$committed->quit;

# The way back to heap waits for the snapshots, and vacuum then removes the stamp (B5).
sub stamp_on
{
	my ($server, $table) = @_;

	return $server->safe_psql('postgres', "SELECT prune_xid FROM page_header(get_raw_page('$table', 'vm', 0))");
}

like(($node->psql('postgres', "SET lock_timeout = '50ms'; SELECT thermos_revert('thermos.copy')"))[2],
	qr/cannot revert "copy" while a snapshot is older than its load/, 'a revert does not show the rows early');
$_->quit for values %old;
wait_until($node, q{SELECT count(backend_xmin) = 1 FROM pg_stat_activity});
$on_standby->quit;

# Nothing else happens here that could cancel the standby's snapshot.
$standby->append_conf('postgresql.conf', 'max_standby_streaming_delay = 0');
$standby->reload;
$node->wait_for_catchup($standby);
$on_standby = snapshot_on($standby, 'REPEATABLE READ');
my $replay = "SELECT pg_logical_emit_message(true, 'flush', '')";
my $snapshots = 'SELECT count(backend_xmin) - 1 FROM pg_stat_activity';

sql('CREATE TABLE plain USING thermos AS SELECT generate_series(1, 1000)');
$node->wait_for_catchup($standby);
isnt(stamp_on($standby, 'plain'), 0, 'a loaded table has a stamp');
is($standby->safe_psql('postgres', $snapshots), 1, 'the load cancels no snapshot');
sql("VACUUM plain; $replay");
is(stamp_on($node, 'plain'), 0, 'vacuum removes a stamp that everybody on the primary sees');
$node->wait_for_catchup($standby);
is(stamp_on($standby, 'plain'), 0, 'on the standby too');
is($standby->safe_psql('postgres', $snapshots), 0, q{having cancelled its older snapshot, as heap's vacuum would});
sql(q{SELECT thermos_revert('thermos.copy')});
is(stamp_on($node, 'thermos.copy'), 0, 'a revert leaves none');

done_testing();
