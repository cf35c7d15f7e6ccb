/* Moments as people type and read them, in a time zone. The zone is the process's own (TZ, or the
 * system's) until zone_choose. None of this is for threads, the core or the policy. */
#ifndef ALLOT_BASE_CALENDAR_H
#define ALLOT_BASE_CALENDAR_H

#include "base/units.h"

/* Takes a name from the system's tzdata (Asia/Kolkata), UTC, or an offset (+05:30). */
bool zone_choose(const char *name, struct error *error);

/* The zone's name, or failing that its abbreviation. */
struct shown zone_name(void);

/* Reads a moment from 1970 on, or fails with ERROR_USAGE:
 *   2026-03, 2026-03-01                  the first moment of that month or day
 *   2026-03-01T09:30[:15[.250]]          or with a space for the T
 *   either, then Z, +05:30 or a zone     otherwise it is in the process's zone
 *   now, today, yesterday, tomorrow      the last three begin at midnight
 *   +2h, -7d                             a duration from now
 *   1772357400000                        milliseconds since the epoch, as in JSON
 * A time of day that the zone's clocks skipped, or showed twice, is refused. */
bool parse_time(const char *text, int64_t now_ms, int64_t *ms, struct error *error);

/* Exact, and read back by parse_time: "2026-03-01T09:30:15+05:30", with ".250" if need be. */
struct shown show_time(int64_t ms);

/* The same, less the milliseconds. */
struct shown show_second(int64_t ms);

/* "2026-03-01". */
struct shown show_day(int64_t ms);

/* The first moment of the day after this moment's, which may be 23 or 25 hours long. */
int64_t next_day_ms(int64_t ms);

#endif
