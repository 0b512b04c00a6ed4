/*
 * Does a GIN index have entries that belong to no row, or to another?
 *
 * They are what is left when a line pointer is freed before its entries are deleted.
 * Entries that are missing are not looked for.
 */
#ifndef THERMOS_CHECK_GIN_H
#define THERMOS_CHECK_GIN_H

#include "check/page.h"

typedef struct GinCheck GinCheck;

/* Reads the whole index.  Then the table's pages must be shown in order. */
extern GinCheck *gin_check_begin(Check *check, Relation index, int memory_kb);
extern void gin_check_page(GinCheck *gin, CheckedPage *page);
extern void gin_check_end(GinCheck *gin);

#endif
