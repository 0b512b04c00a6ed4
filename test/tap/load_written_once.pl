# Rows that are born frozen leave nothing for readers or vacuum to do: on the
# primary, after a crash and on a standby, at each wal_level (L1, L5).  Nothing is
# preloaded, and each load is the first statement of its connection.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);

my $node = new_node(
	'primary',
	allows_streaming => 1,
	conf => [ 'shared_buffers = 64MB', 'max_wal_size = 1GB' ]);
my $standby = new_standby($node, 'standby');
my $file = $node->basedir . '/rows';

sub sql { my ($text) = @_; return $node->safe_psql('postgres', $text) }

sql(<<"SQL");
CREATE EXTENSION pg_buffercache;
CREATE EXTENSION pg_walinspect;
CREATE TABLE source USING heap AS
SELECT g AS id, CASE WHEN g <= 20 THEN (SELECT string_agg(md5(g || '.' || n), '') FROM generate_series(1, 300) n) END AS body
FROM generate_series(1, 30000) g;
COPY source TO '$file';
VACUUM (FREEZE) source;
SQL

my $digest = 'SELECT count(*), sum(id), sum(hashtext(body))';
my $expected = sql("$digest FROM source");
my %loads = (
	created => 'CREATE TABLE created USING thermos AS TABLE source',
	refreshed => 'REFRESH MATERIALIZED VIEW refreshed',
	altered => 'ALTER TABLE altered SET ACCESS METHOD thermos',
	copied => "TRUNCATE copied \\; COPY copied FROM '$file'",
	clustered => 'VACUUM FULL clustered');
my @tables = sort keys %loads;

sub make_targets
{
	sql(<<'SQL');
DROP TABLE IF EXISTS created, altered, copied, clustered, inserted;
DROP MATERIALIZED VIEW IF EXISTS refreshed;
CREATE MATERIALIZED VIEW refreshed USING thermos AS TABLE source WITH NO DATA;
CREATE TABLE altered USING heap AS TABLE source;
CREATE TABLE copied (LIKE source) USING thermos;
CREATE TABLE inserted (LIKE source) USING thermos;
CREATE TABLE clustered USING thermos AS TABLE source;
SQL
	return;
}

# Runs a statement, and counts by type its records for a table's pages.
sub records_of
{
	my ($statement, $table) = @_;
	my $start = sql('SELECT pg_current_wal_insert_lsn()');

	sql($statement);
	return {
		split /[|\n]/, sql(<<"SQL") };
SELECT record_type, count(*) FROM pg_get_wal_records_info('$start', pg_current_wal_flush_lsn())
WHERE block_ref LIKE '%/' || pg_relation_filenode('$table') || ' %' GROUP BY 1
SQL
}

sub all_are_frozen
{
	my ($where, $name) = @_;
	my $script = join q{}, map { <<"SQL" } @tables;
$digest FROM $_;
SELECT count(*) FROM pg_class, unnest(ARRAY[oid, reltoastrelid]) t, pg_visibility(t)
WHERE oid = '$_'::regclass AND NOT (all_visible AND all_frozen AND pd_all_visible);
SQL

	is( $where->safe_psql('postgres', "$script $digest FROM inserted"),
		"$expected\n0\n" x @tables . $expected,
		"$name: all rows are there, and all pages marked");
	return;
}

make_targets();
for my $table (qw(created refreshed altered copied))
{
	my $records = records_of($loads{$table}, $table);

	is($records->{'MULTI_INSERT+INIT'}, sql("SELECT pg_relation_size('$table') / 8192"),
		"$table: one record begins each page");
	is($records->{VISIBLE}, undef, "$table: no record marks a page");
}
sql($loads{clustered});
cmp_ok(records_of('INSERT INTO inserted TABLE source', 'inserted')->{INSERT},
	'<', 200, 'INSERT is batched');
all_are_frozen($node, 'primary');
$node->wait_for_catchup($standby);
all_are_frozen($standby, 'standby');

# Rows that are written from a subtransaction must not share its fate (L2).
sql(<<'SQL');
CREATE FUNCTION peek_and_undo() RETURNS int LANGUAGE plpgsql AS $$
BEGIN
	PERFORM pg_logical_emit_message(true, 'takes', 'an xid');
	DELETE FROM interrupted;
	RAISE division_by_zero;
EXCEPTION WHEN division_by_zero THEN
	RETURN 1;
END $$;
CREATE TABLE interrupted USING thermos AS
SELECT CASE g WHEN 300 THEN peek_and_undo() ELSE 1 END AS n FROM generate_series(1, 400) g;
SQL
$node->wait_for_catchup($standby);
is($standby->safe_psql('postgres', 'SELECT sum(n) FROM interrupted'),
	400, 'the standby has the rows of a load that stopped buffering');

$node->stop('immediate');
$node->start;
all_are_frozen($node, 'after a crash');

# This copy of the table has never been read.
sql("ALTER TABLE altered SET ACCESS METHOD heap; $loads{altered}; CHECKPOINT");
is(sql(<<"SQL"), "$expected\nt|f", 'the first read dirties no page');
$digest FROM altered;
SELECT count(*) > 100, bool_or(isdirty) FROM pg_class c, pg_buffercache b
WHERE oid = 'altered'::regclass AND b.relfilenode IN (c.relfilenode, pg_relation_filenode(reltoastrelid))
SQL
like(sql(<<'SQL'), qr/Index Only Scan.*Heap Fetches: 0$/ms, 'an index-only scan fetches nothing');
CREATE INDEX ON altered (id);
SET enable_seqscan = off;
SET enable_bitmapscan = off;
EXPLAIN ANALYZE SELECT id FROM altered WHERE id > 0;
SQL
for my $vacuum ('VACUUM (VERBOSE, PROCESS_TOAST off)', 'VACUUM (VERBOSE, FREEZE, PROCESS_TOAST off)')
{
	like(($node->psql('postgres', "$vacuum copied"))[2], qr/\d{2,} remain, [01] scanned/,
		"$vacuum has nothing to do");
}

$standby->stop;

# Without WAL a small table is logged whole at commit, and a large one is synced.
$node->append_conf('postgresql.conf', "wal_level = minimal\nmax_wal_senders = 0");
$node->restart;
for my $threshold (qw(0 1GB))
{
	make_targets();
	sql("SET wal_skip_threshold = '$threshold'; $_") for @loads{@tables}, 'INSERT INTO inserted TABLE source';
	$node->stop('immediate');
	$node->start;
	all_are_frozen($node, "minimal WAL with a threshold of $threshold, after a crash");
}

done_testing();
