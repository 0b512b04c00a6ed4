/*
 * Keeping the settle worker's table locks out of the way of commands that do not wait.
 */
#ifndef THERMOS_SETTLE_GATE_H
#define THERMOS_SETTLE_GATE_H

/* Only while the library is being preloaded. */
extern void settle_gate_init(void);

/* For the worker, which locks a table only between these two.  It never waits. */
extern bool settle_gate_enter(void);
extern void settle_gate_leave(void);

/* Is a command waiting for the worker to leave? */
extern bool settle_gate_is_wanted(void);

#endif
