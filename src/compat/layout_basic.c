/*
 * Probes of the server's general-purpose structures; see layout_probe.h.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "executor/instrument.h"
#include "fmgr.h"
#include "lib/pairingheap.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "parser/parse_node.h"
#include "postmaster/bgworker_internals.h"
#include "storage/lmgr.h"
#include "storage/lwlock.h"
#include "utils/backend_progress.h"
#include "utils/backend_status.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/pg_rusage.h"

#include "compat/layout_probe.h"

static bool
list_agrees(void)
{
	List *list = lappend_int(NIL, TELLTALE);

	return list_length(list) == 1 && list->elements == list->initial_elements &&
		   linitial_int(list) == TELLTALE;
}

static bool
string_agrees(void)
{
	StringInfo string = makeStringInfo();

	appendStringInfoSpaces(string, TELLTALE);
	return layout_has_size(string, sizeof(StringInfoData)) && string->len == TELLTALE;
}

static HTAB *
empty_hash_table(void)
{
	HASHCTL *options = STAND_IN(HASHCTL);

	options->keysize = options->entrysize = sizeof(Oid);
	options->hcxt = CurrentMemoryContext;
	return hash_create("thermos probe", 1, options,
					   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

static bool
hash_options_agree(void)
{
	return MemoryContextGetParent(GetMemoryChunkContext(empty_hash_table())) ==
		   CurrentMemoryContext;
}

static bool
hash_scan_agrees(void)
{
	HASH_SEQ_STATUS *scan = BLANK_STAND_IN(HASH_SEQ_STATUS);

	hash_seq_init(scan, empty_hash_table());
	hash_seq_term(scan);
	return scan->curEntry == NULL && IS_BLANK_AFTER(scan);
}

static int
all_equal(const pairingheap_node *a, const pairingheap_node *b, void *unused)
{
	return 0;
}

/* A load walks the heap of registered snapshots. */
static bool
pairing_heap_agrees(void)
{
	pairingheap *heap = pairingheap_allocate(all_equal, NULL);
	pairingheap_node *root;
	pairingheap_node *nodes[3];

	for (Size i = 0; i < lengthof(nodes); i++)
	{
		nodes[i] = STAND_IN(pairingheap_node);
		pairingheap_add(heap, nodes[i]);
	}
	root = pairingheap_first(heap);
	return root->first_child == nodes[2] && nodes[2]->next_sibling == nodes[1] &&
		   nodes[2]->prev_or_parent == root;
}

/* The context is a stand-in too, so that the callbacks are never called. */
static bool
reset_callback_agrees(void)
{
	MemoryContext context = STAND_IN(MemoryContextData);
	MemoryContextCallback *first = BLANK_STAND_IN(MemoryContextCallback);
	MemoryContextCallback *second = BLANK_STAND_IN(MemoryContextCallback);

	NodeSetTag(context, nodeTag(CurrentMemoryContext));
	MemoryContextRegisterResetCallback(context, first);
	MemoryContextRegisterResetCallback(context, second);
	return second->next == first && IS_BLANK_AFTER(second);
}

/* The parser pushes a callback, and passes it the state that it lies in. */
static bool
error_callback_agrees(void)
{
	ParseCallbackState *state = BLANK_STAND_IN(ParseCallbackState);
	ErrorContextCallback *outer = error_context_stack;
	ErrorContextCallback *pushed;

	setup_parser_errposition_callback(state, NULL, 0);
	pushed = error_context_stack;
	cancel_parser_errposition_callback(state);
	return pushed->previous == outer && pushed->arg == state;
}

static void
copy_telltale_error(void *copy)
{
	(void) errcode(TELLTALE);
	(void) errmsg_internal("telltale");
	(void) errhint("Telltale.");
	*(ErrorData **) copy = CopyErrorData();
}

/* While it collects the context, the server has an error open that it never raises. */
static bool
error_agrees(void)
{
	ErrorData *error = NULL;
	ErrorContextCallback *outer = error_context_stack;
	ErrorContextCallback only = {.callback = copy_telltale_error, .arg = &error};

	error_context_stack = &only;
	(void) GetErrorContextStack();
	error_context_stack = outer;
	return error != NULL && error->sqlerrcode == TELLTALE && error->hint != NULL &&
		   error->message != NULL && strcmp(error->message, "telltale") == 0;
}

/* A copy names its memory context in the field before fn_expr, and ends with that. */
static bool
function_info_agrees(void)
{
	FmgrInfo *copy = BLANK_STAND_IN(FmgrInfo);

	fmgr_info_copy(copy, STAND_IN(FmgrInfo), CurrentMemoryContext);
	return copy->fn_mcxt == CurrentMemoryContext && copy->fn_expr == NULL &&
		   IS_BLANK_AFTER(copy);
}

static Datum
inspect_call(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(PG_NARGS() == 2 && PG_GETARG_DATUM(1) == TELLTALE);
}

/* The second argument shows the size of the first. */
static bool
function_call_agrees(void)
{
	return DatumGetBool(DirectFunctionCall2(inspect_call, 0, TELLTALE));
}

static bool
address_covers(int32 column, int32 other_column)
{
	ObjectAddresses *set = new_object_addresses();
	ObjectAddress *address = STAND_IN(ObjectAddress);

	address->objectSubId = column;
	add_exact_object_address(address, set);
	address->objectSubId = other_column;
	return object_address_present(address, set);
}

/* Only in the last field does zero stand for every value. */
static bool
object_address_agrees(void)
{
	return address_covers(0, TELLTALE) && !address_covers(TELLTALE, 0);
}

/* Thermos allocates this.  A worker's slot adds two flags, a pid and a generation. */
static bool
worker_agrees(void)
{
	struct Slot
	{
		bool flags[2];
		pid_t pid;
		uint64 generation;
		BackgroundWorker worker;
	};
	const int workers = max_worker_processes;
	Size without;
	Size with;

	max_worker_processes = 0;
	without = BackgroundWorkerShmemSize();
	max_worker_processes = 1;
	with = BackgroundWorkerShmemSize();
	max_worker_processes = workers;
	return with - without == sizeof(struct Slot);
}

static bool
lock_tag_agrees(void)
{
	LOCKTAG *tag = STAND_IN(LOCKTAG);
	StringInfo description = makeStringInfo();

	SET_LOCKTAG_ADVISORY(*tag, 0, 0, 0, TELLTALE);
	DescribeLockTag(description, tag);
	return strstr(description->data, CppAsString2(TELLTALE)) != NULL;
}

static bool
lightweight_lock_agrees(void)
{
	LWLock *lock = BLANK_STAND_IN(LWLock);

	LWLockInitialize(lock, LWTRANCHE_BUFFER_CONTENT);
	return lock->tranche == LWTRANCHE_BUFFER_CONTENT && IS_BLANK_AFTER(lock);
}

static void *
counters_at_one(Size size)
{
	int64 *counters = palloc(size);

	for (Size i = 0; i < size / sizeof(int64); i++)
		counters[i] = 1;
	return counters;
}

/* Did the server add one to every counter in that size, and to none after? */
static bool
counted_exactly(const void *sum, Size size)
{
	return memcmp(sum, counters_at_one(size), size) == 0 &&
		   ((const int64 *) sum)[size / sizeof(int64)] == 0;
}

static bool
buffer_usage_agrees(void)
{
	BufferUsage *sum = STAND_IN(BufferUsage);

	BufferUsageAccumDiff(sum, counters_at_one(STAND_IN_SIZE(BufferUsage)),
						 STAND_IN(BufferUsage));
	return counted_exactly(sum, sizeof(BufferUsage));
}

static bool
wal_usage_agrees(void)
{
	WalUsage *sum = STAND_IN(WalUsage);

	WalUsageAccumDiff(sum, counters_at_one(STAND_IN_SIZE(WalUsage)),
					  STAND_IN(WalUsage));
	return counted_exactly(sum, sizeof(WalUsage));
}

/* Thermos only holds this for the server. */
static bool
resource_usage_agrees(void)
{
	PGRUsage *usage = BLANK_STAND_IN(PGRUsage);

	pg_rusage_init(usage);
	return IS_BLANK_AFTER(usage);
}

#if PG_VERSION_NUM >= 180000
static bool
backend_status_agrees(void)
{
	PgBackendStatus *status = STAND_IN(PgBackendStatus);
	PgBackendStatus *own = MyBEEntry;
	bool tracking = pgstat_track_activities;

	MyBEEntry = status;
	pgstat_track_activities = true;
	pgstat_progress_update_param(0, TELLTALE);
	pgstat_track_activities = tracking;
	MyBEEntry = own;
	return status->st_progress_param[0] == TELLTALE;
}
#endif

const LayoutProbe layout_basic_probes[] = {
	{"List", list_agrees},
	{"StringInfoData", string_agrees},
	{"HASHCTL", hash_options_agree},
	{"HASH_SEQ_STATUS", hash_scan_agrees},
	{"pairingheap_node", pairing_heap_agrees},
	{"MemoryContextCallback", reset_callback_agrees},
	{"ErrorContextCallback", error_callback_agrees},
	{"ErrorData", error_agrees},
	{"FmgrInfo", function_info_agrees},
	{"FunctionCallInfoBaseData", function_call_agrees},
	{"ObjectAddress", object_address_agrees},
	{"BackgroundWorker", worker_agrees},
	{"LOCKTAG", lock_tag_agrees},
	{"LWLock", lightweight_lock_agrees},
	{"BufferUsage", buffer_usage_agrees},
	{"WalUsage", wal_usage_agrees},
	{"PGRUsage", resource_usage_agrees},
#if PG_VERSION_NUM >= 180000
	{"PgBackendStatus", backend_status_agrees},
#endif
	{NULL, NULL},
};
