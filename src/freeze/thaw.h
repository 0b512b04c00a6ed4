/*
 * Taking back a load's freezing, in a file that only this transaction can open (B6).
 */
#ifndef THERMOS_FREEZE_THAW_H
#define THERMOS_FREEZE_THAW_H

#include "storage/itemptr.h"
#include "utils/rel.h"

extern bool thaw_own_row(Relation table, ItemPointer tid, CommandId oldest);
extern void thaw_confirm(Relation table, ItemPointer tid);
extern void thaw_undo_unconfirmed(void);
extern void thaw_reset(void);
extern void thaw_file(Relation table);

#endif
