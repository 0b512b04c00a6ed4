/*
 * Rebuilding the indexes of a heap table that was given a thermos table's file (D2).
 */
#ifndef THERMOS_WARM_SWAPPED_FILES_H
#define THERMOS_WARM_SWAPPED_FILES_H

extern void swapped_files_init(void);

#endif
