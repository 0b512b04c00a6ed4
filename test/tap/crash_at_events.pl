# A crash between any two steps of an update, a load, a vacuum or the settle worker
# leaves the tables sound, and the same work can then be done to its end.
use strict;
use warnings FATAL => 'all';

use Crashes qw(:all);
use Test::More;
use ThermosTest qw(:all);
use TwinWorkload;

plan skip_all => 'runs only with THERMOS_FULL' if !$ENV{THERMOS_FULL};

# The settle worker's cases come last, and turn it on: its snapshot could keep a vacuum
# from reaching an event.
my @settle_events = qw(settle-before-pages settle-after-page);
my $node = new_node(
	'main',
	preload => 1,
	conf => [
		crash_conf(), 'wal_level = replica', 'thermos.settle = off', 'thermos.settle_delay = 50ms',
		q{thermos.stop_at = '} . join(q{,}, @settle_events) . q{'}
	]);
my $workload = TwinWorkload->new($node);

sub in_transaction
{
	my @statements = @_;

	return join "\n", 'BEGIN;', (map { /\n/ ? $_ : TwinWorkload::on_twins("$_;") } @statements), 'COMMIT;';
}

my $update = in_transaction('UPDATE updated@ SET a = 999 - a, b = (b + 1) % 5 WHERE id % 9 = 0');
my $suspects_and_dead = 'VACUUM updated;' . $update
  . in_transaction('DELETE FROM updated@ WHERE id IN (SELECT id FROM updated@ ORDER BY 1 LIMIT 2)');
my $empty = in_transaction('DELETE FROM appended@');
my $insert = in_transaction(q{INSERT INTO appended@ SELECT 0, i, repeat('s', 100) FROM generate_series(1, 500) i});
my $reload = in_transaction('TRUNCATE reloaded@', TwinWorkload::copy_into('reloaded', 0, 300, 5000));
my $refresh = in_transaction('REFRESH MATERIALIZED VIEW copied@');
my $vacuum = 'VACUUM (INDEX_CLEANUP on) updated';

# The event, what makes it certain to be reached, and the work that reaches it.
my @cases = (
	(map { [ "update-$_", 'VACUUM updated', $update ] } qw(before-heap after-heap after-marks after-index)),
	[ 'load-extended', "$empty VACUUM appended", $insert ],
	[ 'load-in-indexes', "$empty VACUUM appended", $insert ],
	[ 'load-before-map', 'SELECT', $reload ],
	[ 'load-after-map', 'SELECT', $refresh ],
	(
		map { [ $_, $suspects_and_dead, $vacuum ] }
		  qw(vacuum-in-scan vacuum-after-scan stale-before-delete sweep-after-leaf
		  vacuum-after-indexes vacuum-in-finish)),
	[ 'vacuum-before-truncate', "$empty $insert $empty", 'VACUUM appended' ],
	(map { [ $_, "$empty VACUUM appended", "SET thermos.settle = on; $insert" ] } @settle_events));

# What the stopped process has done so far reaches the disk in one of two ways.
my %written_by = (
	'the WAL' => q{SELECT pg_logical_emit_message(true, 'flush', '')},
	'a checkpoint' => 'CHECKPOINT');

sub crash_at
{
	my ($case, $medium) = @_;
	my ($event, $preparation, $work) = @{$case};

	$node->safe_psql('postgres', $preparation);
	my $hold = hold_event($node, $event);
	my $victim = new_session($node, $event);
	start_query($victim, $work);
	my $pid = wait_at_event($hold);
	$hold->{session}->query_safe($written_by{$medium});

	kill_process($node, $pid)->();
	$_->{run}->kill_kill for $victim, $hold->{session};
	$workload->is_intact($node, "at $event, written by $medium");

	# What the settle worker has forgotten is left to vacuum.
	$node->safe_psql('postgres', $event =~ /^settle/ ? 'VACUUM appended' : $work);
	return;
}

for my $i (0 .. $#cases)
{
	crash_at($cases[$i], 'the WAL');
	crash_at($cases[$i], 'a checkpoint') if $ENV{THERMOS_SOAK} || $i % 4 == 1;
}

$node->safe_psql('postgres', 'VACUUM (INDEX_CLEANUP on) updated');
$workload->is_intact($node, 'when all the work is done');

done_testing();
