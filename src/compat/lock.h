/*
 * Asking the lock manager what this process holds.
 */
#ifndef THERMOS_COMPAT_LOCK_H
#define THERMOS_COMPAT_LOCK_H

#include "storage/lock.h"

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
