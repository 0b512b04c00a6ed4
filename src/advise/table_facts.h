/*
 * Reading what the catalogs and the statistics say of a table.
 */
#ifndef THERMOS_ADVISE_TABLE_FACTS_H
#define THERMOS_ADVISE_TABLE_FACTS_H

#include "advise/facts.h"

extern List *tables_to_advise(void);
extern TableFacts *table_facts_read(Oid table);

#endif
