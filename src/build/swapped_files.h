/*
 * Rebuilding the indexes of a heap table that was given a thermos table's file (D2).
 */
#ifndef THERMOS_BUILD_SWAPPED_FILES_H
#define THERMOS_BUILD_SWAPPED_FILES_H

extern void swapped_files_note_invalidation(Oid relation);
extern void swapped_files_rebuild_indexes(void);
extern void swapped_files_reset(void);

#endif
