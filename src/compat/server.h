/*
 * Which servers thermos is safe on.
 */
#ifndef THERMOS_COMPAT_SERVER_H
#define THERMOS_COMPAT_SERVER_H

extern void compat_check_server(void);

#endif
