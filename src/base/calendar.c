#include "base/calendar.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

#define MOMENT_MAX_MS INT64_C(253402214400000) /* The last day of the year 9999. */

enum { EPOCH_DIGITS_MIN = 12, ZONE_BYTES_MAX = sizeof(struct shown) - 1 };

/* What a clock on the wall shows, counted as if it were in UTC. */
struct reading {
    int64_t ms;
    bool whole_day; /* No time of day was given. */
};

static bool read_digits(const char **text, int count, int *value)
{
    *value = 0;
    for (int i = 0; i < count; i++) {
        if ((*text)[i] < '0' || (*text)[i] > '9')
            return false;
        *value = *value * 10 + ((*text)[i] - '0');
    }
    *text += count;
    return true;
}

/* Moves past one of the separators and two digits, or not at all. */
static bool read_part(const char **text, const char *separators, int *value)
{
    const char *rest = *text + 1;
    int read;
    if (!**text || !strchr(separators, **text) || !read_digits(&rest, 2, &read))
        return false;
    *text = rest;
    *value = read;
    return true;
}

static bool read_offset(const char *text, int64_t *offset_ms)
{
    int hours = 0, minutes = 0, sign = *text == '-' ? -1 : 1;
    if (!strcasecmp(text, "Z") || !strcasecmp(text, "UTC"))
        text = "";
    else if (!read_part(&text, "+-", &hours) ||
             (*text && !read_part(&text, ":", &minutes) && !read_digits(&text, 2, &minutes)))
        return false;
    *offset_ms = sign * (hours * HOUR_MS + minutes * MINUTE_MS);
    return !*text && hours < 24 && minutes < 60;
}

static bool zone_exists(const char *name)
{
    const char *folder = getenv("TZDIR");
    char path[PATH_MAX], magic[4] = "";
    if (strlen(name) > ZONE_BYTES_MAX || *name == '/' || strchr(name, '.'))
        return false;
    snprintf(path, sizeof path, "%s/%s", folder && *folder ? folder : "/usr/share/zoneinfo", name);
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    bool found = fread(magic, sizeof magic, 1, file) && !memcmp(magic, "TZif", sizeof magic);
    fclose(file);
    return found;
}

static void zone_set(const char *setting)
{
    if (setting)
        setenv("TZ", setting, 1);
    else
        unsetenv("TZ");
    tzset();
}

bool zone_choose(const char *name, struct error *error)
{
    int64_t offset_ms;
    char setting[32] = "UTC0";
    if (read_offset(name, &offset_ms)) {
        /* POSIX counts offsets westwards. */
        int minutes = abs((int)(offset_ms / MINUTE_MS)), east = offset_ms > 0;
        if (minutes)
            snprintf(setting, sizeof setting, "<%c%02d%02d>%c%d:%02d", "-+"[east], minutes / 60,
                     minutes % 60, "+-"[east], minutes / 60, minutes % 60);
        zone_set(setting);
        return true;
    }
    if (!zone_exists(name))
        return FAIL(error, ERROR_USAGE,
                    "this machine's tzdata has no time zone \"%s\": write a name such as "
                    "Europe/Berlin, an offset such as +05:30, or UTC",
                    name);
    zone_set(name);
    return true;
}

static struct tm local_parts(int64_t ms)
{
    time_t seconds = ms / SECOND_MS - (ms % SECOND_MS < 0);
    struct tm parts = {0};
    tzset();
    localtime_r(&seconds, &parts);
    return parts;
}

struct shown zone_name(void)
{
    static const char folder[] = "zoneinfo/";
    char link[PATH_MAX] = "";
    const char *name = getenv("TZ");
    if (!name && readlink("/etc/localtime", link, sizeof link - 1) > 0 && strstr(link, folder))
        name = strstr(link, folder) + strlen(folder);
    if (name && *name == ':')
        name++;
    if (!name || !zone_exists(name))
        name = local_parts(time(NULL) * SECOND_MS).tm_zone;
    struct shown shown;
    snprintf(shown.text, sizeof shown.text, "%.*s", ZONE_BYTES_MAX, name ? name : "UTC");
    return shown;
}

static int64_t offset_at(int64_t ms)
{
    return local_parts(ms).tm_gmtoff * SECOND_MS;
}

/* Finds the first and last moments when the clock shows the reading, and returns how many there
 * are. With none, `first` is when the clock jumps over it. */
static int moments_of(int64_t reading_ms, int64_t *first, int64_t *last)
{
    int64_t by_old = reading_ms - offset_at(reading_ms - DAY_MS);
    int64_t by_new = reading_ms - offset_at(reading_ms + DAY_MS);
    bool old_fits = by_old + offset_at(by_old) == reading_ms;
    bool new_fits = by_new + offset_at(by_new) == reading_ms;
    *first = old_fits || !new_fits ? by_old : by_new;
    *last = new_fits ? by_new : by_old;
    return old_fits + (new_fits && (!old_fits || by_new != by_old));
}

static int64_t day_start_ms(int64_t ms, int days_later)
{
    int64_t first, last;
    moments_of(((ms + offset_at(ms)) / DAY_MS + days_later) * DAY_MS, &first, &last);
    return first;
}

int64_t next_day_ms(int64_t ms)
{
    /* Where clocks go back over midnight, the next day may already have begun once. */
    int64_t next_ms = day_start_ms(ms, 1);
    return next_ms > ms ? next_ms : day_start_ms(ms, 2);
}

static bool read_reading(const char **text, struct reading *reading)
{
    struct tm parts = {.tm_mday = 1};
    int year, month, milliseconds = 0;
    if (!read_digits(text, 4, &year) || !read_part(text, "-", &month))
        return false;
    reading->whole_day =
        !read_part(text, "-", &parts.tm_mday) || !read_part(text, "Tt ", &parts.tm_hour);
    if (!reading->whole_day && !read_part(text, ":", &parts.tm_min))
        return false;
    if (!reading->whole_day && read_part(text, ":", &parts.tm_sec) && **text == '.') {
        (*text)++;
        for (int digit, unit = 100; read_digits(text, 1, &digit); unit /= 10)
            milliseconds += digit * unit;
    }
    parts.tm_year = year - 1900;
    parts.tm_mon = month - 1;
    struct tm carried = parts;
    reading->ms = timegm(&carried) * SECOND_MS + milliseconds;
    return carried.tm_mon == parts.tm_mon && carried.tm_mday == parts.tm_mday &&
           carried.tm_hour == parts.tm_hour && carried.tm_min == parts.tm_min;
}

static bool place_locally(const char *text, struct reading reading, int64_t *ms,
                          struct error *error)
{
    int64_t last;
    int count = moments_of(reading.ms, ms, &last);
    if (count == 1 || reading.whole_day)
        return true;
    if (!count)
        return FAIL(error, ERROR_USAGE, "the clocks of %s skip \"%s\": write %s", zone_name().text,
                    text, show_time(*ms).text);
    return FAIL(error, ERROR_USAGE, "the clocks of %s show \"%s\" twice: write %s or %s",
                zone_name().text, text, show_time(*ms).text, show_time(last).text);
}

static bool read_dated(const char *text, int64_t *ms, struct error *error)
{
    const char *zone = text;
    struct reading reading;
    int64_t offset_ms;
    bool dated = read_reading(&zone, &reading), spaced = *zone == ' ';
    zone += spaced;
    if (dated && !*zone)
        return place_locally(text, reading, ms, error);
    if (dated && read_offset(zone, &offset_ms)) {
        *ms = reading.ms - offset_ms;
        return true;
    }
    if (!dated || !spaced || (*zone >= '0' && *zone <= '9'))
        return FAIL(error, ERROR_USAGE,
                    "\"%s\" is not a time: write 2026-03-01, 2026-03-01T09:30, "
                    "2026-03-01T09:30+05:30, now, today, -7d or +2h",
                    text);
    const char *setting = getenv("TZ");
    char *before = setting ? must_copy_text(setting) : NULL;
    bool placed = zone_choose(zone, error) && place_locally(text, reading, ms, error);
    zone_set(before);
    free(before);
    return placed;
}

static bool read_moment(const char *text, int64_t now_ms, int64_t *ms, struct error *error)
{
    static const char *const days[] = {"yesterday", "today", "tomorrow"};
    for (int i = 0; i < (int)COUNT_OF(days); i++) {
        if (!strcasecmp(text, days[i])) {
            *ms = day_start_ms(now_ms, i - 1);
            return true;
        }
    }
    if (!strcasecmp(text, "now")) {
        *ms = now_ms;
        return true;
    }
    if (*text == '+' || *text == '-') {
        if (!parse_duration(text + 1, ms, error))
            return false;
        *ms = *text == '+' ? now_ms + *ms : now_ms - *ms;
        return true;
    }
    size_t digits = strspn(text, "0123456789");
    if (digits >= EPOCH_DIGITS_MIN && !text[digits])
        return parse_integer(text, 0, INT64_MAX, ms, error);
    struct error ignored;
    if (digits && *text != '0' && parse_duration(text, ms, &ignored))
        return FAIL(error, ERROR_USAGE, "\"%s\" needs a sign: write -%s for ago, or +%s for ahead",
                    text, text, text);
    return read_dated(text, ms, error);
}

bool parse_time(const char *text, int64_t now_ms, int64_t *ms, struct error *error)
{
    int64_t read;
    if (!read_moment(text, now_ms, &read, error))
        return false;
    if (read < -DAY_MS || read > MOMENT_MAX_MS)
        return FAIL(error, ERROR_USAGE, "\"%s\" is not within the years 1970 to 9999", text);
    *ms = max_i64(read, 0); /* 1970-01-01, east of Greenwich. */
    return true;
}

struct shown show_day(int64_t ms)
{
    struct tm parts = local_parts(ms);
    struct shown shown = {""};
    strftime(shown.text, sizeof shown.text, "%Y-%m-%d", &parts);
    return shown;
}

struct shown show_time(int64_t ms)
{
    struct tm parts = local_parts(ms);
    struct shown shown = {""};
    char *end = shown.text + strftime(shown.text, 32, "%Y-%m-%dT%H:%M:%S", &parts);
    if (ms % SECOND_MS > 0)
        end += snprintf(end, sizeof ".000", ".%03d", (int)(ms % SECOND_MS));
    int minutes = (int)(labs(parts.tm_gmtoff) / 60 % 6000);
    if (minutes)
        snprintf(end, sizeof "+00:00", "%c%02d:%02d", parts.tm_gmtoff < 0 ? '-' : '+', minutes / 60,
                 minutes % 60);
    else
        memcpy(end, "Z", 2);
    return shown;
}

struct shown show_second(int64_t ms)
{
    return show_time(ms - ms % SECOND_MS);
}
