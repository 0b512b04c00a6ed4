/*
 * When a load's rows are born frozen (L4).
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"

#include "common/state.h"
#include "freeze/stamp_filter.h"
#include "freeze/thaw.h"
#include "load/born_frozen.h"
#include "load/pending_map_bits.h"

bool thermos_freeze_on_load = true;

StaticAssertDecl(sizeof(CompatFile) == sizeof(((FileState *) NULL)->file),
				 "a FileState's key must be a CompatFile");

/*
 * A stamp hides every frozen row of its file from older snapshots.  So a file is stampable
 * only if this transaction began it empty, and it holds no row that heap would have frozen.
 */
void
born_frozen_note_empty_file(const CompatFile *file)
{
	file_state(file)->is_stampable = true;
}

static bool
is_stampable(Relation table)
{
	FileState *state = file_state_find(compat_file_of(table));

	return state != NULL && state->is_stampable;
}

/*
 * The table's file is about to get rows that heap freezes too, so it must get no stamp
 * (B1).
 */
void
born_frozen_forbid(Relation table)
{
	FileState *state = file_state_find(compat_file_of(table));

	if (state != NULL)
		state->is_stampable = false;
}

/* False if no load can be frozen unasked, whatever its table. */
bool
born_frozen_is_possible(void)
{
	return file_states_exist() && thermos_freeze_on_load;
}

/* Frozen rows cannot be rolled back, so their file must go if the load fails. */
static bool
file_goes_with_rollback(Relation table)
{
	SubTransactionId current = GetCurrentSubTransactionId();

	return table->rd_createSubid == current || compat_last_new_file(table) == current;
}

/* Decoding tests the rows of a table that it treats as a catalog by heap's own rules. */
bool
born_frozen_is_allowed(Relation table)
{
	return born_frozen_is_possible() && file_goes_with_rollback(table) &&
		   !RelationIsUsedAsCatalogTable(table) && is_stampable(table);
}

/*
 * Call before each write of a load, with the options that its caller gave.  Returns
 * those to write with, having made the file fit for them.
 */
int
born_frozen_prepare(Relation table, int options)
{
	/*
	 * Every snapshot must see the rows of COPY FREEZE, so the file can have no stamp
	 * (B1).  Rows that were loaded under one must then be thawed.
	 */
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
	if (!born_frozen_is_allowed(table))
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
