/*
 * The parameters of a dshash table whose keys are plain bytes.
 */
#ifndef THERMOS_COMPAT_SHARED_HASH_H
#define THERMOS_COMPAT_SHARED_HASH_H

#include "lib/dshash.h"

static inline dshash_parameters
compat_dshash_parameters(Size key_size, Size entry_size, int tranche)
{
	dshash_parameters parameters = {.key_size = key_size,
									.entry_size = entry_size,
									.compare_function = dshash_memcmp,
									.hash_function = dshash_memhash,
									.tranche_id = tranche};

#if PG_VERSION_NUM >= 170000
	parameters.copy_function = dshash_memcpy;
#endif
	return parameters;
}

#endif
