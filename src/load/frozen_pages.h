/*
 * Setting the visibility map bits of pages that hold only frozen rows (L5).
 *
 * All of this is for storage that is new in this transaction, which nobody else can
 * read or change.
 */
#ifndef THERMOS_LOAD_FROZEN_PAGES_H
#define THERMOS_LOAD_FROZEN_PAGES_H

#include "utils/rel.h"

/* These take the pages from first up to end, and return how many got their bits. */
extern BlockNumber frozen_pages_set_map(Relation table, BlockNumber first,
										BlockNumber end);
extern BlockNumber frozen_pages_find_and_set_map(Relation table, BlockNumber first,
												 BlockNumber end);

extern void frozen_pages_set_map_after_cluster(Relation table);
extern void frozen_pages_count(Relation table, BlockNumber pages);

#endif
