/*
 * The command line.  Options that pg_dump or pg_amcheck have too are spelled as there.
 */
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "options.h"
#include "text.h"

#define TRY_HELP "; try \"thermos --help\""

enum
{
	DRY_RUN = UCHAR_MAX + 1,
	HELP,
	INSTALL_MISSING,
	LOCK_TIMEOUT,
	RETRIES
};

/*
 * Autovacuum gives way to a lock request only after deadlock_timeout, which is 1s by
 * default.  A shorter wait would never get past it.
 */
Options options = {.lock_timeout = "2s", .retries = 5};

static const struct option long_options[] = {
	{"all", no_argument, NULL, 'a'},
	{"dbname", required_argument, NULL, 'd'},
	{"dry-run", no_argument, NULL, DRY_RUN},
	{"exclude-schema", required_argument, NULL, 'N'},
	{"exclude-table", required_argument, NULL, 'T'},
	{"help", no_argument, NULL, HELP},
	{"host", required_argument, NULL, 'h'},
	{"install-missing", no_argument, NULL, INSTALL_MISSING},
	{"lock-timeout", required_argument, NULL, LOCK_TIMEOUT},
	{"no-password", no_argument, NULL, 'w'},
	{"port", required_argument, NULL, 'p'},
	{"quiet", no_argument, NULL, 'q'},
	{"retries", required_argument, NULL, RETRIES},
	{"schema", required_argument, NULL, 'n'},
	{"table", required_argument, NULL, 't'},
	{"username", required_argument, NULL, 'U'},
	{"version", no_argument, NULL, 'V'},
	{0}};

static const char help[] =
	"thermos converts, reverts or checks the tables of a PostgreSQL database.\n"
	"\n"
	"Usage:\n"
	"  thermos convert [OPTION]... [DBNAME]   make heap tables thermos tables\n"
	"  thermos revert  [OPTION]... [DBNAME]   hand thermos tables back to heap\n"
	"  thermos check   [OPTION]... [DBNAME]   look for damage in tables and indexes\n"
	"\n"
	"Which tables (by default, all of the database):\n"
	"  -a, --all                    those of every database\n"
	"  -n, --schema=SCHEMA          those of this schema\n"
	"  -t, --table=TABLE            this table and its descendants\n"
	"  -N, --exclude-schema=SCHEMA  none of this schema\n"
	"  -T, --exclude-table=TABLE    neither this table nor its descendants\n"
	"\n"
	"How:\n"
	"      --dry-run                say what would be done, and change nothing\n"
	"      --install-missing        create the extension where it is missing\n"
	"      --lock-timeout=TIME      longest wait for a lock (default: 2s)\n"
	"      --retries=NUMBER         further tries for a busy table (default: 5)\n"
	"  -q, --quiet                  print only faults and the summary\n"
	"  -V, --version                print the version\n"
	"      --help                   print this text\n"
	"\n"
	"Connection:\n"
	"  -d, --dbname=DBNAME          database, or connection string\n"
	"  -h, --host=HOSTNAME          server's host or socket directory\n"
	"  -p, --port=PORT              server's port\n"
	"  -U, --username=USERNAME      role to connect as\n"
	"  -w, --no-password            never ask for a password\n"
	"\n"
	"Exit status: 0 done, 1 could not run or finish, 2 damage found,\n"
	"3 some tables were busy or refused.\n";

static void
select_name(Selector selector, const char *name)
{
	Names *list = &options.selected[selector];

	list->names = must_have(realloc(list->names, (list->count + 1) * sizeof(char *)));
	list->names[list->count++] = name;
}

static int
parse_retries(const char *text)
{
	char *end;
	long number = strtol(text, &end, 10);

	if (end == text || *end != '\0' || number < 0 || number >= INT_MAX)
		fatal("--retries needs a whole number that is not negative, and got \"%s\"",
			  text);
	return (int) number;
}

static void
set_command(const char *verb)
{
	options.verb = verb;
	if (strcmp(verb, "convert") == 0)
	{
		options.command = CONVERT;
		options.method = "thermos";
	}
	else if (strcmp(verb, "revert") == 0)
	{
		options.command = REVERT;
		options.method = "heap";
	}
	else if (strcmp(verb, "check") == 0)
		options.command = CHECK;
	else
		fatal("\"%s\" is not convert, revert or check" TRY_HELP, verb);
}

static void
set_option(int option, const char *value)
{
	switch (option)
	{
		case 'a':
			options.all_databases = true;
			break;
		case 'd':
			options.dbname = value;
			break;
		case 'h':
			options.host = value;
			break;
		case 'n':
			select_name(SCHEMA, value);
			break;
		case 'N':
			select_name(EXCLUDE_SCHEMA, value);
			break;
		case 'p':
			options.port = value;
			break;
		case 'q':
			options.quiet = true;
			break;
		case 't':
			select_name(TABLE, value);
			break;
		case 'T':
			select_name(EXCLUDE_TABLE, value);
			break;
		case 'U':
			options.username = value;
			break;
		case 'w':
			options.no_password = true;
			break;
		case DRY_RUN:
			options.dry_run = true;
			break;
		case INSTALL_MISSING:
			options.install_missing = true;
			break;
		case LOCK_TIMEOUT:
			options.lock_timeout = value;
			break;
		case RETRIES:
			options.retries = parse_retries(value);
			break;
		case 'V':
			puts("thermos " THERMOS_VERSION);
			exit(EXIT_SUCCESS);
		case HELP:
			fputs(help, stdout);
			exit(EXIT_SUCCESS);
		default:
			fatal("invalid option" TRY_HELP);
	}
}

void
parse_options(int argc, char **argv)
{
	int option;

	while ((option = getopt_long(argc, argv, "ad:h:n:N:p:qt:T:U:Vw", long_options,
								 NULL)) != -1)
		set_option(option, optarg);

	if (optind == argc)
		fatal("name a command: convert, revert or check" TRY_HELP);
	set_command(argv[optind++]);
	if (optind < argc && options.dbname == NULL)
		options.dbname = argv[optind++];
	if (optind < argc)
		fatal("too many arguments, from \"%s\" on" TRY_HELP, argv[optind]);

	if (options.all_databases &&
		options.selected[SCHEMA].count + options.selected[TABLE].count > 0)
		fatal("--all cannot be used with --schema or --table");
	if (options.install_missing && options.command == REVERT)
		fatal("--install-missing cannot be used with revert");
}
