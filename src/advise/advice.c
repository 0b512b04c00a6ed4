/*
 * thermos_advise and thermos_estimate: each table's estimate, in words and in numbers.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type_d.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "advise/estimate.h"
#include "advise/obstacles.h"
#include "advise/table_facts.h"

/* Beyond any real count, and within a bigint. */
#define MOST_BYTES 1e18

typedef struct Advice
{
	Oid table;
	char *name; /* quoted and qualified */
	bool is_thermos;
	bool is_logged;
	bool gains;
	Estimate estimate; /* zeros for a thermos table */
	List *obstacles;
} Advice;

static const char *const ways_of_saving[SAVINGS] = {
	[SAVED_BY_UPDATES] = "in updates that skip unchanged indexes",
	[SAVED_BY_SORTING] = "in index entries that large statements write in order",
	[SAVED_BY_LARGE_VALUES] = "in large values, if they are written back unchanged",
	[SAVED_BY_LOADS] = "in rows that are loaded a page at a time",
	[SAVED_BY_FREEZING] = "in new pages that need no freezing later"};

/* Works in the current memory context, and puts the Advice into the other. */
static Advice *
advise_on_table(Oid oid, const ServerFacts *server, List *seen,
				MemoryContext result_context)
{
	TableFacts *table = table_facts_read(oid);
	Estimate estimate = {0};
	List *writes;
	List *obstacles;
	Advice *advice;
	MemoryContext table_context;

	if (table == NULL)
		return NULL;
	writes = writes_of_table(table, server, seen);
	obstacles = obstacles_of_table(table, server, writes);
	if (!table->is_thermos)
		estimate = estimate_table(table, server, writes);

	table_context = MemoryContextSwitchTo(result_context);
	advice = palloc(sizeof(Advice));
	*advice = (Advice){
		.table = oid,
		.name = quote_qualified_identifier(table->name.schema, table->name.table),
		.is_thermos = table->is_thermos,
		.is_logged = table->is_logged,
		.gains = estimate.saved > NOTABLE_SHARE * estimate.heap,
		.estimate = estimate,
		.obstacles = copyObjectImpl(obstacles)};
	MemoryContextSwitchTo(table_context);
	return advice;
}

/* Unlogged tables come last, in the order that they would have if they were logged. */
static int
compare_advice(const ListCell *a_cell, const ListCell *b_cell)
{
	const Advice *a = lfirst(a_cell);
	const Advice *b = lfirst(b_cell);

	if (a->is_logged != b->is_logged)
		return a->is_logged ? -1 : 1;
	if (a->estimate.saved != b->estimate.saved)
		return a->estimate.saved > b->estimate.saved ? -1 : 1;
	return strcmp(a->name, b->name);
}

/* Advice on every table that has been written to, the greatest saving first. */
static List *
advise_on_all(void)
{
	ServerFacts server = server_facts_read();
	List *seen = statements_read();
	List *tables = tables_to_advise();
	MemoryContext result_context = CurrentMemoryContext;
	MemoryContext table_context =
		AllocSetContextCreate(result_context, "thermos advice", ALLOCSET_DEFAULT_SIZES);
	List *all = NIL;
	ListCell *cell;

	foreach(cell, tables)
	{
		Advice *advice;

		CHECK_FOR_INTERRUPTS();
		MemoryContextSwitchTo(table_context);
		advice = advise_on_table(lfirst_oid(cell), &server, seen, result_context);
		MemoryContextSwitchTo(result_context);
		MemoryContextReset(table_context);
		if (advice != NULL)
			all = lappend(all, advice);
	}
	list_sort(all, compare_advice);
	return all;
}

static Datum
as_bigint(double value)
{
	return Int64GetDatum((int64) rint(Min(value, MOST_BYTES)));
}

static char *
as_size(double bytes)
{
	return TextDatumGetCString(DirectFunctionCall1(pg_size_pretty, as_bigint(bytes)));
}

static char *
reason_for(const Advice *advice)
{
	const Estimate *estimate = &advice->estimate;
	double percent = 100 * share_of(estimate->saved, estimate->heap);
	const char *separator = ": ";
	StringInfoData text;

	if (advice->is_thermos)
		return pstrdup("already uses thermos");
	if (!advice->gains)
		return pstrdup("would gain next to nothing as it stands");

	initStringInfo(&text);
	if (advice->is_logged)
		appendStringInfo(&text, "would save about %s of %s of WAL (%.0f%%)",
						 as_size(estimate->saved), as_size(estimate->heap), percent);
	else
		appendStringInfoString(&text, "has no WAL to save, but would be spared work");

	for (int i = 0; i < SAVINGS; i++)
	{
		double share = share_of(estimate->saved_by[i], estimate->saved);

		if (share < NOTABLE_SHARE)
			continue;
		appendStringInfo(&text, "%s%.0f%% of that %s", separator, 100 * share,
						 ways_of_saving[i]);
		separator = ", ";
	}
	appendStringInfoString(&text,
						   estimate->seen_share >= 0.5 ?
							   "; pg_stat_statements shows the statements" :
							   "; a guess from row counts, without pg_stat_statements");
	return text.data;
}

static Datum
text_array(List *strings)
{
	ArrayBuildState *array = initArrayResult(TEXTOID, CurrentMemoryContext, false);
	ListCell *cell;

	foreach(cell, strings)
		accumArrayResult(array, CStringGetTextDatum(strVal(lfirst(cell))), false,
						 TEXTOID, CurrentMemoryContext);
	return makeArrayResult(array, CurrentMemoryContext);
}

PG_FUNCTION_INFO_V1(thermos_advise);

Datum
thermos_advise(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	const char *our_schema =
		get_namespace_name(get_func_namespace(fcinfo->flinfo->fn_oid));
	List *all;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	all = advise_on_all();
	foreach(cell, all)
	{
		const Advice *advice = lfirst(cell);
		Datum values[5];
		bool isnull[lengthof(values)] = {[4] = !advice->gains};

		if (!advice->gains && advice->obstacles == NIL)
			continue;
		values[0] = ObjectIdGetDatum(advice->table);
		values[1] = as_bigint(advice->estimate.entries_avoidable);
		values[2] = CStringGetTextDatum(reason_for(advice));
		values[3] = text_array(advice->obstacles);

		/* Without the cast, a thermos_convert(text) would be preferred. */
		values[4] = CStringGetTextDatum(
			psprintf("SELECT %s.thermos_convert(%s::regclass);",
					 quote_identifier(our_schema), quote_literal_cstr(advice->name)));
		tuplestore_putvalues(result->setResult, result->setDesc, values, isnull);
	}
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(thermos_estimate);

Datum
thermos_estimate(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	List *all;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	all = advise_on_all();
	foreach(cell, all)
	{
		const Advice *advice = lfirst(cell);
		const Estimate *estimate = &advice->estimate;
		Datum values[4 + SAVINGS];
		bool isnull[lengthof(values)] = {0};

		if (advice->is_thermos || !advice->is_logged)
			continue;
		values[0] = ObjectIdGetDatum(advice->table);
		values[1] = as_bigint(estimate->heap);
		values[2] = as_bigint(estimate->saved);
		for (int i = 0; i < SAVINGS; i++)
			values[3 + i] = as_bigint(estimate->saved_by[i]);
		values[3 + SAVINGS] = Int32GetDatum((int32) rint(100 * estimate->seen_share));
		tuplestore_putvalues(result->setResult, result->setDesc, values, isnull);
	}
	return (Datum) 0;
}
