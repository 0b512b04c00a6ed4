/*
 * The pages that this transaction has filled.
 */
#include "postgres.h"

#include "freeze/settle.h"

/* Until there is a worker to tell, vacuum finds the pages by itself. */
void
settle_note_pages(Relation table, BlockNumber first, BlockNumber last)
{
}
