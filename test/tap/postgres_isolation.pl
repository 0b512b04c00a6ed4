# PostgreSQL's isolation suite meets heap's rows, errors and lock waits on thermos
# tables.
use strict;
use warnings FATAL => 'all';

use PostgresSuite qw(suite_node run_suite);
use Test::More;

my $node = suite_node();

run_suite($node, 'isolation', 'pg_isolation_regress', 'isolation_schedule');

is( $node->safe_psql(
		'isolation_regression', <<'SQL'),
CREATE TABLE probe ();
SELECT amname FROM pg_am a JOIN pg_class ON relam = a.oid WHERE relname = 'probe';
SQL
	'thermos',
	'the suite ran on thermos');

done_testing();
