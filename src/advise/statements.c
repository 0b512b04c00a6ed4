/*
 * The writes that pg_stat_statements has seen.
 *
 * The statements are only parsed, never analysed or run.  The search path that they had is
 * not known, so their tables are known only by name.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parser.h"
#include "utils/memutils.h"

#include "advise/optional_source.h"
#include "advise/statements.h"
#include "compat/advise.h"
#include "compat/attempt.h"

#define FIND_VIEW                                                                      \
	"SELECT extnamespace::regnamespace FROM pg_extension"                              \
	" WHERE extname = 'pg_stat_statements'"

/* A literal fits everywhere that one was taken out; "interval $1" does not parse. */
#define READ_VIEW                                                                      \
	"SELECT regexp_replace(query, '[$][0-9]+', '''0''', 'g'), calls::float8,"          \
	" rows::float8, wal_bytes::float8, wal_records::float8, wal_fpi::float8"           \
	" FROM %s.pg_stat_statements WHERE (rows > 0 OR wal_records > 0) AND dbid = %u"    \
	" AND query ~* 'insert|update|into|copy|create|refresh'"

typedef struct Walk
{
	MemoryContext result_context;
	const Node *statement;
	List *writes;
} Walk;

static SeenWrite *
add_write(Walk *walk, const Node *command, const RangeVar *target, WriteKind kind)
{
	SeenWrite *write = palloc0(sizeof(SeenWrite));

	write->schema = target->schemaname != NULL ? pstrdup(target->schemaname) : NULL;
	write->table = pstrdup(target->relname);
	write->kind = kind;
	write->rows_are_its_own = command == walk->statement;
	walk->writes = lappend(walk->writes, write);
	return write;
}

static bool
is_conflict_column(const OnConflictClause *conflict, const char *column)
{
	ListCell *cell;

	if (conflict == NULL || conflict->infer == NULL)
		return false;
	foreach(cell, conflict->infer->indexElems)
	{
		const char *name = lfirst_node(IndexElem, cell)->name;

		if (name != NULL && strcmp(name, column) == 0)
			return true;
	}
	return false;
}

/* Notes a SET list.  conflict is the clause that it belongs to, if any. */
static void
add_assignments(SeenWrite *write, List *assignments, const OnConflictClause *conflict)
{
	ListCell *cell;

	foreach(cell, assignments)
	{
		const ResTarget *assignment = lfirst_node(ResTarget, cell);
		const Node *value = assignment->val;
		String *column = makeString(pstrdup(assignment->name));

		while (IsA(value, TypeCast))
			value = ((const TypeCast *) value)->arg;

		/* SET a = a changes nothing, nor does excluded.a if a is what conflicted. */
		if (IsA(value, ColumnRef))
		{
			const List *fields = ((const ColumnRef *) value)->fields;

			if (equal(llast(fields), column) &&
				(list_length(fields) == 1 ||
				 is_conflict_column(conflict, strVal(column))))
				continue;
		}

		write->assigned = list_append_unique(write->assigned, column);
		if (assignment->indirection == NIL &&
			(IsA(value, A_Const) || IsA(value, ColumnRef)))
			write->given = list_append_unique(write->given, column);
	}
}

static void
add_insert(Walk *walk, const InsertStmt *insert)
{
	const OnConflictClause *conflict = insert->onConflictClause;
	SeenWrite *write =
		add_write(walk, (const Node *) insert, insert->relation, WRITE_INSERT);

	if (conflict != NULL && conflict->action == ONCONFLICT_UPDATE)
	{
		write->kind = WRITE_UPSERT;
		add_assignments(write, conflict->targetList, conflict);
	}
	else if (conflict == NULL && write->rows_are_its_own &&
			 !compat_insert_returns(insert))
		write->kind = WRITE_LOAD;
}

static void
add_merge(Walk *walk, const MergeStmt *merge)
{
	SeenWrite *write = NULL;
	ListCell *cell;

	foreach(cell, merge->mergeWhenClauses)
	{
		const MergeWhenClause *action = lfirst_node(MergeWhenClause, cell);
		WriteKind kind =
			action->commandType == CMD_UPDATE ? WRITE_UPDATE : WRITE_INSERT;

		if (action->commandType != CMD_UPDATE && action->commandType != CMD_INSERT)
			continue;
		if (write == NULL)
			write = add_write(walk, (const Node *) merge, merge->relation, kind);
		else if (write->kind != kind)
			write->kind = WRITE_UPSERT;
		if (kind == WRITE_UPDATE)
			add_assignments(write, action->targetList, NULL);
	}
}

/* Notes what this one node writes, in memory that outlasts the tree. */
static void
add_command(Walk *walk, const Node *node)
{
	MemoryContext tree_context = MemoryContextSwitchTo(walk->result_context);

	if (IsA(node, UpdateStmt))
	{
		const UpdateStmt *update = (const UpdateStmt *) node;

		add_assignments(add_write(walk, node, update->relation, WRITE_UPDATE),
						update->targetList, NULL);
	}
	else if (IsA(node, InsertStmt))
		add_insert(walk, (const InsertStmt *) node);
	else if (IsA(node, MergeStmt))
		add_merge(walk, (const MergeStmt *) node);
	else if (IsA(node, CopyStmt) && ((const CopyStmt *) node)->is_from)
		add_write(walk, node, ((const CopyStmt *) node)->relation, WRITE_COPY);
	else if (IsA(node, SelectStmt) && ((const SelectStmt *) node)->intoClause != NULL)
		add_write(walk, node, ((const SelectStmt *) node)->intoClause->rel,
				  WRITE_CREATE);
	else if (IsA(node, CreateTableAsStmt) &&
			 ((const CreateTableAsStmt *) node)->objtype == OBJECT_TABLE)
		add_write(walk, node, ((const CreateTableAsStmt *) node)->into->rel,
				  WRITE_CREATE);
	MemoryContextSwitchTo(tree_context);
}

/* A walker of raw parse trees, which finds the commands inside a WITH too. */
static bool
find_commands(Node *node, void *walk)
{
	if (node == NULL)
		return false;
	add_command(walk, node);
	return raw_expression_tree_walker(node, find_commands, walk);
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

/* What the text writes.  Nothing, if it does not parse. */
static List *
writes_of_text(const char *query, MemoryContext result_context)
{
	Parse parse = {query, NIL};
	Walk walk = {.result_context = result_context};
	Node *tree;

	if (attempt(run_parser, &parse) != NULL || parse.trees == NIL)
		return NIL;
	tree = linitial_node(RawStmt, parse.trees)->stmt;
	if (IsA(tree, PrepareStmt))
		tree = ((PrepareStmt *) tree)->query;

	walk.statement = tree;
	if (IsA(tree, UpdateStmt) || IsA(tree, InsertStmt) || IsA(tree, MergeStmt) ||
		IsA(tree, SelectStmt) || IsA(tree, DeleteStmt))
		(void) find_commands(tree, &walk);
	else
		add_command(&walk, tree);
	return walk.writes;
}

static double
number_in(const SPITupleTable *rows, uint64 row, int column)
{
	bool isnull;
	Datum value = SPI_getbinval(rows->vals[row], rows->tupdesc, column, &isnull);

	return isnull ? 0 : DatumGetFloat8(value);
}

static List *
writes_of_rows(const SPITupleTable *rows, MemoryContext result_context)
{
	MemoryContext tree_context = AllocSetContextCreate(
		CurrentMemoryContext, "thermos statement", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller_context = CurrentMemoryContext;
	List *all = NIL;

	for (uint64 row = 0; row < rows->numvals; row++)
	{
		List *writes;
		ListCell *cell;

		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(tree_context);
		MemoryContextSwitchTo(tree_context);
		writes = writes_of_text(SPI_getvalue(rows->vals[row], rows->tupdesc, 1),
								result_context);

		MemoryContextSwitchTo(result_context);
		foreach(cell, writes)
		{
			SeenWrite *write = lfirst(cell);

			write->calls = Max(number_in(rows, row, 2), 1);
			write->rows = number_in(rows, row, 3);
			write->wal = (WalCounts){number_in(rows, row, 4), number_in(rows, row, 5),
									 number_in(rows, row, 6)};
			write->wal_is_its_own = list_length(writes) == 1;
			all = lappend(all, write);
		}
	}
	MemoryContextSwitchTo(caller_context);
	return all;
}

/* This database's SeenWrites.  None, if the caller cannot read pg_stat_statements. */
List *
statements_read(void)
{
	MemoryContext result_context = CurrentMemoryContext;
	SPITupleTable *view;
	SPITupleTable *rows = NULL;
	List *writes = NIL;

	SPI_connect();
	view = optional_source_read(FIND_VIEW);
	if (view != NULL)
		rows = optional_source_read(psprintf(
			READ_VIEW, SPI_getvalue(view->vals[0], view->tupdesc, 1), MyDatabaseId));
	if (rows != NULL)
		writes = writes_of_rows(rows, result_context);
	SPI_finish();
	return writes;
}
