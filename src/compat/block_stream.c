/*
 * Reading blocks in an order known beforehand.
 */
#include "postgres.h"

#if PG_VERSION_NUM >= 170000
#include "storage/read_stream.h"
#endif

#include "compat/block_stream.h"

/* Before 17 there is no read stream, and the kernel is told this many blocks ahead. */
#define LOOKAHEAD 32

struct BlockStream
{
	Relation relation;
	BufferAccessStrategy strategy;
	BlockStreamNext next_block;
	void *state;
#if PG_VERSION_NUM >= 170000
	ReadStream *ahead;
#else
	BlockNumber coming[LOOKAHEAD];
	uint32 asked;
	uint32 read;
	bool ended;
#endif
};

#if PG_VERSION_NUM >= 170000
static BlockNumber
next_block_ahead(ReadStream *ahead, void *state, void *per_buffer)
{
	BlockStream *stream = state;

	return stream->next_block(stream->state);
}
#else
/* The kernel reads consecutive blocks ahead by itself. */
static void
look_ahead(BlockStream *stream)
{
	while (!stream->ended && stream->asked - stream->read < LOOKAHEAD)
	{
		BlockNumber block = stream->next_block(stream->state);

		stream->ended = !BlockNumberIsValid(block);
		if (stream->ended)
			return;
		if (stream->asked > 0 && maintenance_io_concurrency > 0 &&
			block != stream->coming[(stream->asked - 1) % LOOKAHEAD] + 1)
			(void) PrefetchBuffer(stream->relation, MAIN_FORKNUM, block);
		stream->coming[stream->asked++ % LOOKAHEAD] = block;
	}
}
#endif

BlockStream *
block_stream_begin(Relation relation, BufferAccessStrategy strategy,
				   BlockStreamNext next_block, void *state)
{
	BlockStream *stream = palloc0(sizeof(BlockStream));

	stream->relation = relation;
	stream->strategy = strategy;
	stream->next_block = next_block;
	stream->state = state;
#if PG_VERSION_NUM >= 170000
	stream->ahead =
		read_stream_begin_relation(READ_STREAM_MAINTENANCE | READ_STREAM_FULL, strategy,
								   relation, MAIN_FORKNUM, next_block_ahead, stream, 0);
#endif
	return stream;
}

Buffer
block_stream_read(BlockStream *stream)
{
#if PG_VERSION_NUM >= 170000
	return read_stream_next_buffer(stream->ahead, NULL);
#else
	look_ahead(stream);
	if (stream->read == stream->asked)
		return InvalidBuffer;
	return ReadBufferExtended(stream->relation, MAIN_FORKNUM,
							  stream->coming[stream->read++ % LOOKAHEAD], RBM_NORMAL,
							  stream->strategy);
#endif
}

void
block_stream_end(BlockStream *stream)
{
#if PG_VERSION_NUM >= 170000
	read_stream_end(stream->ahead);
#endif
	pfree(stream);
}

BufferAccessStrategy
block_stream_large_ring(void)
{
#if PG_VERSION_NUM >= 160000
	return GetAccessStrategyWithSize(BAS_VACUUM, 16 * 1024);
#else
	return GetAccessStrategy(BAS_BULKWRITE);
#endif
}
