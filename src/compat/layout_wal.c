/*
 * Probes of what writing and replaying WAL work with; see layout_probe.h.
 */
#include "postgres.h"

#include "access/heapam_xlog.h"
#include "access/nbtxlog.h"
#include "access/xlog_internal.h"
#include "access/xlogreader.h"

#include "compat/layout_probe.h"

/* Two entries show the size of one. */
static bool
resource_manager_agrees(void)
{
	return RmgrTable[RM_HEAP_ID].rm_mask == heap_mask &&
		   RmgrTable[RM_BTREE_ID].rm_mask == btree_mask;
}

static bool
record_is_called(RmgrId manager, uint8 info, const char *name)
{
	const char *theirs = RmgrTable[manager].rm_identify(info);

	return theirs != NULL && strcmp(theirs, name) == 0;
}

/* The records that thermos assembles by itself. */
static bool
wal_records_agree(void)
{
	return record_is_called(RM_HEAP2_ID, XLOG_HEAP2_MULTI_INSERT | XLOG_HEAP_INIT_PAGE,
							"MULTI_INSERT+INIT") &&
		   record_is_called(RM_BTREE_ID, XLOG_BTREE_INSERT_LEAF, "INSERT_LEAF") &&
		   record_is_called(RM_BTREE_ID, XLOG_BTREE_INSERT_POST, "INSERT_POST");
}

/* The second block shows the size of the first. */
static bool
reader_agrees(void)
{
	XLogReaderState *reader = STAND_IN(XLogReaderState);
	DecodedXLogRecord *record = STAND_IN(DecodedXLogRecord);
	BlockNumber block;

	layout_point_all_at(reader, STAND_IN_SIZE(XLogReaderState),
						STAND_IN(DecodedXLogRecord));
	reader->record = record;
	record->max_block_id = 1;
	record->blocks[1].in_use = true;
	record->blocks[1].blkno = TELLTALE;
	return XLogRecGetBlockTagExtended(reader, 1, NULL, NULL, &block, NULL) &&
		   block == TELLTALE;
}

const LayoutProbe layout_wal_probes[] = {
	{"RmgrData", resource_manager_agrees},
	{"WAL format", wal_records_agree},
	{"XLogReaderState", reader_agrees},
	{NULL, NULL},
};
