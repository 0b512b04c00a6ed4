/*
 * What the probes of the server's structures share; see layout_probe.h.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/guc.h"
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

static StringInfo overheard;

static void
overhear(ErrorData *report)
{
	if (report->elevel >= ERROR)
		return;
	report->output_to_server = false;
	if (report->message != NULL)
		appendStringInfo(overheard, "%s\n", report->message);
	if (report->detail != NULL)
		appendStringInfo(overheard, "%s\n", report->detail);
}

/* Returns what the routine logs or warns of, which reaches neither log nor client. */
const char *
layout_overhear(void (*routine)(void *), void *argument)
{
	const emit_log_hook_type hook = emit_log_hook;
	const int log_level = log_min_messages;
	const int client_level = client_min_messages;

	overheard = makeStringInfo();
	emit_log_hook = overhear;
	log_min_messages = WARNING;
	client_min_messages = ERROR;
	PG_TRY();
	{
		routine(argument);
	}
	PG_FINALLY();
	{
		emit_log_hook = hook;
		log_min_messages = log_level;
		client_min_messages = client_level;
	}
	PG_END_TRY();
	return overheard->data;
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
