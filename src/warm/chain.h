/*
 * Walking the versions of one row on one page.
 *
 * The caller holds at least a share lock on the page.  Pruning needs a cleanup lock, so
 * the offsets and versions that it finds stay valid for as long as it keeps its pin.
 */
#ifndef THERMOS_WARM_CHAIN_H
#define THERMOS_WARM_CHAIN_H

#include "access/htup_details.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

typedef struct WarmChain
{
	int length;
	OffsetNumber offsets[MaxHeapTuplesPerPage]; /* oldest first */
} WarmChain;

typedef enum WarmLife
{
	WARM_DEAD,	 /* no snapshot on this server can see it */
	WARM_LIVE,	 /* the newest committed version of a row that still exists */
	WARM_PASSING /* not yet committed, or replaced and not yet dead */
} WarmLife;

static inline HeapTupleHeader
warm_header_at(Page page, OffsetNumber offset)
{
	return (HeapTupleHeader) PageGetItem(page, PageGetItemId(page, offset));
}

static inline bool
warm_has_version_at(Page page, OffsetNumber offset)
{
	return offset >= FirstOffsetNumber && offset <= PageGetMaxOffsetNumber(page) &&
		   ItemIdIsNormal(PageGetItemId(page, offset));
}

/* Point version at the tuple at this offset.  A pin on the buffer is enough. */
static inline void
warm_version_at(Relation table, Buffer buffer, OffsetNumber offset, HeapTuple version)
{
	Page page = BufferGetPage(buffer);

	version->t_data = warm_header_at(page, offset);
	version->t_len = ItemIdGetLength(PageGetItemId(page, offset));
	version->t_tableOid = RelationGetRelid(table);
	ItemPointerSet(&version->t_self, BufferGetBlockNumber(buffer), offset);
}

/* Does any version in the chain have any of these bits of t_infomask2? */
static inline bool
warm_chain_has_bit(Page page, const WarmChain *chain, uint16 bits)
{
	for (int i = 0; i < chain->length; i++)
		if ((warm_header_at(page, chain->offsets[i])->t_infomask2 & bits) != 0)
			return true;
	return false;
}

extern void warm_chain_read(Page page, OffsetNumber root, WarmChain *chain);
extern OffsetNumber warm_chain_find(Page page, OffsetNumber member, WarmChain *chain);
extern WarmLife warm_version_life(Relation table, Buffer buffer, HeapTuple version);

#endif
