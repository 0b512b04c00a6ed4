/*
 * Laying the entries of one btree beside the table's chains.
 */
#ifndef THERMOS_CHECK_ENTRIES_H
#define THERMOS_CHECK_ENTRIES_H

#include "check/page.h"

typedef struct EntryCheck EntryCheck;

/* Reads the whole index.  The check's snapshot must have been taken. */
extern EntryCheck *entry_check_begin(Check *check, Relation index, int memory_kb);

/* For every page of the table, in order. */
extern void entry_check_page(EntryCheck *entries, CheckedPage *page);

extern void entry_check_end(EntryCheck *entries);

#endif
