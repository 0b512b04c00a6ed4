/*
 * Reading blocks in an order known beforehand, ahead of need.
 */
#ifndef THERMOS_COMPAT_BLOCK_STREAM_H
#define THERMOS_COMPAT_BLOCK_STREAM_H

#include "storage/bufmgr.h"
#include "utils/rel.h"

typedef struct BlockStream BlockStream;

/* Gives InvalidBlockNumber at the end. */
typedef BlockNumber (*BlockStreamNext)(void *state);

extern BlockStream *block_stream_begin(Relation relation, BufferAccessStrategy strategy,
									   BlockStreamNext next_block, void *state);
/* A pinned buffer, or InvalidBuffer at the end. */
extern Buffer block_stream_read(BlockStream *stream);
extern void block_stream_end(BlockStream *stream);

/* A ring of 16 MB for vacuum, or an eighth of shared_buffers if that is less. */
extern BufferAccessStrategy block_stream_large_ring(void);

#endif
