/*
 * Which servers thermos is safe on.
 */
#ifndef THERMOS_COMPAT_SERVER_H
#define THERMOS_COMPAT_SERVER_H

/* As the library loads. */
extern void compat_check_server(void);

/* The rest, in a transaction, before the process first works on a table. */
extern void compat_check_backend(void);

/* Refuses a server that disagrees, unless it is the one that thermos was built for. */
extern void compat_require_layout(const char *subject, bool agrees);

#endif
