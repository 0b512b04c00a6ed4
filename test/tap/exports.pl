# The library exports what the server calls, for the SQL of every release, and nothing
# else: another name could collide with one in another extension.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

my ($libraries) = run_command([ 'pg_config', '--pkglibdir' ]);
my ($shared) = run_command([ 'pg_config', '--sharedir' ]);
my %called = map { $_ => 1 } qw(_PG_init Pg_magic_func thermos_settle_main);

my $scripts = join "\n", map { slurp_file($_) =~ s/--.*//gr } glob "$shared/extension/thermos--*.sql";
for my $statement (split /;/, $scripts)
{
	my ($name, $symbol) = $statement =~ /FUNCTION\s+(?:\S+[.])?(\w+)\s*[(].*'MODULE_PATHNAME'(?:,\s*'(\w+)')?/xs
	  or next;

	$symbol //= $name;
	$called{$symbol} = $called{"pg_finfo_$symbol"} = 1;
}

my ($symbols) = run_command([ qw(nm --dynamic --defined-only), "$libraries/thermos.so" ]);
my %exported = map { (split)[-1] => 1 } split /\n/, $symbols;

is(join(q{ }, sort grep { !$called{$_} } keys %exported), q{}, 'no other name is exported');
is(join(q{ }, sort grep { !$exported{$_} } keys %called), q{}, 'all that the server calls is exported');

done_testing();
