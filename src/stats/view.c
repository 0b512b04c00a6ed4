/*
 * The functions behind pg_stat_thermos.
 */
#include "postgres.h"

#include "fmgr.h"
#include "pgstat.h"
#include "utils/timestamp.h"

#include "stats/counters.h"
#include "stats/result_row.h"
#include "stats/slots.h"

#define SINCE_COLUMN THERMOS_COUNTERS
#define COLUMNS (THERMOS_COUNTERS + 1)

PG_FUNCTION_INFO_V1(pg_stat_get_thermos);
PG_FUNCTION_INFO_V1(pg_stat_thermos_reset);

/* Zeros for a table with nothing to count yet; nulls if it cannot be counted. */
Datum
pg_stat_get_thermos(PG_FUNCTION_ARGS)
{
	Oid table = PG_GETARG_OID(0);
	Datum values[COLUMNS] = {0};
	bool isnull[COLUMNS] = {0};
	Slot *slot;

	counters_publish();
	slot = slots_find(table);
	if (slot == NULL && !(pgstat_track_counts && slots_have_room()))
		PG_RETURN_NULL();

	for (int counter = 0; counter < THERMOS_COUNTERS; counter++)
		values[counter] = Int64GetDatum(
			slot == NULL ? 0 : (int64) pg_atomic_read_u64(&slot->counts[counter]));

	isnull[SINCE_COLUMN] = slot == NULL;
	if (slot != NULL)
	{
		values[SINCE_COLUMN] =
			TimestampTzGetDatum((TimestampTz) pg_atomic_read_u64(&slot->since));
		slots_release(slot);
	}

	return result_row_of(fcinfo, values, isnull, COLUMNS);
}

/* With no argument, every table of this database. */
Datum
pg_stat_thermos_reset(PG_FUNCTION_ARGS)
{
	counters_publish();
	if (PG_NARGS() == 0)
		slots_reset(InvalidOid);
	else if (OidIsValid(PG_GETARG_OID(0)))
		slots_reset(PG_GETARG_OID(0));
	PG_RETURN_VOID();
}
