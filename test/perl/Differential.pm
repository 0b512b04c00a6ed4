# What the differential tests share: the server of include/differential.sql, the
# seeds, and the final reckoning.
#
#   THERMOS_SEED   the first seed, 1 by default; a soak takes one from the clock
#   THERMOS_SEEDS  how many to run; 50 in a soak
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
			'log_min_error_statement = panic' ]);

	include_sql($node, 'differential.sql');
	return $node;
}

sub seeds
{
	my $first = $ENV{THERMOS_SEED} // ($ENV{THERMOS_SOAK} ? time % 1_000_000 * 1000 : 1);
	my $count = $ENV{THERMOS_SEEDS} // ($ENV{THERMOS_SOAK} ? 50 : $ENV{THERMOS_FULL} ? 2 : 1);

	return $first .. $first + $count - 1;
}

# Tests, with nobody else at work, that t equals its twin before and after vacuum, and
# that vacuum leaves nothing to suspect.
sub is_like_its_twin
{
	my ($node, $name) = @_;

	while (my $repair = $node->safe_psql('postgres', 'SELECT repair()'))
	{
		$node->safe_psql('postgres', $repair);
	}
	is_sound($node, 't', "$name: the table is sound");
	my (undef, $output, $errors) = $node->psql('postgres', <<'SQL');
SELECT FROM compare_everything();
VACUUM (INDEX_CLEANUP on) t;
SELECT FROM compare_everything();
SELECT count(handle) - count(DISTINCT lower(handle)),
       count(*) FILTER (WHERE live) - count(DISTINCT code) FILTER (WHERE live)
FROM twin;
SQL
	return is("$output$errors", '0|0', "$name: it has its twin's rows, and no duplicates");
}

# One test: the run was no idle one.
sub did_much
{
	my ($node) = @_;
	my $counts = $node->safe_psql('postgres', <<'SQL');
SELECT warm_updates, hot_updates, ordinary_updates, stale_entries_met, stale_entries_removed,
       chains_certified
FROM pg_stat_thermos WHERE relname = 't'
SQL

	return like($counts, qr/\A(?:[1-9]\d*[|]){5}[1-9]\d*\z/,
		"WARM, HOT and other updates, stale entries met and removed, chains certified: $counts");
}

1;
