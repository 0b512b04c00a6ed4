# Compares what the planner and autovacuum believe of a thermos table with what they believe
# of its heap twin.  The figures come from figures() in include/differential_ddl.sql.
#
# Each function takes a twin session and a table, dies of a difference, and returns how many
# of the table's leaves it could compare.  All sessions must have reported their counts.
package TwinFigures;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use List::Util qw(max);
use TwinServers qw(ask_both);

our @EXPORT_OK = qw(compare_need_of_vacuum compare_after_vacuum);

# For each leaf, a pair of hashes: heap's figures and thermos's.
sub _figures
{
	my ($twin, $table) = @_;
	my ($heap, $thermos) = map { [ $_->{gist} =~ /^(table .*)/mg ] } ask_both($twin, "SELECT figures('$table')");

	die "the servers give figures for different tables\n" if @{$heap} != @{$thermos};
	return map { [ { split / /, $heap->[$_] }, { split / /, $thermos->[$_] } ] } 0 .. $#{$heap};
}

sub _differ
{
	my ($complaint, @pair) = @_;
	my ($heap, $thermos) = map {
		my $figures = $_;
		join ', ', map { "$_ $figures->{$_}" } sort keys %{$figures};
	} @pair;

	die "$complaint\n-- heap: $heap\n-- thermos: $thermos\n";
}

# The dead rows that bring autovacuum, at its default settings.
sub _threshold
{
	my ($figures) = @_;
	return 50 + 0.2 * max($figures->{reltuples}, 0);
}

# The two count dead rows in different ways, and thermos also removes entries without vacuum.
# But a vacuum that is long overdue on heap, and that thermos's indexes need as much, must be due.
sub compare_need_of_vacuum
{
	my ($twin, $table) = @_;
	my $compared = 0;

	for my $pair (_figures($twin, $table))
	{
		my ($heap, $thermos) = @{$pair};
		my $overdue = 2 * max(map { _threshold($_) } $heap, $thermos);

		# thermos_revert has vacuumed on one side only.
		next if $heap->{vacuums} != $thermos->{vacuums};

		# Inserts count even if they fail, and a load that fails need not have got as far as heap's.
		_differ('inserts do not bring vacuum as on heap', @{$pair})
		  if $heap->{n_tup_ins} == $thermos->{n_tup_ins}
		  && $thermos->{n_ins_since_vacuum} < $heap->{n_ins_since_vacuum};

		next if $heap->{n_dead_tup} < $overdue || $thermos->{entries} - $thermos->{rows} < $overdue;
		_differ('vacuum is not due', @{$pair}) if $thermos->{n_dead_tup} <= _threshold($thermos);
		$compared++;
	}
	return $compared;
}

# After a vacuum that no snapshot held back.  Both guess at the pages that it skips, and their
# rows lie differently, so thermos's estimates may be somewhat further out than heap's.
sub compare_after_vacuum
{
	my ($twin, $table) = @_;
	my @pairs = _figures($twin, $table);

	for my $pair (@pairs)
	{
		my ($heap, $thermos) = @{$pair};

		for my $estimate (qw(reltuples n_live_tup planned))
		{
			my ($heap_error, $error) = map { abs($_->{$estimate} - $_->{rows}) } $heap, $thermos;

			_differ("$estimate is worse than heap's", @{$pair}) if $error > $heap_error + 0.1 * $heap->{rows} + 10;
		}
		_differ('vacuum is still due', @{$pair}) if $thermos->{n_dead_tup} > _threshold($thermos);
	}
	return scalar @pairs;
}

1;
