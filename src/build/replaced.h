/*
 * What an index build must do for a version that has been replaced in its chain, and
 * that a snapshot may still see (W11).
 */
#ifndef THERMOS_BUILD_REPLACED_H
#define THERMOS_BUILD_REPLACED_H

#include "build/table_scan.h"

typedef enum ReplacedNeed
{
	REPLACED_NEEDS_NOTHING, /* a later version's entry serves it, or it has none */
	REPLACED_NEEDS_ENTRY,
	REPLACED_NEEDS_HIDING /* the index must be kept from the snapshots that see it */
} ReplacedNeed;

typedef struct ReplacedVersions ReplacedVersions;

extern ReplacedVersions *replaced_versions_begin(BuildScan *rows, Relation index,
												 TransactionId oldest_xmin,
												 bool beside_writers);
extern ReplacedNeed replaced_version_need(ReplacedVersions *replaced);
extern void replaced_versions_end(ReplacedVersions *replaced);

extern bool replaced_versions_can_fail(Relation index);

#endif
