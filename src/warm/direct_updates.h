/*
 * Passing marks on to the versions that C code writes with heap_update itself (D1).
 */
#ifndef THERMOS_WARM_DIRECT_UPDATES_H
#define THERMOS_WARM_DIRECT_UPDATES_H

#include "pgstat.h"
#include "storage/buf.h"
#include "utils/rel.h"

extern void direct_updates_discount(Relation table, bool was_hot);
extern void direct_updates_note_page(Relation table, BlockNumber block);

extern bool direct_updates_are_counted(Relation table);
extern void direct_updates_mark_chain(Relation table, Buffer buffer, OffsetNumber root);
extern void direct_updates_mark_all(Relation table);
extern void direct_updates_mark_changed_tables(void);

/* May this transaction have updated the table without thermos?  Cheap enough for each row. */
static inline bool
direct_updates_exist(Relation table)
{
	return (table->pgstat_info == NULL || table->pgstat_info->trans != NULL) &&
		   direct_updates_are_counted(table);
}

#endif
