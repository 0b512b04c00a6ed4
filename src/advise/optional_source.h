/*
 * Reading what sharpens thermos_advise's answer, but which it can do without.
 */
#ifndef THERMOS_ADVISE_OPTIONAL_SOURCE_H
#define THERMOS_ADVISE_OPTIONAL_SOURCE_H

#include "executor/spi.h"

/*
 * The rows of a SELECT, or NULL if it finds none or fails.  There are too many ways to
 * lock a view down, or to leave it broken, for any check beforehand to know them all.
 * The caller is connected to SPI.
 */
extern SPITupleTable *optional_source_read(const char *query);

#endif
