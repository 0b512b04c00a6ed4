/*
 * A wait event of thermos's own.
 */
#ifndef THERMOS_COMPAT_WAIT_EVENT_H
#define THERMOS_COMPAT_WAIT_EVENT_H

#include "utils/wait_event.h"

/* Before 17, all extensions share one event, named "Extension". */
#if PG_VERSION_NUM >= 170000
#define compat_wait_event(name) WaitEventExtensionNew(name)
#else
#define compat_wait_event(name) PG_WAIT_EXTENSION
#endif

#endif
