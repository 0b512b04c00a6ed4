/*
 * The checks of one version; see check/version.h.
 */
#include "postgres.h"

#include "access/multixact.h"
#include "access/transam.h"

#include "check/layout.h"
#include "check/version.h"

IdRanges
id_ranges_of(Relation table)
{
	return (IdRanges){.oldest_xid = table->rd_rel->relfrozenxid,
					  .next_xid = ReadNextTransactionId(),
					  .oldest_multi = table->rd_rel->relminmxid,
					  .next_multi = ReadNextMultiXactId()};
}

const char *
version_layout_flaw(Relation table, HeapTuple version, bool *toasted)
{
	HeapTupleHeader header = version->t_data;
	StoredColumns columns = {.descriptor = RelationGetDescr(table),
							 .count = HeapTupleHeaderGetNatts(header),
							 .may_vary_in_width = HeapTupleHasVarWidth(version),
							 .may_be_external = HeapTupleHasExternal(version)};
	Size header_size = SizeofHeapTupleHeader;
	const char *flaw;

	if (columns.count > columns.descriptor->natts)
		return "The tuple has more columns than the table.";
	if (HeapTupleHasNulls(version))
	{
		columns.null_bitmap = header->t_bits;
		header_size += BITMAPLEN(columns.count);
	}
	if (header->t_hoff != MAXALIGN(header_size) || header->t_hoff > version->t_len)
		return "The tuple's header has the wrong length.";

	columns.data = (const char *) header + header->t_hoff;
	columns.length = version->t_len - header->t_hoff;
	flaw = columns_flaw(&columns);
	*toasted = columns.toasted;
	return flaw;
}

/* Both kinds of id wrap around. */
static bool
is_within(uint32 id, uint32 oldest, uint32 next)
{
	return id - oldest < next - oldest;
}

static bool
xid_is_possible(TransactionId xid, const IdRanges *ranges)
{
	return !TransactionIdIsNormal(xid) ||
		   is_within(xid, ranges->oldest_xid, ranges->next_xid);
}

static const char *
multixact_flaw(HeapTupleHeader header, const IdRanges *ranges)
{
	MultiXactId multi = HeapTupleHeaderGetRawXmax(header);
	TransactionId updater;

	/* The server never looks up a lock that pg_upgrade brought from 9.2. */
	if (HEAP_LOCKED_UPGRADED(header->t_infomask))
		return NULL;
	if (!MultiXactIdIsValid(multi) ||
		!is_within(multi, ranges->oldest_multi, ranges->next_multi))
		return "Its multixact is older than relminmxid, or in the future.";
	if ((header->t_infomask & HEAP_XMAX_COMMITTED) != 0)
		return "Its multixact is hinted as committed.";
	if (HEAP_XMAX_IS_LOCKED_ONLY(header->t_infomask))
		return NULL;

	updater = HeapTupleGetUpdateXid(header);
	if (!TransactionIdIsValid(updater) || !xid_is_possible(updater, ranges))
		return "Its multixact has no possible updater.";
	return NULL;
}

const char *
version_ids_flaw(HeapTupleHeader header, const IdRanges *ranges)
{
	if (!xid_is_possible(HeapTupleHeaderGetXmin(header), ranges))
		return "Its xmin is older than relfrozenxid, or in the future.";
	if (!xid_is_possible(HeapTupleHeaderGetXvac(header), ranges))
		return "Its xvac is older than relfrozenxid, or in the future.";
	if ((header->t_infomask & HEAP_XMAX_INVALID) != 0)
		return NULL;
	if ((header->t_infomask & HEAP_XMAX_IS_MULTI) != 0)
		return multixact_flaw(header, ranges);
	if (!xid_is_possible(HeapTupleHeaderGetRawXmax(header), ranges))
		return "Its xmax is older than relfrozenxid, or in the future.";
	return NULL;
}

TransactionId
version_updater(HeapTupleHeader header)
{
	if ((header->t_infomask & HEAP_XMAX_INVALID) != 0 ||
		HEAP_XMAX_IS_LOCKED_ONLY(header->t_infomask))
		return InvalidTransactionId;
	return HeapTupleHeaderGetUpdateXid(header);
}
