/*
 * Does the running server agree with the headers that thermos was built with?
 * Each function returns what the two disagree about, or NULL.
 */
#ifndef THERMOS_COMPAT_LAYOUT_H
#define THERMOS_COMPAT_LAYOUT_H

extern const char *compat_layout_mismatch(void);

/* For what is in shared memory, which must have been set up. */
extern const char *compat_shared_layout_mismatch(void);

/* For what the server fills only in a transaction. */
extern const char *compat_backend_layout_mismatch(void);

#endif
