# Random DDL, loads and writes, on a server of thermos tables and on its heap twin.
#
# One session does the work: in transactions, savepoints, exception blocks, procedures that
# commit and prepared transactions, which it often rolls back.  Two keep old snapshots,
# and one vacuums in many rounds, stopping for writers.  Every answer and every error must
# be heap's, and the figures of the planner and of autovacuum about as good.
#
# Sessions take turns, so a seed repeats its run.  Whoever has to wait for a lock would wait
# for ever, and gets a timeout on both servers.
use strict;
use warnings FATAL => 'all';

use AlterForms qw(alter_forms);
use Differential qw(seeds);
use RandomDdl qw(:all);
use Test::More;
use ThermosTest qw(:all);
use Time::HiRes qw(usleep);
use TwinFigures qw(compare_need_of_vacuum compare_after_vacuum);
use TwinServers qw(:all);

my @ROOTS = qw(plain parted summary);
my @VACUUM_EVENTS =
  qw(vacuum-in-scan sweep-after-leaf stale-before-delete vacuum-after-indexes vacuum-in-finish);

# How likely each setting is to be on in a transaction.
my %IS_ON = (warm_updates => 0.95, batch_loads => 0.95, eager_freeze => 0.9, trust_index_functions => 0.5);

# A session that reported its counts in its own time would add them after a vacuum in some runs only.
my $FLUSH_STATISTICS = 'SELECT pg_stat_force_next_flush()';

# Both servers crash after so many seeds, and start with the next of these settings.
my $SEEDS_BETWEEN_CRASHES = 5;
my @SETUPS = (
	"shared_preload_libraries = 'thermos'\nwal_level = replica",
	"shared_preload_libraries = ''\nwal_level = minimal",
	"shared_preload_libraries = 'thermos'\nwal_level = logical");

# The settle worker is off, since its timing would make runs differ.
my $servers = new_twin_servers(
	'differential_ddl.sql',
	'jit = off', 'shared_buffers = 16MB', 'max_wal_senders = 0', 'max_prepared_transactions = 2',
	'max_parallel_workers_per_gather = 0', 'parallel_setup_cost = 0', 'parallel_tuple_cost = 0',
	'min_parallel_table_scan_size = 0', 'min_parallel_index_scan_size = 0', 'max_parallel_maintenance_workers = 0',
	'thermos.settle = off',
	'client_min_messages = warning', 'log_min_messages = log', 'log_min_error_statement = panic');
my $major = $servers->{heap}->pg_version->major;
my ($worker, $janitor, @readers, $referee, $setup, $has_prepared);
my %times = map { $_ => 0 }
  qw(rollbacks prepared old_reads stops overdue estimates warm_updates pages_born_frozen);

sub connect_all
{
	($worker, $janitor, @readers) = map { new_twin_session($servers, $_) } qw(worker janitor reader_1 reader_2);
	on_both($_, q{SET search_path = app, other_schema, public; SET lock_timeout = '5ms'})
	  for $worker, $janitor, @readers;
	$referee = new_session($servers->{thermos});
	return;
}

sub disconnect_all
{
	quit_twin_session($_) for $worker, $janitor, @readers;
	$referee->quit;
	return;
}

sub look
{
	my ($session, @tables) = @_;
	return on_both($session, join q{}, map { "CALL look('$_', " . int(rand 100) . ');' } @tables);
}

# Runs steps in the worker's transaction, up to the first that fails.  Returns whether none did.
sub run_steps
{
	my @steps = @_;

	for my $step (@steps)
	{
		if (!ref $step)
		{
			return 0 if on_both($worker, $step) =~ /ERROR/;
		}
		elsif ($step->{in} eq 'block')
		{
			return 0 if run_block('DO', as_plpgsql($step)) =~ /ERROR/;
		}
		else
		{
			on_both($worker, 'SAVEPOINT s');
			roll_back('TO s') if !run_steps(@{ $step->{steps} }) || $step->{undo};
			on_both($worker, 'RELEASE s');
		}
	}
	return 1;
}

sub roll_back
{
	my ($what) = @_;

	$times{rollbacks}++;
	return on_both($worker, "ROLLBACK $what");
}

# Runs PL/pgSQL by DO or by CALL.
sub run_block
{
	my ($how, $body) = @_;
	my $code = "\$body\$ BEGIN\n${body}END \$body\$";
	my $answer = on_both($worker,
		$how eq 'DO' ? "DO $code" : "CREATE OR REPLACE PROCEDURE work() LANGUAGE plpgsql AS $code; CALL work()");

	$times{rollbacks}++ if $answer =~ /ERROR|caught/ || $body =~ /ROLLBACK/;
	return $answer;
}

# A procedure of one or two transactions.
sub run_procedure
{
	my ($table, $make_steps) = @_;
	my $body = as_plpgsql($make_steps->($table));

	$body .= one_of("COMMIT;\n", "COMMIT;\n", "ROLLBACK;\n") . as_plpgsql($make_steps->($table))
	  if !moved_tables() && chance(0.3);
	return run_block(one_of(qw(DO CALL)), $body . one_of(q{}, ("COMMIT;\n") x 4, "ROLLBACK;\n"));
}

sub finish_prepared
{
	return if !$has_prepared;
	$has_prepared = 0;
	chance(0.6) ? on_both($worker, q{COMMIT PREPARED 'later'}) : roll_back(q{PREPARED 'later'});
	return on_both($worker, $FLUSH_STATISTICS);
}

# A serializable transaction is kept from others, since thermos may fail one that heap would not.
sub run_transaction
{
	my ($table, $make_steps, $may_prepare) = @_;
	my $prepares = $may_prepare && !$has_prepared && chance(0.2);
	my $level = one_of(('READ COMMITTED') x 4, 'REPEATABLE READ', $prepares || $has_prepared ? () : 'SERIALIZABLE');

	on_both($worker, "BEGIN ISOLATION LEVEL $level");
	return roll_back(q{}) if !run_steps($make_steps->($table)) || chance(0.25);
	if (on_both($worker, $prepares ? q{PREPARE TRANSACTION 'later'} : 'COMMIT') =~ /ERROR/)
	{
		$times{rollbacks}++;
	}
	elsif ($prepares)
	{
		$has_prepared = 1;
		$times{prepared}++;
		finish_prepared() if moved_tables() || chance(0.5);
	}
	return;
}

# Runs the steps that the function makes, in a procedure or from psql.
sub run_steps_somehow
{
	my ($table, $make_steps, $may_prepare) = @_;

	if (chance_of('procedures')) { run_procedure($table, $make_steps) }
	else                         { run_transaction($table, $make_steps, $may_prepare) }
	return on_both($worker, $FLUSH_STATISTICS);
}

# A rollback may have left entries that heap cannot cope with either; see moved_tables().
# With statistics, the planner would follow them while it looks for a column's least value.
sub mend_after_move
{
	my ($table) = @_;

	ask_both($worker, "BEGIN; DELETE FROM pg_statistic WHERE starelid = '$table'::regclass");
	on_both($worker, "CALL look('$table', 3, may_dangle => true); ROLLBACK");
	return on_both($worker, "CALL rebuild_indexes('$table')");
}

# One transaction of DDL, loads and writes, under random settings.
sub work
{
	my ($table) = @_;
	my $rollbacks = $times{rollbacks};
	my $plan = one_of(qw(any sequential index bitmap));

	on_both($worker, join q{}, "SELECT prefer('$plan');",
		map { "SET thermos.$_ = " . (chance($IS_ON{$_}) ? 'on;' : 'off;') } sort keys %IS_ON);
	run_steps_somehow($table, \&some_work, 1);
	if ($times{rollbacks} > $rollbacks)
	{
		mend_after_move($_) for moved_tables();
	}
	return look($worker, $table);
}

# A reader lets go of its locks after each turn, and keeps its snapshot.
sub read_with_old_snapshot
{
	my ($reader, $table) = @_;

	$times{old_reads}++;
	on_both($reader, 'SAVEPOINT turn' . (chance(0.03) ? '; SET LOCAL max_parallel_workers_per_gather = 1' : q{}));
	look($reader, chance(0.1) ? @ROOTS : one_of($table, root_of($table)));
	on_both($reader, some_write($table)) if chance(0.2);
	return on_both($reader, 'ROLLBACK TO turn; RELEASE turn');
}

sub take_snapshot
{
	my ($reader) = @_;

	return if $reader->{has_snapshot}++;
	return on_both($reader, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
}

sub drop_snapshot
{
	my ($reader) = @_;

	return if !delete $reader->{has_snapshot};
	return on_both($reader, "ROLLBACK; $FLUSH_STATISTICS");
}

sub end_other_transactions
{
	finish_prepared();
	drop_snapshot($_) for @readers;
	return;
}

# Waits until thermos's janitor has stopped at one of the events, and returns it; or has finished.
sub janitor_stop
{
	my @events = @_;
	my $query = "SELECT event FROM unnest('{" . join(q{,}, @events) . "}'::text[]) event"
	  . q{ JOIN pg_locks ON locktype = 'advisory' AND objid = hashtext(event)::oid AND NOT granted};

	while (!has_answered($janitor, 'thermos'))
	{
		my $event = $referee->query_safe($query);

		return $event if $event;
		usleep(500);
	}
	return;
}

# Vacuum stops at two events by turns.  The referee holds one while it lets go of the other, so
# vacuum cannot slip past.  Heap has no such events, and is vacuumed afterwards.
sub vacuum_beside_writers
{
	my ($table) = @_;
	my @events = ('vacuum-after-scan', one_of(@VACUUM_EVENTS));
	my $sql = "SET lock_timeout = 0; SET thermos.stop_at = '" . join(q{,}, @events) . q{'; }
	  . 'SET thermos.round_pages = ' . one_of(1, 3, 8) . '; ' . some_vacuum($table, 1)
	  . q{; SET lock_timeout = '5ms'; RESET thermos.stop_at; RESET thermos.round_pages};
	my $released;

	finish_prepared();
	$referee->query_safe(join q{}, map { "SELECT pg_advisory_lock(hashtext('$_'));" } @events);
	note "janitor, beside the next writes: $sql";
	send_to($janitor, 'thermos', $sql);
	for (1 .. 6)
	{
		my $event = janitor_stop(@events) or last;

		$times{stops}++;
		run_steps_somehow($table, \&some_writes, 0);
		$referee->query_safe(($released ? "SELECT pg_advisory_lock(hashtext('$released'));" : q{})
			. "SELECT pg_advisory_unlock(hashtext('$event'))");
		$released = $event;
	}
	$referee->query_safe('SELECT pg_advisory_unlock_all()');
	send_to($janitor, 'heap', $sql);
	require_same($sql, map { answer_of($janitor, $_) } qw(heap thermos));

	# New rows take the line pointers that vacuum has freed.
	run_steps_somehow($table, \&some_writes, 0);
	return look($worker, $table);
}

sub vacuum_alone
{
	my ($table) = @_;

	end_other_transactions();
	on_both($janitor, "ANALYZE $table") if chance(0.25);
	$times{overdue} += compare_need_of_vacuum($janitor, $table);
	on_both($janitor, "VACUUM $table");
	$times{estimates} += compare_after_vacuum($janitor, $table);
	return look($worker, $table);
}

sub chore
{
	my ($table) = @_;

	on_both($janitor, chance(0.3) ? some_vacuum($table, !$has_prepared) : some_chore($table));
	return look($worker, $table);
}

sub take_turn
{
	my ($kind) = @_;
	my $table = some_table();
	my %turns = (
		work => \&work,
		vacuum_beside_writers => \&vacuum_beside_writers,
		vacuum_alone => \&vacuum_alone,
		chore => \&chore);

	for my $reader (@readers)
	{
		drop_snapshot($reader) if chance(0.3);
		take_snapshot($reader) if chance_of('snapshots');
	}
	finish_prepared() if chance(0.5);
	$turns{$kind}->($table);
	read_with_old_snapshot($_, $table) for grep { $_->{has_snapshot} && chance(0.5) } @readers;
	return;
}

# One episode, which depends on none before it.
sub play
{
	my ($seed) = @_;

	note "seed $seed";
	on_both($worker, join q{}, q{SELECT prefer('any');}, map { "RESET thermos.$_;" } sort keys %IS_ON);
	die "the tables could not be made\n" if on_both($worker, begin_episode($seed, $major)) =~ /ERROR/;
	take_turn($_) for some_turns();
	end_other_transactions();
	look($worker, @ROOTS);
	on_both($worker, q{SELECT FROM pg_class, btrees(oid) index, bt_index_check(index, true)
		WHERE relnamespace = 'app'::regnamespace AND relkind IN ('r', 'm')});
	$times{$_} += $referee->query_safe("SELECT coalesce(sum($_), 0) FROM pg_stat_thermos")
	  for qw(warm_updates pages_born_frozen);
	return;
}

sub crash_and_start
{
	my ($next_setup) = @_;
	my $has_tables = defined $setup;

	$setup = $next_setup;
	disconnect_all();
	for my $node (@{$servers}{qw(heap thermos)})
	{
		$node->stop($has_tables ? 'immediate' : 'fast');
		$node->append_conf('postgresql.conf', $setup);
		$node->start;
	}
	connect_all();
	look($worker, @ROOTS) if $has_tables;
	return;
}

# One test, which ends the run if it fails: the sessions are then in no state to go on.
sub is_like_heap
{
	my ($code, $name) = @_;

	return is(eval { $code->(); q{} } // $@, q{}, $name) || BAIL_OUT($name);
}

# In the episodes, a form that could never succeed would go unnoticed.
sub try_every_form
{
	on_both($worker, begin_episode(0, $major));
	for my $form (alter_forms($major))
	{
		my $sql = join ";\n", 'BEGIN', alter_form_steps($form, 'plain'), 'ROLLBACK';

		die "this form fails: $sql\n" if on_both($worker, $sql) =~ /ERROR/;
	}
	return;
}

connect_all();
is_like_heap(\&try_every_form, 'every form of ALTER TABLE can succeed');
for my $seed (seeds($ENV{THERMOS_FULL} ? 18 : 9))
{
	my $wanted = $SETUPS[ $seed / $SEEDS_BETWEEN_CRASHES % @SETUPS ];

	is_like_heap(sub { crash_and_start($wanted) }, "before seed $seed: recovery gives heap's rows")
	  if $wanted ne ($setup // q{});
	is_like_heap(sub { play($seed) }, "seed $seed: no difference from heap");
}
disconnect_all();

SKIP:
{
	my $report = join ', ', map { "$_ $times{$_}" } sort keys %times;

	skip "a few seeds need not do everything: $report", 1 if defined $ENV{THERMOS_SEEDS} || !$ENV{THERMOS_FULL};
	ok(!(grep { $_ == 0 } values %times), "the run did everything: $report");
}
done_testing;
