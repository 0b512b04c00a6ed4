/*
 * Progress, the summary, and the exit status.
 */
#ifndef THERMOS_BIN_REPORT_H
#define THERMOS_BIN_REPORT_H

#include "tables.h"

/* The table has had a try, and is at that position among those to be tried. */
extern void report_progress(const Table *table, int position, int total);

/* Keeps these for the summary. */
extern void report_tables(Tables list);
extern void report_database(const char *name, Outcome outcome, const char *reason);

/* Notes that some table was checked without amcheck. */
extern void report_no_amcheck(void);

/* Prints the summary, and returns the exit status. */
extern int report_summary(void);

#endif
