/*
 * Logging a page of the visibility map that has no bits yet.
 */
#ifndef THERMOS_FREEZE_MAP_IMAGE_H
#define THERMOS_FREEZE_MAP_IMAGE_H

#include "storage/bufmgr.h"
#include "utils/rel.h"

/* The caller has locked the page. */
extern bool map_page_has_bits(Page map);

extern void map_image_shorten(Relation table, Buffer map);

#endif
