# What the differential tests share: the server of include/differential.sql, the
# seeds, and the final reckoning.
#
#   THERMOS_SEED   the first seed, 1 by default; a soak takes one from the clock
#   THERMOS_SEEDS  how many to run, an episode each; 500 in a soak
package Differential;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use Test::More;
use ThermosTest qw(:all);
use WarmTest qw(include_sql);

our @EXPORT_OK = qw(new_differential_node seeds is_like_its_twin did_much);

sub new_differential_node
{
	my $node = new_node(
		'differential',
		preload => 1,
		conf => [
			'deadlock_timeout = 20ms', 'jit = off',
			'shared_buffers = 16MB', 'max_parallel_workers_per_gather = 0',
			'log_min_error_statement = panic', 'thermos.hold_after_rows = 1' ]);

	include_sql($node, 'differential.sql');
	return $node;
}

# Takes how many to run if nothing else is asked for.
sub seeds
{
	my ($usual_count) = @_;
	my $first = $ENV{THERMOS_SEED} // ($ENV{THERMOS_SOAK} ? time % 1_000_000 * 1000 : 1);
	my $count = $ENV{THERMOS_SEEDS} // ($ENV{THERMOS_SOAK} ? 500 : $usual_count // 7);

	return $first .. $first + $count - 1;
}

# Two tests, in a session while nobody else is at work: t is sound, and has its twin's
# rows before and after vacuum.
sub is_like_its_twin
{
	my ($session, $name) = @_;

	while (my $repair = $session->query_safe('SELECT repair()'))
	{
		$session->query_safe($repair);
	}
	is_sound($session, 't', "$name: the table is sound");
	return is($session->query(<<'SQL') . $session->{stderr}, q{}, "$name: it has its twin's rows");
SELECT FROM compare_everything();
VACUUM (INDEX_CLEANUP on) t;
SELECT FROM compare_everything();
SQL
}

# One test: the run was no idle one.
sub did_much
{
	my ($node) = @_;
	my $counts = $node->safe_psql('postgres', <<'SQL');
SELECT warm_updates, hot_updates, ordinary_updates, stale_entries_met, stale_entries_removed,
       chains_certified, large_values_kept, entries_sorted
FROM pg_stat_thermos WHERE relname = 't'
SQL

	return like($counts, qr/\A(?:[1-9]\d*[|]){7}[1-9]\d*\z/,
		"WARM, HOT and other updates, stale entries met and removed, chains certified, values kept,"
		  . " entries sorted: $counts");
}

1;
