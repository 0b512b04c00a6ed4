/*
 * What the probes of the server's structures share; see layout_probe.h.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/rel.h"

#include "compat/layout_probe.h"

/* The probes run in a context that rounds sizes up no further than to MAXALIGN. */
bool
layout_has_size(void *allocated, Size size)
{
	return allocated != NULL &&
		   GetMemoryChunkSpace(allocated) == GetMemoryChunkSpace(palloc(size));
}

bool
layout_is_blank(const void *start, Size size)
{
	const char *bytes = start;

	for (Size i = 0; i < size; i++)
		if (bytes[i] != BLANK_BYTE)
			return false;
	return true;
}

/* A server that looks for a pointer at another offset then still finds one. */
void
layout_point_all_at(void *start, Size size, void *target)
{
	void **words = start;

	for (Size i = 0; i < size / sizeof(void *); i++)
		words[i] = target;
}

Relation
layout_stand_in_relation(void)
{
	Relation relation = STAND_IN(RelationData);

	relation->rd_id = TELLTALE;
	relation->rd_rel = STAND_IN(FormData_pg_class);
	relation->rd_att = CreateTemplateTupleDesc(0);
	return relation;
}
