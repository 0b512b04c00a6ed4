/*
 * Reading blocks in an order known beforehand: ahead of need where the server
 * has read streams, and one at a time where it has not.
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

#endif
