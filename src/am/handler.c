/*
 * The access method: heap's callbacks, and those that thermos overrides.
 */
#include "postgres.h"

#include "catalog/pg_am_d.h"
#include "fmgr.h"

#include "am/callbacks.h"
#include "am/handler.h"
#include "am/refusal.h"
#include "build/build.h"
#include "common/table.h"
#include "compat/server.h"
#include "scan/bitmap.h"
#include "scan/fetch.h"
#include "scan/wrap.h"
#include "stale/deletion.h"
#include "vacuum/analyze.h"
#include "vacuum/vacuum.h"

/* TOAST chunks are never updated, so heap serves them best. */
static Oid
toast_am_is_heap(Relation table)
{
	return HEAP_TABLE_AM_OID;
}

/*
 * While a transaction reads a load with an older snapshot, freeze/stamp_filter.c also
 * filters what the scan callbacks return.
 */
void
handler_init(void)
{
	TableAmRoutine *routine = &thermos_routine;

	heap_routine = GetHeapamTableAmRoutine();
	*routine = *heap_routine;

	routine->slot_callbacks = thermos_slot_callbacks;
	routine->scan_begin = thermos_scan_begin;
	compat_filter_bitmap_scans(routine, &warm_bitmap_filter); /* scan_bitmap_next_... */

	routine->index_fetch_begin = warm_index_fetch_begin;
	routine->index_fetch_reset = warm_index_fetch_reset;
	routine->index_fetch_end = warm_index_fetch_end;
	routine->index_fetch_tuple = warm_index_fetch_tuple;
	routine->tuple_fetch_row_version = thermos_tuple_fetch_row_version;
	routine->tuple_satisfies_snapshot = thermos_tuple_satisfies_snapshot;

	routine->tuple_insert = thermos_tuple_insert;
	routine->tuple_insert_speculative = thermos_tuple_insert_speculative;
	routine->tuple_complete_speculative = thermos_tuple_complete_speculative;
	routine->multi_insert = thermos_multi_insert;
	routine->finish_bulk_insert = thermos_finish_bulk_insert;
	routine->tuple_delete = thermos_tuple_delete;
	routine->tuple_update = thermos_tuple_update;
	routine->tuple_lock = thermos_tuple_lock;

	routine->index_delete_tuples = warm_index_delete_tuples;
	routine->index_build_range_scan = warm_index_build_range_scan;
	routine->index_validate_scan = warm_index_validate_scan;

	routine->compat_set_new_file = thermos_set_new_file;
	routine->relation_nontransactional_truncate = thermos_truncate_in_place;
	routine->relation_copy_for_cluster = thermos_copy_for_cluster;
	routine->relation_vacuum = thermos_vacuum;
	routine->scan_analyze_next_tuple = warm_analyze_next_tuple;
	routine->relation_toast_am = toast_am_is_heap;
}

PG_FUNCTION_INFO_V1(thermos_handler);

Datum
thermos_handler(PG_FUNCTION_ARGS)
{
	if (!compat_server_fits())
		PG_RETURN_POINTER(refusal_routine());
	PG_RETURN_POINTER(&thermos_routine);
}
