# The primary retires an index without waiting for a standby's queries, which go on using it.
use strict;
use warnings FATAL => 'all';

use Test::More;
use TestLibrary qw(build_library);
use ThermosTest qw(:all);

my $primary = new_node('primary', allows_streaming => 1, conf => [ map { "enable_$_ = off" } qw(seqscan bitmapscan) ]);
my $standby = new_standby($primary, 'standby', conf => ['max_standby_streaming_delay = -1']);
my ($reader, $scanner, $old) = map { new_session($_) } $standby, $standby, $primary;

my $library = build_library(q{}, prelude => <<'C');
#include "access/genam.h"
#include "access/table.h"

/* Counts the rows that a catalog scan returns.  No executor hook precedes such a scan. */
PG_FUNCTION_INFO_V1(count_rows);
PGDLLEXPORT Datum count_rows(PG_FUNCTION_ARGS)
{
	Relation table = table_open(PG_GETARG_OID(0), AccessShareLock);
	SysScanDesc scan = systable_beginscan(table, PG_GETARG_OID(1), true, NULL, 0, NULL);
	int count = 0;

	while (systable_getnext(scan) != NULL)
		count++;
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	PG_RETURN_INT32(count);
}
C
$primary->safe_psql('postgres', "CREATE FUNCTION count_rows(regclass, oid) RETURNS int AS '$library' LANGUAGE C");

# Its transaction id keeps the catalogs from being pruned, which would hold up replay.
$old->query_safe('BEGIN; SELECT pg_current_xact_id()');

for my $command (qw(REINDEX DROP))
{
	for my $method (qw(heap thermos))
	{
		my $table = lc "${command}_$method";

		$primary->safe_psql('postgres', <<"SQL");
CREATE TABLE $table (id int PRIMARY KEY, k int) USING $method;
CREATE INDEX ${table}_k ON $table (k);
INSERT INTO $table VALUES (1, 1);
UPDATE $table SET k = 2;
SQL
		$primary->wait_for_catchup($standby);
		$reader->query_safe("BEGIN; DECLARE c CURSOR FOR SELECT id, k FROM $table WHERE k > 0");

		# Planning locks the index, and does not wrap it.
		my $index = $scanner->query_safe("SELECT '${table}_k'::regclass::oid");
		$scanner->query_safe("BEGIN; EXPLAIN SELECT id FROM $table WHERE k > 0");

		# Replay stops short of the drop, which needs the cursor's lock.
		$primary->safe_psql('postgres', "$command INDEX CONCURRENTLY ${table}_k");
		wait_until($standby, 'SELECT count(*) = 1 FROM pg_index WHERE NOT indislive');
		is($standby->safe_psql('postgres', "SELECT k FROM $table WHERE id = 1"),
			'2', "$command, $method: a new query does without the index");

		# A new lock makes a session take in the invalidations.
		$_->query_safe('SELECT FROM pg_description LIMIT 0') for $reader, $scanner;
		is($reader->query_safe('FETCH ALL c'), '1|2', "$command, $method: the cursor gets its row, once");
		is($scanner->query_safe("SELECT count_rows('$table', $index)"), 1, "$command, $method: so does C code");
		$_->query_safe('ROLLBACK') for $reader, $scanner;
	}
}

$_->quit for $reader, $scanner, $old;
done_testing;
