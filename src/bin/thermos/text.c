/*
 * Strings and messages; see text.h.
 */
#include <stdarg.h>
#include <stdlib.h>

#include "text.h"

static char *format_list(const char *pattern, va_list arguments)
	__attribute__((format(printf, 1, 0)));

void *
must_have(void *allocated)
{
	if (allocated == NULL)
	{
		fputs("thermos: error: out of memory\n", stderr);
		exit(EXIT_FAILURE);
	}
	return allocated;
}

static char *
format_list(const char *pattern, va_list arguments)
{
	char *text;

	return must_have(vasprintf(&text, pattern, arguments) < 0 ? NULL : text);
}

char *
format(const char *pattern, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, pattern);
	text = format_list(pattern, arguments);
	va_end(arguments);
	return text;
}

void
print_line(FILE *stream, const char *pattern, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, pattern);
	text = format_list(pattern, arguments);
	va_end(arguments);

	for (const unsigned char *next = (unsigned char *) text; *next != '\0'; next++)
	{
		if (*next < ' ' || *next == '\x7f')
			fprintf(stream, "\\x%02x", *next);
		else
			fputc(*next, stream);
	}
	fputc('\n', stream);
	fflush(stream);
	free(text);
}

void
fatal(const char *pattern, ...)
{
	va_list arguments;

	va_start(arguments, pattern);
	print_line(stderr, "thermos: error: %s", format_list(pattern, arguments));
	va_end(arguments);
	exit(EXIT_FAILURE);
}
