/*
 * What the estimates need to know of the server.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xlog.h"
#include "catalog/pg_class_d.h"
#include "miscadmin.h"
#include "utils/float.h"
#include "utils/timestamp.h"

#include "advise/optional_source.h"
#include "advise/server_facts.h"
#include "common/standby_exposure.h"
#include "compat/advise.h"
#include "settle/settle.h"

/* An image leaves out the page's free space. */
#define IMAGE_BYTES (0.8 * BLCKSZ)

/* What is left of an image under wal_compression. */
#define COMPRESSED_SHARE 0.4

/* The part of a count since one time that falls after another, at a steady rate. */
static double
share_after(TimestampTz counted_since, TimestampTz start)
{
	TimestampTz now = GetCurrentTimestamp();

	if (start <= counted_since || start > now)
		return 1;
	return (double) (now - start) / (double) (now - counted_since);
}

/* The server's page images since that time, or infinity if we may not know. */
static double
images_since(TimestampTz start)
{
	SPITupleTable *rows;
	double images = get_float8_infinity();

	SPI_connect();
	rows = optional_source_read("SELECT wal_fpi::float8, stats_reset FROM pg_stat_wal");
	if (rows != NULL)
	{
		Datum values[2];
		bool isnull[lengthof(values)];

		heap_deform_tuple(rows->vals[0], rows->tupdesc, values, isnull);
		if (!isnull[0] && !isnull[1])
			images = DatumGetFloat8(values[0]) *
					 share_after(DatumGetTimestampTz(values[1]), start);
	}
	SPI_finish();
	return images;
}

/* pg_class stands for any logged table, as we open none of the user's. */
static bool
would_settle(void)
{
	Relation logged = table_open(RelationRelationId, AccessShareLock);
	bool settles =
		!RecoveryInProgress() && settle_serves(logged) && !standby_is_exposed(logged);

	table_close(logged, AccessShareLock);
	return settles;
}

ServerFacts
server_facts_read(void)
{
	const PgStat_StatDBEntry *database = pgstat_fetch_stat_dbentry(MyDatabaseId);
	TimestampTz start = database != NULL ? database->stat_reset_timestamp : 0;
	TimestampTz since;
	double checkpoints = (double) compat_checkpoints(&since);
	ServerFacts server = {
		.seconds = (double) (GetCurrentTimestamp() - Max(start, since)) / USECS_PER_SEC,
		.transactions =
			Max(DatumGetInt64(DirectFunctionCall1(pg_stat_get_db_xact_commit,
												  ObjectIdGetDatum(MyDatabaseId))),
				1),
		.checkpoints = Max(checkpoints * share_after(since, start), 1),
		.images = images_since(start),
		.page_bytes = IMAGE_BYTES,
		.logs_hints = XLogHintBitIsNeeded(),
		.settles = would_settle()};

	if (wal_compression != WAL_COMPRESSION_NONE)
		server.page_bytes *= COMPRESSED_SHARE;
	server.image_bytes = fullPageWrites ? server.page_bytes : 0;
	return server;
}
