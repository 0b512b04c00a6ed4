# A load too small to gain from freezing writes no more WAL than on heap (L4, L5).
use strict;
use warnings FATAL => 'all';

use FreezeTest qw(unfrozen);
use Test::More;
use ThermosTest qw(:all);

my $node = new_node('main', allows_streaming => 1);
my $standby = new_standby($node, 'standby');
my $session = new_session($node);

sub sql { my ($text) = @_; return $session->query_safe($text) }

# The least of three rounds, which leaves out the catalogs' images and other processes' records.
sub wal_of
{
	my ($method, $statement) = @_;
	my $least = 'inf';

	for my $round (1 .. 3)
	{
		my $text = $statement =~ s/METHOD/$method/gr =~ s/ROUND/$round/gr;
		my $start = sql('SELECT pg_current_wal_insert_lsn()');

		sql($text);
		my $bytes = sql("SELECT pg_current_wal_insert_lsn() - '$start'");
		$least = $bytes if $bytes < $least;
	}
	return $least;
}

sql("CREATE TABLE copied_$_ (id int, k int) USING $_") for qw(heap thermos);
for my $rows (1, 100, 300, 5000)
{
	my $file = $node->basedir . "/rows$rows";
	my $copy = "BEGIN; TRUNCATE copied_METHOD; COPY copied_METHOD FROM '$file'; COMMIT";

	sql("COPY (SELECT g, g FROM generate_series(1, $rows) g) TO '$file'");
	cmp_ok(wal_of('thermos', $copy), '<=', 1.05 * wal_of('heap', $copy), "TRUNCATE and a COPY of $rows rows");
}
is(unfrozen($node, 'copied_thermos'), '0|0|0', 'a load of a few pages is frozen all the same');

# PostgreSQL records a table's dependency on any access method but the built-in one.
my $create = 'CREATE TABLE made_METHOD_ROUND USING METHOD AS SELECT 1 AS id';
sql('CREATE ACCESS METHOD heap_too TYPE TABLE HANDLER heap_tableam_handler');
cmp_ok(wal_of('thermos', $create), '<=', 1.015 * wal_of('heap_too', $create), 'CREATE TABLE AS of one row');
sql('CREATE TABLE made USING thermos AS SELECT generate_series(1, 300)');

# Heap's vacuum logs an image of the map's page here.
sql('CREATE TABLE tiny (id int) USING thermos; INSERT INTO tiny VALUES (1)');
my $start = sql('SELECT pg_current_wal_insert_lsn()');
sql('VACUUM tiny');
sql('CREATE EXTENSION pg_walinspect');
cmp_ok(sql(<<"SQL"), '<', 200, 'the first bit of a map needs no long image');
SELECT sum(record_length) FROM pg_get_wal_records_info('$start', pg_current_wal_flush_lsn())
WHERE block_ref LIKE '%/' || pg_relation_filenode('tiny') || ' fork vm %';
SQL

# The short image must not wipe the bits that a page has.  The first vacuum removes the stamp.
sql('VACUUM copied_thermos');
sql('INSERT INTO copied_thermos SELECT g, g FROM generate_series(1, 500) g; CHECKPOINT');
sql('VACUUM (FREEZE) copied_thermos');
$node->wait_for_catchup($standby);
is(unfrozen($standby, $_), '0|0|0', "the standby has the bits of $_") for qw(copied_thermos made tiny);
$session->quit;

done_testing();
