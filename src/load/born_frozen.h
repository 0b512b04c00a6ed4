/*
 * When a load's rows are born frozen (L4).
 */
#ifndef THERMOS_LOAD_BORN_FROZEN_H
#define THERMOS_LOAD_BORN_FROZEN_H

#include "compat/file.h"

/* Freezing a file takes some 140 bytes of WAL, which is a twentieth of this (L4). */
#define LEAST_BYTES_TO_FREEZE (BLCKSZ / 3)

extern bool thermos_freeze_on_load;

extern void born_frozen_note_empty_file(const CompatFile *file);
extern void born_frozen_forbid(Relation table);
extern bool born_frozen_is_possible(void);
extern bool born_frozen_is_allowed(Relation table);
extern int born_frozen_prepare(Relation table, int options);

#endif
