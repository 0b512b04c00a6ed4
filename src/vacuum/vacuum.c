/*
 * Vacuum.  Heap's serves while no table has a suspect chain.
 */
#include "postgres.h"

#include "compat/table.h"
#include "vacuum/vacuum.h"

void
thermos_vacuum_init(void)
{
}

void
thermos_vacuum(Relation table, VacuumParams *params, BufferAccessStrategy strategy)
{
	heap_routine->relation_vacuum(table, params, strategy);
}
