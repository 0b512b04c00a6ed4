# Two callers reach the table without passing thermos's wrapper of the index: a scan
# whose callbacks another extension has replaced, and the unique check.
use strict;
use warnings FATAL => 'all';

use Test::More;
use TestLibrary qw(build_library);
use ThermosTest qw(:all);
use WarmTest qw(new_warm_node new_table);

my $node = new_warm_node('unwrapped');

plan skip_all => 'it needs caches that last' if discards_caches($node);

my ($user, $other, $watcher) = map { new_session($node) } 1 .. 3;

# Loading this makes the session's scans of t_k go to nbtree by another way.
my $rival = build_library(<<'INIT', prelude => <<'PRELUDE');
Relation index = index_open(RelnameGetRelid("t_k"), AccessShareLock);

index->rd_indam->amrescan = btrescan;
index->rd_indam->amgettuple = next_entry;
index_close(index, AccessShareLock)
INIT
#include "access/nbtree.h"
#include "catalog/namespace.h"
static bool next_entry(IndexScanDesc scan, ScanDirection way) { return btgettuple(scan, way); }
PRELUDE

# The rows by one plan, or the error.
sub outcome
{
	my ($plan, $query) = @_;

	start_query($user, "SELECT FROM prefer('$plan'); $query");
	return join q{}, finish_query($user);
}

new_table($other);
$other->query_safe('UPDATE t SET k = 2 WHERE id = 1');
is($other->query_safe(q{SELECT marks('t')}), 'SS-', 'one row has a stale entry, and one has none');

$user->query_safe("\\set VERBOSITY verbose\nLOAD '$rival'");
like(
	outcome($_, 'SELECT k FROM t WHERE k = 1'),
	qr/\A[^\n]*ERROR:  0A000: cannot check an index entry of thermos table "t"\n.*\nHINT:  Another extension/,
	"an unwrapped $_ scan that meets a mark is refused") for qw(index index-only);
is(outcome('index', 'SELECT id FROM t WHERE k = 10'), '2', 'one that meets none is not');
is(outcome('index', 'SELECT k FROM t WHERE id = 1'), '2', 'nor is a scan of another index');
is(outcome('bitmap', 'SELECT k FROM t WHERE k < 10'), '2', 'nor a bitmap scan, which needs no wrapper');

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
done_testing;
