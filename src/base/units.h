/* Durations, sizes and decimal numbers as people type and read them. */
#ifndef ALLOT_BASE_UNITS_H
#define ALLOT_BASE_UNITS_H

#include "base/error.h"

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)
#define DURATION_MAX_MS (3650 * DAY_MS)

#define THOUSAND INT64_C(1000)
#define MILLION INT64_C(1000000)

/* Returned by value, so that `show_duration(ms).text` can be an argument of printf. */
struct shown {
    char text[48];
};

/* Reads 0, 250ms, 90s, 1.5h, 1h30m, 7d, HH:MM:SS or D-HH:MM:SS. Any other bare number is ambiguous.
 * The parsers here fail with ERROR_USAGE and quote the text. */
bool parse_duration(const char *text, int64_t *ms, struct error *error);

/* Reads a decimal number of 0 or more, such as 12.5, in units of 1/scale (a power of ten). */
bool parse_decimal(const char *text, int64_t scale, int64_t *value, struct error *error);

/* Reads a whole number, which may have a minus sign, from `low` to `high`. */
bool parse_integer(const char *text, int64_t low, int64_t high, int64_t *value,
                   struct error *error);

/* Reads 0, 512M, 20G or 1.5T (also GB or GiB; all powers of 1,024), rounded up to MiB. */
bool parse_memory(const char *text, int64_t *mib, struct error *error);

/* Exact, and read back by parse_duration: "1h30m", "1s500ms", "0". */
struct shown show_duration(int64_t ms);

/* The two largest units, for a table or a sentence: "3d4h", "12m5s", "0s". */
struct shown show_rough_duration(int64_t ms);

/* The value over `scale` (a power of ten), with no trailing zeros. */
struct shown show_decimal(int64_t value, int64_t scale);

struct shown show_memory(int64_t mib);

#endif
