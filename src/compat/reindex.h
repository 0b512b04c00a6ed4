/*
 * Rebuilding a table's indexes, alike in every version.
 */
#ifndef THERMOS_COMPAT_REINDEX_H
#define THERMOS_COMPAT_REINDEX_H

#include "catalog/index.h"

static inline void
compat_reindex_table(Oid table)
{
	ReindexParams params = {0};

#if PG_VERSION_NUM >= 170000
	(void) reindex_relation(NULL, table, REINDEX_REL_CHECK_CONSTRAINTS, &params);
#else
	(void) reindex_relation(table, REINDEX_REL_CHECK_CONSTRAINTS, &params);
#endif
}

#endif
