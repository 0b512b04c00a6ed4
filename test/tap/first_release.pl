# What release 0.1 stored opens whole, and a program that follows its reference keeps
# working, both before and after ALTER EXTENSION thermos UPDATE.  The harness builds
# that release from git history; see scripts/harness/release.py.
use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use File::Basename qw(dirname);
use FreezeTest qw(unfrozen);
use IPC::Run;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::RecursiveCopy;
use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);
use TwinWorkload;

plan skip_all => $ENV{THERMOS_NO_RELEASE} // 'needs make test to build the release'
  if !$ENV{THERMOS_RELEASE_PREFIX};

my @twins = qw(marked created copied_in settled compacted interrupted);
my $node;

sub sql { my ($sql, $database) = @_; return $node->safe_psql($database // 'postgres', $sql); }
sub on_twins { my ($sql) = @_; return sql(TwinWorkload::on_twins($sql)); }

# Starts a server on a copy of a stopped one's files.
sub start_on_copy
{
	my ($original, $name, %options) = @_;
	my $copy = PostgreSQL::Test::Cluster->new($name, %options);

	PostgreSQL::Test::RecursiveCopy::copypath($original->data_dir, $copy->data_dir);
	chmod 0700, $copy->data_dir or croak "chmod: $!";
	$copy->append_conf('postgresql.conf', 'port = ' . $copy->port);
	$copy->start;
	return $copy;
}

sub run_reference_program
{
	my $script = dirname(__FILE__) . '/../include/reference_0_1.sql';

	IPC::Run::run([ qw(psql -XAtq -d), $node->connstr('postgres') ], '<', $script, '>&', \my $output);
	return $output;
}

# The values of the two mark bits that occur: 1 is suspect, 2 certified, 3 suspect in all.
sub marks
{
	return sql(<<'SQL');
SELECT string_agg(DISTINCT (t_infomask2 >> 11 & 3)::text, '')
FROM pg_visibility_map('marked'), heap_page_items(get_raw_page('marked', blkno))
SQL
}

sub has_refreeze_flag
{
	return sql(q{SELECT flags & 2 <> 0 FROM page_header(get_raw_page('interrupted', 'vm', 0))});
}

sub tables_match_twins
{
	my ($name) = @_;
	my $session = new_session($node);

	subtest $name => sub {
		is_sound($session, $_) for @twins;
		for my $query (
			(map { "SELECT count(*), sum(id), sum(a) FROM $_@ WHERE id > 0" } @twins),
			'SELECT count(*), sum(a) FROM marked@ WHERE a > 0',
			'SELECT count(*), sum(half(b)) FROM marked@ WHERE half(b) > 0',
			q{SELECT count(*), sum(c) FROM marked@ WHERE c > 0 AND doc @@ '$.open == true'})
		{
			is_by_every_plan($session, $query =~ s/\b@//r, $session->query_safe($query =~ s/\b@/_twin/r), $query);
		}
	};
	$session->quit;
	return;
}

sub dump_database
{
	my ($database) = @_;
	my $path = PostgreSQL::Test::Utils::tempdir . '/dump';

	system_or_bail(qw(pg_dump --no-sync -Fc -f), $path, $node->connstr($database));
	return $path;
}

sub restores
{
	my ($dump, $database, $name) = @_;

	sql("CREATE DATABASE $database");
	return command_ok([ qw(pg_restore --exit-on-error -d), $node->connstr($database), $dump ], $name);
}

# Every member of the extension, with its definition, privileges and comment.
sub installed_objects
{
	my ($database) = @_;

	return sql(<<'SQL', $database);
SELECT extversion, extrelocatable, pg_describe_object(classid, objid, 0), obj_description(objid),
	pg_get_functiondef(p.oid), p.proacl, pg_get_viewdef(c.oid), c.relacl, t.evtenabled, t.evttags
FROM pg_extension e
JOIN pg_depend ON (refclassid, refobjid, deptype) = (e.tableoid, e.oid, 'e')
LEFT JOIN pg_proc p ON (p.tableoid, p.oid) = (classid, objid)
LEFT JOIN pg_class c ON (c.tableoid, c.oid) = (classid, objid)
LEFT JOIN pg_event_trigger t ON (t.tableoid, t.oid) = (classid, objid)
WHERE extname = 'thermos' ORDER BY 3
SQL
}

# Pages stay in memory until a checkpoint, so that recovery has work to do.
my $empty = PostgreSQL::Test::Cluster->new('empty');
$empty->init(extra => [ $empty->pg_version >= 18 ? '--no-data-checksums' : () ]);
$empty->append_conf('postgresql.conf', <<'CONF');
shared_preload_libraries = 'thermos'
autovacuum = off
log_statement = none
wal_level = replica
shared_buffers = 32MB
bgwriter_lru_maxpages = 0
max_prepared_transactions = 3
thermos.settle = off
thermos.settle_delay = 0
CONF

# The release stores every kind of state, and crashes.

my $release = $node = start_on_copy($empty, 'release', install_path => $ENV{THERMOS_RELEASE_PREFIX});
sql(join q{}, map { "CREATE EXTENSION $_;" } qw(thermos amcheck pageinspect pg_visibility));
is(sql(q{SELECT max(version) FROM pg_available_extension_versions WHERE name = 'thermos'}),
	'0.1', 'this server has the release');

my $reference_output = run_reference_program();
is( join(q{ }, $reference_output =~ /ERROR: +(\w+)/g),
	'42501 42501 42501 42809 42809 0A000 55006 25006 25001 42501 42501 42501 42501',
	'it refuses only what its reference says');

# A dump names the extension's objects with their schema.
sql('CREATE DATABASE shop; CREATE ROLE monitor');
sql(<<'SQL', 'shop');
CREATE EXTENSION thermos;
CREATE SCHEMA billing;
CREATE TABLE billing.invoice USING thermos AS SELECT 1 AS id;
CREATE VIEW billing.watched AS SELECT relname, warm_updates FROM pg_stat_thermos;
GRANT EXECUTE ON FUNCTION pg_stat_thermos_reset() TO monitor;
SQL
my $released_dump = dump_database('shop');

my $workload = TwinWorkload->new($node);
$workload->run($node, 12);
sql('CREATE FUNCTION half(n int) RETURNS int IMMUTABLE PARALLEL SAFE RETURN n / 2');

# The release vets the jsonpath operator, so plain suspects have stale entries under it.
for my $twin ([ 'marked', 'thermos' ], [ 'marked_twin', 'heap' ])
{
	my ($table, $method) = @{$twin};

	sql(<<"SQL");
CREATE TABLE $table (id int PRIMARY KEY, a int, b int, c int, doc jsonb)
	USING $method WITH (fillfactor = 20);
CREATE INDEX ON $table (a);
CREATE INDEX ON $table (half(b));
CREATE INDEX ON $table (c) WHERE doc @@ '\$.open == true';
INSERT INTO $table SELECT g, g, g, g, '{"open": true}' FROM generate_series(1, 300) g;
SQL
}
on_twins(<<'SQL');
UPDATE marked@ SET a = a + 1000 WHERE id % 10 = 1;
VACUUM (INDEX_CLEANUP on) marked@;
UPDATE marked@ SET a = a + 1000, c = c + 1000 WHERE id % 10 = 2;
UPDATE marked@ SET doc = '{}' WHERE id % 10 = 3;
BEGIN; UPDATE marked@ SET a = a + 1000 WHERE id % 10 = 4; ROLLBACK;
SET thermos.trust_index_functions = on;
UPDATE marked@ SET b = b + 1000 WHERE id % 10 = 5;

CREATE TABLE created@ USING METHOD AS SELECT g AS id, g % 7 AS a FROM generate_series(1, 2000) g;
CREATE INDEX ON created@ (id);
CREATE TABLE settled@ (id int PRIMARY KEY, a int) USING METHOD;
CREATE TABLE compacted@ (LIKE settled@ INCLUDING ALL) USING METHOD;
CREATE TABLE interrupted@ (LIKE settled@ INCLUDING ALL) USING METHOD;
INSERT INTO compacted@ TABLE created@;
INSERT INTO interrupted@ TABLE created@;
SET thermos.settle = on;
INSERT INTO settled@ TABLE created@;
SET thermos.settle = off;
SQL
wait_until($node, q{SELECT pages_settled >= 8 FROM pg_stat_thermos WHERE relname = 'settled'});
$workload->run($node, 6);

# What follows is in the WAL alone.  Vacuum comes first, as prepared transactions hold it back.
sql('CHECKPOINT');
my $checkpoint = $node->lsn('insert');
sql('SET thermos.compact_freeze = on; VACUUM compacted');
my $hold = hold_event($node, 'vacuum-before-batch');
my $vacuum = new_session($node, 'vacuum-before-batch');
start_query($vacuum, 'SET thermos.compact_freeze = on; VACUUM interrupted');
wait_at_event($hold);

my $rows = join q{}, map { "$_\t$_\n" } 1 .. 2000;
on_twins("BEGIN; CREATE TABLE copied_in@ (id int PRIMARY KEY, a int) USING METHOD;\n"
	  . "COPY copied_in@ FROM STDIN;\n$rows\\.\nCOMMIT;");
on_twins(<<'SQL');
UPDATE marked@ SET a = a + 1000 WHERE id % 10 IN (2, 6);
UPDATE created@ SET a = -a WHERE id = 1;
SQL
for my $prepared ([ 'kept', 7 ], [ 'undone', 8 ])
{
	my ($name, $digit) = @{$prepared};
	my $work = TwinWorkload::on_twins("UPDATE marked@ SET a = a + 1000 WHERE id % 10 = $digit;"
		  . "CREATE TABLE $name@ USING METHOD AS TABLE created@;");

	sql("BEGIN; $work PREPARE TRANSACTION '$name'");
}

is(marks(), '0123', 'the release has left every mark');
is(has_refreeze_flag(), 't', 'a table with the refreeze flag');
is( sql(q{SELECT count(*) FROM pg_stat_thermos WHERE relname IN ('created', 'copied_in') AND pages_born_frozen > 0}),
	2, 'loads born frozen');
is( sql(q{SELECT (SELECT count(*) FROM bt_page_items('marked_half_idx', 1))}), 330, 'stale entries');
my ($records) = run_command([ 'pg_waldump', '-p', $node->data_dir . '/pg_wal', '-s', $checkpoint, '-r', 'custom128' ]);
like($records, qr/blkref #1/, 'and compact freeze records');
$node->stop('immediate');
$_->{run}->kill_kill for $vacuum, $hold->{session};

# Today's library takes over, twice from the same files.

for my $is_updated (0, 1)
{
	my $when = $is_updated ? 'after the update' : 'before the update';
	my $resumed = $workload->copy;

	$node = start_on_copy($release, "today$is_updated");
	if ($is_updated)
	{
		sql('ALTER EXTENSION thermos UPDATE', $_) for qw(postgres shop);
		sql('CREATE DATABASE fresh');
		sql('CREATE EXTENSION thermos', 'fresh');
		is(installed_objects('postgres'), installed_objects('fresh'), 'an updated extension is like a new one');

		# The compact records have been replayed, so the library need not be preloaded.
		$node->append_conf('postgresql.conf', q{shared_preload_libraries = ''});
		$node->restart;
	}

	is(marks(), '0123', "$when, the marks are there");
	is(has_refreeze_flag(), 't', 'and the refreeze flag');
	is(unfrozen($node, $_), '0|0|0', "$_ is frozen") for qw(compacted copied_in);
	tables_match_twins("$when, the tables read as their twins");
	$resumed->is_intact($node, 'and so do those of the random work');

	sql(q{COMMIT PREPARED 'kept'; ROLLBACK PREPARED 'undone'});
	is(sql('SELECT count(*) FROM (TABLE kept INTERSECT ALL TABLE kept_twin) r'), 2000, 'a prepared load commits');
	tables_match_twins('the prepared updates end as on heap');

	$resumed->run($node, 6);
	on_twins('UPDATE marked@ SET a = a - 1000, c = c - 1000 WHERE id % 20 = 2;');
	sql('VACUUM (INDEX_CLEANUP on) ' . join q{, }, @twins, 'updated');
	is(marks(), '02', 'vacuum certifies every chain');
	is(has_refreeze_flag(), 'f', 'and clears the refreeze flag');
	tables_match_twins('the tables are right after more work');
	$resumed->is_intact($node, 'all of them');

	# The release would have dropped billing.invoice.
	my (undef, undef, $messages) = $node->psql('shop', 'DROP SCHEMA public CASCADE');
	like($messages, $is_updated ? qr/has moved/ : qr/ERROR.*by cascade/, "$when, DROP SCHEMA public is made safe");
	is(sql('TABLE billing.invoice', 'shop'), 1, 'and the table survives');

	if ($is_updated)
	{
		$node->append_conf('postgresql.conf', q{shared_preload_libraries = 'thermos'});
		$node->restart;
	}
	is(run_reference_program(), $reference_output, "$when, the release's program gives its output");
	$node->stop if !$is_updated;
}

restores($released_dump, 'restored', q{the release's dump restores});
sql('DROP SCHEMA public CASCADE', 'restored');
restores(dump_database('restored'), 'moved', 'and so does one with the extension in pg_catalog');
is( sql(q{SELECT id, relname, has_function_privilege('monitor', 'pg_stat_thermos_reset()', 'EXECUTE')}
		  . ' FROM billing.invoice, billing.watched', 'moved'),
	'1|invoice|t',
	'with its table, view and grant');

done_testing();
