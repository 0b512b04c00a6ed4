# PostgreSQL's regression suite gives heap's output on thermos tables, and leaves
# them sound.
use strict;
use warnings FATAL => 'all';

use PostgresSuite qw(suite_node run_suite);
use Test::More;

my $node = suite_node();

run_suite($node, 'regress', 'pg_regress', 'parallel_schedule');

is( $node->safe_psql(
		'regression', <<'SQL'),
SELECT count(*) > 100, sum(pages_born_frozen) > 0
FROM thermos.pg_stat_thermos
SQL
	't|t',
	'the suite ran on thermos, and its loads were frozen');

is( $node->safe_psql(
		'regression', <<'SQL'),
SELECT c.relname, faults.*
FROM thermos.pg_stat_thermos JOIN pg_class c ON c.oid = relid, thermos.thermos_check(relid) faults
WHERE relispopulated
SQL
	q{},
	'the tables that it leaves are sound');

done_testing();
