/*
 * Rebuilding the indexes of a heap table that was given a thermos table's file (D2).
 */
#ifndef THERMOS_BUILD_SWAPPED_FILES_H
#define THERMOS_BUILD_SWAPPED_FILES_H

extern void swapped_files_init(void);

#endif
