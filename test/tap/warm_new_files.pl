# A rollback can discard a table's file and keep an index's, or the reverse.  It must
# never keep an entry and discard the mark that goes with it.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);
use WarmTest qw(new_warm_node new_table);

my $node = new_warm_node('new_files', conf => [ 'max_prepared_transactions = 1', 'allow_in_place_tablespaces = on' ]);
my $session = new_session($node);

$session->query_safe(qq{CREATE TABLESPACE $_ LOCATION ''}) for qw(second third);

my $move = 'ALTER TABLE t SET TABLESPACE second';
my $move_on = 'ALTER TABLE t SET TABLESPACE third';
my $reindex = 'REINDEX INDEX t_k';

# What precedes the update, where its new version must go, and how it is rolled back.
my @histories = (
	[ $move, 'new chain', 'ROLLBACK' ],
	[ $move, 'new chain', q{PREPARE TRANSACTION 'p'; ROLLBACK PREPARED 'p'} ],
	[ "SAVEPOINT a; $move; RELEASE a", 'new chain', 'ROLLBACK' ],
	[ "SAVEPOINT a; $move", 'new chain', 'ROLLBACK TO a; COMMIT' ],
	[ "$reindex; SAVEPOINT a; $move", 'new chain', 'ROLLBACK TO a; COMMIT' ],
	[ "$move; $reindex; SAVEPOINT a; $move_on", 'new chain', 'ROLLBACK TO a; COMMIT' ],
	[ "$move; $reindex; SAVEPOINT a; $move_on; SAVEPOINT b; TRUNCATE t; ROLLBACK TO b", 'new chain',
		'ROLLBACK TO a; COMMIT' ],
	[ "$move; ALTER TABLE t ALTER k TYPE numeric", 'new chain', 'ROLLBACK' ],
	[ "SAVEPOINT a; $move; ROLLBACK TO a", 'same chain', 'ROLLBACK' ],
	[ "$move; $reindex", 'same chain', 'ROLLBACK' ],
	[ "$move; SAVEPOINT a; ALTER INDEX t_k SET TABLESPACE second", 'same chain', 'ROLLBACK TO a; COMMIT' ],
	[ "$reindex; SAVEPOINT a; $move; RELEASE a", 'same chain', 'ROLLBACK' ],
	[ $reindex, 'same chain', 'ROLLBACK' ],
	[ 'CLUSTER t USING t_pkey', 'same chain', 'ROLLBACK' ]);

for my $history (@histories)
{
	my ($before, $chain, $rollback) = @{$history};

	new_table($session);
	like($session->query_safe(qq{BEGIN; $before; SELECT effect('t', 'UPDATE t SET k = k + 100')}),
		qr/^$chain/, "$before: $chain");
	$session->query_safe($rollback);
	is_by_every_plan($session, 'SELECT k FROM t WHERE k > 0', "1\n10", "each row is there once after $rollback");
}

new_table($session);
$session->query_safe($move);
like($session->query_safe(q{SELECT effect('t', 'UPDATE t SET k = k + 100')}),
	qr/^same chain/, 'a move that has committed is no obstacle');
is_sound($session, 't');

$session->quit;
done_testing;
