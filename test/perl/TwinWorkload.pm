# Seeded, concurrent updates, loads and vacuums, for tests of what a table must
# survive.  Each thermos table NAME has a heap table NAME_twin, which every
# transaction changes alike.  A journal records which transactions committed.
package TwinWorkload;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use IPC::Run;
use List::Util qw(any sum0);
use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(is_by_every_plan is_sound new_session);
use Time::HiRes qw(usleep);

use constant ROWS => 600;
use constant TABLES => qw(updated appended reloaded copied);

# Each reads part of one index of "updated", so that a stale entry would show.
my @index_queries = (
	'count(*), sum(a) FROM updated@ WHERE a < 500',
	'count(*), sum(b) FROM updated@ WHERE b = 2',
	'count(*), sum(price) FROM updated@ WHERE price < 50',
	q{count(*), sum(hashtext(lower(name))) FROM updated@ WHERE lower(name) < 'n5'},
	'count(*), sum(due) FROM updated@ WHERE due < 500 AND b = 0');

# SQL for both twins.  "@" ends each table's name, and METHOD is its access method.
sub on_twins
{
	my ($sql, @methods) = @_;

	@methods = qw(thermos heap) if !@methods;
	return join q{},
	  map { "$_\n" } $sql =~ s/@//gr =~ s/METHOD/$methods[0]/gr,
	  $sql =~ s/@/_twin/gr =~ s/METHOD/$methods[1]/gr;
}

# The empty tables.  Takes the access methods of the tables and of their twins.
sub schema
{
	my @methods = @_;

	# Truncation would lock out the readers of a standby.
	return 'CREATE TABLE journal (id int PRIMARY KEY) USING heap;' . on_twins(<<'SQL', @methods);
CREATE TABLE updated@ (
	id int PRIMARY KEY, a int, b int, price numeric, name text, due int, note text)
	USING METHOD WITH (fillfactor = 60, vacuum_truncate = off);
CREATE INDEX ON updated@ (a);
CREATE INDEX ON updated@ (b);
CREATE INDEX ON updated@ (price);
CREATE INDEX ON updated@ (lower(name));
CREATE INDEX ON updated@ (due) WHERE b = 0;
ALTER TABLE updated@ ALTER note SET STORAGE EXTERNAL;
CREATE TABLE appended@ (batch int, n int, pad text, PRIMARY KEY (batch, n)) USING METHOD;
CREATE TABLE reloaded@ (batch int, n int PRIMARY KEY, pad text) USING METHOD;
ALTER TABLE reloaded@ ALTER pad SET STORAGE EXTERNAL;
CREATE MATERIALIZED VIEW copied@ USING METHOD AS TABLE appended@;
SQL
}

sub _new_rows
{
	my ($first, $last, $step) = @_;

	return 'INSERT INTO updated@'
	  . q{ SELECT i, i * 7 % 1000, i % 5, i % 100, 'N' || i, i * 3 % 1000, ''}
	  . " FROM generate_series($first, $last, $step) i ON CONFLICT (id) DO UPDATE SET a = excluded.a;";
}

# Creates and fills the tables.
sub new
{
	my ($class, $node) = @_;
	my $seed = $ENV{THERMOS_SEED} // ($ENV{THERMOS_SOAK} ? time : 1);

	diag "THERMOS_SEED=$seed" if $ENV{THERMOS_SOAK};
	srand $seed;
	$node->safe_psql('postgres', schema() . on_twins(_new_rows(1, ROWS, 1)));
	return bless { next_id => 1, committed => 0, id_sum => 0, in_doubt => [], clients => [] },
	  $class;
}

# The workload as it stands now, for a server that is later taken back to this point.
sub copy
{
	my ($self) = @_;

	return bless { %{$self}, in_doubt => [ @{ $self->{in_doubt} } ] }, ref $self;
}

sub _pick
{
	my @choices = @_;

	return $choices[ rand @choices ];
}

# An updater changes only the ids of its parity, so the twins end alike, and no
# two deadlock.
sub _update
{
	my ($parity) = @_;
	my ($key, $width) = (int rand 1000, 2 + int rand 12);
	my $first = 2 * int(rand ROWS / 2) + $parity;
	my $last = $first + $width;
	my $own = "id % 2 = $parity";
	my $range = "id BETWEEN $first AND $last AND $own";
	my $change = _pick(
		"a = (id + $key) % 1000", "a = (id + $key) % 1000", 'a = 999 - a',
		"b = (id + $key) % 5", "price = $key % 100" . _pick(q{}, '.0', '.00'),
		"name = 'n' || $key", 'name = upper(name)', "due = $key, b = 0",
		"a = $key, note = repeat('x', " . _pick(0, 50, 3000) . ')', "note = '$key'");
	my $update = on_twins("UPDATE updated@ SET $change WHERE $range;");

	return _pick(
		($update) x 6,
		"$update$update",
		"SAVEPOINT s; $update ROLLBACK TO s;",
		on_twins("UPDATE updated@ SET $change WHERE a BETWEEN $key AND $key + 20 AND $own;"),
		on_twins("DELETE FROM updated@ WHERE $range;"),
		on_twins(_new_rows($first, $last + 20, 2)),
		# This makes multixacts.
		"SELECT FROM updated WHERE $range FOR KEY SHARE; SAVEPOINT s; $update RELEASE s;");
}

# COPY of new rows into the twins of a table.
sub copy_into
{
	my ($table, $batch, $rows, $last_width) = @_;
	my $data = join q{},
	  map { "$batch\t$_\t" . ('p' x ($_ == $rows ? $last_width : 100)) . "\n" } 1 .. $rows;

	return on_twins("COPY $table@ FROM STDIN;\n$data\\.");
}

sub _load
{
	my ($batch) = @_;
	my $rows = 20 + int rand 200;
	my $trim = on_twins(
		'DELETE FROM appended@ WHERE batch NOT IN (SELECT DISTINCT batch FROM appended@ ORDER BY 1 DESC LIMIT 2);');

	return _pick(
		$trim . on_twins(
			"INSERT INTO appended@ SELECT $batch, i, repeat('s', 100) FROM generate_series(1, $rows) i;"),
		$trim . copy_into('appended', $batch, $rows, 100),
		on_twins('TRUNCATE reloaded@;') . copy_into('reloaded', $batch, $rows, _pick(100, 5000)),
		on_twins('REFRESH MATERIALIZED VIEW copied@;'));
}

sub _start_client
{
	my ($self, $node, $script, @ids) = @_;
	my $path = "$PostgreSQL::Test::Utils::tmp_check/client" . @{ $self->{clients} };
	my $client = { ids => \@ids, output => "$path.out", errors => "$path.err" };

	unlink $path;
	append_to_file($path, $script);
	$client->{process} = IPC::Run::start(
		[ $node->installed_command('psql'), qw(-XAtq -v ON_ERROR_STOP=1 -f), $path, $node->connstr('postgres') ],
		'>', $client->{output}, '2>', $client->{errors});
	push @{ $self->{clients} }, $client;
	return;
}

# The client prints a transaction's id once the server has acknowledged its commit.
sub _start_writer
{
	my ($self, $node, $transactions, $make_body) = @_;
	my ($script, @ids) = (q{});

	for (1 .. $transactions)
	{
		my $id = $self->{next_id}++;

		$script .= "BEGIN; INSERT INTO journal VALUES ($id);\n" . $make_body->($id);
		if (rand() < 0.15)
		{
			$script .= "ROLLBACK;\n";
			next;
		}
		$script .= "COMMIT;\n\\echo committed $id\n";
		push @ids, $id;
	}
	return $self->_start_client($node, $script, @ids);
}

# Starts two updaters with that many transactions each, a loader and a vacuumer.
sub start
{
	my ($self, $node, $transactions) = @_;
	my @upkeep = (
		('VACUUM updated') x 5, 'VACUUM (FREEZE) updated', 'VACUUM (INDEX_CLEANUP off) updated',
		'VACUUM appended, reloaded', 'VACUUM updated_twin, appended_twin', 'CHECKPOINT');

	for my $parity (0, 1)
	{
		$self->_start_writer($node, $transactions, sub { join q{}, map { _update($parity) } 0 .. rand 2 });
	}
	$self->_start_writer($node, $transactions / 3, \&_load);
	$self->_start_client($node, join q{}, map { _pick(@upkeep) . ";\n" } 1 .. $transactions / 2);
	return;
}

sub _acknowledged
{
	my ($client) = @_;

	return slurp_file($client->{output}) =~ /^committed (\d+)\n/mg;
}

sub is_running
{
	my ($self) = @_;

	return any { $_->{process}->pumpable } @{ $self->{clients} };
}

# Returns once that many transactions have committed, or all have ended.
sub wait_for_commits
{
	my ($self, $count) = @_;

	usleep(3000) while $self->is_running && (map { _acknowledged($_) } @{ $self->{clients} }) < $count;
	return;
}

# Waits for the clients.  With crashed => 1 they may have lost their server.
sub finish
{
	my ($self, %options) = @_;

	for my $client (splice @{ $self->{clients} })
	{
		my $succeeded = $client->{process}->finish;
		my @acknowledged = _acknowledged($client);
		my $errors = slurp_file($client->{errors});

		croak "a client failed: $errors"
		  if $errors =~ /\b(?:ERROR|PANIC):|WARNING: (?! terminating connection)/
		  || !($succeeded || $options{crashed});
		$self->_record(@acknowledged);
		push @{ $self->{in_doubt} }, $client->{ids}[ scalar @acknowledged ] // ();
	}
	return;
}

sub run
{
	my ($self, $node, $transactions) = @_;

	$self->start($node, $transactions);
	return $self->finish;
}

sub _record
{
	my ($self, @ids) = @_;

	$self->{committed} += @ids;
	$self->{id_sum} += sum0 @ids;
	return;
}

# Tests, in a session, that each index of "updated" gives its twin's answers.
sub indexes_match_twin
{
	my ($session) = @_;

	for my $query (@index_queries)
	{
		my $expected = $session->query_safe('SELECT ' . $query =~ s/@/_twin/r);

		is_by_every_plan($session, 'SELECT ' . $query =~ s/@//r, $expected, $query =~ s/@//r);
	}
	return;
}

sub _digest_query
{
	my ($table) = @_;

	return "SELECT count(*), sum(hashtextextended(t::text, 0)) FROM $table t;";
}

# What all the tables hold, for comparing one server with another.
sub contents
{
	my ($node, @tables) = @_;

	return $node->safe_psql('postgres', join q{}, map { _digest_query($_) } map { ($_, "${_}_twin") } @tables);
}

sub _test_journal
{
	my ($self, $session) = @_;
	my $in_doubt = join q{,}, splice @{ $self->{in_doubt} };

	$self->_record(split /\n/, $session->query_safe("SELECT id FROM journal WHERE id = ANY ('{$in_doubt}')"));
	is( $session->query_safe('SELECT count(*), coalesce(sum(id), 0) FROM journal'),
		"$self->{committed}|$self->{id_sum}",
		'every acknowledged commit is there, and no transaction that was not asked to commit');
	return;
}

# One test: the node has what was committed, and its tables are sound and equal their
# twins.  The checks come before the scans, which would tidy the indexes.
sub is_intact
{
	my ($self, $node, $name, %options) = @_;
	my $session = new_session($node);

	my $intact = subtest $name => sub {
		$self->_test_journal($session);
		for my $table (TABLES)
		{
			is_sound($session, $table . ($options{thermos_suffix} // q{}));
			is( $session->query_safe(_digest_query($table)),
				$session->query_safe(_digest_query("${table}_twin")),
				"$table has its twin's rows");
		}
		indexes_match_twin($session);
	};
	$session->quit;
	return $intact;
}

1;
