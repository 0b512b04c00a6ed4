/*
 * Which servers thermos is safe on.  am/refusal.c says what happens on the others.
 */
#ifndef THERMOS_COMPAT_SERVER_H
#define THERMOS_COMPAT_SERVER_H

/*
 * The first call in a process makes the checks.  The postmaster and recovery never
 * call this, so that no check can stop them.
 */
extern bool compat_server_fits(void);

/* Says why the server does not fit, and what to do about it. */
extern void compat_report_misfit(int level, const char *message);

/* Raises that error unless the server fits. */
extern void compat_require_fit(void);

/* The one check that replaying thermos's own WAL records depends on. */
extern void compat_require_block_size(void);

#endif
