/*
 * What the DBA's functions and the handling of DROP need of each version.
 */
#ifndef THERMOS_COMPAT_ADMIN_H
#define THERMOS_COMPAT_ADMIN_H

#include "access/genam.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "storage/sinvaladt.h"
#include "utils/acl.h"
#include "utils/backend_status.h"
#include "utils/fmgrprotos.h"
#include "utils/guc.h"
#include "utils/rel.h"

/* Can a partitioned table name the access method of its future partitions? */
#define COMPAT_PARTITIONED_TABLES_HAVE_AM (PG_VERSION_NUM >= 170000)

static inline bool
compat_user_owns_relation(Oid relation)
{
#if PG_VERSION_NUM >= 160000
	return object_ownercheck(RelationRelationId, relation, GetUserId());
#else
	return pg_class_ownercheck(relation, GetUserId());
#endif
}

/* The search path that this version gives to maintenance commands. */
static inline void
compat_use_maintenance_search_path(void)
{
#if PG_VERSION_NUM >= 170000
	RestrictSearchPath();
#endif
}

/* For an index_bulk_delete() that only looks at the entries. */
static inline IndexVacuumInfo
compat_index_visit_info(Relation table, Relation index, BufferAccessStrategy strategy)
{
	IndexVacuumInfo info = {.index = index,
							.estimated_count = true,
							.message_level = DEBUG2,
							.num_heap_tuples = table->rd_rel->reltuples,
							.strategy = strategy};

#if PG_VERSION_NUM >= 160000
	info.heaprel = table;
#endif
	return info;
}

/* The next datum of a sort, as a copy in the current memory context. */
#if PG_VERSION_NUM >= 160000
#define compat_sort_next_copy(sort, value, isnull)                                     \
	tuplesort_getdatum(sort, true, true, value, isnull, NULL)
#else
#define compat_sort_next_copy(sort, value, isnull)                                     \
	tuplesort_getdatum(sort, true, value, isnull, NULL)
#endif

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

/*
 * For an extension and its members.  An object that does not belong to old_owner is
 * left alone.  The caller is a superuser.
 */
extern void compat_reassign_object(const ObjectAddress *object, Oid old_owner,
								   Oid new_owner);

/* Does this process hold the lock, in exactly this mode? */
static inline bool
compat_lock_is_mine(const LOCKTAG *tag, LOCKMODE mode)
{
#if PG_VERSION_NUM >= 170000
	return LockHeldByMe(tag, mode, false);
#else
	return LockHeldByMe(tag, mode);
#endif
}

#endif
