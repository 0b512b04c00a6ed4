/*
 * Looking up other processes.
 */
#ifndef THERMOS_COMPAT_PROCESS_H
#define THERMOS_COMPAT_PROCESS_H

#include "storage/proc.h"
#include "storage/procarray.h"
#include "storage/sinvaladt.h"
#include "utils/backend_status.h"

/* 0 if the process has gone. */
static inline int
compat_pid_of(VirtualTransactionId transaction)
{
#if PG_VERSION_NUM >= 170000
	const PGPROC *process = ProcNumberGetProc(transaction.procNumber);
#else
	const PGPROC *process = BackendIdGetProc(transaction.backendId);
#endif

	return process == NULL ? 0 : process->pid;
}

/* A row of pg_stat_activity, counted from 1. */
static inline const LocalPgBackendStatus *
compat_process_status(int index)
{
#if PG_VERSION_NUM >= 160000
	return pgstat_get_local_beentry_by_index(index);
#else
	return pgstat_fetch_stat_local_beentry(index);
#endif
}

#endif
