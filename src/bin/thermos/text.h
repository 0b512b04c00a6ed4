/*
 * Strings and messages.  Running out of memory ends the program.
 */
#ifndef THERMOS_BIN_TEXT_H
#define THERMOS_BIN_TEXT_H

#include <stdio.h>

#define FORMATS(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

extern void *must_have(void *allocated);

/* The caller frees the result. */
extern char *format(const char *pattern, ...) FORMATS(1);

/*
 * Prints one line.  Control characters are escaped, because whoever names a table must
 * not be able to forge a line or to steer the terminal.
 */
extern void print_line(FILE *stream, const char *pattern, ...) FORMATS(2);

extern _Noreturn void fatal(const char *pattern, ...) FORMATS(1);

#endif
