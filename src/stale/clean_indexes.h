/*
 * Knowing that an index has no stale entry, so that vacuum need not sweep it (W13).
 *
 * Most updates change the entries of only a few of a table's indexes.  Reading all the
 * others for nothing would be most of vacuum's work.
 *
 * The knowledge is in shared memory.  Whenever it is missing, as without preloading
 * or after a restart, the index is swept.
 */
#ifndef THERMOS_STALE_CLEAN_INDEXES_H
#define THERMOS_STALE_CLEAN_INDEXES_H

#include "utils/rel.h"

typedef enum IndexCleanness
{
	INDEX_UNTRACKED, /* a running transaction may add a stale entry unnoticed */
	INDEX_TRACKED,	 /* whoever does so from now on is noticed */
	INDEX_CLEAN		 /* and no transaction that has ended left one */
} IndexCleanness;

extern void clean_indexes_init(void);

/*
 * For an update that is to change this index's entry and be WARM.  It must have its
 * transaction id, and not yet have touched the table.
 */
extern void clean_index_note_change(Relation index);

/* For vacuum, after it has computed oldest_xmin and before it reads the table. */
extern IndexCleanness clean_index_ask(Relation index, TransactionId oldest_xmin);

/* For the same vacuum, if the index was tracked and it left no stale entry there. */
extern void clean_index_declare_clean(Relation index);

#endif
