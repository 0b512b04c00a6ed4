/*
 * What the probes of the server's structures share.
 *
 * A probe has one of the server's own routines work on a stand-in, and looks for the
 * result where the headers say it is.  Finding one field in place vouches for those
 * before it.  The size is compared if thermos allocates the structure, or if no routine
 * shows a field that is late enough.
 *
 * The postmaster runs the probes, so there is no catalog, transaction or shared memory,
 * except for those of layout_backend.c.  A backend can run them in the middle of any
 * statement, so they leave nothing behind.
 * A probe may rely on those before it, and follows no pointer that they do not vouch for.
 *
 * docs/promises.md lists what is probed and what is not.
 */
#ifndef THERMOS_COMPAT_LAYOUT_PROBE_H
#define THERMOS_COMPAT_LAYOUT_PROBE_H

#include "utils/relcache.h"

/* A value that no field has by chance. */
#define TELLTALE 123

/* A stand-in has room for a server that takes the structure to be larger. */
#define SPARE_ROOM 1024
#define STAND_IN_SIZE(type) (sizeof(type) + SPARE_ROOM)
#define STAND_IN(type) ((type *) palloc0(STAND_IN_SIZE(type)))

/* A stand-in that shows what the server has written, zeros too. */
#define BLANK_BYTE 0x7F
#define BLANK_STAND_IN(type)                                                           \
	((type *) memset(STAND_IN(type), BLANK_BYTE, STAND_IN_SIZE(type)))
#define IS_BLANK(field) layout_is_blank(&(field), sizeof(field))
#define IS_BLANK_AFTER(stand_in) layout_is_blank((stand_in) + 1, SPARE_ROOM)

typedef struct LayoutProbe
{
	const char *subject;
	bool (*agrees)(void);
} LayoutProbe;

/* Each list ends with a probe that has no subject. */
extern const LayoutProbe layout_basic_probes[];
extern const LayoutProbe layout_relation_probes[];
extern const LayoutProbe layout_heap_probes[];
extern const LayoutProbe layout_index_probes[];
extern const LayoutProbe layout_page_probes[];
extern const LayoutProbe layout_executor_probes[];
extern const LayoutProbe layout_expression_probes[];
extern const LayoutProbe layout_scan_probes[];
extern const LayoutProbe layout_vacuum_probes[];
extern const LayoutProbe layout_wal_probes[];
extern const LayoutProbe layout_backend_probes[];

extern const char *layout_node_mismatch(void);

extern bool layout_has_size(void *allocated, Size size);
extern bool layout_is_blank(const void *start, Size size);
extern void layout_point_all_at(void *start, Size size, void *target);
extern const char *layout_overhear(void (*routine)(void *), void *argument);
extern Relation layout_stand_in_relation(void);

#endif
