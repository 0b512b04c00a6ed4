/*
 * Keeping the settle worker from taking the inserters' processor time.
 *
 * A low scheduling priority would not do: the worker would lose the processor while
 * it holds locks that they need.
 */
#include "postgres.h"

#include <unistd.h>

#include "storage/fd.h"

#include "settle/pace.h"

#define SHARE_OF_BUSY_MACHINE 0.02

/* With so much of one processor idle, the worker is in nobody's way. */
#define ENOUGH_IDLE 0.5

/* Of all processors since boot.  Stays 0 where the system does not tell. */
static double
idle_seconds(void)
{
	FILE *file = AllocateFile("/proc/stat", "r");
	char line[256];
	char *next = line + strlen("cpu");
	uint64 ticks = 0;

	if (file == NULL)
		return 0;
	if (fgets(line, sizeof(line), file) != NULL && strncmp(line, "cpu ", 4) == 0)
	{
		/* The fields are user, nice, system, idle, and idle while waiting for I/O. */
		for (int field = 0; field < 5; field++)
		{
			uint64 value = strtoull(next, &next, 10);

			ticks += field >= 3 ? value : 0;
		}
	}
	FreeFile(file);
	return (double) ticks / (double) sysconf(_SC_CLK_TCK);
}

static bool
machine_had_time_to_spare(TimestampTz now)
{
	static TimestampTz read_at = 0;
	static double idle_then = 0;
	double idle = idle_seconds();
	bool spare =
		read_at != 0 && now > read_at &&
		idle - idle_then > ENOUGH_IDLE * (double) (now - read_at) / USECS_PER_SEC;

	read_at = now;
	idle_then = idle;
	return spare;
}

TimestampTz
settle_pace_deadline(TimestampTz now, int tick_ms)
{
	double processors = (double) Max(sysconf(_SC_NPROCESSORS_ONLN), 1);

	if (machine_had_time_to_spare(now))
		return DT_NOEND;
	return now + (int64) (SHARE_OF_BUSY_MACHINE * processors * tick_ms * 1000);
}
