#include "base/units.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

static const struct {
    const char *name;
    int64_t ms;
} time_units[] = {{"d", DAY_MS}, {"h", HOUR_MS}, {"m", MINUTE_MS}, {"s", SECOND_MS}, {"ms", 1}};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* A number as typed: digits / denominator. */
struct number {
    int64_t digits, denominator;
};

/* Reads up to 18 digits, with at most one decimal point, and moves past them. */
static bool read_number(const char **text, struct number *number)
{
    *number = (struct number){0, 1};
    int count = 0;
    bool point = false;
    for (; is_digit(**text) || (**text == '.' && !point); (*text)++) {
        if (**text == '.') {
            point = true;
            continue;
        }
        if (++count > 18)
            return false;
        number->digits = number->digits * 10 + (**text - '0');
        number->denominator *= point ? 10 : 1;
    }
    return count > 0;
}

/* number * unit, rounded up, saturating. */
static int64_t scaled(struct number number, int64_t unit)
{
    __int128 value = ((__int128)number.digits * unit + number.denominator - 1) / number.denominator;
    return value > INT64_MAX / 8 ? INT64_MAX / 8 : (int64_t)value;
}

static bool read_clock_duration(const char *text, int64_t *ms)
{
    static const char separators[] = "-::";
    static const int64_t limits[] = {INT64_MAX, 24, 60, 60};
    size_t first = strchr(text, '-') ? 0 : 1;
    *ms = 0;
    for (size_t i = first; i < 4; i++) {
        struct number part;
        if (!read_number(&text, &part) || part.denominator != 1 || *text != separators[i] ||
            (i != first && part.digits >= limits[i]))
            return false;
        *ms += scaled(part, time_units[i].ms);
        text++;
    }
    return true;
}

static bool read_unit_duration(const char *text, int64_t *ms)
{
    size_t unit = 0;
    *ms = 0;
    do {
        struct number part;
        if (!read_number(&text, &part))
            return false;
        size_t size = strspn(text, "dhmsDHMS");
        while (unit < COUNT_OF(time_units) && (strlen(time_units[unit].name) != size ||
                                               strncasecmp(text, time_units[unit].name, size) != 0))
            unit++;
        if (unit == COUNT_OF(time_units))
            return false;
        *ms += scaled(part, time_units[unit++].ms);
        text += size;
    } while (*text);
    return true;
}

bool parse_duration(const char *text, int64_t *ms, struct error *error)
{
    const char *end = text;
    struct number bare;
    int64_t value = 0;
    if (read_number(&end, &bare) && !*end) {
        if (bare.digits)
            return FAIL(error, ERROR_USAGE,
                        "the duration \"%s\" is ambiguous without a unit: write %ss, %sm or %sh",
                        text, text, text, text);
    } else if (!(strchr(text, ':') ? read_clock_duration : read_unit_duration)(text, &value)) {
        return FAIL(error, ERROR_USAGE,
                    "\"%s\" is not a duration: write 90s, 15m, 1h30m, 7d, HH:MM:SS or D-HH:MM:SS",
                    text);
    }
    if (value > DURATION_MAX_MS)
        return FAIL(error, ERROR_USAGE, "the duration \"%s\" is over the limit of %s", text,
                    show_duration(DURATION_MAX_MS).text);
    *ms = value;
    return true;
}

bool parse_decimal(const char *text, int64_t scale, int64_t *value, struct error *error)
{
    const char *end = text + (*text == '-');
    struct number number;
    if (!read_number(&end, &number) || *end)
        return FAIL(error, ERROR_USAGE, "\"%s\" is not a number of up to 18 digits", text);
    if (*text == '-')
        return FAIL(error, ERROR_USAGE, "\"%s\" is negative", text);
    __int128 exact = (__int128)number.digits * scale;
    if (exact % number.denominator)
        return FAIL(error, ERROR_USAGE, "\"%s\" is not a multiple of %s", text,
                    show_decimal(1, scale).text);
    if (exact / number.denominator > INT64_MAX)
        return FAIL(error, ERROR_USAGE, "\"%s\" is too large", text);
    *value = (int64_t)(exact / number.denominator);
    return true;
}

bool parse_integer(const char *text, int64_t low, int64_t high, int64_t *value, struct error *error)
{
    const char *end = text + (*text == '-');
    struct number number;
    if (!read_number(&end, &number) || *end || strchr(text, '.'))
        return FAIL(error, ERROR_USAGE, "\"%s\" is not a whole number of up to 18 digits", text);
    int64_t read = *text == '-' ? -number.digits : number.digits;
    if (read < low)
        return FAIL(error, ERROR_USAGE, "%s is below the minimum of %" PRId64, text, low);
    if (read > high)
        return FAIL(error, ERROR_USAGE, "%s is over the limit of %" PRId64, text, high);
    *value = read;
    return true;
}

bool parse_memory(const char *text, int64_t *mib, struct error *error)
{
    static const char letters[] = "kmgt";
    const char *unit = text;
    struct number number;
    if (read_number(&unit, &number)) {
        if (!*unit && !number.digits) {
            *mib = 0;
            return true;
        }
        const char *letter = *unit ? strchr(letters, *unit | 0x20) : NULL;
        if (letter && (!unit[1] || !strcasecmp(unit + 1, "b") || !strcasecmp(unit + 1, "ib"))) {
            *mib = divide_up(scaled(number, INT64_C(1) << 10 * (letter - letters)), 1024);
            return true;
        }
    }
    return FAIL(error, ERROR_USAGE, "\"%s\" is not a size with a unit: write 512M, 20G or 1.5T",
                text);
}

/* A listing shows a duration for each job, and snprintf would take a third of its time. */
static char *put_digits(char *at, int64_t count)
{
    if (count >= 10)
        at = put_digits(at, count / 10);
    *at = (char)('0' + count % 10);
    return at + 1;
}

static struct shown show_units(int64_t ms, size_t most)
{
    struct shown shown = {"0"};
    char *at = shown.text;
    for (size_t i = 0, used = 0; i < COUNT_OF(time_units) && used < most; i++) {
        if (ms >= time_units[i].ms) {
            at = stpcpy(put_digits(at, ms / time_units[i].ms), time_units[i].name);
            ms %= time_units[i].ms;
        }
        used += at > shown.text;
    }
    return shown;
}

struct shown show_duration(int64_t ms)
{
    return show_units(ms, COUNT_OF(time_units));
}

struct shown show_rough_duration(int64_t ms)
{
    int64_t seconds = ms / SECOND_MS + (ms % SECOND_MS >= SECOND_MS / 2);
    return seconds > 0 ? show_units(min_i64(seconds, INT64_MAX / SECOND_MS) * SECOND_MS, 2)
                       : (struct shown){"0s"};
}

struct shown show_decimal(int64_t value, int64_t scale)
{
    struct shown shown;
    uint64_t size = value < 0 ? 0 - (uint64_t)value : (uint64_t)value, unit = (uint64_t)scale;
    int at =
        snprintf(shown.text, sizeof shown.text, "%s%" PRIu64, value < 0 ? "-" : "", size / unit);
    size %= unit;
    if (size)
        shown.text[at++] = '.';
    while (size) {
        unit /= 10;
        shown.text[at++] = (char)('0' + size / unit);
        size %= unit;
    }
    shown.text[at] = 0;
    return shown;
}

struct shown show_memory(int64_t mib)
{
    bool large = mib >= 1024;
    struct shown shown =
        large ? show_decimal((int64_t)((__int128)mib * 10 / 1024), 10) : show_decimal(mib, 1);
    memcpy(shown.text + strlen(shown.text), large ? "G" : "M", 2);
    return shown;
}
