# Vacuum freezes what it marks whenever that costs no more images than heap's (F1).
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);

my $node = new_node('main', checksums => 0);
my $sql = new_session($node);

# Catalog and map pages can differ by this many images.  The table has 45 pages.
my $slack = 5;

# Returns the images logged, and how many pages are not all-visible and not all-frozen.
sub vacuum_after
{
	my ($method, $index, $history) = @_;

	$node->psql('postgres', <<"SQL", stderr => \my $said, stdout => \my $map, on_error_die => 1);
DROP TABLE IF EXISTS t;
CREATE TABLE t (id int $index) USING $method;
INSERT INTO t SELECT generate_series(1, 10000);
$history;
VACUUM (VERBOSE) t;
SELECT count(*) FILTER (WHERE NOT all_visible), count(*) FILTER (WHERE NOT all_frozen),
	(SELECT age(relfrozenxid) = 0 FROM pg_class WHERE relname = 't'),
	(SELECT count(*) FROM pg_check_frozen('t'))
FROM pg_visibility('t');
SQL
	return ($said =~ /(\d+) full page images/, $map);
}

sub vacuum_leaves
{
	my ($expected, $name, $history) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)

	for my $index (q{}, 'PRIMARY KEY')
	{
		my ($heap_images) = vacuum_after('heap', $index, $history);
		my ($images, $map) = vacuum_after('thermos', $index, $history);

		is($map, $expected, "$name $index");
		cmp_ok($images, '<=', $heap_images + $slack, "$name $index: no more images than heap");
	}
	return;
}

my $frozen = '0|0|t|0';
my $only_marked = '0|45|f|0';
my $read = 'DO $$ BEGIN PERFORM FROM t; END $$';

vacuum_leaves($frozen, 'pages logged since the checkpoint', q{});
vacuum_leaves($only_marked, 'pages not logged since', 'CHECKPOINT');
vacuum_leaves($frozen, 'overdue ids', 'CHECKPOINT; SET vacuum_freeze_min_age = 0');
vacuum_leaves($frozen, 'pages that vacuum prunes', 'DELETE FROM t WHERE id % 20 = 0; CHECKPOINT');
vacuum_leaves($frozen, 'locked rows', 'DO $$ BEGIN PERFORM FROM t FOR SHARE; END $$');
vacuum_leaves($frozen, 'an unlogged table', 'ALTER TABLE t SET UNLOGGED; DELETE FROM t;'
	  . 'INSERT INTO t SELECT generate_series(1, 10000); CHECKPOINT');
vacuum_leaves($only_marked, 'thermos.eager_freeze off', 'SET thermos.eager_freeze = off');

$sql->query_safe('CREATE TABLE young (id int) USING thermos; INSERT INTO young VALUES (1)');
$sql->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$node->safe_psql('postgres', 'INSERT INTO young VALUES (2); VACUUM young');
is($sql->query_safe('SELECT id FROM young'), 1, 'a row that some snapshot misses is not frozen');
$sql->quit;

$node->append_conf('postgresql.conf', 'wal_log_hints = on');
$node->restart;
vacuum_leaves($frozen, 'hints are logged', 'CHECKPOINT');
vacuum_leaves($frozen, 'hints are logged and already set', "$read; CHECKPOINT");

done_testing();
