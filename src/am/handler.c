/*
 * The access method: heap's callbacks, and those that thermos overrides.
 */
#include "postgres.h"

#include "catalog/pg_am_d.h"
#include "fmgr.h"

#include "am/handler.h"
#include "am/refusal.h"
#include "common/table.h"
#include "compat/server.h"
#include "vacuum/vacuum.h"
#include "warm/warm.h"

TableAmRoutine thermos_routine;
const TableAmRoutine *heap_routine;

/* TOAST chunks are never updated, so heap serves them best. */
static Oid
toast_am_is_heap(Relation table)
{
	return HEAP_TABLE_AM_OID;
}

void
handler_init(void)
{
	TableAmRoutine *routine = &thermos_routine;

	heap_routine = GetHeapamTableAmRoutine();
	*routine = *heap_routine;

	routine->tuple_update = warm_tuple_update;

	routine->index_fetch_begin = warm_index_fetch_begin;
	routine->index_fetch_reset = warm_index_fetch_reset;
	routine->index_fetch_end = warm_index_fetch_end;
	routine->index_fetch_tuple = warm_index_fetch_tuple;
	compat_filter_bitmap_scans(routine, &warm_bitmap_filter);

	routine->index_delete_tuples = warm_index_delete_tuples;
	routine->index_build_range_scan = warm_index_build_range_scan;
	routine->index_validate_scan = warm_index_validate_scan;

	routine->relation_vacuum = thermos_vacuum;
	routine->relation_copy_for_cluster = warm_copy_for_cluster;
	routine->scan_analyze_next_tuple = warm_analyze_next_tuple;
	routine->relation_toast_am = toast_am_is_heap;

	handler_add_loads(routine);
}

PG_FUNCTION_INFO_V1(thermos_handler);

Datum
thermos_handler(PG_FUNCTION_ARGS)
{
	if (!compat_server_fits())
		PG_RETURN_POINTER(refusal_routine());
	PG_RETURN_POINTER(&thermos_routine);
}
