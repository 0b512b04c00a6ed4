# Two servers that get the same statements: on one every table is a thermos table, and on
# the other, the oracle, a heap table.  A twin session is a connection to each.
#
# The test's log has every statement, after its session's name, and what heap answered.
package TwinServers;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use Exporter qw(import);
use List::Util qw(all);
use Test::More;
use ThermosTest qw(:all);
use WarmTest qw(include_sql);

our @EXPORT_OK = qw(
  new_twin_servers new_twin_session quit_twin_session
  send_to has_answered answer_of require_same on_both ask_both);
our %EXPORT_TAGS = (all => \@EXPORT_OK);

my @SIDES = qw(heap thermos);

# Errors that a row raises.  Which of them a scan meets first depends on where the rows lie.
my $ROW_ERROR = qr/\b(?:2[123]\w{3}|40001|55P03)\b/;
my $SCANS_A_TABLE = qr/\b(?:UPDATE|DELETE|MERGE|ALTER|REFRESH)\b/;

# Takes a file of test/include, and lines for postgresql.conf.
sub new_twin_servers
{
	my ($include, @conf) = @_;
	my %servers;

	for my $side (@SIDES)
	{
		$servers{$side} = new_node($side, conf => \@conf);
		include_sql($servers{$side}, $include);
	}
	return \%servers;
}

sub new_twin_session
{
	my ($servers, $name) = @_;
	my %twin = (name => $name);

	for my $side (@SIDES)
	{
		$twin{$side} = new_session($servers->{$side});
		$twin{$side}->query_safe(
			"SET default_table_access_method = $side;\n\\set VERBOSITY verbose\n\\set QUIET off");
	}
	return \%twin;
}

sub quit_twin_session
{
	my ($twin) = @_;

	$twin->{$_}->quit for @SIDES;
	return;
}

# Sends SQL to one side, without waiting.
sub send_to
{
	my ($twin, $side, $sql) = @_;
	my $session = $twin->{$side};

	$sql =~ s/ACCESS METHOD \Kthermos/$side/g;
	$session->{stdin} .= "$sql\n;\n\\echo =done=\n\\warn =done=\n";
	$session->{timeout}->start;
	$session->{run}->pump_nb;
	return;
}

sub _is_done
{
	my ($session) = @_;

	return all { /=done=\n/ } $session->{stdout}, $session->{stderr};
}

sub has_answered
{
	my ($twin, $side) = @_;

	$twin->{$side}{run}->pump_nb;
	return _is_done($twin->{$side});
}

# Waits for one side's answer.  Its gist is the rows, the command tags, the INFO messages,
# and the SQLSTATEs of errors and warnings.
sub answer_of
{
	my ($twin, $side) = @_;
	my $session = $twin->{$side};

	eval { $session->{run}->pump until _is_done($session); 1 }
	  or croak "no answer from $side: $@$session->{stderr}";

	my ($rows, $messages) = map { s/=done=\n//r } $session->{stdout}, $session->{stderr};
	my @gist = $messages =~ /\b(INFO:  .*|(?:ERROR|WARNING):  \w{5})/g;

	$session->{stdout} = $session->{stderr} = q{};
	return { gist => $rows . join("\n", @gist), whole => $rows . $messages };
}

# Dies unless the two answers to the SQL agree.
sub require_same
{
	my ($sql, $heap, $thermos) = @_;
	my @gists = map { $_->{gist} } $heap, $thermos;

	croak "the test wrote a syntax error: $sql\n$heap->{whole}" if $gists[0] =~ /\b42601\b/;
	if ($sql =~ $SCANS_A_TABLE)
	{
		s/(?:ERROR:  |caught )\K$ROW_ERROR/of a row/g for @gists;
	}
	return if $gists[0] eq $gists[1];
	die "$sql\n-- heap:\n$heap->{whole}-- thermos:\n$thermos->{whole}\n";
}

# Runs SQL on both sides at once, and returns heap's answer and thermos's.
sub ask_both
{
	my ($twin, $sql) = @_;

	note "$twin->{name}: $sql";
	send_to($twin, $_, $sql) for @SIDES;
	return map { answer_of($twin, $_) } @SIDES;
}

# The same, but dies unless they agree.  Returns the gist.
sub on_both
{
	my ($twin, $sql) = @_;
	my ($heap, $thermos) = ask_both($twin, $sql);

	note "\t=> $_" for $heap->{whole} =~ /\b((?:INFO|ERROR|WARNING):  .*)/g;
	require_same($sql, $heap, $thermos);
	return $heap->{gist};
}

1;
