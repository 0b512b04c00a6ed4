/*
 * Guessing which other rows of a page are about to have a WARM update (W5).
 */
#ifndef THERMOS_WARM_LIKELY_ROWS_H
#define THERMOS_WARM_LIKELY_ROWS_H

#include "storage/bufpage.h"

extern int warm_add_likely_rows(Page page, OffsetNumber root, uint16 mark,
								OffsetNumber *offsets, int count);

#endif
