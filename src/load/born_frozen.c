/*
 * When a load's rows are born frozen (L4).
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "freeze/stamp_filter.h"
#include "freeze/thaw.h"
#include "load/born_frozen.h"
#include "load/pending_map_bits.h"

bool thermos_freeze_on_load = true;

/*
 * The files that this transaction began empty, and that hold no row which heap would
 * have frozen.  A stamp hides every frozen row from older snapshots, so only these
 * may get one.
 */
static HTAB *stampable = NULL;

void
born_frozen_note_empty_file(const CompatFile *file)
{
	if (stampable == NULL)
	{
		HASHCTL layout = {.keysize = sizeof(CompatFile),
						  .entrysize = sizeof(CompatFile),
						  .hcxt = TopTransactionContext};

		stampable = hash_create("thermos stampable files", 16, &layout,
								HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	(void) hash_search(stampable, file, HASH_ENTER, NULL);
}

/* The table's file gets rows that are frozen on heap too. */
void
born_frozen_forbid(Relation table)
{
	if (stampable != NULL)
		(void) hash_search(stampable, compat_file_of(table), HASH_REMOVE, NULL);
}

/* False if no load can be frozen unasked, whatever its table. */
bool
born_frozen_is_possible(void)
{
	return stampable != NULL && thermos_freeze_on_load;
}

/* Frozen rows cannot be rolled back, so their file must go if the load fails. */
static bool
file_goes_with_rollback(Relation table)
{
	SubTransactionId current = GetCurrentSubTransactionId();

	return table->rd_createSubid == current || compat_file_subxact(table) == current;
}

/* Decoding tests the rows of a table that it treats as a catalog by heap's own rules. */
static bool
may_freeze_unasked(Relation table)
{
	return born_frozen_is_possible() && file_goes_with_rollback(table) &&
		   !RelationIsUsedAsCatalogTable(table) &&
		   hash_search(stampable, compat_file_of(table), HASH_FIND, NULL) != NULL;
}

/*
 * Call before each write of a load, with the options that its caller gave.  Returns
 * those to write with, having made the file fit for them.
 */
int
born_frozen_prepare(Relation table, int options)
{
	/* All snapshots must see the rows of COPY FREEZE, and not those before them (B1). */
	if ((options & TABLE_INSERT_FROZEN) != 0)
	{
		born_frozen_forbid(table);
		if (TransactionIdIsValid(stamp_of(table)))
		{
			pending_map_bits_forget(table);
			thaw_file(table);
		}
		return options;
	}
	if (!may_freeze_unasked(table))
	{
		pending_map_bits_expect_unfrozen(table);
		return options;
	}

	if (!TransactionIdIsValid(stamp_of(table)))
	{
		stamp_write(table, GetTopTransactionId());

		/* A scan that is open already has found no stamp. */
		if (table->rd_refcnt > 1)
			stamp_filter_start();
	}
	return options | TABLE_INSERT_FROZEN | TABLE_INSERT_SKIP_FSM;
}

/* The memory goes with the transaction's. */
void
born_frozen_reset(void)
{
	stampable = NULL;
}
