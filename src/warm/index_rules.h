/*
 * What an index's definition lets a WARM update do.
 *
 * The writer obeys these rules and thermos_advise reports them, so they need only the
 * catalogs, and no open index.
 */
#ifndef THERMOS_WARM_INDEX_RULES_H
#define THERMOS_WARM_INDEX_RULES_H

#include "access/htup.h"
#include "catalog/pg_am_d.h"
#include "catalog/pg_index.h"
#include "nodes/bitmapset.h"

/* What an index allows when its columns change, from least to most. */
typedef enum WarmTolerance
{
	WARM_NOTHING,
	WARM_SAME_ENTRY, /* only an update that leaves its entry as it was */
	WARM_ANY_ENTRY
} WarmTolerance;

/* Why an index allows less than WARM_ANY_ENTRY. */
typedef enum WarmObstacle
{
	WARM_OBSTACLE_NONE,
	WARM_OBSTACLE_INVALID, /* being built or dropped, or left so by a failure */
	WARM_OBSTACLE_WHOLE_ROW,
	WARM_OBSTACLE_SETTINGS, /* see warm_index_follows_settings() */
	WARM_OBSTACLE_METHOD,
	WARM_OBSTACLE_EXCLUSION,
	WARM_OBSTACLE_UNIQUE
} WarmObstacle;

typedef struct WarmIndexRules
{
	WarmTolerance tolerance;
	WarmObstacle obstacle;
	Bitmapset *columns; /* those that it reads; column 0 stands for any update */
	bool vetted;
	bool follows_settings;
} WarmIndexRules;

/* What keeps an index of this kind from ever holding a stale entry. */
static inline WarmObstacle
warm_obstacle_of_kind(Oid method, const FormData_pg_index *index)
{
	if (method != BTREE_AM_OID)
		return WARM_OBSTACLE_METHOD;
	if (index->indisexclusion)
		return WARM_OBSTACLE_EXCLUSION;
	return index->indisunique ? WARM_OBSTACLE_UNIQUE : WARM_OBSTACLE_NONE;
}

extern bool warm_trust_index_functions;

extern WarmIndexRules warm_index_rules(Oid method, HeapTuple pg_index_row);
extern bool warm_functions_are_trusted(bool vetted);

#endif
