/*
 * thermos_convert: any heap table is a sound thermos table as it stands.  Its
 * TOAST table stays heap's.
 */
#include "postgres.h"

#include "fmgr.h"

#include "admin/relam.h"
#include "warm/pause.h"

PG_FUNCTION_INFO_V1(thermos_convert);

Datum
thermos_convert(PG_FUNCTION_ARGS)
{
	List *tables = relam_lock_tables(PG_GETARG_OID(0), TO_THERMOS, AccessExclusiveLock);
	ListCell *cell;

	/* A rollback would give the table back to heap, but leave its index entries. */
	foreach(cell, tables)
		warm_pause(lfirst_oid(cell));

	relam_change(tables, TO_THERMOS);
	PG_RETURN_VOID();
}
