/*
 * thermos_convert: any heap table is a sound thermos table as it stands.  Its
 * TOAST table stays heap's.
 */
#include "postgres.h"

#include "access/table.h"
#include "fmgr.h"

#include "admin/relam.h"
#include "compat/server.h"
#include "freeze/stamp.h"
#include "warm/pause.h"

/*
 * A tool may have put a thermos table's file under this one.  Heap has shown its frozen
 * rows to everybody since, and has let the stamp grow old.
 */
static void
remove_leftover_stamp(Oid oid)
{
	Relation table = table_open(oid, NoLock);

	if (RELKIND_HAS_STORAGE(table->rd_rel->relkind))
		stamp_remove(table);
	table_close(table, NoLock);
}

PG_FUNCTION_INFO_V1(thermos_convert);

Datum
thermos_convert(PG_FUNCTION_ARGS)
{
	List *tables = relam_lock_tables(fcinfo, TO_THERMOS, AccessExclusiveLock);
	ListCell *cell;

	compat_require_fit();
	foreach(cell, tables)
	{
		/* A rollback would give the table back to heap, but leave its index entries. */
		warm_pause(lfirst_oid(cell));
		remove_leftover_stamp(lfirst_oid(cell));
	}

	relam_change(tables, TO_THERMOS);
	PG_RETURN_VOID();
}
