/*
 * Reading blocks in an order known beforehand.
 */
#include "postgres.h"

#if PG_VERSION_NUM >= 170000
#include "storage/read_stream.h"
#endif

#include "compat/block_stream.h"

struct BlockStream
{
	Relation relation;
	BufferAccessStrategy strategy;
	BlockStreamNext next_block;
	void *state;
#if PG_VERSION_NUM >= 170000
	ReadStream *ahead;
#endif
};

#if PG_VERSION_NUM >= 170000
static BlockNumber
next_block_ahead(ReadStream *ahead, void *state, void *per_buffer)
{
	BlockStream *stream = state;

	return stream->next_block(stream->state);
}
#endif

BlockStream *
block_stream_begin(Relation relation, BufferAccessStrategy strategy,
				   BlockStreamNext next_block, void *state)
{
	BlockStream *stream = palloc(sizeof(BlockStream));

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
	BlockNumber block = stream->next_block(stream->state);

	if (!BlockNumberIsValid(block))
		return InvalidBuffer;
	return ReadBufferExtended(stream->relation, MAIN_FORKNUM, block, RBM_NORMAL,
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
