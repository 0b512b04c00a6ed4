/*
 * What thermos_advise cannot learn of an index from the catalogs.
 */
#include "postgres.h"

#include "access/relation.h"
#include "fmgr.h"

#include "warm/vetting.h"
#include "warm/warm.h"

PG_FUNCTION_INFO_V1(thermos_index_is_trusted);

/* May a WARM update rely on the index's functions?  Null if it is no index. */
Datum
thermos_index_is_trusted(PG_FUNCTION_ARGS)
{
	Relation index = try_relation_open(PG_GETARG_OID(0), AccessShareLock);
	bool is_index;
	bool is_trusted;

	if (index == NULL)
		PG_RETURN_NULL();
	is_index = index->rd_rel->relkind == RELKIND_INDEX;
	is_trusted =
		is_index && (warm_trust_index_functions || warm_index_is_vetted(index));
	relation_close(index, AccessShareLock);

	if (!is_index)
		PG_RETURN_NULL();
	PG_RETURN_BOOL(is_trusted);
}
