/*
 * The access method's table of callbacks.
 */
#ifndef THERMOS_AM_HANDLER_H
#define THERMOS_AM_HANDLER_H

extern void handler_init(void);

#endif
