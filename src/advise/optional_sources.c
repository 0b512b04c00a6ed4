/*
 * What sharpens thermos_advise's answer, but which it can do without: the columns that
 * the statements in pg_stat_statements assign, and a row's width from pg_stats.
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parser.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "compat/attempt.h"

static void
run_select(void *query)
{
	if (SPI_execute(query, true, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not run \"%s\"", (const char *) query);
}

/*
 * The rows of a SELECT, or NULL if it finds none or fails.  There are too many ways to
 * lock a view down, or to leave it broken, for any check beforehand to know them all.
 * The caller is connected to SPI.
 */
static SPITupleTable *
optional_source_read(const char *query)
{
	ErrorData *error = attempt(run_select, unconstify(char *, query));

	if (error != NULL)
	{
		elog(DEBUG1, "thermos_advise goes without a source: %s", error->message);
		return NULL;
	}
	return SPI_tuptable->numvals > 0 ? SPI_tuptable : NULL;
}

#define FIND_VIEW                                                                      \
	"SELECT extnamespace::regnamespace FROM pg_extension"                              \
	" WHERE extname = 'pg_stat_statements'"

/* A literal fits everywhere that one was taken out; "interval $1" does not parse. */
#define READ_VIEW                                                                      \
	"SELECT regexp_replace(query, '[$][0-9]+', '''0''', 'g'), calls, rows"             \
	" FROM %s.pg_stat_statements WHERE rows > 0 AND query ~* 'update' AND dbid = %u"

typedef struct Statement
{
	ReturnSetInfo *result;
	Datum calls;
	Datum rows;
	const RangeVar *target; /* of the command being walked */
} Statement;

static void
report_assignments(const Statement *statement, List *assignments)
{
	const RangeVar *target = statement->target;
	ArrayBuildState *columns = initArrayResult(TEXTOID, CurrentMemoryContext, false);
	bool isnull[] = {target->schemaname == NULL, false, false, false, false};
	Datum values[lengthof(isnull)];
	ListCell *cell;

	foreach(cell, assignments)
		accumArrayResult(columns,
						 CStringGetTextDatum(lfirst_node(ResTarget, cell)->name), false,
						 TEXTOID, CurrentMemoryContext);

	values[0] = CStringGetTextDatum(isnull[0] ? "" : target->schemaname);
	values[1] = CStringGetTextDatum(target->relname);
	values[2] = makeArrayResult(columns, CurrentMemoryContext);
	values[3] = statement->calls;
	values[4] = statement->rows;
	tuplestore_putvalues(statement->result->setResult, statement->result->setDesc,
						 values, isnull);
}

/* A walker of raw parse trees, which reports each SET list with its table. */
static bool
find_assignments(Node *node, void *state)
{
	Statement statement = *(Statement *) state;

	if (node == NULL)
		return false;

	if (IsA(node, UpdateStmt))
	{
		statement.target = ((UpdateStmt *) node)->relation;
		report_assignments(&statement, ((UpdateStmt *) node)->targetList);
	}
	else if (IsA(node, InsertStmt))
		statement.target = ((InsertStmt *) node)->relation;
	else if (IsA(node, MergeStmt))
		statement.target = ((MergeStmt *) node)->relation;
	else if (IsA(node, OnConflictClause) &&
			 ((OnConflictClause *) node)->action == ONCONFLICT_UPDATE)
		report_assignments(&statement, ((OnConflictClause *) node)->targetList);
	else if (IsA(node, MergeWhenClause) &&
			 ((MergeWhenClause *) node)->commandType == CMD_UPDATE)
		report_assignments(&statement, ((MergeWhenClause *) node)->targetList);

	return raw_expression_tree_walker(node, find_assignments, &statement);
}

typedef struct Parse
{
	const char *query;
	List *trees;
} Parse;

static void
run_parser(void *argument)
{
	Parse *parse = argument;

	parse->trees = raw_parser(parse->query, RAW_PARSE_DEFAULT);
}

static Node *
parse_or_null(const char *query)
{
	Parse parse = {query, NIL};

	if (attempt(run_parser, &parse) != NULL || parse.trees == NIL)
		return NULL;
	return linitial_node(RawStmt, parse.trees)->stmt;
}

static void
report_statement(ReturnSetInfo *result, HeapTuple row, TupleDesc columns)
{
	bool isnull;
	Statement statement = {.result = result,
						   .calls = SPI_getbinval(row, columns, 2, &isnull),
						   .rows = SPI_getbinval(row, columns, 3, &isnull)};
	Node *tree = parse_or_null(SPI_getvalue(row, columns, 1));

	if (tree != NULL && IsA(tree, PrepareStmt))
		tree = ((PrepareStmt *) tree)->query;
	if (tree != NULL && (IsA(tree, UpdateStmt) || IsA(tree, InsertStmt) ||
						 IsA(tree, MergeStmt) || IsA(tree, SelectStmt)))
		(void) find_assignments(tree, &statement);
}

static void
report_statements(ReturnSetInfo *result, const SPITupleTable *rows)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "thermos statement", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller_context = MemoryContextSwitchTo(context);

	for (uint64 number = 0; number < rows->numvals; number++)
	{
		CHECK_FOR_INTERRUPTS();
		report_statement(result, rows->vals[number], rows->tupdesc);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller_context);
}

PG_FUNCTION_INFO_V1(thermos_statement_updates);

/*
 * Which columns each statement assigns.  The statements are only parsed, never analysed
 * or run: the search path that they had is not known, so tables are reported by name.
 *
 * This function's definition sets search_path, on which the queries here rely.
 */
Datum
thermos_statement_updates(PG_FUNCTION_ARGS)
{
	SPITupleTable *view;
	SPITupleTable *rows = NULL;

	InitMaterializedSRF(fcinfo, 0);
	SPI_connect();
	view = optional_source_read(FIND_VIEW);
	if (view != NULL)
		rows = optional_source_read(psprintf(
			READ_VIEW, SPI_getvalue(view->vals[0], view->tupdesc, 1), MyDatabaseId));
	if (rows != NULL)
		report_statements((ReturnSetInfo *) fcinfo->resultinfo, rows);
	SPI_finish();
	return (Datum) 0;
}

#define READ_WIDTH                                                                     \
	"SELECT sum(avg_width * (1 - null_frac))::float8 FROM pg_stats"                    \
	" WHERE schemaname = %s AND tablename = %s AND NOT inherited HAVING count(*) > 0"

PG_FUNCTION_INFO_V1(thermos_row_width);

/*
 * The average bytes of a row's values, or null if pg_stats does not tell this user.
 * Its definition sets search_path, on which the query relies.
 *
 * Were thermos_advise to name pg_stats itself, the extension would depend on that view,
 * and could be dropped with it.
 */
Datum
thermos_row_width(PG_FUNCTION_ARGS)
{
	char *query = psprintf(READ_WIDTH, quote_literal_cstr(NameStr(*PG_GETARG_NAME(0))),
						   quote_literal_cstr(NameStr(*PG_GETARG_NAME(1))));
	SPITupleTable *rows;
	bool isnull = true;
	float8 width = 0;

	SPI_connect();
	rows = optional_source_read(query);
	if (rows != NULL)
		width = DatumGetFloat8(SPI_getbinval(rows->vals[0], rows->tupdesc, 1, &isnull));
	SPI_finish();

	if (isnull)
		PG_RETURN_NULL();
	PG_RETURN_FLOAT8(width);
}
