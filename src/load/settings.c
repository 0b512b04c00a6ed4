/*
 * The switches for the two halves of loading.
 */
#include "postgres.h"

#include "utils/guc.h"

#include "load/settings.h"

bool thermos_batch_loads = true;
bool thermos_freeze_on_load = true;

void
load_define_settings(void)
{
	DefineCustomBoolVariable(
		"thermos.batch_loads", "Writes loads into thermos tables a page at a time.",
		NULL, &thermos_batch_loads, true, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable("thermos.freeze_on_load",
							 "Freezes rows that are loaded into a new thermos table.",
							 "COPY FREEZE freezes them whatever this says.",
							 &thermos_freeze_on_load, true, PGC_USERSET, 0, NULL, NULL,
							 NULL);
}
