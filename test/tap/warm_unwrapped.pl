# Other extensions may replace an index's scan callbacks, at any time, and the unique check
# reaches the table without passing thermos's wrapper at all (W6).
use strict;
use warnings FATAL => 'all';

use Test::More;
use TestLibrary qw(build_library);
use ThermosTest qw(:all);
use WarmTest qw(new_warm_node new_table);

my $node = new_warm_node('unwrapped');

plan skip_all => 'it needs caches that last' if discards_caches($node);

my ($user, $other, $watcher) = map { new_session($node) } 1 .. 3;

# Another extension takes over the scans of t_k, and counts the entries that it is asked for.
#
#   directly   goes to nbtree itself
#   in_turn    calls the callbacks that it found, which may be thermos's
#   each_run   does so anew for each query, once that has started
#   elsewhere  returns a TID that it has not got from nbtree
#   by_itself  fetches the row that a TID leads to, with no scan of any index
my $library = build_library(q{}, prelude => <<'C');
#include "access/nbtree.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "executor/executor.h"
#include "utils/snapmgr.h"
static amgettuple_function found_next = btgettuple;
static amrescan_function found_rescan = btrescan;
static ExecutorStart_hook_type found_start;
static int calls;
static bool next_entry(IndexScanDesc scan, ScanDirection way) { calls++; return found_next(scan, way); }
static void rescan(IndexScanDesc scan, ScanKey k, int n, ScanKey o, int m) { found_rescan(scan, k, n, o, m); }
static void take_over(bool in_turn)
{
	Relation index = index_open(RelnameGetRelid("t_k"), AccessShareLock);

	if (in_turn && index->rd_indam->amgettuple != next_entry)
	{
		found_next = index->rd_indam->amgettuple;
		found_rescan = index->rd_indam->amrescan;
	}
	index->rd_indam->amgettuple = next_entry;
	index->rd_indam->amrescan = rescan;
	index_close(index, AccessShareLock);
}
static void start(QueryDesc *query, int flags) { found_start(query, flags); take_over(false); }
#define FUNCTION(name) PG_FUNCTION_INFO_V1(name); Datum name(PG_FUNCTION_ARGS)
FUNCTION(directly) { take_over(false); return 0; }
FUNCTION(in_turn) { take_over(true); return 0; }
FUNCTION(each_run) { found_start = ExecutorStart_hook; ExecutorStart_hook = start; return 0; }
static bool first_row(IndexScanDesc scan, ScanDirection way) { ItemPointerSet(&scan->xs_heaptid, 0, 1); scan->xs_recheck = false; return true; }
FUNCTION(elsewhere) { take_over(false); found_next = first_row; return 0; }
FUNCTION(foreign_calls) { int before = calls; calls = 0; PG_RETURN_INT32(before); }
FUNCTION(by_itself)
{
	Relation table = table_open(RelnameGetRelid("t"), AccessShareLock);
	ItemPointerData root;
	bool found;

	ItemPointerSet(&root, 0, 1);
	found = table_index_fetch_tuple_check(table, &root, GetActiveSnapshot(), NULL);
	table_close(table, AccessShareLock);
	PG_RETURN_INT32(found);
}
C
$other->query_safe("CREATE FUNCTION $_() RETURNS int LANGUAGE c AS '$library'")
  for qw(directly in_turn each_run elsewhere foreign_calls by_itself);

# The rows by one plan, or the error.
sub outcome
{
	my ($plan, $query) = @_;

	start_query($user, "SELECT FROM prefer('$plan'); $query");
	return join q{}, finish_query($user);
}

# Gives a new session, which has scanned the index.  A snapshot keeps the stale entry.
sub start_afresh
{
	$user->quit;
	$user = new_session($node);
	return $user->query_safe("\\set VERBOSITY verbose\nSELECT FROM prefer('index'); SELECT foreign_calls() FROM t WHERE k = 10");
}

new_table($other);
$watcher->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$other->query_safe('UPDATE t SET k = 2 WHERE id = 1');
is($other->query_safe(q{SELECT marks('t')}), 'SS-', 'one row has a stale entry, and one has none');

for my $way (qw(directly in_turn))
{
	start_afresh();
	for my $time (qw(once twice))
	{
		$user->query_safe("SELECT $way()");
		is(outcome($_, 'SELECT k FROM t WHERE k < 10'), '2', "$way, $time: an $_ scan returns the row once")
		  for qw(index index-only);
		is($user->query_safe('SELECT foreign_calls() > 0'), 't', 'through the other extension');
	}
}

start_afresh();
start_query($user, 'SELECT each_run(); SELECT k FROM t WHERE k < 10');
like((finish_query($user))[1],
	qr/ERROR:  40001: cannot check an index entry of thermos table "t"/,
	'a scan that is taken over after its query started must be retried');
is(outcome('index', 'SELECT k FROM t WHERE k < 10'), '2', "and then succeeds, time $_") for 1 .. 2;
like(outcome('any', 'SELECT by_itself()'), qr/ERROR:  0A000: cannot check an index entry/,
	'a fetch for an unknown entry is refused');
$watcher->query_safe('COMMIT');

# The first scan would let the second skip the recheck, if that knew where its TID came from.
$other->query_safe('VACUUM (INDEX_CLEANUP on) t; CHECKPOINT');
is($other->query_safe(q{SELECT marks('t')}), 'C-', 'the row is certified');
start_afresh();
$user->query_safe('SELECT id FROM t WHERE k = 2; SELECT elsewhere()');
like(outcome('index', 'SELECT id FROM t WHERE k = 1 LIMIT 1'), qr/cannot check an index entry/,
	'a TID from elsewhere is refused at a certified row too');
start_afresh();

# The unique check holds a leaf's lock, and no deadlock on that is detected.  So it must
# not wrap the indexes: once GRANT has invalidated the table, their list is in pg_index.
# The first row opens the indexes before that, and the first run fills the other caches.
$other->query_safe(<<'SQL');
CREATE FUNCTION late_duplicate() RETURNS int LANGUAGE plpgsql AS $$
BEGIN
	GRANT SELECT ON t TO PUBLIC;
	PERFORM pg_advisory_xact_lock(1);
	RETURN 2;
END $$
SQL
my $insert = 'INSERT INTO t (id) VALUES (3), (late_duplicate()) RETURNING id';
my $pid = $user->query_safe('SELECT pg_backend_pid()');
my $state = "SELECT CASE state WHEN 'idle' THEN state ELSE wait_event END FROM pg_stat_activity WHERE pid = $pid";

like(outcome('any', $insert), qr/23505/, 'a duplicate key is refused');
$other->query_safe('SELECT pg_advisory_lock(1)');
start_query($user, $insert);
wait_until($watcher, "SELECT ($state) = 'advisory'");
$other->query_safe('BEGIN; LOCK pg_index; SELECT pg_advisory_unlock(1)');
wait_until($watcher, "SELECT ($state) IN ('idle', 'relation')");
is($watcher->query_safe($state), 'idle', 'the unique check waits for no catalog');
$other->query_safe('COMMIT');
like((finish_query($user))[1], qr/23505/, 'and finds the duplicate');

$_->quit for $user, $other, $watcher;
# A snapshot that is older than a load does not see its frozen rows that way either (B3).
my $older = new_session($node);
$older->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
$node->safe_psql('postgres', 'TRUNCATE t \; INSERT INTO t (id) SELECT generate_series(1, 20)');
is($older->query_safe('SELECT by_itself()'), 0, 'a fetch with no scan misses a later load');
is($node->safe_psql('postgres', 'SELECT by_itself()'), 1, 'and finds an earlier one');
$older->quit;

done_testing;
