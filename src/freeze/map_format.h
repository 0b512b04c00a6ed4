/*
 * The visibility map's disk format, for those who set many bits with one record.
 */
#ifndef THERMOS_FREEZE_MAP_FORMAT_H
#define THERMOS_FREEZE_MAP_FORMAT_H

#include "access/visibilitymapdefs.h"
#include "storage/bufpage.h"

#define MAP_BYTES (BLCKSZ - MAXALIGN(SizeOfPageHeaderData))
#define BLOCKS_PER_BYTE (BITS_PER_BYTE / BITS_PER_HEAPBLOCK)
#define BLOCKS_PER_MAP_PAGE (MAP_BYTES * BLOCKS_PER_BYTE)

static inline bool
map_page_is_shared(BlockNumber one, BlockNumber other)
{
	return one / BLOCKS_PER_MAP_PAGE == other / BLOCKS_PER_MAP_PAGE;
}

/* bits are the MAP_BYTES of the map page that covers the block. */
static inline void
map_bits_set_frozen(uint8 *bits, BlockNumber block)
{
	Size position = block % BLOCKS_PER_MAP_PAGE;

	bits[position / BLOCKS_PER_BYTE] |=
		VISIBILITYMAP_VALID_BITS << (position % BLOCKS_PER_BYTE * BITS_PER_HEAPBLOCK);
}

#endif
