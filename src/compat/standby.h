/*
 * Raising a recovery conflict without changing a page.
 */
#ifndef THERMOS_COMPAT_STANDBY_H
#define THERMOS_COMPAT_STANDBY_H

#include "utils/rel.h"

extern void compat_cancel_standby_snapshots(Relation table, TransactionId xid);

#endif
