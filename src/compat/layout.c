/*
 * Runs the probes of the server's structures; see layout.h.
 *
 * Thermos reaches into structures that a minor release is free to change.
 * layout_probe.h says how a probe finds that out.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/memutils.h"

#include "compat/layout.h"
#include "compat/layout_probe.h"

static const char *
first_mismatch(const LayoutProbe *probe)
{
	while (probe->subject != NULL && probe->agrees())
		probe++;
	return probe->subject;
}

/* In the order in which the probes rely on each other. */
static const char *
run_load_probes(void)
{
	const LayoutProbe *const lists[] = {
		layout_basic_probes,	  layout_relation_probes, layout_heap_probes,
		layout_index_probes,	  layout_page_probes,	  layout_executor_probes,
		layout_expression_probes, layout_scan_probes,	  layout_vacuum_probes,
		layout_wal_probes};
	const char *mismatch = layout_node_mismatch();

	for (Size i = 0; i < lengthof(lists) && mismatch == NULL; i++)
		mismatch = first_mismatch(lists[i]);
	return mismatch;
}

static const char *
run_backend_probes(void)
{
	return first_mismatch(layout_backend_probes);
}

static const char *
run_apart(const char *(*run_probes)(void) )
{
	MemoryContext memory = GenerationContextCreate(
		CurrentMemoryContext, "thermos probes", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	const char *mismatch = run_probes();

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
	return mismatch;
}

/* No interrupt may come while a probe has borrowed one of the server's variables. */
const char *
compat_layout_mismatch(void)
{
	const char *mismatch;

	HOLD_INTERRUPTS();
	mismatch = run_apart(run_load_probes);
	RESUME_INTERRUPTS();
	return mismatch;
}

const char *
compat_backend_layout_mismatch(void)
{
	return run_apart(run_backend_probes);
}

/* Does the lock table take the byte at this offset to be part of a tag? */
static bool
lock_tag_includes(Size offset)
{
	union
	{
		LOCKTAG tag;
		char bytes[STAND_IN_SIZE(LOCKTAG)];
	} key = {.bytes = {0}};
	uint32 hash = LockTagHashCode(&key.tag);

	key.bytes[offset] = TELLTALE;
	return LockTagHashCode(&key.tag) != hash;
}

/*
 * Thermos walks the array of processes.  Those of prepared transactions come straight
 * after it, which shows the size of each.
 */
const char *
compat_shared_layout_mismatch(void)
{
	if (ProcGlobal->allProcCount != (uint32) MaxBackends + NUM_AUXILIARY_PROCS)
		return "PROC_HDR";
	if (ProcGlobal->allProcs + ProcGlobal->allProcCount != PreparedXactProcs)
		return "PGPROC";
	if (!lock_tag_includes(sizeof(LOCKTAG) - 1) || lock_tag_includes(sizeof(LOCKTAG)))
		return "LOCKTAG";
	return NULL;
}
