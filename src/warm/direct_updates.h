/*
 * Passing marks on to the versions that C code writes with heap_update itself (D1).
 */
#ifndef THERMOS_WARM_DIRECT_UPDATES_H
#define THERMOS_WARM_DIRECT_UPDATES_H

#include "storage/buf.h"
#include "utils/rel.h"

extern void direct_updates_discount(Relation table, bool was_hot);
extern void direct_updates_note_page(Relation table, BlockNumber block);

extern bool direct_updates_exist(Relation table);
extern void direct_updates_mark_chain(Relation table, Buffer buffer, OffsetNumber root);
extern void direct_updates_mark_all(Relation table);
extern void direct_updates_mark_changed_tables(void);

#endif
