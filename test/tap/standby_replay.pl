# A standby builds the primary's pages, answers by every plan while it replays, and
# carries on from a crash and from a promotion.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);
use TwinWorkload;

my $transactions = $ENV{THERMOS_SOAK} ? 3000 : $ENV{THERMOS_FULL} ? 120 : 40;
my $primary = new_node(
	'primary',
	preload => 1,
	allows_streaming => 1,
	conf => [ 'wal_consistency_checking = all', 'wal_log_hints = off', 'shared_buffers = 8MB' ]);

# Replay waits for each query that it would otherwise cancel.
my $standby = new_standby($primary, 'standby', conf => ['max_standby_streaming_delay = -1']);
my $workload = TwinWorkload->new($primary);

$primary->wait_for_catchup($standby);
my $reader = new_session($standby);

$workload->start($primary, $transactions);
subtest 'during replay' => sub {
	do
	{
		$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ');
		TwinWorkload::indexes_match_twin($reader);
		$reader->query_safe('COMMIT');
	} while ($workload->is_running);
};
$workload->finish;
$reader->quit;

$primary->wait_for_catchup($standby);
$workload->is_intact($standby, 'caught up');
is( $primary->safe_psql(
		'postgres',
		'SELECT sum(warm_updates) > 0, sum(pages_born_frozen) > 0 FROM pg_stat_thermos'),
	't|t',
	'there were WARM updates and frozen loads to replay');

# With fewer pages, each would get a record that sets its flag anyway.
$primary->safe_psql('postgres', 'CREATE TABLE loaded USING thermos AS SELECT generate_series(1, 226 * 130) AS n');
$primary->wait_for_catchup($standby);
is( $standby->safe_psql(
		'postgres', q{SELECT count(*) FROM pg_visibility('loaded') WHERE all_frozen AND pd_all_visible}),
	130,
	'the pages of a frozen load are all-visible, as the map says');

$workload->start($primary, 40);
$workload->wait_for_commits(20);
$standby->stop('immediate');
$workload->finish;
$standby->start;
$primary->wait_for_catchup($standby);
$workload->is_intact($standby, 'after a crash in mid-replay');

# From here on the standby has each commit before it is acknowledged.
$primary->append_conf('postgresql.conf', q{synchronous_standby_names = '*'});
$primary->reload;
wait_until($primary, q{SELECT count(*) = 1 FROM pg_stat_replication WHERE sync_state = 'sync'});
$primary->safe_psql('postgres', 'CHECKPOINT');

$workload->start($primary, 40);
$workload->wait_for_commits(20);
$primary->stop('immediate');
$workload->finish(crashed => 1);
$standby->promote;
$workload->is_intact($standby, 'promoted after the primary crashed');

$workload->run($standby, 20);
$workload->is_intact($standby, 'after work of its own');
unlike(slurp_file($standby->logfile), qr/inconsistent page|\bPANIC:/, 'replay built the same pages');

done_testing();
