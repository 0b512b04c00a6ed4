# wal_bytes_saved never claims more than a heap twin shows, nor trivially less.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);

my $node = new_node(
	'main',
	checksums => 1,
	preload => 1,
	conf => [
		'wal_level = replica', 'wal_keep_size = 1GB',
		'shared_buffers = 32MB', 'thermos.settle = off',
		'thermos.settle_delay = 0'
	]);
my $session = new_session($node);
my $file = $node->basedir . '/rows';

sub sql { my ($text) = @_; return $session->query_safe($text) }

sql(<<"SQL");
SET client_min_messages = warning;
CREATE EXTENSION pg_walinspect;
CREATE SCHEMA on_heap;
CREATE SCHEMA on_thermos;
CREATE TABLE source USING heap AS SELECT g AS id, g AS a, g AS b, g AS c, md5(g::text) AS pad FROM generate_series(1, 5000) g;
COPY source TO '$file';
CREATE PROCEDURE repeat(times int, statement text) LANGUAGE plpgsql AS \$\$
BEGIN FOR n IN 1..times LOOP EXECUTE statement USING n; COMMIT; END LOOP; END \$\$;
SQL

# The WAL of all records that touch the files of the schema's tables, with its padding.
sub wal_since
{
	my ($start) = @_;

	sql(q{SELECT pg_logical_emit_message(true, 'flush', '')});
	return sql(<<"SQL");
SELECT coalesce(sum((record_length + 7) / 8 * 8), 0)
FROM pg_get_wal_records_info('$start', pg_current_wal_flush_lsn())
WHERE substring(block_ref FROM 'rel \\d+/\\d+/(\\d+)')::oid >= 16384
SQL
}

# Runs the steps on a new table t of each kind.  Returns what thermos claims, and what it saved.
sub twins
{
	my ($setup, @steps) = @_;
	my %wal;

	for my $method (qw(heap thermos))
	{
		sql("SET search_path = on_$method, public; SET default_table_access_method = $method");
		sql("DROP TABLE IF EXISTS on_$method.t; $setup; SELECT pg_stat_thermos_reset()");
		my $start = sql('SELECT pg_current_wal_insert_lsn()');

		ref $_ ? $_->($method) : sql($_) for @steps;
		$wal{$method} = wal_since($start);
	}
	return (sql('SELECT wal_bytes_saved FROM pg_stat_thermos'), $wal{heap} - $wal{thermos});
}

# Two tests: the claim is true, and at least this share of the saving.
sub claims
{
	my ($share, $name, @script) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
	my ($claimed, $saved) = twins(@script);

	note "$name: claims $claimed of $saved";
	cmp_ok($claimed, '<=', $saved, "$name: the claim is true");
	cmp_ok($claimed, '>', $share * abs $saved, "$name: and not trivial") if $share;
	return;
}

sub indexed
{
	my ($fillfactor, @columns) = @_;

	return "CREATE TABLE t WITH (fillfactor = $fillfactor) AS TABLE source; ALTER TABLE t ADD PRIMARY KEY (id);"
	  . join(q{}, map { "CREATE INDEX ON t ($_);" } @columns)
	  . 'VACUUM (FREEZE, ANALYZE) t';
}

my $empty = 'CREATE TABLE t (LIKE source)';
my $scattered = q{CALL repeat(2000, 'UPDATE t SET a = -$1 WHERE id = $1 * 37 % 700 * 7 + 1')};
my $vacuum = 'VACUUM (INDEX_CLEANUP on) t';

claims(0.6, 'WARM', indexed(70, qw(a b c)), $scattered, $vacuum);
claims(0.2, 'WARM across checkpoints', indexed(70, qw(a b c)), 'CHECKPOINT', $scattered, 'CHECKPOINT', $vacuum);
claims(0, 'WARM that avoids one entry', indexed(45, 'a'), 'UPDATE t SET a = -a WHERE id % 2 = 0', $vacuum);
claims(0, 'WARM on full pages', indexed(100, 'a'), $scattered, $vacuum);
claims(0, 'a queue, whose scans delete stale entries', indexed(70, 'a'),
	q{CALL repeat(1000, 'UPDATE t SET a = a + 9999 WHERE id = (SELECT id FROM t ORDER BY a LIMIT 1)')});

my $create = 'CREATE TABLE t AS TABLE source';

claims(0.9, 'CREATE TABLE AS', q{}, $create);
claims(0.9, 'INSERT ... SELECT', $empty, 'INSERT INTO t TABLE source');
claims(0, 'COPY', $empty, "COPY t FROM '$file'");
claims(0, 'a frozen COPY', $empty, "BEGIN; TRUNCATE t; COPY t FROM '$file'; COMMIT");
claims(0, 'a load that is thawed', $empty, "BEGIN; TRUNCATE t; COPY t FROM '$file'; DELETE FROM t WHERE id % 50 = 0; COMMIT");
is((twins(q{}, 'CREATE UNLOGGED TABLE t AS TABLE source', $vacuum))[0], 0, 'an unlogged table claims nothing');

claims(0.9, 'born frozen, and vacuumed after a checkpoint', q{}, $create, 'CHECKPOINT', $vacuum);
claims(0.9, 'born frozen, and vacuumed at once', q{}, $create, $vacuum);
claims(0, 'born frozen, and changed', q{}, $create, 'DELETE FROM t WHERE id % 50 = 0', 'CHECKPOINT', $vacuum);
claims(0, 'born frozen, and replaced', q{}, $create, 'CHECKPOINT', 'TRUNCATE t',
	"BEGIN; TRUNCATE t; COPY t FROM '$file' (FREEZE); COMMIT", 'CHECKPOINT', $vacuum);
claims(0, 'frozen by vacuum', $empty, "COPY t FROM '$file'", $vacuum);

my $settled = sub {
	my ($method) = @_;

	sql("SET thermos.settle = on; COPY t FROM '$file'; RESET thermos.settle");
	wait_until($session, q{SELECT pages_settled = pg_relation_size('t') / 8192 FROM pg_stat_thermos})
	  if $method eq 'thermos';
};
claims(0, 'settled', $empty, $settled);
claims(0.8, 'settled, and vacuumed after a checkpoint', $empty, $settled, 'CHECKPOINT', $vacuum);

my $more = 'INSERT INTO t SELECT -id, a, b % 7, c, md5(pad) FROM source';

claims(0.4, 'sorted entries', indexed(100, qw(a b pad)), $more);
claims(0, 'a few sorted entries, after a checkpoint', indexed(100, qw(a b pad)), 'CHECKPOINT', "$more LIMIT 600");

claims(0.6, 'large values', <<'SQL', q{UPDATE t SET body = body || ''});
CREATE TABLE t AS SELECT g AS id, (SELECT string_agg(md5(g || '.' || n), '') FROM generate_series(1, 500) n) AS body
FROM generate_series(1, 20) g
SQL

$session->quit;
done_testing();
