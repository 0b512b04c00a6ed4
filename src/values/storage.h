/*
 * Whether heap would store a value again in the form that it has now (T2).
 */
#ifndef THERMOS_VALUES_STORAGE_H
#define THERMOS_VALUES_STORAGE_H

#include "access/toast_compression.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_type.h"

/* For a column's attstorage. */
static inline bool
storage_lets_values_stay(char storage)
{
	return storage == TYPSTORAGE_EXTENDED || storage == TYPSTORAGE_EXTERNAL;
}

extern bool storage_suits_method(Form_pg_attribute column, struct varlena *stored,
								 struct varlena *given);
extern bool storage_would_compress(Form_pg_attribute column, struct varlena *given,
								   TransactionId writer);

#endif
