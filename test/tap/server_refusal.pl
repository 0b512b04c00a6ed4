# The library refuses a server that is too old, or whose structures are not those of
# its headers.  No such server is at hand, so a small library changes the running one,
# or the checks are compiled against altered headers.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;
use TestLibrary qw(build_library source_directory);
use ThermosTest qw(:all);

my $node = new_node('main');
my $major = $node->pg_version->major;

sub errors_of
{
	my ($sql) = @_;

	return ($node->psql('postgres', "\\set VERBOSITY verbose\n$sql", on_error_stop => 0))[2];
}

# Makes the server report pretend.version.  On 15 the function takes no argument.
my $old_server = build_library(<<'C', prelude => qq{#include "utils/guc.h"\n#include "utils/guc_tables.h"});
struct config_generic **setting = ((struct config_generic **(*)(int *)) get_guc_variables)(&(int){0});

while (strcmp((*setting)->name, "server_version_num") != 0)
	setting++;
*((struct config_int *) *setting)->variable = atoi(GetConfigOption("pretend.version", false, false))
C
my $oldest_safe = { 15 => 13, 16 => 9, 17 => 5, 18 => 0 }->{$major};

sub errors_on_minor
{
	my ($minor) = @_;

	return errors_of('SET pretend.version = ' . ($major * 10_000 + $minor) . "; LOAD '$old_server'; LOAD 'thermos'");
}

is(errors_on_minor($oldest_safe), q{}, "$major.$oldest_safe is accepted");
like(
	errors_on_minor($oldest_safe - 1),
	qr/0A000: thermos is not safe on PostgreSQL $major\.\d+\n.*\nHINT:  Update the server to $major\.$oldest_safe /,
	'the release before it is refused') if $oldest_safe > 0;

# Matches inside a structure's definition, and keeps what comes before.
sub inside
{
	my ($struct, $where) = @_;

	return qr/^(?:typedef[ ])?struct[ ]$struct\s*(?=\{)(?:(?!^\}).)*?$where/xms;
}

# Headers in which a structure has one more field than the server's, after the regex if
# one is given.
sub new_field
{
	my ($struct, $header, $after, $subject) = @_;

	$after //= qr/\{/;
	return [ $subject // $struct, "a field more in $struct", $header, inside($struct, qr/$after\K/), 'void *added;' ];
}

# Headers in which it has one less, as when a later release has added that field.
sub lost_field
{
	my ($struct, $header, $field, $subject) = @_;

	return [
		$subject // $struct, "no $field in $struct",
		$header, inside($struct, qr/^\t\K[\w *\t]+\b$field\b[^;\n]*;/m), q{} ];
}

# The changes come as late in each structure as its probe is meant to see.
my @changes = (
	new_field('BTScanOpaqueData', 'access/nbtree.h'),
	lost_field('PGPROC', 'storage/proc.h', 'waitLock'),
	new_field('LOCKTAG', 'storage/lock.h', qr/locktag_type;/),
	new_field('PROC_HDR', 'storage/proc.h', qr/\*xids;/),
	[ 'block size', 'another block size', 'postgres.h', qr/^#include "c.h"\K/m, "#undef BLCKSZ\n#define BLCKSZ 4096" ],

	new_field('ModifyTable', 'nodes/plannodes.h', qr/returningLists;/),
	lost_field('PlannedStmt', 'nodes/plannodes.h', 'relationOids'),
	new_field('BoolExpr', 'nodes/primnodes.h', qr/\*args;/),
	new_field('BooleanTest', 'nodes/primnodes.h', qr/\*arg;/),
	new_field('Param', 'nodes/primnodes.h', qr/location;/),
	lost_field('RowCompareExpr', 'nodes/primnodes.h', 'largs'),
	lost_field('Plan', 'nodes/plannodes.h', 'allParam', 'BitmapAnd'),

	new_field('List', 'nodes/pg_list.h', qr/\*elements;/),
	new_field('StringInfoData', 'lib/stringinfo.h', qr/cursor;/),
	new_field('HASHCTL', 'utils/hsearch.h', qr/alloc;/),
	[ 'HASH_SEQ_STATUS', 'a field more in HASH_SEQ_STATUS', 'utils/hsearch.h', qr/curBucket;\K/, 'void *added[2];' ],
	new_field('pairingheap_node', 'lib/pairingheap.h', qr/next_sibling;/),
	new_field('MemoryContextCallback', 'utils/palloc.h', qr/\*arg;/),
	new_field('ErrorContextCallback', 'utils/elog.h', qr/\(\*callback\).*?;/),
	new_field('ErrorData', 'utils/elog.h', qr/sqlerrcode;/),
	lost_field('ErrorData', 'utils/elog.h', 'detail_log'),
	new_field('FmgrInfo', 'fmgr.h', qr/fn_mcxt;/),
	new_field('NullableDatum', 'postgres.h', qr/isnull;/, 'FunctionCallInfoBaseData'),
	new_field('ObjectAddress', 'catalog/objectaddress.h', qr/objectId;/),
	lost_field('ObjectAddress', 'catalog/objectaddress.h', 'classId'),
	lost_field('BackgroundWorker', 'postmaster/bgworker.h', 'bgw_notify_pid'),
	new_field('LOCKTAG', 'storage/lock.h', qr/locktag_field3;/),
	lost_field('LWLock', 'storage/lwlock.h', 'waiters'),
	lost_field('BufferUsage', 'executor/instrument.h', 'temp_blks_written'),
	new_field('WalUsage', 'executor/instrument.h', qr/wal_bytes;/),
	lost_field('PGRUsage', 'utils/pg_rusage.h', 'tv'),
	$major >= 18 ? lost_field('PgBackendStatus', 'utils/backend_status.h', 'st_activity_raw') : (),

	new_field('TupleDescData', 'access/tupdesc.h', qr/tdrefcount;/),
	lost_field('TupleConstr', 'access/tupdesc.h', 'missing'),
	new_field('ConstrCheck', 'access/tupdesc.h', qr/ccname;/),
	new_field('RelationData', 'utils/rel.h', qr/rd_indexlist;/),
	lost_field('RelationData', 'utils/rel.h', 'rd_exclstrats'),
	new_field('StdRdOptions', 'utils/rel.h', qr/autovacuum;/),
	new_field('TriggerDesc', 'utils/reltrigger.h', qr/numtriggers;/),
	new_field('SMgrRelationData', 'storage/smgr.h'),

	new_field('TableAmRoutine', 'access/tableam.h', qr/\(\*relation_vacuum\).*?;/s),
	lost_field('SnapshotData', 'utils/snapshot.h', 'vistest'),
	new_field('SnapshotData', 'utils/snapshot.h', qr/regd_count;/),
	new_field('IndexFetchHeapData', 'access/heapam.h', qr/xs_cbuf;/),
	new_field('ParallelBlockTableScanDescData', 'access/relscan.h', qr/phs_mutex;/),
	new_field('HeapScanDescData', 'access/heapam.h', qr/rs_base;/),
	new_field('HeapScanDescData', 'access/heapam.h', qr/rs_ntuples;/),
	lost_field('HeapScanDescData', 'access/heapam.h', 'rs_parallelworkerdata'),
	new_field('TBMIterateResult', 'nodes/tidbitmap.h', qr/blockno;/),
	new_field('BulkInsertStateData', 'access/hio.h'),
	$major <= 16 ? new_field('VacDeadItems', 'commands/vacuum.h', qr/num_items;/) : (),
	$major >= 16 ? new_field('VacuumCutoffs', 'commands/vacuum.h', qr/OldestMxact;/) : (),
	$major >= 16 ? new_field('HeapTupleFreeze', 'access/heapam.h', qr/frzflags;/) : (),
	$major >= 16 ? lost_field('HeapPageFreeze', 'access/heapam.h', 'FreezePageRelminMxid') : (),

	new_field('IndexAmRoutine', 'access/amapi.h'),
	new_field('IndexInfo', 'nodes/execnodes.h', qr/ii_Concurrent;/),
	new_field('ScanKeyData', 'access/skey.h', qr/sk_func;/),
	new_field('IndexScanDescData', 'access/relscan.h', qr/numberOfKeys;/),
	new_field('IndexScanDescData', 'access/relscan.h', qr/xs_heaptid;/),
	lost_field('IndexScanDescData', 'access/relscan.h', 'xs_hitupdesc'),
	new_field('BTVacState', 'access/nbtree.h'),
	new_field('BTVacuumPostingData', 'access/nbtree.h', qr/ndeletedtids;/),

	new_field('TM_IndexDeleteOp', 'access/tableam.h', qr/ndeltids;/),
	lost_field('TM_IndexStatus', 'access/tableam.h', 'freespace', 'TM_IndexDeleteOp'),
	$major >= 17 ? new_field('PruneFreezeResult', 'access/heapam.h', qr/lpdead_items;/) : (),

	new_field('TupleTableSlot', 'executor/tuptable.h', qr/tts_tid;/),
	new_field('TupleTableSlotOps', 'executor/tuptable.h', qr/\(\*materialize\).*?;/),
	new_field('EState', 'nodes/execnodes.h', qr/es_processed;/),
	lost_field('ExprContext', 'nodes/execnodes.h', 'ecxt_innertuple'),
	new_field('PlanState', 'nodes/execnodes.h', qr/\*plan;/),
	lost_field('PlanState', 'nodes/execnodes.h', 'subPlan'),
	new_field('ScanState', 'nodes/execnodes.h', qr/ss_currentScanDesc;/),
	new_field('BitmapAndState', 'nodes/execnodes.h', qr/bitmapplans;/),
	new_field('BitmapOrState', 'nodes/execnodes.h', qr/bitmapplans;/),
	lost_field('BitmapIndexScanState', 'nodes/execnodes.h', 'biss_RuntimeContext'),
	new_field('ResultRelInfo', 'nodes/execnodes.h', qr/ri_RelationDesc;/),
	new_field('ModifyTableState', 'nodes/execnodes.h', qr/\*resultRelInfo;/),
	lost_field('EPQState', 'nodes/execnodes.h', 'recheckplanstate', 'ModifyTableState'),
	new_field('_DestReceiver', 'tcop/dest.h', qr/\{/, 'DestReceiver'),
	lost_field('QueryDesc', 'executor/execdesc.h', 'estate'),
	lost_field('PortalData', 'utils/portal.h', 'holdContext'),
	new_field('ReturnSetInfo', 'nodes/execnodes.h', qr/\*setResult;/),
	new_field('CopyFromStateData', 'commands/copyfrom_internal.h'),

	new_field('ExprState', 'nodes/execnodes.h', qr/\*steps;/),
	lost_field('ParamListInfoData', 'nodes/params.h', 'paramFetchArg'),
	$major == 15 ? new_field('ExprEvalStep', 'executor/execExpr.h', qr/\*resnull;/) : (),
	[
		'ExprEvalStep', 'two fields swapped in ExprEvalStep',
		'executor/execExpr.h', qr/Datum\s+\*resvalue;\s+bool\s+\*resnull;/, 'bool *resnull; Datum *resvalue;' ],
	[ 'ExprEvalStep', 'an opcode more', 'executor/execExpr.h', qr/^\tEEOP_PARAM_EXTERN,\K/m, 'EEOP_ADDED,' ],
	new_field('ExprEvalStep', 'executor/execExpr.h', qr/(?=ExecEvalSubroutine\sparamfunc;)/),
	lost_field('SubPlanState', 'nodes/execnodes.h', 'subplan'),

	new_field('TableAmRoutine', 'access/tableam.h', qr/\(\*scan_sample_next_block\).*?;/s),
	[
		'TableAmRoutine', 'a callback less',
		'access/tableam.h', qr/void\s+\(\*relation_estimate_size\).*?;/s, '#define relation_estimate_size(...) type' ],
	new_field('BitmapHeapScanState', 'nodes/execnodes.h', qr/\*bitmapqualorig;/),
	lost_field('BitmapHeapScanState', 'nodes/execnodes.h', 'bitmapqualorig'),

	new_field('IndexBulkDeleteResult', 'access/genam.h', qr/pages_free;/),
	[ 'IndexBulkDeleteResult', 'a count more in the same size', 'access/genam.h', qr/pages_deleted;\K/, 'int added;' ],
	new_field('IndexVacuumInfo', 'access/genam.h', qr/message_level;/),
	lost_field('IndexVacuumInfo', 'access/genam.h', 'report_progress'),
	$major >= 17 ? lost_field('VacDeadItemsInfo', 'commands/vacuum.h', 'max_bytes') : (),

	lost_field('DomainConstraintRef', 'utils/typcache.h', 'dcc'),
	[ 'IndexArrayKeyInfo', 'a longer array key', 'nodes/execnodes.h', qr/(?=\}\sIndexArrayKeyInfo;)/, 'void *added;' ],
	[ 'IndexArrayKeyInfo', 'a shorter array key', 'nodes/execnodes.h', qr/ExprState\s+\*array_expr;/, q{} ],
	$major >= 16 ? new_field('VacuumCutoffs', 'commands/vacuum.h', qr/FreezeLimit;/) : (),

	new_field('RmgrData', 'access/xlog_internal.h', qr/\(\*rm_mask\).*?;/),
	lost_field('XLogReaderState', 'access/xlogreader.h', 'PrevRecPtr'),
	new_field('DecodedXLogRecord', 'access/xlogreader.h', qr/main_data_len;/, 'XLogReaderState'));

my @sources = map { source_directory() . "/compat/$_" } 'layout*.c', 'server.c';
my $checks = join "\n", map { qq{#include "$_"} } map { glob } @sources;
my $check_all = 'compat_check_server(); compat_check_backend()';
my $other_release = qq{#undef PG_VERSION_STR\n#define PG_VERSION_STR "another release"\n};

my $other_wal = build_library(
	'RmgrTable[RM_BTREE_ID].rm_identify = RmgrTable[RM_HASH_ID].rm_identify',
	prelude => '#include "access/xlog_internal.h"');

$node->safe_psql('postgres', 'CREATE TABLE t USING thermos AS SELECT 1');
my @refusals = errors_of("LOAD '$other_wal'; TABLE t; DELETE FROM t") =~ /The server's WAL format is not/g;
is(scalar @refusals, 2, 'each use of a table is refused');
is($node->safe_psql('postgres', 'TABLE t'), 1, 'and changes nothing');

# Makes the array of processes seem longer: at once, or when there is one.
my $other_processes = build_library(<<'INIT', prelude => <<'PRELUDE');
next = shmem_startup_hook;
if (ProcGlobal == NULL)
	shmem_startup_hook = lengthen;
else
	lengthen()
INIT
#include "storage/ipc.h"
#include "storage/proc.h"
static shmem_startup_hook_type next;
static void lengthen(void) { PreparedXactProcs++; if (next != NULL) next(); }
PRELUDE

like(
	errors_of("LOAD '$other_processes'; TABLE t"),
	qr/The server's PGPROC is not/,
	'a backend checks shared memory too');

# The rest of the server fills some structures only for real work.  A library takes its
# part here, and hands thermos one that is laid out as in the altered headers.
$node->safe_psql('postgres', <<'SQL');
CREATE DOMAIN positive AS integer CHECK (VALUE > 0);
CREATE TABLE checked (n positive) USING thermos;
SQL
my $table = $node->safe_psql('postgres', q{SELECT 't'::regclass::oid});
my $domain = $node->safe_psql('postgres', q{SELECT 'positive'::regtype::oid});
my $server_headers = join "\n", map { "#include <$_.h>" }
	qw(access/table access/tableam catalog/index commands/vacuum executor/executor executor/spi utils/typcache);

sub is_refused_after
{
	my ($change, $c, $sql) = @_;
	my ($subject, $name, @alteration) = @{$change};
	my $library = build_library($c, prelude => $server_headers, @alteration ? (alter => \@alteration) : ());

	return like(errors_of("LOAD '$library'; $sql"), qr/0A000: .*\nDETAIL:  The server's $subject is not/s,
		"a server with $name is refused");
}

is_refused_after(new_field('VacuumParams', 'commands/vacuum.h', qr/index_cleanup;/), <<"C", q{});
VacuumParams params = {.options = VACOPT_VACUUM, .index_cleanup = VACOPTVALUE_AUTO, .truncate = VACOPTVALUE_ENABLED};
table_relation_vacuum(table_open($table, ShareUpdateExclusiveLock), &params, NULL)
C

is_refused_after(new_field('ValidateIndexState', 'catalog/index.h', qr/\*tuplesort;/), <<"C", q{});
ValidateIndexState state = {.tuplesort = palloc0(BLCKSZ), .itups = 1};
table_index_validate_scan(table_open($table, ShareUpdateExclusiveLock), NULL, makeNode(IndexInfo), NULL, &state)
C

# The expression is also where a field more would put it.
is_refused_after([ 'DomainConstraintState', 'a field more in DomainConstraintState' ], <<"C", <<'SQL');
DomainConstraintRef *reference = palloc(sizeof(DomainConstraintRef));
InitDomainConstraintRef($domain, reference, CurrentMemoryContext, false);
DomainConstraintState *check = linitial(reference->constraints);
check->check_exprstate = (void *) check->check_expr
C
INSERT INTO checked SELECT generate_series(1, 10000)
SQL

# The probe finds a list where it expects none.
is_refused_after([ 'DomainConstraintRef', 'a fault that only a transaction shows' ], <<"C", 'TABLE t');
lookup_type_cache(INT4OID, 0)->domainData = lookup_type_cache($domain, TYPECACHE_DOMAIN_CONSTR_INFO)->domainData
C

my (undef, undef, @other_rows) = @{ new_field('SPITupleTable', 'executor/spi.h', qr/\*vals;/) };
my $reads_rows = build_library(
	'compat_check_server(); SPI_connect(); SPI_execute("SELECT 1", true, 0); compat_check_spi_rows(); SPI_finish()',
	prelude => $other_release . $checks,
	alter => \@other_rows);
like(errors_of("LOAD '$reads_rows'"), qr/The server's SPITupleTable is not/, 'so is one with other rows from SPI');

# Some probes listen to what the server logs.
my $log_start = -s $node->logfile;
is(errors_of("SET $_; TABLE t"), q{}, "the probes pass in silence with $_")
	for 'log_min_messages = panic', 'client_min_messages = log';
ok(!$node->log_contains(qr/row versions/, $log_start), 'and log nothing');

# The postmaster runs most probes as it loads the library, and the rest once it has shared memory.
$node->stop;
for my $case ([ 'WAL format', "$other_wal, thermos" ], [ 'PGPROC', "thermos, $other_processes" ])
{
	my ($subject, $libraries) = @{$case};

	$node->append_conf('postgresql.conf', "shared_preload_libraries = '$libraries'");
	ok(!$node->start(fail_ok => 1), "a server with another $subject does not start if it preloads the library");
	ok($node->log_contains(qr/FATAL:  this build of thermos does not fit.*\n.*The server's $subject is not/),
		'and says why');
}

$node->append_conf('postgresql.conf', q{shared_preload_libraries = 'thermos'});
$node->start;
is($node->safe_psql('postgres', 'TABLE t'), 1, 'the server that thermos was built for starts');

$node->append_conf('postgresql.conf', q{shared_preload_libraries = ''});
$node->restart;

# The probes borrow the session's local buffers, resource owner and portal.
is($node->safe_psql('postgres', <<'SQL'), "1\n2", 'loading in the middle of a query disturbs nothing');
CREATE TEMP TABLE numbers AS SELECT generate_series(1, 2) n;
CREATE FUNCTION load_thermos() RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN LOAD 'thermos'; RETURN true; END $$;
SELECT n FROM numbers WHERE load_thermos();
SQL

for my $change ($ENV{THERMOS_FULL} ? @changes : $changes[0])
{
	my ($subject, $name, @alteration) = @{$change};
	my $library = build_library($check_all, prelude => $other_release . $checks, alter => \@alteration);

	like(
		errors_of("LOAD '$library'"),
		qr/0A000: this build of thermos does not fit this server\nDETAIL:  The server's $subject is not/,
		"headers with $name are refused");
}

my (undef, undef, @alteration) = @{ $changes[-1] };
my $same_release = build_library($check_all, prelude => $checks, alter => \@alteration);
is(errors_of("LOAD '$same_release'"), q{}, 'no probe can refuse the very release that a build is for');

done_testing();
