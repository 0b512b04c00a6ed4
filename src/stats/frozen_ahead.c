/*
 * What freezing ahead of vacuum has surely saved; see frozen_ahead.h.
 */
#include "postgres.h"

#include "stats/frozen_ahead.h"

/* Heap's record that sets a page all-visible is no smaller on any version. */
#define VISIBLE_RECORD_BYTES 59

static bool
is_same_file(const CompatFile *a, const CompatFile *b)
{
	return memcmp(a, b, sizeof(CompatFile)) == 0;
}

/* The pages of a file that the table no longer has are forgotten. */
void
frozen_ahead_add(FrozenAhead *all, const FrozenAhead *more)
{
	if (!is_same_file(&all->file, &more->file))
		*all = (FrozenAhead){.file = more->file};
	if (more->redo > all->redo)
	{
		all->redo = more->redo;
		all->recent_bytes = 0;
	}
	all->pages += more->pages;
	all->bytes += more->bytes;
	all->recent_bytes += more->recent_bytes;
}

/*
 * Forget the pages, and return the WAL that heap's vacuum would have written for them.
 *
 * We do not know which of them have changed again, and so have saved nothing.  But vacuum
 * has scanned those, so every page that it scanned is taken to be one.
 */
int64
frozen_ahead_redeem(FrozenAhead *ahead, const VacuumPass *vacuum)
{
	int64 pages = Min(ahead->pages - vacuum->scanned_pages, vacuum->skipped_pages);
	int64 image_bytes = ahead->bytes - (ahead->pages - pages) * BLCKSZ;
	bool is_of_this_file = is_same_file(&ahead->file, &vacuum->file);

	if (ahead->redo >= vacuum->redo)
		image_bytes -= ahead->recent_bytes;
	*ahead = (FrozenAhead){0};

	if (!is_of_this_file || pages <= 0)
		return 0;
	return pages * VISIBLE_RECORD_BYTES +
		   (vacuum->heap_logs_images ? Max(image_bytes, 0) : 0);
}
