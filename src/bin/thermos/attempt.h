/*
 * One try at converting, reverting or checking one table.
 */
#ifndef THERMOS_BIN_ATTEMPT_H
#define THERMOS_BIN_ATTEMPT_H

#include "tables.h"

/* Sets the table's outcome, which is PENDING only if we were asked to stop. */
extern void attempt_table(Session *session, Table *table);

#endif
