# pg_upgrade from 15 to 18 keeps suspect and certified chains and frozen loads, and
# the extension in any version and schema.
use strict;
use warnings FATAL => 'all';

use File::Basename qw(dirname);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);
use TwinWorkload;

my ($version) = run_command([ 'pg_config', '--version' ]);
plan skip_all => 'runs under 15, with 18 at hand' if $version !~ / 15\./ || !$ENV{THERMOS_BINDIR_18};

my @initdb = qw(--no-locale --encoding=UTF8 --data-checksums);
my $old = new_node('old', extra => \@initdb);
my $workload = TwinWorkload->new($old);

$workload->run($old, 30);
$old->safe_psql('postgres', TwinWorkload::on_twins(<<'SQL'));
UPDATE updated@ SET a = 999 - a WHERE id % 5 = 0;
VACUUM (INDEX_CLEANUP on) updated@;
UPDATE updated@ SET a = 999 - a WHERE id % 7 = 0;
BEGIN; UPDATE updated@ SET b = b + 1 WHERE id % 11 = 0; ROLLBACK;
SQL

# Are there suspect versions, and certified ones?
sub marks
{
	my ($node) = @_;

	return $node->safe_psql('postgres', <<'SQL');
SELECT bool_or(t_infomask2 & 2048 <> 0), bool_or(t_infomask2 & 4096 <> 0)
FROM generate_series(0, pg_relation_size('updated') / 8192 - 1) b,
	heap_page_items(get_raw_page('updated', b))
SQL
}

# In one database the extension has moved to pg_catalog, and in one it awaits its update.
for my $database (qw(moved outdated))
{
	my $version = $database eq 'outdated' ? q{VERSION '0.1'} : q{};

	$old->safe_psql('postgres', "CREATE DATABASE $database");
	$old->safe_psql($database, "CREATE EXTENSION thermos $version; CREATE SCHEMA billing;"
		  . 'CREATE TABLE billing.invoice USING thermos AS SELECT 1');
}
$old->safe_psql('moved', 'DROP SCHEMA public CASCADE; CREATE SCHEMA public');

is(marks($old), 't|t', 'the old server has both marks');
my $contents = TwinWorkload::contents($old, TwinWorkload::TABLES);
$old->stop;

chdir $PostgreSQL::Test::Utils::tmp_check or die "could not change directory: $!";

# Links come last, since they use the old cluster up.
for my $mode (qw(copy link))
{
	my $new = PostgreSQL::Test::Cluster->new($mode, install_path => dirname($ENV{THERMOS_BINDIR_18}));
	my $resumed = $workload->copy;

	$new->init(extra => \@initdb);
	$new->append_conf('postgresql.conf', 'autovacuum = off');
	command_ok(
		[
			"$ENV{THERMOS_BINDIR_18}/pg_upgrade", "--$mode", '--no-sync',
			'--old-bindir' => $ENV{THERMOS_BINDIR_15},
			'--old-datadir' => $old->data_dir,
			'--old-port' => $old->port,
			'--new-datadir' => $new->data_dir,
			'--new-port' => $new->port,
			'--socketdir' => $new->host
		],
		"pg_upgrade --$mode");
	$new->start;

	is(marks($new), 't|t', 'the marks are still there');
	is(TwinWorkload::contents($new, TwinWorkload::TABLES), $contents, 'and the rows');
	$resumed->is_intact($new, 'the upgraded tables are intact');
	$resumed->run($new, 20);
	$new->safe_psql('postgres', 'VACUUM (FREEZE, INDEX_CLEANUP on) updated');
	is(marks($new), 'f|t', 'the new server certifies every chain');
	$resumed->is_intact($new, 'and leaves them intact');

	$new->safe_psql('outdated', 'ALTER EXTENSION thermos UPDATE');
	$new->safe_psql('moved', 'ALTER EXTENSION thermos SET SCHEMA public');
	is($new->safe_psql($_, 'DROP SCHEMA public CASCADE; SELECT relname FROM pg_stat_thermos'),
		'invoice', "the table in database $_ outlives the extension's schema")
	  for qw(moved outdated);
	$new->stop;
}

done_testing();
