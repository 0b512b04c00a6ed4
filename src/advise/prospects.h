/*
 * Which of a write's rows and entries thermos would treat otherwise than heap.
 */
#ifndef THERMOS_ADVISE_PROSPECTS_H
#define THERMOS_ADVISE_PROSPECTS_H

#include "advise/writes.h"

/* Updates that were not HOT on heap, and would add entries to fewer indexes or none. */
typedef struct UpdateProspects
{
	double warm_given_room;
	double warm;
	double hot;
	double
		moved_share; /* of heap's updates that were not HOT: those that left the page */
	double kept_on_page; /* of the warm and hot ones: those that left it on heap */
} UpdateProspects;

extern double index_change_share(const TableFacts *table, const IndexFacts *index,
								 const Write *write);
extern double index_block_share(const IndexFacts *index, const Write *write);
extern bool changes_every_index(const TableFacts *table, const Write *write);
extern UpdateProspects update_prospects(const TableFacts *table, const Write *write);
extern double batched_share(const TableFacts *table, const Write *write);
extern double sorted_share_of_old_keys(const IndexFacts *index, const Write *write);
extern double sorted_share_of_new_keys(const TableFacts *table, const IndexFacts *index,
									   const Write *write);

#endif
