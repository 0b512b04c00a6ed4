# pg_rewind undoes all that a former primary did to its tables after the fork.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);
use TwinWorkload;

plan skip_all => 'runs only with THERMOS_FULL' if !$ENV{THERMOS_FULL};

my $former = new_node('former', preload => 1, allows_streaming => 1, conf => ['shared_buffers = 8MB']);
my $successor = new_standby($former, 'successor');
my $workload = TwinWorkload->new($former);

$workload->run($former, 30);
$former->wait_for_catchup($successor);
$successor->promote;

# The last vacuum certifies chains that stay suspect on the successor.
$workload->copy->run($former, 30);
$former->safe_psql('postgres', 'VACUUM (FREEZE, INDEX_CLEANUP on)');
$former->stop;
$workload->run($successor, 10);
$successor->safe_psql('postgres', 'CHECKPOINT');

command_checks_all(
	[ qw(pg_rewind --no-sync -D), $former->data_dir, '--source-server', $successor->connstr('postgres') ],
	0, [], [qr/rewinding from last common checkpoint/], 'pg_rewind');
$former->append_conf('postgresql.conf', 'port = ' . $former->port);
$former->enable_streaming($successor);
$former->start;

$workload->run($successor, 10);
$successor->wait_for_catchup($former);
$workload->is_intact($former, 'the former primary follows its successor');

done_testing();
