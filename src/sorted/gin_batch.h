/*
 * Adding several rows to a GIN index's pending list at once.
 */
#ifndef THERMOS_SORTED_GIN_BATCH_H
#define THERMOS_SORTED_GIN_BATCH_H

#include "access/gin_private.h"

/* A statement's first rows are not worth a batch. */
#define ROWS_BEFORE_GIN_BATCH 8

typedef struct GinBatch GinBatch;

extern bool table_has_gin_index(Relation table);

/* Returns NULL if the index must get each row's entries at once. */
extern GinBatch *gin_batch_create(Relation index);
extern void gin_batch_free(GinBatch *batch);

extern Size gin_batch_add_row(GinBatch *batch, Relation table, Datum *values,
							  bool *isnull, ItemPointer tid);
extern void gin_batch_remove_last(GinBatch *batch, Size size);
extern bool gin_batch_is_empty(const GinBatch *batch);
extern void gin_batch_write(GinBatch *batch, Relation table);

#endif
