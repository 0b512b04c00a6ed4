# What the TAP tests share: servers, the checks of a table's soundness, and stop
# events (see src/common/stop_event.h).
package ThermosTest;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use Exporter qw(import);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(time usleep);

our @EXPORT_OK = qw(
  new_node new_standby new_session discards_caches
  is_by_every_plan faults is_sound
  start_query finish_query wait_until
  hold_event wait_at_event release_event);
our %EXPORT_TAGS = (all => \@EXPORT_OK);

# Each plan, and the settings that it turns off.
my %disabled_for = (
	'sequential' => [qw(indexscan indexonlyscan bitmapscan)],
	'index' => [qw(seqscan indexonlyscan bitmapscan)],
	'index-only' => [qw(seqscan bitmapscan)],
	'bitmap' => [qw(seqscan indexscan indexonlyscan)]);

# A running server with thermos, amcheck, pageinspect and pg_visibility in the
# database "postgres".  Autovacuum is off unless conf turns it on.
#
#   conf => [lines]   for postgresql.conf
#   preload => 1      puts thermos in shared_preload_libraries
#   checksums => 0|1  whatever this version's default is
#
# Other options, such as allows_streaming and extra, go to Cluster's init().
sub new_node
{
	my ($name, %options) = @_;
	my @conf = ('autovacuum = off', 'log_statement = none');

	push @conf, q{shared_preload_libraries = 'thermos'} if delete $options{preload};

	# No slot keeps a checkpoint from removing WAL that a standby or a backup has yet to read.
	push @conf, 'wal_keep_size = 1GB' if $options{allows_streaming};
	push @conf, @{ delete $options{conf} // [] };

	my $node = PostgreSQL::Test::Cluster->new($name);
	my $checksums = delete $options{checksums};

	push @{ $options{extra} }, $checksums ? '--data-checksums' : '--no-data-checksums'
	  if $checksums || (defined $checksums && $node->pg_version >= 18);
	$node->init(%options);
	$node->append_conf('postgresql.conf', join "\n", @conf);
	$node->start;
	$node->safe_psql('postgres',
		join q{}, map { "CREATE EXTENSION $_;" } qw(thermos amcheck pageinspect pg_visibility));
	return $node;
}

# A running standby of a node that allows streaming.  Takes conf => [lines].
sub new_standby
{
	my ($primary, $name, %options) = @_;
	my $standby = PostgreSQL::Test::Cluster->new($name);

	$primary->backup($name);
	$standby->init_from_backup($primary, $name, has_streaming => 1);
	$standby->append_conf('postgresql.conf', join "\n", @{ $options{conf} // [] });
	$standby->start;
	return $standby;
}

# A connection that stays open, and survives errors.  It stops at the given events
# while they are held.  End it with quit().
sub new_session
{
	my ($node, @events) = @_;
	my $session = $node->background_psql('postgres', on_error_stop => 0);

	$session->set_query_timer_restart;
	$session->query_safe(
		q{LOAD 'thermos'; SET thermos.stop_at = '} . join(q{,}, @events) . q{'})
	  if @events;
	return $session;
}

# Whether this is a run of make discard-caches.
sub discards_caches
{
	my ($node) = @_;

	return $node->safe_psql('postgres', 'SHOW debug_discard_caches') > 0;
}

# Runs SQL on a node or in a session, and dies of an error.
sub _run
{
	my ($where, $sql) = @_;

	return $where->safe_psql('postgres', $sql)
	  if $where->isa('PostgreSQL::Test::Cluster');
	return $where->query_safe($sql);
}

sub _sorted_lines
{
	my ($text) = @_;

	return join "\n", sort split /\n/, $text;
}

sub _script_for_plan
{
	my ($plan, $query) = @_;
	my @settings = map { "enable_$_" } @{ $disabled_for{$plan} };

	return join "\n", (map { "SET $_ = off;" } @settings),
	  '\echo --cut--', "EXPLAIN (COSTS OFF) $query;", '\echo --cut--', "$query;",
	  map { "RESET $_;" } @settings;
}

# One test, on a node or in a session: the query gives the expected lines, in any
# order, by sequential, index, index-only and bitmap scan.  If $expected is undef
# the sequential scan sets the standard.  Fails if no plan reads an index.
sub is_by_every_plan
{
	my ($where, $query, $expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
	my @plans = sort keys %disabled_for;
	my $output = _run($where, join "\n", map { _script_for_plan($_, $query) } @plans);
	my (undef, @parts) = split /^--cut--$/m, $output, -1;
	my (%got, $read_an_index);

	for my $plan (@plans)
	{
		my ($explained, $rows) = splice @parts, 0, 2;

		$read_an_index ||= $explained =~ /Index (?:Only )?Scan/;
		$got{$plan} = _sorted_lines($rows =~ s/\A\n//r);
	}
	return fail("$name: no plan reads an index") if !$read_an_index;

	$expected = _sorted_lines($expected // $got{sequential});
	return is_deeply(\%got, { map { $_ => $expected } @plans }, $name);
}

# What thermos_check says of a table, a line for each fault.
sub faults
{
	my ($where, $table) = @_;

	return _run($where, "SELECT * FROM thermos_check('$table')");
}

# One test: neither thermos_check nor amcheck finds fault with the table.
sub is_sound
{
	my ($where, $table, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
	my $sql = <<"SQL";
SELECT * FROM thermos_check('$table');
WITH btrees AS MATERIALIZED (
	SELECT indexrelid
	FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am a ON a.oid = relam
	WHERE indrelid = '$table'::regclass AND indisvalid AND relkind = 'i' AND amname = 'btree')
SELECT * FROM btrees WHERE bt_index_check(indexrelid, true) IS NULL;
SQL
	my $complaints = eval { _run($where, $sql) } // $@;

	return is($complaints, q{}, $name // "$table is sound");
}

# Sends SQL to a session without waiting for it to end.
sub start_query
{
	my ($session, $sql) = @_;
	my $output = $session->query_until(qr/started\n/, "\\echo started\n$sql;\n");

	# A quick query's rows can come with that word.
	$session->{stdout} = $output =~ s/\A.*?started\n//sr;
	return;
}

# Waits for start_query()'s SQL.  Returns its output, and in list context also what
# it wrote to stderr; in scalar context that is fatal.
sub finish_query
{
	my ($session) = @_;
	my $output = $session->query(q{});
	my $errors = $session->{stderr};

	$session->{stderr} = q{};
	return ($output, $errors) if wantarray;
	croak "query failed: $errors" if $errors ne q{};
	return $output;
}

# Waits until a query on a node or in a session gives true, or dies.
sub wait_until
{
	my ($where, $query) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;    ## no critic (ProhibitPackageVars)

	while (_run($where, $query) ne 't')
	{
		croak "timed out waiting for: $query" if time > $deadline;
		usleep(10_000);
	}
	return;
}

# Holds a stop event on a node, until release_event() is given the result.
sub hold_event
{
	my ($node, $event) = @_;
	my $session = new_session($node);

	$session->query_safe("SELECT pg_advisory_lock(hashtext('$event'))");
	return { session => $session, event => $event };
}

# Waits until a process has stopped at a held event, and returns its pid.
sub wait_at_event
{
	my ($hold) = @_;
	my $waiters = "FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
	  . " AND objid = hashtext('$hold->{event}')::oid";

	wait_until($hold->{session}, "SELECT count(*) > 0 $waiters");
	return $hold->{session}->query_safe("SELECT min(pid) $waiters");
}

sub release_event
{
	my ($hold) = @_;

	$hold->{session}->query_safe('SELECT pg_advisory_unlock_all()');
	$hold->{session}->quit;
	return;
}

1;
