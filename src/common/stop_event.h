/*
 * Stop events: named places where a test can hold a process.
 *
 * A process whose thermos.stop_at lists the name waits there for as long as
 * another holds pg_advisory_lock(hashtext(name)) in the same database.  That
 * is an ordinary lock wait, so the isolation tester sees it, it can be
 * cancelled, and it works on a standby.  Release builds compile all this out.
 */
#ifndef THERMOS_COMMON_STOP_EVENT_H
#define THERMOS_COMMON_STOP_EVENT_H

#ifdef THERMOS_STOP_EVENTS
extern char *thermos_stop_at;
extern void stop_event_reached(const char *name);
#define STOP_EVENT(name) stop_event_reached(name)

/*
 * thermos.round_pages ends a round of vacuum after that many gathered pages, as
 * if memory were full.  A test can so have many rounds on a small table.
 */
extern int thermos_round_pages;
#define TEST_ENDS_ROUND(pages) ((int64) (pages) >= thermos_round_pages)
#else
#define STOP_EVENT(name) ((void) 0)
#define TEST_ENDS_ROUND(pages) false
#endif

#endif
