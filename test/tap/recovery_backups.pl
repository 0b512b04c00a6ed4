# Backups taken beside writers recover to a named point, and combine with
# incremental ones where the version has those.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);
use TwinWorkload;

my $main = new_node(
	'main',
	preload => 1,
	allows_streaming => 1,
	has_archiving => 1,
	extra => ['--wal-segsize=1'],
	conf => [ 'wal_log_hints = off', 'shared_buffers = 8MB' ]);
my $has_incremental = $main->pg_version->major >= 17;

if ($has_incremental)
{
	$main->append_conf('postgresql.conf', 'summarize_wal = on');
	$main->restart;
}
my $workload = TwinWorkload->new($main);

# The server merges WAL summaries in directory order, so an incremental backup can lose the
# blocks of any table, heap's too, that vacuum truncated and that then grew again.
$main->safe_psql('postgres',
	TwinWorkload::on_twins("ALTER TABLE $_\@ SET (vacuum_truncate = off, toast.vacuum_truncate = off);"))
  for $has_incremental ? qw(updated appended reloaded) : ();

sub back_up_beside_writers
{
	my ($name, @options) = @_;

	$workload->start($main, 40);
	$main->backup($name, backup_options => \@options);
	return $workload->finish;
}

back_up_beside_writers('full');
if ($has_incremental)
{
	my $backups = $main->backup_dir;

	back_up_beside_writers('changes', "--incremental=$backups/full/backup_manifest");
	ok((grep { -s } glob "$backups/changes/base/*/INCREMENTAL.*") > 0, 'the backup is incremental');
	system_or_bail(qw(pg_combinebackup --no-sync -o), map { "$backups/$_" } qw(combined full changes));
}

# The point falls inside a WARM update, which commits after it.
$workload->run($main, 20);
my $then = $workload->copy;
my $session = new_session($main);
$session->query_safe('BEGIN; UPDATE updated SET a = a + 1 WHERE id % 5 = 0');
$main->safe_psql('postgres', q{SELECT pg_create_restore_point('then')});
$session->query_safe('COMMIT');
$session->quit;
$main->safe_psql('postgres', 'SELECT pg_switch_wal()');
$main->stop;

for my $backup ('full', $has_incremental ? 'combined' : ())
{
	my $restored = PostgreSQL::Test::Cluster->new($backup);
	my $resumed = $then->copy;

	$restored->init_from_backup($main, $backup, has_restoring => 1, standby => 0);
	$restored->append_conf('postgresql.conf',
		"archive_mode = off\nrecovery_target_name = 'then'\nrecovery_target_action = promote");
	$restored->start;
	wait_until($restored, 'SELECT NOT pg_is_in_recovery()');
	$resumed->is_intact($restored, "the $backup backup, recovered to the point");
	$resumed->run($restored, 10);
	$resumed->is_intact($restored, 'and after more work');
	$restored->stop;
}

done_testing();
