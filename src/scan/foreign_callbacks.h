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

/*
 * Replacing a callback sends no invalidation.  So once it has happened, every scan
 * looks.
 */
extern bool has_met_foreign_callback;

/* Remembers the callback that the index's routine has now. */
extern void foreign_callbacks_note(Relation index, ScanCallback callback);

/* For a routine that has been rebuilt, and has the access method's own again. */
extern void foreign_callbacks_forget(Relation index, ScanCallback callback);

/* Each calls the callback that was noted last, or else the access method's own. */
extern void foreign_rescan(IndexScanDesc scan, ScanKey keys, int key_count,
						   ScanKey orders, int order_count);
extern bool foreign_next_entry(IndexScanDesc scan, ScanDirection direction);

extern void warm_refuse_unwrapped_scan(Relation table);

#endif
