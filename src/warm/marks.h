/*
 * The marks that a version can carry: two bits of t_infomask2.  They are part of the
 * disk format.
 */
#ifndef THERMOS_WARM_MARKS_H
#define THERMOS_WARM_MARKS_H

#include "access/htup_details.h"
#include "storage/buf.h"
#include "utils/rel.h"

/* The chain may have stale index entries. */
#define WARM_SUSPECT 0x0800
/* Vacuum has deleted them, but a running scan may still hold one. */
#define WARM_CERTIFIED 0x1000
#define WARM_MARKS (WARM_SUSPECT | WARM_CERTIFIED)
/* Both bits: suspect, and in indexes that are not vetted too (vetting.h). */
#define WARM_SUSPECT_IN_ALL WARM_MARKS

StaticAssertDecl((WARM_MARKS & (HEAP_NATTS_MASK | HEAP2_XACT_MASK)) == 0,
				 "the marks must be spare bits of t_infomask2");

static inline bool
warm_is_suspect(const HeapTupleHeaderData *version)
{
	return (version->t_infomask2 & WARM_SUSPECT) != 0;
}

/* May its chain have stale entries in a vetted, or in an unvetted, index? */
static inline bool
warm_is_suspect_in(const HeapTupleHeaderData *version, bool vetted)
{
	uint16 mark = vetted ? WARM_SUSPECT : WARM_SUSPECT_IN_ALL;

	return (version->t_infomask2 & mark) == mark;
}

/*
 * The marks other than certified: WARM_SUSPECT, WARM_SUSPECT_IN_ALL or 0.  ORing two of
 * these gives the stronger.
 */
static inline uint16
warm_suspicion(uint16 infomask2)
{
	return (infomask2 & WARM_SUSPECT) != 0 ? infomask2 & WARM_MARKS : 0;
}

static inline bool
warm_is_marked(const HeapTupleHeaderData *version)
{
	return (version->t_infomask2 & WARM_MARKS) != 0;
}

/* Only for a tuple in private memory: a change on a page must be logged. */
static inline void
warm_clear_marks(HeapTupleHeader version)
{
	version->t_infomask2 &= ~WARM_MARKS;
}

extern void warm_set_marks(Relation table, Buffer buffer, const OffsetNumber *offsets,
						   int count, uint16 mark);
extern void warm_mark_chain(Relation table, Buffer buffer, OffsetNumber root,
							uint16 suspicion);

#endif
