/*
 * The functions behind pg_stat_thermos.
 */
#include "postgres.h"

#include "fmgr.h"
#include "pgstat.h"
#include "utils/timestamp.h"

#include "room/figures.h"
#include "stats/counters.h"
#include "stats/result_row.h"
#include "stats/slots.h"

#define SINCE_COLUMN (COUNT_PAGES_FROZEN_BY_VACUUM + 1)

/* A copy of a table's slot. */
typedef struct Counts
{
	int64 of[THERMOS_COUNTERS];
	bool has_slot;
	TimestampTz since;
} Counts;

PG_FUNCTION_INFO_V1(pg_stat_get_thermos);
PG_FUNCTION_INFO_V1(pg_stat_get_thermos_savings);
PG_FUNCTION_INFO_V1(pg_stat_thermos_reset);

/* Gives zeros for a table with nothing to count yet, and false if it cannot be counted. */
static bool
read_counts(Oid table, Counts *counts)
{
	Slot *slot;

	counters_publish();
	slot = slots_find(table);
	*counts = (Counts){.has_slot = slot != NULL};
	if (slot == NULL)
		return pgstat_track_counts && slots_have_room();

	for (int counter = 0; counter < THERMOS_COUNTERS; counter++)
		counts->of[counter] = (int64) pg_atomic_read_u64(&slot->counts[counter]);
	counts->since = (TimestampTz) pg_atomic_read_u64(&slot->since);
	slots_release(slot);
	return true;
}

Datum
pg_stat_get_thermos(PG_FUNCTION_ARGS)
{
	Datum values[SINCE_COLUMN + 1];
	bool isnull[lengthof(values)] = {0};
	Counts counts;

	if (!read_counts(PG_GETARG_OID(0), &counts))
		PG_RETURN_NULL();

	for (int counter = 0; counter < SINCE_COLUMN; counter++)
		values[counter] = Int64GetDatum(counts.of[counter]);
	values[SINCE_COLUMN] = TimestampTzGetDatum(counts.since);
	isnull[SINCE_COLUMN] = !counts.has_slot;

	return result_row_of(fcinfo, values, isnull, lengthof(values));
}

Datum
pg_stat_get_thermos_savings(PG_FUNCTION_ARGS)
{
	Datum values[4];
	bool isnull[lengthof(values)] = {0};
	Counts counts;

	if (!read_counts(PG_GETARG_OID(0), &counts))
		PG_RETURN_NULL();

	values[0] = Int64GetDatum(counts.of[COUNT_WAL_BYTES_SAVED]);
	values[1] = Int64GetDatum(counts.of[COUNT_ENTRIES_SORTED]);
	values[2] = Int32GetDatum(room_percent_kept(PG_GETARG_OID(0)));
	values[3] = Int64GetDatum(counts.of[COUNT_LARGE_VALUES_KEPT]);

	return result_row_of(fcinfo, values, isnull, lengthof(values));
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
