/*
 * Telling the indexes whose entries every session computes alike from the rest.
 *
 * A reader or a vacuum that computed another entry than the writer did would take
 * the right one for stale.  IMMUTABLE is no proof against that: users put it on
 * functions that depend on TimeZone or search_path, and bytea::text has it too.
 *
 * What is vetted is part of the disk format, as it says under which mark an index can
 * have stale entries.  A later release may vet more, never less.  So a vetted expression
 * that turns out to follow a setting stays vetted, and is listed as such further down.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_cast.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type_d.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "common/state.h"
#include "warm/vetting.h"

bool
warm_index_computes(Relation index)
{
	return !heap_attisnull(index->rd_indextuple, Anum_pg_index_indexprs, NULL) ||
		   !heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL);
}

static bool
is_built_in(Oid object)
{
	return object < FirstGenbkiObjectId;
}

/* Is a value of this type written as the same text under all settings? */
static bool
prints_alike(Oid type)
{
	static const Oid types[] = {BOOLOID,	INT2OID, INT4OID,	INT8OID,
								NUMERICOID, TEXTOID, BPCHAROID, VARCHAROID,
								NAMEOID,	UUIDOID, JSONOID,	JSONBOID};

	for (Size i = 0; i < lengthof(types); i++)
		if (types[i] == type)
			return true;
	return false;
}

static bool
is_immutable_built_in(Oid function)
{
	return OidIsValid(function) && is_built_in(function) &&
		   func_volatile(function) == PROVOLATILE_IMMUTABLE;
}

static bool
operator_is_vetted(Oid function, List *arguments)
{
	if (function == F_TEXTANYCAT || function == F_ANYTEXTCAT)
		return prints_alike(exprType(linitial(arguments))) &&
			   prints_alike(exprType(lsecond(arguments)));
	return is_immutable_built_in(function);
}

/*
 * A built-in cast that is declared immutable is believed.  Other functions must be
 * listed here, since age() and others are declared so and are not.
 */
static bool
call_is_vetted(const FuncExpr *call)
{
	static const char *const names[] = {"abs",
										"array_length",
										"btrim",
										"cardinality",
										"casefold",
										"ceil",
										"char_length",
										"date",
										"date_bin",
										"date_part",
										"date_trunc",
										"encode",
										"extract",
										"floor",
										"hashint4",
										"hashint8",
										"hashtext",
										"hashtextextended",
										"initcap",
										"jsonb_array_length",
										"jsonb_extract_path",
										"jsonb_extract_path_text",
										"jsonb_typeof",
										"left",
										"length",
										"lower",
										"lpad",
										"ltrim",
										"md5",
										"mod",
										"octet_length",
										"position",
										"regexp_replace",
										"repeat",
										"replace",
										"reverse",
										"right",
										"round",
										"rpad",
										"rtrim",
										"sha256",
										"sign",
										"split_part",
										"strpos",
										"substr",
										"substring",
										"translate",
										"trunc",
										"upper"};
	const char *name;

	/* A named zone's rules change with tzdata, and even "UTC" with settings. */
	if (!is_immutable_built_in(call->funcid) ||
		call->funcid == F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT)
		return false;
	if (call->funcformat == COERCE_EXPLICIT_CAST ||
		call->funcformat == COERCE_IMPLICIT_CAST)
		return true;
	name = get_func_name(call->funcid);
	for (Size i = 0; i < lengthof(names); i++)
		if (strcmp(names[i], name) == 0)
			return true;
	return false;
}

/* Is the node itself vetted, whatever is below it? */
static bool
node_is_vetted(Node *node)
{
	switch (nodeTag(node))
	{
		case T_FuncExpr:
			return call_is_vetted((FuncExpr *) node);
		case T_OpExpr:
		case T_DistinctExpr:
		case T_NullIfExpr:
			return operator_is_vetted(((OpExpr *) node)->opfuncid,
									  ((OpExpr *) node)->args);
		case T_ScalarArrayOpExpr:
			return is_immutable_built_in(((ScalarArrayOpExpr *) node)->opfuncid);
		case T_CoerceViaIO:
			return is_built_in(exprType(node)) &&
				   prints_alike(exprType((Node *) ((CoerceViaIO *) node)->arg));
		case T_MinMaxExpr:
		case T_SubscriptingRef:
			return is_built_in(exprType(node));
		case T_Var:
		case T_Const:
		case T_List:
		case T_BoolExpr:
		case T_NullTest:
		case T_BooleanTest:
		case T_RelabelType:
		case T_CollateExpr:
		case T_CaseExpr:
		case T_CaseWhen:
		case T_CaseTestExpr:
		case T_CoalesceExpr:
		case T_ArrayExpr:
		case T_ArrayCoerceExpr:
			return true;
		default:
			return false;
	}
}

static bool
has_unvetted_node(Node *node, void *unused)
{
	return node != NULL && (!node_is_vetted(node) ||
							expression_tree_walker(node, has_unvetted_node, NULL));
}

bool
warm_expression_is_vetted(Node *expression)
{
	return !has_unvetted_node(expression, NULL);
}

/*
 * A JSON path's date and time methods read TimeZone, timezone_abbreviations and lc_time.
 * Keys are printed in quotes, so only a method or a string can match here.
 */
static bool
path_follows_settings(Node *path)
{
	const char *text;

	if (!IsA(path, Const) || exprType(path) != JSONPATHOID)
		return true;
	if (((Const *) path)->constisnull)
		return false;
	text = OidOutputFunctionCall(F_JSONPATH_OUT, ((Const *) path)->constvalue);
	return strstr(text, ".date") != NULL || strstr(text, ".time") != NULL;
}

/* Anybody can make an operator of a built-in function, such as age() or timezone(). */
static bool
operator_follows_settings(Oid operator, Oid function, List *arguments)
{
	if (function == F_JSONB_PATH_EXISTS_OPR || function == F_JSONB_PATH_MATCH_OPR)
		return path_follows_settings(lsecond(arguments));
	return !is_built_in(operator);
}

/* Does one of PostgreSQL's own casts call the function?  A user's can call any. */
static bool
serves_built_in_cast(Oid function)
{
	Oid *argument_types;
	int argument_count;
	Oid result_type = get_func_signature(function, &argument_types, &argument_count);
	HeapTuple row =
		SearchSysCache2(CASTSOURCETARGET, ObjectIdGetDatum(argument_types[0]),
						ObjectIdGetDatum(result_type));
	Form_pg_cast cast;
	bool serves;

	if (row == NULL)
		return false;
	cast = (Form_pg_cast) GETSTRUCT(row);
	serves = cast->castfunc == function && cast->oid < FirstUnpinnedObjectId;
	ReleaseSysCache(row);
	return serves;
}

static bool
node_follows_settings(Node *node)
{
	switch (nodeTag(node))
	{
		case T_FuncExpr:
		{
			FuncExpr *call = (FuncExpr *) node;

			return (call->funcformat == COERCE_EXPLICIT_CAST ||
					call->funcformat == COERCE_IMPLICIT_CAST) &&
				   !serves_built_in_cast(call->funcid);
		}
		case T_OpExpr:
		case T_DistinctExpr:
		case T_NullIfExpr:
		{
			OpExpr *call = (OpExpr *) node;

			return operator_follows_settings(call->opno, call->opfuncid, call->args);
		}
		case T_ScalarArrayOpExpr:
		{
			ScalarArrayOpExpr *call = (ScalarArrayOpExpr *) node;

			return operator_follows_settings(call->opno, call->opfuncid, call->args);
		}
		default:
			return false;
	}
}

static bool
any_node_follows_settings(Node *node, void *unused)
{
	return node != NULL &&
		   (node_follows_settings(node) ||
			expression_tree_walker(node, any_node_follows_settings, NULL));
}

bool
warm_expression_follows_settings(Node *vetted_expression)
{
	return any_node_follows_settings(vetted_expression, NULL);
}

Node *
warm_stored_definition(HeapTuple pg_index_row, AttrNumber column)
{
	bool isnull;
	Datum stored = SysCacheGetAttr(INDEXRELID, pg_index_row, column, &isnull);

	return isnull ? NULL : stringToNode(TextDatumGetCString(stored));
}

Node *
warm_index_definition(Relation index, AttrNumber column)
{
	return warm_stored_definition(index->rd_indextuple, column);
}

WarmVetting
warm_vet_definition(HeapTuple pg_index_row)
{
	Node *definition = (Node *) list_make2(
		warm_stored_definition(pg_index_row, Anum_pg_index_indexprs),
		warm_stored_definition(pg_index_row, Anum_pg_index_indpred));
	WarmVetting verdict = {.vetted = warm_expression_is_vetted(definition)};

	verdict.follows_settings =
		verdict.vetted && warm_expression_follows_settings(definition);
	return verdict;
}

/* The verdict is kept until the index is invalidated, since its OID can go to another. */
static WarmVetting
verdict_on(Relation index)
{
	WarmVetting verdict = {.vetted = true};
	RelationState *state;

	if (!warm_index_computes(index))
		return verdict;
	state = relation_state_find(RelationGetRelid(index));
	if (state != NULL && state->cached.has_verdict)
		return (WarmVetting){state->cached.is_vetted, state->cached.follows_settings};

	verdict = warm_vet_definition(index->rd_indextuple);
	state = relation_state(RelationGetRelid(index));
	state->cached.has_verdict = true;
	state->cached.is_vetted = verdict.vetted;
	state->cached.follows_settings = verdict.follows_settings;
	return verdict;
}

bool
warm_index_is_vetted(Relation index)
{
	return verdict_on(index).vetted;
}

bool
warm_index_follows_settings(Relation index)
{
	return verdict_on(index).follows_settings;
}
