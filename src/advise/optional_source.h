/*
 * Reading a view that the advice can do without.
 */
#ifndef THERMOS_ADVISE_OPTIONAL_SOURCE_H
#define THERMOS_ADVISE_OPTIONAL_SOURCE_H

#include "executor/spi.h"

extern SPITupleTable *optional_source_read(const char *query);

#endif
