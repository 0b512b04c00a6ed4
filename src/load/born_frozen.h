/*
 * When rows may be frozen although nobody asked for it (L4).
 */
#ifndef THERMOS_LOAD_BORN_FROZEN_H
#define THERMOS_LOAD_BORN_FROZEN_H

#include "commands/copy.h"
#include "utils/rel.h"

extern void born_frozen_note_new_file(Relation table, Oid file_number);
extern bool born_frozen_allowed(Relation table);
extern bool born_frozen_allowed_in_copy(Relation table, CopyFromState copy,
										CommandId command);
extern void born_frozen_reset(void);

#endif
