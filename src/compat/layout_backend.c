/*
 * Probes that need a catalog or a transaction, and so cannot run as the library loads.
 * They only read, and a backend runs them once; see layout_probe.h.
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "commands/vacuum.h"
#include "executor/executor.h"
#include "executor/nodeIndexscan.h"
#include "utils/array.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "compat/layout_probe.h"

/* Thermos allocates this.  A type that is no domain has no constraints. */
static bool
domain_reference_agrees(void)
{
	DomainConstraintRef *reference = BLANK_STAND_IN(DomainConstraintRef);

	InitDomainConstraintRef(INT4OID, reference, CurrentMemoryContext, false);
	return reference->constraints == NIL && reference->callback.arg == reference &&
		   IS_BLANK_AFTER(reference);
}

static Datum
telltale_array(ExprState *state, ExprContext *context, bool *isnull)
{
	Datum element = Int32GetDatum(TELLTALE);

	*isnull = false;
	return PointerGetDatum(
		construct_array(&element, 1, INT4OID, sizeof(int32), true, TYPALIGN_INT));
}

/*
 * The second key shows the size of the first.  The server follows two pointers, to an
 * expression and to a scan key, and one stand-in serves as both.
 */
static bool
array_key_agrees(void)
{
	IndexArrayKeyInfo *keys = STAND_IN(IndexArrayKeyInfo);
	ExprState *array = STAND_IN(ExprState);

	array->evalfunc = telltale_array;
	layout_point_all_at(keys, STAND_IN_SIZE(IndexArrayKeyInfo), array);
	return ExecIndexEvalArrayKeys(CreateStandaloneExprContext(), keys, 2) &&
		   keys[1].num_elems == 1 && (void *) keys[1].elem_values != array &&
		   (void *) keys[1].elem_nulls != array;
}

#if PG_VERSION_NUM >= 160000
static void
compute_cutoffs(void *cutoffs)
{
	Relation table = layout_stand_in_relation();

	table->rd_rel->relkind = RELKIND_RELATION;
	table->rd_rel->relisshared = true;
	(void) vacuum_get_cutoffs(table, STAND_IN(VacuumParams), cutoffs);
}

/* MultiXactCutoff ends this, and is never zero.  Near wraparound the server warns. */
static bool
last_cutoff_agrees(void)
{
	struct VacuumCutoffs *cutoffs = BLANK_STAND_IN(struct VacuumCutoffs);

	cutoffs->MultiXactCutoff = 0;
	(void) layout_overhear(compute_cutoffs, cutoffs);
	return cutoffs->MultiXactCutoff != 0 && IS_BLANK_AFTER(cutoffs);
}
#endif

const LayoutProbe layout_backend_probes[] = {
	{"DomainConstraintRef", domain_reference_agrees},
	{"IndexArrayKeyInfo", array_key_agrees},
#if PG_VERSION_NUM >= 160000
	{"VacuumCutoffs", last_cutoff_agrees},
#endif
	{NULL, NULL},
};
