/*
 * The failsafe: near wraparound, vacuum does nothing but prune and freeze.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "vacuum/state.h"

/* Turns the failsafe on if it is due, and returns whether it is on. */
bool
failsafe_check(Vacuum *vacuum)
{
	if (vacuum->failsafe || !compat_wraparound_is_near(&vacuum->cutoffs))
		return vacuum->failsafe;

	vacuum->failsafe = true;
	vacuum->gathers = false;
	compat_announce_failsafe(true);

	/* Full speed: all of shared buffers, and no cost delay. */
	vacuum->strategy = NULL;
	VacuumCostActive = false;
	VacuumCostBalance = 0;

	/* Monitoring looks for this message as heap words it. */
	ereport(
		WARNING,
		(errmsg(
			 "bypassing nonessential maintenance of table \"%s\" as a failsafe after %d index scans",
			 vacuum->full_name, vacuum->tally.index_scans),
		 errdetail(
			 "The table is close to wraparound, so this vacuum leaves its indexes and suspect chains for the next."),
		 errhint("Give vacuum more memory or less cost delay, so that it keeps up.")));
	return true;
}
