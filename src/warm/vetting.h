/*
 * Telling the indexes whose entries every session computes alike from the rest.
 */
#ifndef THERMOS_WARM_VETTING_H
#define THERMOS_WARM_VETTING_H

#include "nodes/pg_list.h"
#include "utils/rel.h"

typedef struct WarmVetting
{
	bool vetted;
	bool follows_settings;
} WarmVetting;

/* Has it an expression or a predicate?  Reads no catalog. */
extern bool warm_index_computes(Relation index);

/* Answers both questions below, for an index that need not be open or locked. */
extern WarmVetting warm_vet_definition(HeapTuple pg_index_row);

/* Never changes for an index.  No buffer lock may be held. */
extern bool warm_index_is_vetted(Relation index);
extern bool warm_expression_is_vetted(Node *expression);

/*
 * Is it vetted, and yet could a setting change its result?  A suspect chain may have stale
 * entries in such an index, but a session cannot tell them by computing the right one.
 */
extern bool warm_index_follows_settings(Relation index);
extern bool warm_expression_follows_settings(Node *vetted_expression);

/* indexprs or indpred as it was written, with no function inlined. */
extern Node *warm_index_definition(Relation index, AttrNumber column);
extern Node *warm_stored_definition(HeapTuple pg_index_row, AttrNumber column);

#endif
