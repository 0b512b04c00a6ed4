# thermos_estimate's figures for a heap table come close to what a thermos twin then saves,
# and name the right cause.  The benchmark's E1 does this for whole applications.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);

# The estimate may be wrong by this share of heap's WAL.
my $TOLERANCE = 0.15;

my $node = new_node(
	'estimates',
	conf => [ q{shared_preload_libraries = 'pg_stat_statements'}, 'wal_level = replica', 'shared_buffers = 64MB' ]);

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql); }

# Makes the table t_METHOD, and returns the WAL of the work on it.
sub wal_of
{
	my ($method, $setup, $work) = @_;
	my $output = sql(<<"SQL" =~ s/\bt\b/t_$method/gr);
DROP TABLE IF EXISTS t;
SET default_table_access_method = $method;
$setup;
VACUUM ANALYZE t;
SELECT pg_stat_force_next_flush();
SELECT pg_stat_reset(), pg_stat_statements_reset();
CHECKPOINT;
SELECT pg_current_wal_insert_lsn() AS start \\gset
$work
;
SELECT pg_stat_force_next_flush();
SELECT pg_current_wal_insert_lsn() - :'start';
ANALYZE t
SQL

	return (split /\n/, $output)[-1];
}

sub is_close
{
	my ($name, $cause, $setup, $work) = @_;
	my $thermos = wal_of('thermos', $setup, $work);
	my $heap = wal_of('heap', $setup, $work);
	my ($estimate, $by_cause) = split /[|]/,
	  sql("SELECT wal_bytes_saved - by_freezing, $cause FROM thermos_estimate() WHERE relation = 't_heap'::regclass");

	note "$name: heap $heap, saved @{[ $heap - $thermos ]}, estimated $estimate";
	cmp_ok(abs($heap - $thermos - $estimate), '<', $TOLERANCE * $heap, "$name: the estimate is close");
	return cmp_ok($by_cause * 2, '>=', $estimate, "and mostly $cause");
}

sql('CREATE EXTENSION pg_stat_statements');

my $rows = 'SELECT n, hashint4(n), n % 10, md5(n::text), 0 FROM generate_series';
my $indexed = <<"SQL";
CREATE TABLE t (id int PRIMARY KEY, a int, b int, c text, d int);
INSERT INTO t $rows(1, 3000) n;
CREATE INDEX ON t (a); CREATE INDEX ON t (b); CREATE INDEX ON t (c)
SQL
my $one_by_one = q{SELECT format('UPDATE t SET %s WHERE id = %s', '@', n % 100 + 1) FROM generate_series(1, 1000) n \gexec};

is_close('single updates', 'by_updates', $indexed, $one_by_one =~ s/@/a = a + 1/r);
my $rounds = 'UPDATE t SET a = a + 1; UPDATE t SET a = a + 1; VACUUM t;' x 3;
is_close('repeated batches', 'by_updates', "$indexed; $rounds", $rounds);
is_close('a bulk insert', 'by_sorting', $indexed, "INSERT INTO t $rows(3001, 13000) n RETURNING 1");
is_close('a backfill', 'by_sorting', $indexed, 'UPDATE t SET d = 1');
is_close('a load', 'by_loads', 'CREATE TABLE t (id int)', 'INSERT INTO t SELECT generate_series(1, 20000)');
is_close(
	'documents that are written back', 'by_large_values', <<'SQL',
CREATE TABLE t (id int PRIMARY KEY, site int, synced int, body text);
ALTER TABLE t ALTER body SET STORAGE external;
INSERT INTO t SELECT n, 0, 0, repeat('x', 10000) FROM generate_series(1, 100) n
SQL
	<<'SQL');
INSERT INTO t SELECT n, 0, 1, repeat('x', 10000) FROM generate_series(1, 100) n
ON CONFLICT (id) DO UPDATE SET site = excluded.site, synced = excluded.synced, body = excluded.body
SQL
is_close('updates of a unique key', 'by_updates', "$indexed; CREATE UNIQUE INDEX ON t (a, id)",
	$one_by_one =~ s/@/a = a + 1/r);

done_testing();
