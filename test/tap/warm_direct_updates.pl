# C code that writes a thermos table as extensions write their own, without the access
# method, leaves each row to be found once.
use strict;
use warnings FATAL => 'all';

use Test::More;
use TestLibrary qw(build_library);
use ThermosTest qw(:all);
use WarmTest qw(new_warm_node new_table);

my $node = new_warm_node('direct', conf => ['max_prepared_transactions = 1']);
my ($writer, $reader) = map { new_session($node) } 1 .. 2;

my $last_argument = $node->pg_version >= 16 ? ', &(TU_UpdateIndexes) {0}' : q{};
my $library = build_library(q{}, prelude => "#define UPDATE_INDEXES $last_argument\n" . <<'C');
#include "access/genam.h"
#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

/* A copy of a row of t, found through t_pkey or by a sequential scan. */
static HeapTuple find_row(Relation table, Datum id, bool by_index)
{
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_INT4EQ, id);
	scan = systable_beginscan(table, RelnameGetRelid("t_pkey"), by_index, NULL, 1, &key);
	row = heap_copytuple(systable_getnext(scan));
	systable_endscan(scan);
	return row;
}

/* Adds one to v.  Gives up its lock at once, as code for catalogs does. */
PG_FUNCTION_INFO_V1(bump);
PGDLLEXPORT Datum bump(PG_FUNCTION_ARGS)
{
	Relation table = table_open(RelnameGetRelid("t"), RowExclusiveLock);
	HeapTuple row = find_row(table, PG_GETARG_DATUM(0), PG_GETARG_BOOL(1));
	int column = 3;
	bool isnull;
	Datum value = heap_getattr(row, column, table->rd_att, &isnull) + 1;

	row = heap_modify_tuple_by_cols(row, table->rd_att, 1, &column, &value, &isnull);
	if (PG_GETARG_BOOL(2))
		CatalogTupleUpdate(table, &row->t_self, row);
	else
		simple_heap_update(table, &row->t_self, row UPDATE_INDEXES);
	table_close(table, RowExclusiveLock);
	CommandCounterIncrement();
	PG_RETURN_VOID();
}

/* Inserts a row again under another id, with whatever its header holds. */
PG_FUNCTION_INFO_V1(clone_row);
PGDLLEXPORT Datum clone_row(PG_FUNCTION_ARGS)
{
	Relation table = table_open(RelnameGetRelid("t"), RowExclusiveLock);
	HeapTuple row = find_row(table, PG_GETARG_DATUM(0), true);

	*(int32 *) GETSTRUCT(row) = PG_GETARG_INT32(1);
	CatalogTupleInsert(table, row);
	table_close(table, NoLock);
	PG_RETURN_VOID();
}

/* Counts the rows that a catalog scan of t_k returns. */
PG_FUNCTION_INFO_V1(count_rows);
PGDLLEXPORT Datum count_rows(PG_FUNCTION_ARGS)
{
	Relation table = table_open(RelnameGetRelid("t"), AccessShareLock);
	SysScanDesc scan = systable_beginscan(table, RelnameGetRelid("t_k"), true,
										  PG_GETARG_BOOL(0) ? SnapshotSelf : NULL, 0, NULL);
	int count = 0;

	while (systable_getnext(scan) != NULL)
		count++;
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	PG_RETURN_INT32(count);
}
C

$writer->query_safe(<<"SQL");
CREATE FUNCTION bump(id int, by_index bool DEFAULT true, as_catalog bool DEFAULT true) RETURNS void
AS '$library' LANGUAGE C;
CREATE FUNCTION clone_row(id int, new_id int) RETURNS void AS '$library' LANGUAGE C;
CREATE FUNCTION count_rows(sees_self bool) RETURNS int AS '$library' LANGUAGE C;
SQL

my $query = 'SELECT id, k FROM t WHERE k > 0';
my $rows = "1|2\n2|11";

# Both rows have a stale entry.
sub table_with_stale_entries
{
	new_table($writer);
	return $writer->query_safe('UPDATE t SET k = k + 1');
}

for my $script (
	'SELECT bump(1)',
	'SELECT bump(1, by_index => false, as_catalog => false)',
	'SELECT bump(1), bump(2), bump(1)',
	'BEGIN; UPDATE t SET v = 1 WHERE id = 2; SELECT bump(1); COMMIT',
	'BEGIN; SELECT bump(1); UPDATE t SET v = 1 WHERE id = 2; COMMIT',
	'BEGIN; UPDATE t SET v = 1 WHERE id = 2; SELECT bump(1); UPDATE t SET v = 1 WHERE id = 2; COMMIT',
	'BEGIN; SAVEPOINT a; UPDATE t SET v = 1 WHERE id = 2; ROLLBACK TO a; SELECT bump(1); COMMIT',
	'BEGIN; SAVEPOINT a; SELECT bump(1); SAVEPOINT b; TRUNCATE t; ROLLBACK TO b; COMMIT',
	q{BEGIN; SELECT bump(1); PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'})
{
	table_with_stale_entries();
	$writer->query_safe($script);
	is_by_every_plan($reader, $query, $rows, $script);
	is_sound($reader, 't');
}

table_with_stale_entries();
$node->safe_psql('postgres', 'SELECT bump(1, by_index => false)');
is_by_every_plan($reader, $query, $rows, 'in a session whose first use of thermos is that update');

# No executor hook precedes such a scan, so it must notice the invalidation by itself (W6).
table_with_stale_entries();
is($reader->query_safe('SELECT count_rows(false)'), 2, 'a catalog scan passes over stale entries');
$writer->query_safe('ALTER INDEX t_k SET (fillfactor = 80)');
is($reader->query_safe('SELECT count_rows(false)'), 2, q{also once its index's cache entry is new});

# Each of these must be right as the first to meet the new version.
for my $begin ('BEGIN', 'BEGIN ISOLATION LEVEL SERIALIZABLE')
{
	my %count_for = (
		(map { ("SELECT FROM prefer('$_', true); SELECT count(k) FROM t WHERE k = 1" => 0) } qw(index index-only bitmap)),
		(map { ("SELECT count_rows($_)" => 2) } qw(false true)));

	for my $scan (sort keys %count_for)
	{
		table_with_stale_entries();
		$writer->query_safe("$begin; SELECT bump(1)");
		is($writer->query_safe("$scan; COMMIT"), $count_for{$scan}, "$begin, before the commit: $scan");
	}
}

my $in_worker = $node->pg_version >= 16 ? 'debug_parallel_query' : 'force_parallel_mode';

table_with_stale_entries();
$writer->query_safe("BEGIN; SELECT bump(1); SELECT FROM prefer('index', true); SET LOCAL $in_worker = on");
is($writer->query_safe('SELECT count(k) FROM t WHERE k > 0; COMMIT'), 2, 'and so must a parallel worker');

table_with_stale_entries();
$writer->query_safe(<<"SQL");
CREATE FUNCTION keys() RETURNS int8 STABLE PARALLEL SAFE LANGUAGE plpgsql
AS 'BEGIN RETURN (SELECT count(k) FROM t WHERE k > 0); END';
BEGIN; SELECT bump(1); SAVEPOINT a; SELECT FROM prefer('index', true); SET LOCAL $in_worker = on
SQL
is($writer->query_safe('SELECT keys(); COMMIT'), 2, 'even if only a function reads the table');

# The entry 1 is taken, so 1.0 cannot have one in this chain.
table_with_stale_entries();
$writer->query_safe(q{BEGIN; SELECT bump(1); SELECT FROM prefer('sequential', true)});
like($writer->query_safe(q{SELECT effect('t', 'UPDATE t SET k = 1.0 WHERE id = 1'); COMMIT}),
	qr/^new chain/, 'a later update knows that the chain is suspect');

table_with_stale_entries();
$writer->query_safe('SELECT clone_row(1, 3)');
is($writer->query_safe(q{SELECT marks('t')}), 'SSSSS', 'a direct insert brings a mark along');
is_by_every_plan($reader, $query, "$rows\n3|2", 'which does no harm');
$writer->query_safe('VACUUM (INDEX_CLEANUP on) t');
is_sound($reader, 't');

# 200 pages, none of them all-visible.
table_with_stale_entries();
$writer->query_safe('INSERT INTO t SELECT g, g FROM generate_series(3, 200) g; UPDATE t SET k = k + 1000');
my $fetched = q{SELECT pg_stat_force_next_flush(); SELECT pg_stat_get_blocks_fetched('t'::regclass)};
my $before = $writer->query_safe($fetched);

$writer->query_safe('SELECT bump(199)');
cmp_ok($writer->query_safe($fetched) - $before, '<', 20, 'the commit looks first where the row was found');
$writer->query_safe('SELECT count(bump(g)) FROM generate_series(1, 200) g');
is_by_every_plan($reader, 'SELECT count(k) FROM t WHERE k > 0', 200, 'and through the table if it must');

$_->quit for $writer, $reader;
done_testing;
