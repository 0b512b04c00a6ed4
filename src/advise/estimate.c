/*
 * Estimating a table's WAL on heap, and what thermos would save of it.  See README.md.
 */
#include "postgres.h"

#include <math.h>

#include "access/heaptoast.h"
#include "access/xlog.h"
#include "storage/itemptr.h"

#include "advise/estimate.h"
#include "advise/prospects.h"
#include "warm/columns.h"

/* The sizes of PostgreSQL's records without their rows or entries, with usual padding. */
#define INSERT_RECORD 58
#define BATCHED_ROW 9
#define UPDATE_RECORD 70
#define LOCK_RECORD 56 /* logged before a row leaves its page */
#define DELETE_RECORD 56
#define ENTRY_RECORD 48

/* What removing a dead version, or a dead entry, adds to the records that do it. */
#define PRUNING_BYTES 16
#define ENTRY_REMOVAL_BYTES 6

/* A chunk with its record and its index entry.  A value's last chunk is not full. */
#define CHUNK_BYTES (0.9 * TOAST_MAX_CHUNK_SIZE + INSERT_RECORD + ENTRY_RECORD + 16)

/* What splits log, over the size that the index grows by.  The last leaf hands on little. */
#define SPLIT_SHARE 0.4
#define LAST_PAGE_SPLIT_SHARE 0.1

/* GIN logs a value's keys in its pending list, and again one by one in its tree. */
#define GIN_RECORDS 3

/* Other kinds of index often change a second page for an entry. */
#define OTHER_RECORDS 1.5

/* More WAL than so many times ours was written by triggers, for other tables. */
#define MOST_MEASURED 2

/* Images are counted apart, since pg_stat_statements can correct their number. */
typedef struct Wal
{
	double bytes;
	double images;
} Wal;

typedef struct Account
{
	Wal heap;
	Wal saved_by[SAVINGS];
} Account;

/* The entries of one write in one index. */
typedef struct Entries
{
	double new_keys; /* on heap */
	double old_keys; /* on heap, for updates that leave the key alone */
	double avoided;	 /* of old_keys */
	double warm;	 /* of new_keys: those of WARM updates */
} Entries;

typedef struct Model
{
	const TableFacts *table;
	const ServerFacts *server;
	double old_share;		 /* of the pages: those that the last checkpoint had seen */
	double *heap_entries;	 /* of all writes, by index */
	double *thermos_entries; /* likewise */
} Model;

/* How many of so many places are met by so many visits at random. */
static double
places_met(double places, double visits)
{
	return places > 0 ? places * -expm1(-visits / places) : 0;
}

/*
 * A page is logged whole at its first change after each checkpoint.  These are the images
 * that some changes cause, out of all the changes to those pages.
 */
static double
images_of(const Model *model, double pages, double changes, double all_changes)
{
	return model->old_share * share_of(changes, all_changes) *
		   places_met(pages * model->server->checkpoints, all_changes);
}

/* If a statement wrote fewer records than its entries take, the indexes came later. */
static double
indexed_share(const TableFacts *table, const Write *write)
{
	double row_records = write->kind == WRITE_COPY ? 0 : write->inserts;
	double entries = 0;
	ListCell *cell;

	if (write->kind == WRITE_CREATE || write->kind == WRITE_REFRESH)
		return 0;
	if (write->wal.records == 0 || write->updates > 0)
		return 1;
	foreach(cell, table->indexes)
		entries += write->inserts * ((IndexFacts *) lfirst(cell))->entries;
	return share_of(write->wal.records - row_records, entries);
}

static Entries
entries_of(const TableFacts *table, const IndexFacts *index, const Write *write)
{
	UpdateProspects prospects = update_prospects(table, write);
	double changed = index_change_share(table, index, write);
	double inserts = write->inserts * indexed_share(table, write);

	return (Entries){
		.new_keys = index->entries * (inserts + write->key_updates * changed),
		.old_keys = index->entries *
					(write->key_updates * (1 - changed) + write->crowded_updates),
		.avoided = index->entries * (prospects.warm * (1 - changed) + prospects.hot),
		.warm = index->entries * prospects.warm * changed};
}

/* What one entry takes that is logged by itself, without images. */
static double
entry_bytes(const IndexFacts *index)
{
	if (index->method == BTREE_AM_OID)
		return ENTRY_RECORD + index->tuple_bytes;
	if (index->method == GIN_AM_OID)
		return GIN_RECORDS * (ENTRY_RECORD + index->tuple_bytes);
	return OTHER_RECORDS * (ENTRY_RECORD + index->stored_bytes);
}

/* What it then adds to the records of splits. */
static double
split_bytes(const IndexFacts *index, double places)
{
	return Min(index->stored_bytes, 2 * index->tuple_bytes) *
		   (places <= 1 ? LAST_PAGE_SPLIT_SHARE : SPLIT_SHARE);
}

/*
 * What sorting saves of so many entries of a write, which fall on so many leaves.  Each leaf
 * is logged whole, or gets a record for each tuple if that is less (S8).  A leaf that needs an
 * image anyway costs nothing more.
 */
static double
saved_by_sorting(const Model *model, const IndexFacts *index, const Write *write,
				 double count, double places, double images)
{
	double statements = (write->inserts + write->updates) / Max(write->rows_at_once, 1);
	double entries = count / Max(statements, 1);
	double new_leaves = entries * index->stored_bytes / BLCKSZ;
	double old_leaves =
		places_met(Min(places, Max(index->pages - new_leaves, 1)), entries);
	double tuples =
		index->is_unique ? entries : places_met(index->distinct_keys, entries);
	double splits = entries * split_bytes(index, places);
	double by_leaf = (Max(old_leaves - images / Max(statements, 1), 0) + new_leaves) *
					 model->server->page_bytes;

	/* Equal keys go in as one tuple, with a list of TIDs. */
	double by_tuple = tuples * entry_bytes(index) +
					  (entries - tuples) * sizeof(ItemPointerData) + splits;

	return (entries * entry_bytes(index) + splits - Min(by_leaf, by_tuple)) *
		   Max(statements, 1);
}

static void
account_for_index(const Model *model, int number, const Write *write, Account *account)
{
	const IndexFacts *index = list_nth(model->table->indexes, number);
	Entries entries = entries_of(model->table, index, write);
	double all = model->heap_entries[number];
	double old_pages = index->old_key_pages;
	double new_key_images =
		images_of(model, index->new_key_pages, entries.new_keys, all);
	double old_key_images = images_of(model, old_pages, entries.old_keys, all);
	double old_bytes =
		entry_bytes(index) + split_bytes(index, old_pages) / 2 + ENTRY_REMOVAL_BYTES;

	/* No image is saved where the entries that remain go to the same page. */
	double unvisited_share =
		exp(-model->thermos_entries[number] / (old_pages * model->server->checkpoints));

	account->heap.bytes +=
		entries.new_keys *
			(entry_bytes(index) + split_bytes(index, index->new_key_pages)) +
		entries.old_keys * old_bytes;
	account->heap.images += new_key_images + old_key_images;

	account->saved_by[SAVED_BY_UPDATES].bytes += entries.avoided * old_bytes;
	account->saved_by[SAVED_BY_UPDATES].images +=
		images_of(model, old_pages, entries.avoided, all) * unvisited_share;

	account->saved_by[SAVED_BY_SORTING].bytes +=
		sorted_share_of_old_keys(index, write) *
			saved_by_sorting(model, index, write, entries.old_keys - entries.avoided,
							 old_pages, old_key_images) +
		sorted_share_of_new_keys(model->table, index, write) *
			saved_by_sorting(model, index, write, entries.new_keys - entries.warm,
							 index->new_key_pages, new_key_images);
}

/* An update that stays on its page logs the row only from its first change to its last. */
static double
changed_bytes(const TableFacts *table, const Write *write)
{
	double bytes = 0;
	double since_last_change = 0;

	if (XLogLogicalInfoActive())
		return table->row_bytes;
	if (!write->shows_changes)
		return table->row_bytes / 2;
	for (AttrNumber number = 1; number <= table->column_count; number++)
	{
		since_last_change += table->columns[number].width;
		if (!bms_is_member(COLUMN_MEMBER(number), write->columns))
			continue;
		bytes += bytes > 0 ? since_last_change : table->columns[number].width;
		since_last_change = 0;
	}
	return Min(bytes, table->row_bytes);
}

static void
account_for_rows(const Model *model, const Write *write, Account *account)
{
	const TableFacts *table = model->table;
	UpdateProspects prospects = update_prospects(table, write);
	double insert_bytes = write->kind == WRITE_COPY ? BATCHED_ROW : INSERT_RECORD;
	double changed = changed_bytes(table, write);
	double moving_bytes = LOCK_RECORD + table->row_bytes - changed;
	double moved = write->key_updates * prospects.moved_share + write->crowded_updates;

	account->heap.bytes += write->inserts * (insert_bytes + table->row_bytes) +
						   write->updates * (UPDATE_RECORD + changed + PRUNING_BYTES) +
						   moved * moving_bytes;
	account->heap.images +=
		images_of(model, table->pages, write->updates, table->updates);

	account->saved_by[SAVED_BY_UPDATES].bytes += prospects.kept_on_page * moving_bytes;
	account->saved_by[SAVED_BY_LOADS].bytes +=
		write->inserts * batched_share(table, write) * (INSERT_RECORD - BATCHED_ROW);
}

/* new_chunks are those of all inserts, and of updates that make a value large. */
static void
account_for_chunks(const Model *model, const Write *write, double new_chunks,
				   Account *account)
{
	const TableFacts *table = model->table;
	double kept = XLogLogicalInfoActive() ? 0 : write->unchanged_share;
	Wal rewriting = {write->chunks_rewritten *
						 (CHUNK_BYTES + DELETE_RECORD + PRUNING_BYTES),
					 images_of(model, table->toast_pages,
							   write->chunks_rewritten / EXTERN_TUPLES_PER_PAGE,
							   table->chunks_deleted / EXTERN_TUPLES_PER_PAGE)};

	account->heap.bytes +=
		rewriting.bytes +
		new_chunks * share_of(write->inserts, table->inserts) * CHUNK_BYTES;
	account->heap.images += rewriting.images;
	account->saved_by[SAVED_BY_LARGE_VALUES] =
		(Wal){rewriting.bytes * kept, rewriting.images * kept};
}

/*
 * Add a write to the estimate.  Where its WAL was measured, that decides how much there is
 * and how many images, and our figures only divide it up.  image_scale is for the others.
 */
static void
add_account(Estimate *estimate, const Model *model, const Write *write,
			const Account *account, double image_scale)
{
	double image_bytes;
	double heap;
	double scale = 1;

	if (write->wal.bytes > 0)
		image_scale =
			account->heap.images > 0 ? write->wal.images / account->heap.images : 0;
	image_bytes = image_scale * model->server->image_bytes;
	heap = account->heap.bytes + account->heap.images * image_bytes;
	if (write->wal.bytes > 0 && heap > 0)
		scale = Min(write->wal.bytes / heap, MOST_MEASURED);

	estimate->heap += heap * scale;
	for (int i = 0; i < SAVINGS; i++)
		estimate->saved_by[i] +=
			(account->saved_by[i].bytes + account->saved_by[i].images * image_bytes) *
			scale;
}

/*
 * Heap logs an image of a new page when it freezes it, and an earlier one for its hint bits
 * if those are logged.  Thermos spares both if it freezes the page at once, and otherwise the
 * later of the two.  A page whose rows change again gains nothing, nor does the last, which
 * is still being filled.
 */
static void
add_freezing(Estimate *estimate, const Model *model, List *writes, double new_chunks)
{
	const TableFacts *table = model->table;
	const ServerFacts *server = model->server;
	double table_pages = table->inserts * table->pages / table->rows;
	double pages = Max(table_pages - 1, 0) + new_chunks / EXTERN_TUPLES_PER_PAGE;
	double still_share = exp(-(table->updates + table->deletes) / Max(table_pages, 1));
	ListCell *cell;

	foreach(cell, writes)
	{
		const Write *write = lfirst(cell);
		double image = pages * share_of(write->inserts, table->inserts) * still_share *
					   server->image_bytes;

		/* Heap's refresh writes its rows frozen, and leaves only the visibility map unset. */
		int images = server->logs_hints + (write->kind != WRITE_REFRESH);
		int spared = write->kind == WRITE_REFRESH || server->settles ?
						 images :
						 server->logs_hints;

		estimate->heap += images * image;
		if (write->kind != WRITE_CREATE)
			estimate->saved_by[SAVED_BY_FREEZING] += spared * image;
	}
}

static Model
model_of(const TableFacts *table, const ServerFacts *server, List *writes)
{
	int count = list_length(table->indexes);
	double grown_share = share_of(table->inserts - table->deletes, table->rows);
	Model model = {table, server,
				   1 - grown_share * (server->checkpoints + 1) /
						   (2 * server->checkpoints),
				   palloc0(count * sizeof(double)), palloc0(count * sizeof(double))};
	ListCell *cell;

	foreach(cell, writes)
		for (int i = 0; i < count; i++)
		{
			Entries entries =
				entries_of(table, list_nth(table->indexes, i), lfirst(cell));

			model.heap_entries[i] += entries.new_keys + entries.old_keys;
			model.thermos_entries[i] +=
				entries.new_keys + entries.old_keys - entries.avoided;
		}
	return model;
}

static double
entries_avoidable(const TableFacts *table, const Write *write)
{
	double unchanged = 0;
	ListCell *cell;

	foreach(cell, table->indexes)
	{
		const IndexFacts *index = lfirst(cell);

		unchanged += index->entries * (1 - index_change_share(table, index, write));
	}
	return update_prospects(table, write).warm_given_room * unchanged;
}

Estimate
estimate_table(const TableFacts *table, const ServerFacts *server, List *writes)
{
	Model model = model_of(table, server, writes);
	Account *accounts = palloc0(list_length(writes) * sizeof(Account));
	Estimate estimate = {.heap = table->deletes * (DELETE_RECORD + PRUNING_BYTES)};
	double new_chunks = table->chunks_inserted;
	double images = 0;
	ListCell *cell;

	foreach(cell, writes)
		new_chunks -= ((Write *) lfirst(cell))->chunks_rewritten;

	foreach(cell, writes)
	{
		const Write *write = lfirst(cell);
		Account *account = &accounts[foreach_current_index(cell)];

		account_for_rows(&model, write, account);
		account_for_chunks(&model, write, new_chunks, account);
		for (int i = 0; i < list_length(table->indexes); i++)
			account_for_index(&model, i, write, account);
		images += account->heap.images;

		estimate.entries_avoidable += entries_avoidable(table, write);
		if (write->seen != NULL)
			estimate.seen_share += share_of(write->inserts + write->updates,
											table->inserts + table->updates);
	}

	/* One table cannot have had more images than the whole server. */
	foreach(cell, writes)
		add_account(&estimate, &model, lfirst(cell),
					&accounts[foreach_current_index(cell)],
					share_of(server->images, images));
	add_freezing(&estimate, &model, writes, new_chunks);

	for (int i = 0; i < SAVINGS; i++)
		estimate.saved += estimate.saved_by[i];
	return estimate;
}
