/*
 * What an index's definition lets a WARM update do.
 */
#include "postgres.h"

#include "warm/columns.h"
#include "warm/index_rules.h"
#include "warm/vetting.h"

bool warm_trust_index_functions = false;

/*
 * Work out the rules for an index from its access method and its pg_index row.
 *
 * The caller need hold no lock on the index, which may even be gone: this looks up only
 * built-in objects, and runs none of the index's expressions.
 */
WarmIndexRules
warm_index_rules(Oid method, HeapTuple pg_index_row)
{
	Form_pg_index index = (Form_pg_index) GETSTRUCT(pg_index_row);
	WarmObstacle of_kind = warm_obstacle_of_kind(method, index);
	WarmVetting verdict = warm_vet_definition(pg_index_row);
	WarmIndexRules rules = {.tolerance = WARM_NOTHING,
							.columns =
								warm_definition_columns(pg_index_row, index->indnatts),
							.vetted = verdict.vetted,
							.follows_settings = verdict.follows_settings};

	if (!index->indisvalid || !index->indisready)
		rules.obstacle = WARM_OBSTACLE_INVALID;
	else if (bms_is_member(COLUMN_MEMBER(0), rules.columns))
		rules.obstacle = WARM_OBSTACLE_WHOLE_ROW;
	else if (rules.follows_settings)
		rules.obstacle = WARM_OBSTACLE_SETTINGS;
	else
	{
		rules.obstacle = of_kind;
		rules.tolerance =
			of_kind == WARM_OBSTACLE_NONE ? WARM_ANY_ENTRY : WARM_SAME_ENTRY;
	}

	/*
	 * A scan of such an index computes the entry of every suspect row, and could get
	 * another result than the writer did.  So no update may make a row suspect,
	 * whichever columns it changes.  Column 0, the whole row, says that.
	 */
	if (rules.follows_settings && of_kind == WARM_OBSTACLE_NONE)
		rules.columns = bms_add_member(rules.columns, COLUMN_MEMBER(0));
	return rules;
}

/*
 * May this session rely on an index's functions?  If not, the index allows no change to
 * a value that it reads, whatever its tolerance.
 */
bool
warm_functions_are_trusted(bool vetted)
{
	return vetted || warm_trust_index_functions;
}
