/*
 * What entry an index has for a version, and whether two entries match.
 *
 * The writer, the scans, index builds, vacuum and the checker all ask here, so
 * that they cannot disagree.
 */
#ifndef THERMOS_WARM_ENTRY_H
#define THERMOS_WARM_ENTRY_H

#include "access/htup.h"
#include "access/itup.h"
#include "utils/rel.h"

typedef struct WarmEntry
{
	bool present; /* false if the index's predicate leaves the version out */
	Datum values[INDEX_MAX_KEYS];
	bool isnull[INDEX_MAX_KEYS];
} WarmEntry;

typedef enum WarmMatch
{
	WARM_DIFFERENT,
	WARM_EQUAL,	   /* one key to the btree, but other bytes or included values */
	WARM_IDENTICAL /* also two absent entries */
} WarmMatch;

/* Whose rights an index's expressions run with. */
typedef enum WarmRights
{
	WARM_AS_CALLER, /* a writer, or a command that has already become the owner */
	WARM_AS_OWNER
} WarmRights;

/* The evaluation state for computing and comparing the entries of one index. */
typedef struct IndexEval IndexEval;

/* May the index hold stale entries?  Reads no catalog and takes no lock. */
extern bool warm_index_allows_stale(Relation index);

/*
 * The state lives in the current memory context and needs no clean-up.  If the index
 * has an expression or a predicate, the state must not outlive the transaction, nor,
 * with WARM_AS_OWNER, the open index.
 */
extern IndexEval *warm_eval_create(Relation table, Relation index, WarmRights rights);

/* Frees the memory that the entries computed so far point into. */
extern void warm_eval_reset(IndexEval *eval);

/*
 * Computes the version's entry, which can point into the version.  This may run the
 * index's expressions and fetch TOAST, so no buffer lock may be held.
 */
extern void warm_entry_of_version(IndexEval *eval, HeapTuple version, WarmEntry *entry);

/* For a btree leaf tuple, posting list or not.  The entry points into it. */
extern void warm_entry_of_index_tuple(Relation index, IndexTuple tuple,
									  WarmEntry *entry);

/* Only a btree ever answers WARM_EQUAL.  May fetch TOAST. */
extern WarmMatch warm_entry_compare(IndexEval *eval, Relation index, const WarmEntry *a,
									const WarmEntry *b);

/* Could a setting change the entry, or this column of it, counted from 0?  See vetting.h. */
extern bool warm_entry_follows_settings(const IndexEval *eval);
extern bool warm_column_follows_settings(const IndexEval *eval, int column);

/*
 * For an index that follows a setting.  own is the version's entry as this session
 * computes it, and held is one found in the index.  Would they differ whatever settings
 * the writer had?
 */
extern bool warm_entry_surely_differs(IndexEval *eval, Relation index,
									  HeapTuple version, const WarmEntry *own,
									  const WarmEntry *held);

/* Can the values in this column of an entry, counted from 0, be compressed? */
extern bool warm_column_is_varlena(const IndexEval *eval, int column);

/* Identical entries have the same hash.  The entry must be present. */
extern uint32 warm_entry_hash(IndexEval *eval, const WarmEntry *entry);

/*
 * For an index that allows stale entries: may the version's chain have any in it?  If
 * not, no reader and no vacuum may run an unvetted index's expressions for the version.
 */
extern bool warm_may_be_stale(const IndexEval *eval,
							  const HeapTupleHeaderData *version);

/* Can this version's entry be computed without an expression or TOAST? */
extern bool warm_entry_is_plain(IndexEval *eval, Relation index, HeapTuple version);

/* Do two versions have the same bytes in every column that the index reads? */
extern bool warm_same_inputs(IndexEval *eval, Relation index, HeapTuple a, HeapTuple b);

#endif
