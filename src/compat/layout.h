/*
 * Does the running server agree with the headers that thermos was built with?
 */
#ifndef THERMOS_COMPAT_LAYOUT_H
#define THERMOS_COMPAT_LAYOUT_H

/* The name of a structure that they disagree about, or NULL. */
extern const char *compat_layout_mismatch(void);

#endif
