# Entries that were deleted from under a scan: vacuum must still wait, or the scan still check.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);
use WarmTest qw(new_warm_node new_table while_stopped);

my $node = new_warm_node('emptied');
my ($reader, $other, $vacuum) = map { new_session($node) } 1 .. 3;

# Vacuum unlinks an empty leaf together with its empty left sibling, and waits for nobody.
$other->query_safe(<<'SQL');
CREATE TABLE spread (id int PRIMARY KEY, k int) USING thermos WITH (fillfactor = 30);
INSERT INTO spread SELECT i, i FROM generate_series(1, 500) i;
CREATE INDEX ON spread (k) WITH (fillfactor = 10);
VACUUM spread;
UPDATE spread SET k = k + 5000 WHERE id <= 120;
SQL
$_->query_safe(q{SELECT FROM prefer('index-only')}) for $reader, $other;
my $count = while_stopped(
	$node, $reader,
	'scan-before-fetch',
	'SELECT count(*) FROM spread WHERE k BETWEEN 45 AND 60',
	sub {
		is($other->query_safe('SELECT count(*) FROM spread WHERE k <= 120'),
			'0', 'a second scan passes all the stale entries of the pinned leaf');
		start_query($vacuum, 'VACUUM (INDEX_CLEANUP on) spread');
		wait_until($other, <<'SQL');
SELECT wait_event = 'BufferPin' OR state = 'idle' FROM pg_stat_activity WHERE query ^@ 'VACUUM (I'
SQL
	});
is($count, '0', 'the index-only scan that had read them returns none');
scalar finish_query($vacuum);
is_sound($other, 'spread');

$other->query_safe(<<'SQL');
CREATE FUNCTION same(numeric) RETURNS numeric IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
SET thermos.trust_index_functions = on;
SQL
new_table($other, '(same(k))');
$other->query_safe('UPDATE t SET k = 11 WHERE id = 2');
$reader->query_safe(<<'SQL');
BEGIN;
SELECT FROM prefer('index', true);
DECLARE c CURSOR FOR SELECT id, k FROM t WHERE same(k) > 0;
MOVE c;
SQL
$other->query_safe('VACUUM (INDEX_CLEANUP on) t');
is($other->query_safe(q{SELECT marks('t')}), '-C', 'vacuum certifies a chain that was suspect in all');
is($reader->query_safe('FETCH ALL FROM c; COMMIT'),
	'2|11', 'a scan that holds both its entries in an unvetted index returns it once');

$_->quit for $reader, $other, $vacuum;
$node->stop;
done_testing();
