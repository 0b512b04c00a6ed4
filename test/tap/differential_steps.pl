# Sessions take turns, in a seeded order, at random work on a table and its heap twin.
#
# A turn lasts until the statement ends or waits: for a lock, for a pin, or at a stop
# event.  The others then go on, and may cancel it.  So a seed mostly repeats its run,
# and reaches orders of events that free-running sessions would hardly ever meet.
use strict;
use warnings FATAL => 'all';

use Differential qw(new_differential_node seeds is_like_its_twin did_much);
use List::Util qw(all);
use Test::More;
use ThermosTest qw(:all);
use Time::HiRes qw(time usleep);

my $TURNS = 170;
my %EVENTS_OF = (
	writer => [qw(update-before-heap update-before-heap update-after-heap update-after-marks update-after-index)],
	reader => [qw(scan-before-fetch stale-before-delete stale-before-delete check-after-indexes check-after-leaf)],
	janitor => [
		qw(vacuum-in-scan vacuum-after-scan sweep-after-leaf sweep-after-verdicts stale-before-delete
		  stale-before-delete vacuum-after-indexes vacuum-in-finish vacuum-before-truncate)]);

# Serialization failure, deadlock and cancel.
my $HARMLESS_ERROR = qr/ERROR:  (?:40001|40P01|57014):/;

my $node = new_differential_node();
my $referee = new_session($node);
my (@players, @failures);
my %times = (chores => 0, waited => 0, cancelled => 0);

# Old snapshots keep vacuum from its work, so only every other episode has them, and rebuilds.
my $only_vacuum;

sub one_of
{
	my @choices = @_;
	return $choices[ rand @choices ];
}

sub some_seed { return int rand 2**31 }

sub new_player
{
	my ($role) = @_;
	my $session = new_session($node);
	my $pid = $session->query_safe("\\set VERBOSITY verbose\nSELECT pg_backend_pid()");

	return { role => $role, session => $session, pid => $pid };
}

sub send_statement
{
	my ($player, $sql) = @_;

	note "$player->{role} $player->{pid}: $sql";
	$player->{session}{stdin} .= "$sql\n;\n\\echo =done=\n\\warn =done=\n";
	$player->{session}{timeout}->start;
	$player->{busy} = $sql;
	return;
}

sub has_finished
{
	my ($player) = @_;
	my $session = $player->{session};

	return 1 if !$player->{busy};
	$session->{timeout}->start;
	$session->{run}->pump_nb;
	return 0 if !all { /=done=\n/ } $session->{stdout}, $session->{stderr};

	my @complaints = grep { /\b(?:ERROR|WARNING|FATAL|PANIC):|\berror:/ } split /\n/, $session->{stderr};
	push @failures, "$player->{busy}\n$session->{stderr}" if grep { !/$HARMLESS_ERROR/ } @complaints;
	$player->{failed} = @complaints;
	$player->{busy} = undef;
	$times{chores}++ if $player->{role} eq 'janitor';
	$session->{stdout} = $session->{stderr} = q{};
	return 1;
}

sub waiting_pids
{
	return split /\n/, $referee->query_safe(<<'SQL');
SELECT coalesce(leader_pid, pid) FROM pg_stat_activity
WHERE wait_event IN ('BufferPin', 'VacuumTruncate') OR (wait_event_type = 'Lock' AND pg_blocking_pids(pid) <> '{}')
SQL
}

# Waits until nobody is running.
sub settle
{
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;    ## no critic (ProhibitPackageVars)

	for (my $round = 0;; $round++)
	{
		my @busy = grep { !has_finished($_) } @players;

		last if !@busy || @failures;
		if ($round % 8 == 3)
		{
			my %waits = map { $_ => 1 } waiting_pids();
			last if all { $waits{ $_->{pid} } } @busy;
		}
		BAIL_OUT("stuck in: $busy[0]{busy}") if time > $deadline;
		usleep(300);
	}
	return;
}

sub hold_events
{
	my @events = @_;
	return $referee->query_safe(join q{}, map { "SELECT pg_advisory_lock(hashtext('$_'));" } @events);
}

# Lets whoever has stopped at the event go as far as they can, or to its next occurrence.
sub pass_event
{
	my ($event, $once) = @_;

	$referee->query_safe("SELECT pg_advisory_unlock(hashtext('$event'))");
	settle() if !$once;
	hold_events($event);
	return;
}

sub stopping_at
{
	my ($player, $chance, $sql) = @_;

	$player->{event} = rand() < $chance ? one_of(@{ $EVENTS_OF{ $player->{role} } }) : q{};
	return "SET thermos.stop_at = '$player->{event}'; $sql";
}

sub next_act
{
	my ($player) = @_;
	my $may_write = $player->{role} eq 'writer' ? 'true' : 'false';

	return stopping_at($player, 0.25, 'SELECT act(' . some_seed() . ", $may_write)");
}

# A reader often takes a snapshot or starts a scan, and dozes until a chore is done.
sub begin_transaction
{
	my ($player) = @_;
	my @levels = ('REPEATABLE READ', 'SERIALIZABLE');
	my $dozes = $player->{role} eq 'reader' && rand() < 0.7;
	my $first = 'SELECT setseed(' . rand() . ')';

	push @levels, ('READ COMMITTED') x 3 if $player->{role} eq 'writer';
	$player->{turns_left} = int rand 2;
	$player->{dozes} = $dozes ? 8 : 0;
	$player->{must_look} = $dozes;
	$player->{chores_seen} = $times{chores};
	$player->{has_savepoint} = 0;
	$first .= q{, start_cursor(some_query(), one_of('index', some_plan()))} if $dozes && $only_vacuum;
	$player->{event} = q{};
	return 'RESET thermos.stop_at; BEGIN ISOLATION LEVEL ' . one_of(@levels) . "; $first";
}

sub next_in_transaction
{
	my ($player) = @_;
	my $dice = rand 20;

	if (!defined $player->{turns_left})
	{
		return $player->{role} eq 'writer' && $dice < 14 ? next_act($player) : begin_transaction($player);
	}
	return q{} if $player->{dozes}-- > 0 && $times{chores} < $player->{chores_seen} + 2;
	$player->{dozes} = 0;
	return 'SELECT finish_cursor(), compare_each_index()' if delete $player->{must_look} && !$player->{failed};
	if ($player->{failed} && $player->{has_savepoint} && $dice < 10)
	{
		return 'ROLLBACK TO s; CLOSE ALL';
	}
	if ($player->{failed} || $player->{turns_left}-- < 0)
	{
		$player->{turns_left} = undef;
		return $dice < 5 || $player->{failed} ? 'ROLLBACK' : 'SELECT finish_cursor(); COMMIT';
	}
	if ($dice < 2)
	{
		return $player->{has_savepoint}++ && $dice < 1.5 ? 'ROLLBACK TO s' : 'SAVEPOINT s';
	}
	return next_act($player);
}

sub next_chore
{
	my ($player) = @_;

	return stopping_at($player, 0.5, 'SELECT some_chore(' . some_seed() . ", '$only_vacuum') \\gexec");
}

sub take_turn
{
	my ($player) = @_;
	my $dice = rand 20;

	if (!$player->{busy})
	{
		my $sql = $player->{role} eq 'janitor' ? next_chore($player) : next_in_transaction($player);

		send_statement($player, $sql) if $sql ne q{};
		return;
	}
	$times{waited}++;
	if ($dice < 0.7)
	{
		$times{cancelled}++;
		$referee->query_safe("SELECT pg_cancel_backend($player->{pid})");
	}
	elsif ($player->{event} && $dice < 10)
	{
		pass_event($player->{event}, $dice < 3);
	}
	return;
}

sub wind_up
{
	$referee->query_safe('SELECT pg_advisory_unlock_all()');
	while (!@failures && grep { $_->{busy} || defined $_->{turns_left} } @players)
	{
		for my $player (grep { !$_->{busy} && defined $_->{turns_left} } @players)
		{
			$player->{turns_left} = undef;
			send_statement($player, 'COMMIT');
		}
		settle();
	}
	return;
}

sub play
{
	my ($seed) = @_;
	my %events = map { $_ => 1 } map { @{$_} } values %EVENTS_OF;

	srand $seed;
	$only_vacuum = $seed % 2;
	$referee->query_safe("CALL begin_episode($seed)");
	hold_events(sort keys %events);
	for (1 .. $TURNS)
	{
		take_turn(one_of(@players));
		settle();
		last if @failures;
	}
	wind_up();
	return;
}

@players = map { new_player($_) } qw(writer writer writer reader reader janitor);
for my $seed (seeds())
{
	play($seed);
	is(join("\n", @failures), q{}, "seed $seed: no difference from heap") or BAIL_OUT("seed $seed");
	is_like_its_twin($referee, "seed $seed");
}
$_->quit for $referee, map { $_->{session} } @players;

ok($times{waited} > 20,
	"$times{waited} turns found their session waiting, and $times{cancelled} cancelled it");
did_much($node);
done_testing;
