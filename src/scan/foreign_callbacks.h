/*
 * The scan callbacks that other extensions have put into an index's routine.
 *
 * Thermos puts its own in their place, and calls them from there (wrap.c).
 */
#ifndef THERMOS_SCAN_FOREIGN_CALLBACKS_H
#define THERMOS_SCAN_FOREIGN_CALLBACKS_H

#include "access/amapi.h"
#include "utils/rel.h"

typedef enum ScanCallback
{
	CALLBACK_RESCAN,
	CALLBACK_NEXT_ENTRY
} ScanCallback;

/* Another extension replaces callbacks with no invalidation, so each scan has to look. */
extern bool has_met_foreign_callback;

/* Remembers the callback that the routine has now.  forget is for a fresh routine. */
extern void foreign_callbacks_note(Relation index, ScanCallback callback);
extern void foreign_callbacks_forget(Relation index, ScanCallback callback);

/* Each calls the callback that was noted last, or else the access method's own. */
extern void foreign_rescan(IndexScanDesc scan, ScanKey keys, int key_count,
						   ScanKey orders, int order_count);
extern bool foreign_next_entry(IndexScanDesc scan, ScanDirection direction);

extern void warm_refuse_unwrapped_scan(Relation table);

#endif
