/*
 * Pages of frozen rows that the visibility map does not show yet.
 *
 * Their bits are set when their load ends or, if it never says so, at commit.
 */
#ifndef THERMOS_LOAD_PENDING_MAP_BITS_H
#define THERMOS_LOAD_PENDING_MAP_BITS_H

#include "access/htup.h"
#include "utils/rel.h"

/* The page builder has begun a page of frozen rows, and flagged it all-visible. */
extern void pending_map_bits_add_page(Relation table, BlockNumber block,
									  CommandId command);

/* Heap is about to add frozen rows at the table's end. */
extern void pending_map_bits_expect_rows(Relation table);

/* A load is about to add rows that are not frozen, perhaps to a pending page. */
extern void pending_map_bits_expect_unfrozen(Relation table);

/* The toaster may be about to add frozen chunks for this tuple. */
extern void pending_map_bits_expect_toast(Relation table, HeapTuple tuple);

extern void pending_map_bits_postpone(Relation table);
extern void pending_map_bits_apply(Relation table);
extern void pending_map_bits_apply_all(void);
extern void pending_map_bits_forget(Relation table);

#endif
