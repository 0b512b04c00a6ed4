/*
 * The file that takes the counts across a clean restart; see saved_slots.h.
 *
 * Each record is followed by a CRC, which also covers the size of a record and the position
 * of the shutdown's checkpoint.  So a file is not believed if another release wrote it, or
 * if the server has since run without the library.  For that reason it needs no fsync.
 */
#include "postgres.h"

#include <unistd.h>

#include "common/controldata_utils.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "port/pg_crc32c.h"
#include "storage/fd.h"

#include "stats/saved_slots.h"

#define FILE_NAME PGSTAT_STAT_PERMANENT_DIRECTORY "/thermos.stat"

/*
 * Invalid unless the last shutdown was clean.  The postmaster's exit code would not tell:
 * it is 0 after an immediate shutdown too, when a process may have died holding a lock.
 */
static XLogRecPtr
shutdown_checkpoint(void)
{
	bool is_intact;
	ControlFileData *control = get_controlfile(DataDir, &is_intact);
	bool is_clean =
		control->state == DB_SHUTDOWNED || control->state == DB_SHUTDOWNED_IN_RECOVERY;
	XLogRecPtr checkpoint = control->checkPoint;

	pfree(control);
	return is_intact && is_clean ? checkpoint : InvalidXLogRecPtr;
}

static pg_crc32c
crc_of(const SavedSlots *saved, const void *record)
{
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, &saved->checkpoint, sizeof(saved->checkpoint));
	COMP_CRC32C(crc, &saved->record_size, sizeof(saved->record_size));
	COMP_CRC32C(crc, record, saved->record_size);
	FIN_CRC32C(crc);
	return crc;
}

static void
log_failure(const char *verb)
{
	ereport(LOG, (errcode_for_file_access(),
				  errmsg("could not %s file \"%s\": %m", verb, FILE_NAME)));
}

bool
saved_slots_create(SavedSlots *saved, Size record_size)
{
	*saved = (SavedSlots){NULL, record_size, shutdown_checkpoint()};
	if (XLogRecPtrIsInvalid(saved->checkpoint))
		return false;
	saved->file = AllocateFile(FILE_NAME, PG_BINARY_W);
	if (saved->file == NULL)
		log_failure("create");
	return saved->file != NULL;
}

/* The stream remembers an error for saved_slots_finish(). */
void
saved_slots_write(SavedSlots *saved, const void *record)
{
	pg_crc32c crc = crc_of(saved, record);

	if (fwrite(record, saved->record_size, 1, saved->file) == 1)
		(void) fwrite(&crc, sizeof(crc), 1, saved->file);
}

void
saved_slots_finish(SavedSlots *saved)
{
	bool has_failed = ferror(saved->file) != 0;

	if (FreeFile(saved->file) != 0 || has_failed)
		log_failure("write");
}

bool
saved_slots_open(SavedSlots *saved, Size record_size)
{
	*saved = (SavedSlots){NULL, record_size, shutdown_checkpoint()};
	saved->file = AllocateFile(FILE_NAME, PG_BINARY_R);
	if (saved->file == NULL && errno != ENOENT)
		log_failure("open");
	return saved->file != NULL;
}

bool
saved_slots_read(SavedSlots *saved, void *record)
{
	Size length = fread(record, 1, saved->record_size, saved->file);
	pg_crc32c crc;

	if (length == saved->record_size && fread(&crc, sizeof(crc), 1, saved->file) == 1 &&
		EQ_CRC32C(crc, crc_of(saved, record)))
		return true;

	if (ferror(saved->file))
		log_failure("read");
	else if (length > 0)
		ereport(LOG, (errcode(ERRCODE_DATA_CORRUPTED),
					  errmsg("file \"%s\" is outdated or damaged", FILE_NAME),
					  errdetail("Counts in pg_stat_thermos start afresh.")));
	(void) FreeFile(saved->file);
	if (unlink(FILE_NAME) != 0)
		log_failure("remove");
	return false;
}
