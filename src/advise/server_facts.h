/*
 * What the estimates need to know of the server.
 */
#ifndef THERMOS_ADVISE_SERVER_FACTS_H
#define THERMOS_ADVISE_SERVER_FACTS_H

/* The counts are those since this database's statistics were last reset. */
typedef struct ServerFacts
{
	double seconds;
	double transactions;
	double checkpoints; /* at least 1 */
	double images;		/* of all databases' pages */
	double page_bytes;	/* what a whole page takes in the WAL */
	double image_bytes; /* the same, or 0 without full_page_writes */
	bool logs_hints;	/* setting a hint bit can cost an image */
	bool settles;		/* the settle worker would serve a logged table */
} ServerFacts;

extern ServerFacts server_facts_read(void);

#endif
