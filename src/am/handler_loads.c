/*
 * The callbacks that loads override or wrap.
 */
#include "postgres.h"

#include "am/handler.h"

/* Runs last, so that it can wrap any other callback. */
void
handler_add_loads(TableAmRoutine *routine)
{
}
