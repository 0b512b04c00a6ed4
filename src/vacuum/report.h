/*
 * Vacuum's messages for VERBOSE and for autovacuum's log.
 */
#ifndef THERMOS_VACUUM_REPORT_H
#define THERMOS_VACUUM_REPORT_H

#include "executor/instrument.h"
#include "utils/pg_rusage.h"

#include "vacuum/run.h"

/* What the backend had used when vacuum began. */
typedef struct Usage
{
	TimestampTz time;
	PGRUsage cpu;
	WalUsage wal;
	BufferUsage buffers;
	int64 read_microseconds;
	int64 write_microseconds;
} Usage;

extern void report_begin(const VacuumRun *vacuum, Usage *start);
extern void report_end(const VacuumRun *vacuum, const Usage *start,
					   IndexBulkDeleteResult **index_stats, double rows, IdPair stored);

#endif
