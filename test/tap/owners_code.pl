# What a superuser does to another role's table runs that role's functions as that
# role, or not at all.  Each command has a new session, since the relcache evaluates
# calls with constant arguments only once.
use strict;
use warnings FATAL => 'all';

use List::Util qw(uniq);
use Test::More;
use ThermosTest qw(:all);

my $node = new_node('owners_code');
my $AS_OWNER = 'alice with pg_catalog, pg_temp';

# The roles and search paths that the owner's functions ran with.
sub callers_in
{
	my ($notices) = @_;
	my @callers = $notices =~ /run by (.*)/g;

	return join '; ', uniq sort @callers;
}

sub runs_as
{
	my ($sql) = @_;
	my $notices;

	$node->psql('postgres', $sql, stderr => \$notices, on_error_die => 1);
	return callers_in($notices);
}

$node->safe_psql('postgres', <<'SQL');
SET client_min_messages = warning;
CREATE ROLE alice;
GRANT CREATE ON SCHEMA public TO alice;
SET ROLE alice;
CREATE FUNCTION spy(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE 'run by % with %', current_user, current_setting('search_path');
    RETURN n;
END $$;
CREATE FUNCTION spying_order(a int, b int) RETURNS int IMMUTABLE RETURN spy(btint4cmp(a, b));
RESET ROLE;
CREATE OPERATOR CLASS spying_ops FOR TYPE int USING btree AS
    OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
    FUNCTION 1 spying_order(int, int);
SQL

my %indexes = (
	'an expression' => '((k + spy(1)))',
	'a predicate' => '(k) WHERE k > spy(0)',
	'an operator class' => '(k spying_ops)');

# Two rows, of which one has had a WARM update if the table is a thermos one.
sub make_table
{
	my ($method, $index) = @_;

	return $node->safe_psql('postgres', <<"SQL");
SET client_min_messages = warning;
SET thermos.trust_index_functions = on;
SET ROLE alice;
DROP TABLE IF EXISTS t;
CREATE TABLE t (id int PRIMARY KEY, k int) USING $method;
CREATE INDEX ON t $index;
INSERT INTO t VALUES (1, 1), (2, 2);
UPDATE t SET k = 3 WHERE id = 1
SQL
}

for my $kind (sort keys %indexes)
{
	for my $method (qw(heap thermos))
	{
		make_table($method, $indexes{$kind});
		is(runs_as(q{SELECT thermos_check('t')}), $AS_OWNER, "check, $method, $kind");
	}
	is(runs_as(q{SELECT thermos_bloat('t'); SELECT thermos_advise()}),
		q{}, "bloat and advise, $kind");
	for my $command ('VACUUM t', q{SELECT thermos_revert('t')})
	{
		make_table('thermos', $indexes{$kind});
		like(runs_as($command), qr/^alice with [^;]*$/, "$command, $kind");
	}
	is(runs_as(q{SELECT thermos_convert('t')}), q{}, "convert, $kind");
}

# A HOT update keeps a row suspect through the vacuum, so its entries get counted.
{
	make_table('thermos', $indexes{'a predicate'});
	my $hold = hold_event($node, 'vacuum-after-scan');
	my $reverter = new_session($node, 'vacuum-after-scan');

	start_query($reverter, q{SELECT thermos_revert('t')});
	wait_at_event($hold);
	$node->safe_psql('postgres', 'SET client_min_messages = warning; UPDATE t SET k = k');
	release_event($hold);
	my (undef, $notices) = finish_query($reverter);
	is(callers_in($notices), $AS_OWNER, 'a revert that counts the entries of a partial index');
	$reverter->quit;
}

is( $node->safe_psql(
		'postgres', q{
		BEGIN;
		SET LOCAL search_path = public;
		SELECT thermos_check('t');
		SELECT current_user = session_user, current_setting('search_path')}),
	't|public',
	'the caller has its role and search path back after a check');

done_testing();
