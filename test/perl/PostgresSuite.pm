# Runs one of PostgreSQL's own suites with every table a thermos table, and looks
# each difference up in test/postgres_suites.differences.
package PostgresSuite;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use Digest::SHA qw(sha1_hex);
use Exporter qw(import);
use File::Basename qw(dirname);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(new_node);

our @EXPORT_OK = qw(suite_node run_suite);

# A server on which each new database has the extension, in a schema of its own.
# Skips the whole test where PostgreSQL's source is not at hand.
sub suite_node
{
	plan skip_all => q{needs PostgreSQL's source and build trees}
	  if !$ENV{THERMOS_PG_SOURCE} || !$ENV{THERMOS_PG_BUILD};

	my $node = new_node(
		'main',
		preload => 1,
		extra => ['--no-locale', '--encoding=UTF8'],
		conf => [
			'wal_level = replica', 'max_prepared_transactions = 10',
			'default_table_access_method = thermos',
			# Work in the background would make the output vary.  Autovacuum must still
			# be on, or CREATE INDEX leaves the planner's statistics alone.
			'thermos.settle = off', 'autovacuum = on', 'autovacuum_naptime = 1d'
		]);

	$node->safe_psql('postgres', 'ALTER DATABASE template0 ALLOW_CONNECTIONS true');
	$node->safe_psql('template0', 'CREATE SCHEMA thermos; CREATE EXTENSION thermos SCHEMA thermos');
	$node->safe_psql('postgres', 'ALTER DATABASE template0 ALLOW_CONNECTIONS false');
	return $node;
}

# How often each "test digest" is listed.
sub _known_differences
{
	my %listed;

	for (split /\n/, slurp_file(dirname(__FILE__) . '/../postgres_suites.differences'))
	{
		my ($test, @digests) = split q{ }, s/#.*//r;

		$listed{"$test $_"}++ for @digests;
	}
	return \%listed;
}

# One side of a hunk, without psql's padding and rules.
sub _side
{
	my ($hunk, $sign) = @_;

	return join "\n", map { s/-{2,}/-/gr =~ s/ +//gr } $hunk =~ /^\Q$sign\E(.*)$/mg;
}

sub _differs_only_in_name
{
	my ($hunk) = @_;

	return _side($hunk, '-') eq _side($hunk, '+') =~ s/thermos/heap/gr;
}

# The hunks of a test's diff that are not accounted for.
sub _new_differences
{
	my ($test, $diff, $known) = @_;
	my (undef, @hunks) = split /^(?=@@ )/m, $diff;
	my @new;

	for my $hunk (grep { !_differs_only_in_name($_) } @hunks)
	{
		my $digest = substr sha1_hex(join "\n", $hunk =~ /^([-+].*)$/mg), 0, 8;

		push @new, "$test $digest $hunk" if ($known->{"$test $digest"}-- // 0) <= 0;
	}
	return @new;
}

sub _diffs_by_test
{
	my ($path) = @_;
	my @diffs = -e $path ? split /^(?=diff )/m, slurp_file($path) : ();

	return map { (m{^\+\+\+ \S*/results/(\S+)\.out}m)[0] => $_ } @diffs;
}

# One test for each test in the schedule.  $suite is a directory of src/test.
sub run_suite
{
	my ($node, $suite, $driver, $schedule) = @_;
	my $source = "$ENV{THERMOS_PG_SOURCE}/src/test/$suite";
	my $build = "$ENV{THERMOS_PG_BUILD}/src/test/$suite";
	my $output = "$PostgreSQL::Test::Utils::tmp_check/$suite";
	my @tests = map { split } slurp_file("$source/$schedule") =~ /^test:(.*)$/mg;
	my $report;

	IPC::Run::run(
		[
			"$build/$driver", '--bindir=', "--dlpath=$build", "--inputdir=$source",
			"--outputdir=$output", "--schedule=$source/$schedule",
			'--host=' . $node->host, '--port=' . $node->port
		],
		'>&', \$report);
	note $report;

	my @crashes = slurp_file($node->logfile) =~ /^(.*(?:terminated by signal|PANIC:|TRAP:).*\n.*)/mg;
	croak "the server crashed:\n@crashes" if @crashes;

	my %diffs = _diffs_by_test("$output/regression.diffs");
	my $known = _known_differences();

	cmp_ok(scalar @tests, '>', 100, 'the schedule is whole');
	for my $test (@tests)
	{
		my @faults = _new_differences($test, $diffs{$test} // q{}, $known);

		push @faults, 'it did not run' if !-s "$output/results/$test.out";
		push @faults, 'it failed, and left no diff'
		  if !$diffs{$test} && $report =~ /^not ok \d+ +[-+] \Q$test\E |\s\Q$test\E +\.\.\. FAILED/m;
		ok(!@faults, $test) or diag @faults;
	}
	return;
}

1;
