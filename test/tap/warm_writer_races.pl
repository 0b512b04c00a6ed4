# A WARM update beside other writers, invalidations, cancels and a crash.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);
use WarmTest qw(new_warm_node new_table while_stopped);

my $node = new_warm_node('writers');
my ($writer, $other, $third) = map { new_session($node) } 1 .. 3;
my $keys = 'SELECT k FROM t WHERE k > 0';

sub has_keys
{
	my ($expected, $name) = @_;

	is_sound($other, 't', "$name: sound");
	return is_by_every_plan($other, $keys, $expected =~ tr/ /\n/r, $name);
}

sub effect
{
	my ($session, $update) = @_;
	return $session->query_safe("SELECT effect('t', \$\$$update\$\$)");
}

for my $event (qw(update-before-heap update-after-heap update-after-marks update-after-index))
{
	new_table($other);
	$other->query_safe('CREATE INDEX t_v ON t (v)');
	my (undef, $errors) = while_stopped(
		$node, $writer, $event,
		'UPDATE t SET k = 2, v = 1 WHERE id = 1',
		sub {
			my ($pid) = @_;
			has_keys('1 10', "beside an update at $event");
			$other->query_safe("SELECT pg_cancel_backend($pid)");
			wait_until($other, "SELECT state = 'idle' FROM pg_stat_activity WHERE pid = $pid");
		});
	like($errors, qr/canceling statement/, "the update is cancelled at $event");
	has_keys('1 10', 'nothing is lost');
	like(effect($writer, 'UPDATE t SET k = 2, v = 1 WHERE id = 1'), qr/same chain/, 'a retry is WARM');
	has_keys('2 10', 'and right');
}

new_table($other);
$other->query_safe('BEGIN; SELECT FROM t FOR UPDATE');
$writer->query(q{SET lock_timeout = 1; UPDATE t SET k = 2 WHERE id = 1});
like($writer->{stderr}, qr/lock timeout/, 'an update fails inside heap_update');
$writer->{stderr} = q{};
$other->query_safe('ROLLBACK');
$writer->query_safe(<<'SQL');
RESET lock_timeout;
SET thermos.warm_updates = off;
UPDATE t SET k = 3 WHERE id = 1;
RESET thermos.warm_updates;
SQL
has_keys('3 10', 'the next update does not overlook the same columns');

# TOAST opens its table inside heap_update, and so takes in the new index's invalidation.
# The first update fills the caches, which would take it in too early.
new_table($other);
$writer->query_safe('BEGIN; UPDATE t SET v = 0 WHERE id = 2');
scalar while_stopped(
	$node, $writer, 'update-before-heap',
	q{UPDATE t SET k = 2, body = repeat('y', 3000) WHERE id = 1},
	sub {
		start_query($third, 'CREATE INDEX CONCURRENTLY t_v ON t (v)');
		wait_until($other, q{SELECT count(*) > 0 FROM pg_locks WHERE locktype = 'virtualxid' AND NOT granted});
	});
like(effect($writer, 'UPDATE t SET v = 1 WHERE id = 2'),
	qr/new chain/, 'an index that appeared during an update holds back the next');
$writer->query_safe('COMMIT');
scalar finish_query($third);
is($other->query_safe(q{SELECT marks('t') ~ '^SS'}), 't', 'the first was WARM all the same');
has_keys('2 10', 'and has its entry');

new_table($other);
scalar while_stopped(
	$node, $writer, 'update-before-heap',
	'UPDATE t SET v = 1 WHERE id = 1',
	sub { $other->query_safe('BEGIN; UPDATE t SET k = 2 WHERE id = 1; ROLLBACK') });
has_keys('1 10', 'a HOT update of a chain that became suspect meanwhile');

new_table($other);
scalar while_stopped(
	$node, $writer, 'update-before-heap',
	'UPDATE t SET k = 2.00 WHERE id = 1',
	sub { $other->query_safe('BEGIN; UPDATE t SET k = 2.0 WHERE id = 1; ROLLBACK') });
has_keys('2.00 10', 'an equal key that a rollback left meanwhile is replaced');

new_table($other);
scalar while_stopped(
	$node, $writer, 'update-before-heap',
	'UPDATE t SET k = k + 1 WHERE id = 1',
	sub { $other->query_safe('UPDATE t SET k = 2 WHERE id = 1') });
has_keys('3 10', 'an update that another has overtaken');

# On heap the version with k = 2 is never written, so no expression sees it.
new_table($other, '((1 / (k - 2)), k)');
$other->query_safe('BEGIN; UPDATE t SET k = 5 WHERE id = 1');
start_query($writer, 'UPDATE t SET k = k + 1 WHERE id = 1 RETURNING k');
wait_until($third, <<'SQL');
SELECT count(*) > 0 FROM pg_stat_activity
WHERE query ~ '^UPDATE.*RETURNING k' AND (state = 'idle' OR wait_event_type = 'Lock')
SQL
$other->query_safe('COMMIT');
is(join(q{}, finish_query($writer)), '6', 'no expression fails for a version that is overtaken');

for my $plan (qw(index bitmap))
{
	new_table($other);
	$other->query_safe('BEGIN; UPDATE t SET k = 2 WHERE id = 1');
	start_query($writer, "SELECT FROM prefer('$plan'); UPDATE t SET v = 1 WHERE k IN (1, 10) RETURNING id");
	wait_until($third, 'SELECT count(*) > 0 FROM pg_locks WHERE NOT granted');
	$other->query_safe('COMMIT');
	is(scalar finish_query($writer), '2', "$plan scan: a row that lost the key while we waited is left");
}

# The marks are the only change that the rollback leaves on the old version.
new_table($other);
$other->query_safe(<<'SQL');
CHECKPOINT;
BEGIN; UPDATE t SET k = 2 WHERE id = 1; ROLLBACK;
UPDATE t SET k = 11 WHERE id = 2;
SQL
$_->quit for $writer, $other, $third;
$node->stop('immediate');
$node->start;
$other = new_session($node);
has_keys('1 11', 'marks outlive a crash');

$other->quit;
done_testing;
