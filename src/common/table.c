/*
 * The two tables of callbacks, which am/handler.c fills in.
 */
#include "postgres.h"

#include "common/table.h"

TableAmRoutine thermos_routine;
const TableAmRoutine *heap_routine;
