/*
 * Probes of the relation cache's entry, and of what it points to; see layout_probe.h.
 */
#include "postgres.h"

#include "access/reloptions.h"
#include "catalog/pg_type_d.h"
#include "commands/trigger.h"
#include "foreign/fdwapi.h"
#include "storage/smgr.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "compat/heap.h"
#include "compat/layout_probe.h"

static bool
descriptor_agrees(void)
{
	TupleDesc descriptor = CreateTemplateTupleDesc(4);

	/* Not by its size: from 15.20 on, the server keeps more after the columns. */
	if (descriptor->natts != 4)
		return false;
	TupleDescInitBuiltinEntry(descriptor, 2, "telltale", INT4OID, -1, 0);
	return strcmp(NameStr(TupleDescAttr(descriptor, 1)->attname), "telltale") == 0;
}

static TupleConstr *
copy_of_constraints(TupleConstr *constraints)
{
	TupleDesc descriptor = CreateTemplateTupleDesc(0);

	descriptor->constr = constraints;
	return CreateTupleDescCopyConstr(descriptor)->constr;
}

static bool
constraints_agree(void)
{
	return layout_has_size(copy_of_constraints(STAND_IN(TupleConstr)),
						   sizeof(TupleConstr));
}

static bool
check_constraint_agrees(void)
{
	TupleConstr *constraints = STAND_IN(TupleConstr);

	constraints->num_check = 1;
	constraints->check = STAND_IN(ConstrCheck);
	layout_point_all_at(constraints->check, STAND_IN_SIZE(ConstrCheck), "");
	return layout_has_size(copy_of_constraints(constraints)->check,
						   sizeof(ConstrCheck));
}

/*
 * rd_fdwroutine follows every field that thermos uses.  Each word holds its own address,
 * so the server's answer says where it looked.
 */
static bool
relation_tail_agrees(void)
{
	Relation relation = STAND_IN(RelationData);
	void **words = (void **) relation;

	for (Size i = 0; i < STAND_IN_SIZE(RelationData) / sizeof(void *); i++)
		words[i] = &words[i];
	return (void *) GetFdwRoutineForRelation(relation, false) ==
		   &relation->rd_fdwroutine;
}

/* WARM narrows this set, and heap_update() must read that very one. */
static bool
hot_blocking_set_agrees(void)
{
	Relation table = layout_stand_in_relation();

	compat_hot_blocking(table) = bms_make_singleton(TELLTALE);
#if PG_VERSION_NUM >= 160000
	table->rd_attrsvalid = true;
#endif
	return bms_equal(RelationGetIndexAttrBitmap(table, COMPAT_HOT_BLOCKING),
					 bms_make_singleton(TELLTALE));
}

static bool
relation_agrees(void)
{
	return relation_tail_agrees() && hot_blocking_set_agrees();
}

/* parallel_workers follows the options that thermos reads. */
static bool
table_options_agree(void)
{
	Datum option = CStringGetTextDatum("parallel_workers=" CppAsString2(TELLTALE));
	ArrayType *options = construct_array(&option, 1, TEXTOID, -1, false, TYPALIGN_INT);
	StdRdOptions *parsed = (StdRdOptions *) heap_reloptions(
		RELKIND_RELATION, PointerGetDatum(options), false);

	return parsed->fillfactor == HEAP_DEFAULT_FILLFACTOR &&
		   parsed->parallel_workers == TELLTALE;
}

/* The server copies no description without a trigger in it. */
static bool
triggers_agree(void)
{
	TriggerDesc *triggers = STAND_IN(TriggerDesc);

	triggers->numtriggers = 1;
	triggers->triggers = STAND_IN(Trigger);
	triggers->triggers->tgname = "";
	return layout_has_size(CopyTriggerDesc(triggers), sizeof(TriggerDesc));
}

/* The stand-in has no file open.  The server forgets a run of block numbers. */
static bool
storage_agrees(void)
{
	SMgrRelation storage = STAND_IN(SMgrRelationData);

	smgrrelease(storage);
	return storage->smgr_targblock == InvalidBlockNumber &&
		   storage->smgr_cached_nblocks[MAX_FORKNUM] == InvalidBlockNumber;
}

const LayoutProbe layout_relation_probes[] = {
	{"TupleDescData", descriptor_agrees},	  {"TupleConstr", constraints_agree},
	{"ConstrCheck", check_constraint_agrees}, {"RelationData", relation_agrees},
	{"StdRdOptions", table_options_agree},	  {"TriggerDesc", triggers_agree},
	{"SMgrRelationData", storage_agrees},	  {NULL, NULL},
};
