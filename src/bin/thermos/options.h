/*
 * The command line.
 */
#ifndef THERMOS_BIN_OPTIONS_H
#define THERMOS_BIN_OPTIONS_H

#include <stdbool.h>

typedef enum Command
{
	CONVERT,
	REVERT,
	CHECK
} Command;

/* The options that choose tables. */
typedef enum Selector
{
	SCHEMA,
	TABLE,
	EXCLUDE_SCHEMA,
	EXCLUDE_TABLE,
	SELECTOR_COUNT
} Selector;

typedef struct Names
{
	const char **names;
	int count;
} Names;

typedef struct Options
{
	Command command;
	const char *verb;	/* the command's name */
	const char *method; /* the access method to arrive at; NULL for a check */
	Names selected[SELECTOR_COUNT];
	bool all_databases;
	bool dry_run;
	bool install_missing;
	bool quiet;
	int retries;
	const char *lock_timeout; /* as the server reads it */

	/* NULL leaves each to libpq. */
	const char *dbname;
	const char *host;
	const char *port;
	const char *username;
	bool no_password;
} Options;

extern Options options;

/* Ends the program after --help or --version, and on a mistake. */
extern void parse_options(int argc, char **argv);

#endif
