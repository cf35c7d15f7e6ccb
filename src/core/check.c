#include "core/check.h"

#include <string.h>

#include "core/vocabulary.h"

#define NAME_STARTS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

bool check_name(const char *what, const char *name, struct error *error)
{
    if (!*name)
        return REFUSE(error, "%s is missing", what);
    if (!check_size(what, name, NAME_BYTES_MAX, error))
        return false;
    if (!strchr(NAME_STARTS, *name) || name[strspn(name, NAME_STARTS ".-@")])
        return REFUSE(
            error,
            "\"%s\" cannot be %s: start with a letter, a digit or _, and go on with those or . - @",
            name, what);
    return true;
}

bool check_size(const char *what, const char *text, size_t bytes_max, struct error *error)
{
    if (strlen(text) > bytes_max)
        return REFUSE(error, "%s is %zu bytes long; the limit is %zu", what, strlen(text),
                      bytes_max);
    return true;
}

bool check_range(const char *what, int64_t value, int64_t low, int64_t high, struct error *error)
{
    if (value < low || value > high)
        return REFUSE(error, "%s is %" PRId64 "; it must be from %" PRId64 " to %" PRId64, what,
                      value, low, high);
    return true;
}

bool check_duration(const char *what, int64_t ms, int64_t low, int64_t high, struct error *error)
{
    if (ms < 0)
        return REFUSE(error, "%s is negative", what);
    if (ms < low)
        return REFUSE(error, "%s of %s is under the minimum of %s", what, show_duration(ms).text,
                      show_duration(low).text);
    if (ms > high)
        return REFUSE(error, "%s of %s is over the limit of %s", what, show_duration(ms).text,
                      show_duration(high).text);
    return true;
}

void refuse_unknown(const char *what, const struct nearest *nearest, const char *listing,
                    struct error *error)
{
    if (nearest->best)
        error_set(error, ERROR_NOT_FOUND, "there is no %s \"%.256s\"; did you mean \"%s\"?", what,
                  nearest->word, nearest->best);
    else
        error_set(error, ERROR_NOT_FOUND, "there is no %s \"%.256s\"; `%s` shows those there are",
                  what, nearest->word, listing);
}
