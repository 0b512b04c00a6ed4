/*
 * Reading every (key, TID) pair of a GIN index; see check/postings.h.
 *
 * The pending list and the leaves of the entry tree are read in the file's order, since
 * each of their tuples has its key.  A posting tree has none, so it is reached from the
 * tuple that names its root.  Each page is copied under its lock, and examined afterwards.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"

#include "check/layout.h"
#include "check/postings.h"

/* In a compressed list a TID is a number, with its offset in this many low bits. */
#define OFFSET_BITS 11

typedef struct PostingWalk
{
	Check *check;
	GinState *gin;
	PostingSink sink;
	void *sink_argument;

	/* The page being copied.  If linked_from is valid, that one must not have changed. */
	BlockNumber block;
	Page copy;
	BlockNumber linked_from;
	XLogRecPtr linked_at;
	bool link_holds;

	/* The tuple whose TIDs are being read. */
	IndexTuple key;
	Size key_size;
} PostingWalk;

static Place
whole_index(const PostingWalk *walk)
{
	return (Place){walk->gin->index, InvalidBlockNumber, InvalidOffsetNumber};
}

/* Report the current page as damaged.  Returns false, for the caller to pass on. */
static bool
give_up_page(PostingWalk *walk, const char *flaw)
{
	check_report(walk->check, whole_index(walk), FAULT_DAMAGED_INDEX,
				 "Index block %u: %s", walk->block, flaw);
	return false;
}

static Buffer
lock_page(PostingWalk *walk, BlockNumber block)
{
	Buffer buffer = ReadBufferExtended(walk->gin->index, MAIN_FORKNUM, block,
									   RBM_NORMAL, walk->check->strategy);

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	return buffer;
}

/*
 * The check's snapshot keeps a deleted page of a posting tree from going to another key,
 * but not on a standby.  There a link counts only if its page is unchanged afterwards.
 */
static void
copy_page(void *argument)
{
	PostingWalk *walk = argument;
	Buffer buffer = lock_page(walk, walk->block);

	memcpy(walk->copy, BufferGetPage(buffer), BLCKSZ);
	UnlockReleaseBuffer(buffer);

	walk->link_holds = true;
	if (BlockNumberIsValid(walk->linked_from) && TransactionStartedDuringRecovery())
	{
		buffer = lock_page(walk, walk->linked_from);
		walk->link_holds = PageGetLSN(BufferGetPage(buffer)) == walk->linked_at;
		UnlockReleaseBuffer(buffer);
	}
}

/* Copies a page that is in use and whose header is sound, or returns false. */
static bool
step_to(PostingWalk *walk, BlockNumber block, Page copy)
{
	const char *flaw;

	CHECK_FOR_INTERRUPTS();
	walk->block = block;
	walk->copy = copy;
	if (!check_guarded(walk->check, whole_index(walk), FAULT_UNREADABLE, copy_page,
					   walk) ||
		!walk->link_holds || PageIsNew(copy))
		return false;
	flaw = page_header_flaw(copy, MAXALIGN(sizeof(GinPageOpaqueData)));
	return flaw == NULL || give_up_page(walk, flaw);
}

static void
send_tid(PostingWalk *walk, uint64 number)
{
	ItemPointerData tid;

	ItemPointerSet(&tid, (BlockNumber) (number >> OFFSET_BITS),
				   (OffsetNumber) (number & ((1 << OFFSET_BITS) - 1)));
	walk->sink(walk->key, walk->key_size, &tid, walk->sink_argument);
}

/*
 * A segment has one TID in full, and then the difference to each next one: seven bits a
 * byte, low bits first, with the high bit set on all bytes but the last.  Returns the
 * segment's size, or 0 if it is damaged.
 */
static Size
read_segment(PostingWalk *walk, const char *start, Size room)
{
	const GinPostingList *segment = (const GinPostingList *) start;
	uint64 number;
	int shift = 0;

	if (room < offsetof(GinPostingList, bytes) || room < SizeOfGinPostingList(segment))
		return give_up_page(walk, "A posting list runs past its end.");

	number = (uint64) ItemPointerGetBlockNumberNoCheck(&segment->first) << OFFSET_BITS |
			 ItemPointerGetOffsetNumberNoCheck(&segment->first);
	send_tid(walk, number);
	for (int i = 0; i < segment->nbytes; i++)
	{
		if (shift > 32 + OFFSET_BITS)
			return give_up_page(walk, "A posting list has an impossible TID.");
		number += (uint64) (segment->bytes[i] & 0x7F) << shift;
		shift = (segment->bytes[i] & 0x80) != 0 ? shift + 7 : 0;
		if (shift == 0)
			send_tid(walk, number);
	}
	return SizeOfGinPostingList(segment);
}

/* Leaves from before PostgreSQL 9.4 are not compressed, and are passed over. */
static void
read_posting_leaf(PostingWalk *walk, Page page)
{
	const char *next = (const char *) GinDataLeafPageGetPostingList(page);
	const char *end = page + ((PageHeader) page)->pd_lower;
	Size size = 1;

	if (GinPageIsDeleted(page) || !GinPageIsCompressed(page))
		return;
	for (; next < end && size > 0; next += size)
		size = read_segment(walk, next, end - next);
}

/* Goes down the leftmost path, and then along the leaves. */
static void
read_posting_tree(PostingWalk *walk, BlockNumber block)
{
	BlockNumber entry_block = walk->block;
	BlockNumber steps = 0;
	PGAlignedBlock copy;
	Page page = copy.data;

	while (BlockNumberIsValid(block))
	{
		BlockNumber size = RelationGetNumberOfBlocks(walk->gin->index);

		if (block >= size || ++steps > size)
		{
			(void) give_up_page(walk,
								"A posting tree leaves the index, or forms a cycle.");
			break;
		}
		if (!step_to(walk, block, page))
			break;
		if (!GinPageIsData(page))
		{
			(void) give_up_page(walk,
								"It is linked into a posting tree, but is none of it.");
			break;
		}
		walk->linked_from = block;
		walk->linked_at = PageGetLSN(page);
		if (GinPageIsLeaf(page))
			read_posting_leaf(walk, page);
		if (GinPageIsLeaf(page) || GinPageIsDeleted(page))
			block = GinPageGetOpaque(page)->rightlink;
		else
			block = PostingItemGetBlockNumber(
				GinDataPageGetPostingItem(page, FirstOffsetNumber));
	}
	walk->linked_from = InvalidBlockNumber;
	walk->block = entry_block;
}

/* In an index of several columns, the key follows its column's number. */
static const char *
key_flaw(GinState *gin, IndexTuple tuple, Size key_size)
{
	Size data_start = IndexInfoFindDataOffset(tuple->t_info);
	StoredColumns columns = {.descriptor = gin->origTupdesc,
							 .count = 1,
							 .data = (const char *) tuple + data_start,
							 .may_vary_in_width = IndexTupleHasVarwidths(tuple)};

	if (key_size > IndexTupleSize(tuple) || key_size != SHORTALIGN(key_size) ||
		key_size <= (Size) GinCategoryOffset(tuple, gin))
		return "A key has the wrong length.";
	columns.length = key_size - data_start;
	if (IndexTupleHasNulls(tuple))
		columns.null_bitmap = (const bits8 *) tuple + sizeof(IndexTupleData);
	if (!gin->oneCol)
	{
		uint16 column = *(const uint16 *) columns.data;

		if (column < 1 || column > gin->origTupdesc->natts ||
			(columns.null_bitmap != NULL && att_isnull(0, columns.null_bitmap)))
			return "A key belongs to no column.";
		columns.descriptor = gin->tupdesc[column - 1];
		columns.count = 2;
	}
	return columns_flaw(&columns);
}

/* Send one key's TIDs to the sink.  Returns false if the page is damaged. */
static bool
read_tuple(PostingWalk *walk, Page page, OffsetNumber offset)
{
	ItemId item = PageGetItemId(page, offset);
	const char *flaw = item_flaw(page, item, sizeof(IndexTupleData));
	IndexTuple tuple;
	bool has_list;

	if (flaw != NULL)
		return give_up_page(walk, flaw);
	tuple = (IndexTuple) PageGetItem(page, item);
	if (IndexTupleSize(tuple) != ItemIdGetLength(item))
		return give_up_page(walk, "An entry has the wrong length.");

	has_list = !GinPageIsList(page) && !GinIsPostingTree(tuple);
	walk->key = tuple;
	walk->key_size = has_list ? GinGetPostingOffset(tuple) : IndexTupleSize(tuple);
	flaw = key_flaw(walk->gin, tuple, walk->key_size);
	if (flaw != NULL)
		return give_up_page(walk, flaw);

	if (GinPageIsList(page))
		walk->sink(tuple, walk->key_size, &tuple->t_tid, walk->sink_argument);
	else if (!has_list)
		read_posting_tree(walk, GinGetPostingTree(tuple));
	else if (GinItupIsCompressed(tuple) && GinGetNPosting(tuple) > 0)
		return read_segment(walk, GinGetPosting(tuple),
							IndexTupleSize(tuple) - walk->key_size) > 0;
	return true;
}

static bool
has_keys_with_tids(Page page)
{
	return !GinPageIsDeleted(page) &&
		   (GinPageIsList(page) || (GinPageIsLeaf(page) && !GinPageIsData(page)));
}

void
check_postings(Check *check, GinState *gin, PostingSink sink, void *argument)
{
	PostingWalk walk = {.check = check,
						.gin = gin,
						.sink = sink,
						.sink_argument = argument,
						.linked_from = InvalidBlockNumber};
	BlockNumber size = RelationGetNumberOfBlocks(gin->index);
	PGAlignedBlock copy;

	for (BlockNumber block = GIN_ROOT_BLKNO; block < size; block++)
	{
		OffsetNumber offset = FirstOffsetNumber;

		if (!step_to(&walk, block, copy.data) || !has_keys_with_tids(copy.data))
			continue;
		while (offset <= PageGetMaxOffsetNumber(copy.data) &&
			   read_tuple(&walk, copy.data, offset))
			offset++;
	}
}
