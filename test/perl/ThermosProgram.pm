# Running the program thermos against a node's database "postgres".
package ThermosProgram;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use File::Basename qw(dirname);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT_OK = qw(start_thermos run_thermos gives recipes);

# Returns {harness, output, finish}.  The output holds both streams, and finish->()
# waits for the exit status.
sub start_thermos
{
	my ($node, @arguments) = @_;
	local @ENV{qw(PGHOST PGPORT PGDATABASE)} = ($node->host, $node->port, 'postgres');
	my $run = { output => q{} };
	my $limit = IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default);    ## no critic (ProhibitPackageVars)
	my $harness = IPC::Run::start([ 'thermos', @arguments ], '<', \undef, '>&', \$run->{output}, $limit);

	$run->{harness} = $harness;
	$run->{finish} = sub { $harness->finish; return $? & 127 ? -1 : $? >> 8 };
	return $run;
}

# Returns the exit status and the output.
sub run_thermos
{
	my ($node, @arguments) = @_;
	my $run = start_thermos($node, @arguments);
	my $status = $run->{finish}->();

	note "thermos @arguments:\n$run->{output}";
	return ($status, $run->{output});
}

# One test, of the exit status and the output.
sub gives
{
	my ($node, $arguments, $expected_status, $pattern, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
	my ($status, $output) = run_thermos($node, @{$arguments});

	return ok($status == $expected_status && $output =~ $pattern, $name)
	  || diag("exit status $status, and:\n$output");
}

# The examples in one language from the program's page of the manual.
sub recipes
{
	my ($language) = @_;
	my @blocks = slurp_file(dirname(__FILE__) . '/../../docs/whole-database.md') =~ /^```$language\n(.*?)^```/msg;

	BAIL_OUT("the manual has no $language example") if !@blocks;
	return @blocks;
}

1;
