/*
 * The access method on a server that thermos is not safe on; see compat/server.h.
 *
 * The tables must still open there, or nobody could drop them or give them back to heap.
 * So they get heap's callbacks, less those that write and those that would serve a query.
 * is_thermos_table() is false for such a table, which keeps the hooks and the settle
 * worker away from it.
 *
 * Heap's own sequential scan stays for two callers.  It follows no index entry, and none
 * of thermos's code takes part in it.
 */
#include "postgres.h"

#include "access/skey.h"
#include "catalog/pg_class.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "am/refusal.h"
#include "common/table.h"
#include "compat/file.h"
#include "compat/server.h"

/*
 * Raise the error.  This reads no argument and never returns, so it can stand for any
 * callback.
 */
static void
refuse(void)
{
	compat_require_fit();
	elog(ERROR, "thermos refused a server that fits");
}

#define REFUSE(callback) ((callback) = (__typeof__(callback)) refuse)

/*
 * Is this transaction copying the table into a new one, as ALTER TABLE does?  No hook can
 * say so, because that very command may have loaded the library.  But the new table has a
 * known name, points to the old one, and is visible only to the transaction that fills it.
 */
static bool
is_being_rewritten(Relation table)
{
	Oid copy = get_relname_relid(psprintf("pg_temp_%u", RelationGetRelid(table)),
								 RelationGetNamespace(table));
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(copy));
	Oid original;

	if (!HeapTupleIsValid(row))
		return false;
	original = ((Form_pg_class) GETSTRUCT(row))->relrewrite;
	ReleaseSysCache(row);
	return original == RelationGetRelid(table);
}

/*
 * Allow only a rewrite's scan and ANALYZE's.  An error in ANALYZE would keep a whole
 * database's run from reaching its other tables.
 */
static TableScanDesc
scan_begin(Relation table, Snapshot snapshot, int key_count, ScanKey keys,
		   ParallelTableScanDesc parallel, uint32 flags)
{
	if ((flags & SO_TYPE_ANALYZE) == 0 &&
		!((flags & SO_TYPE_SEQSCAN) != 0 && is_being_rewritten(table)))
		refuse();
	return heap_routine->scan_begin(table, snapshot, key_count, keys, parallel, flags);
}

/*
 * Heap's vacuum would set pages all-visible that stale entries point to, and index-only
 * scans would later return those entries.  A warning lets VACUUM go on to the other
 * tables.
 */
static void
skip_vacuum(Relation table, struct VacuumParams *params, BufferAccessStrategy strategy)
{
	compat_report_misfit(
		WARNING,
		psprintf(
			"skipping vacuum of \"%s\": thermos tables cannot be used on this server",
			RelationGetRelationName(table)));
}

const TableAmRoutine *
refusal_routine(void)
{
	static TableAmRoutine routine;

	routine = *heap_routine;
	routine.scan_begin = scan_begin;
	routine.relation_vacuum = skip_vacuum;

	REFUSE(routine.index_fetch_begin);
	REFUSE(routine.tuple_fetch_row_version);
	REFUSE(routine.tuple_insert);
	REFUSE(routine.tuple_insert_speculative);
	REFUSE(routine.multi_insert);
	REFUSE(routine.tuple_update);
	REFUSE(routine.tuple_delete);
	REFUSE(routine.tuple_lock);
	REFUSE(routine.index_delete_tuples);
	REFUSE(routine.index_build_range_scan);
	REFUSE(routine.index_validate_scan);
	REFUSE(routine.relation_copy_for_cluster);
	REFUSE(routine.relation_nontransactional_truncate);
	REFUSE(routine.compat_set_new_file);
	return &routine;
}
