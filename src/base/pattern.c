#include "base/pattern.h"

#include <string.h>

enum { WIDTH_MAX = 20 };

static void add_name(struct buffer *out, const char *name)
{
    for (; name && *name; name++)
        buffer_add_byte(out, *name == '/' ? '_' : (uint8_t)*name);
}

/* The letters are Slurm's, but for %T, which it does not have. */
static bool add_value(struct buffer *out, char letter, int width,
                      const struct pattern_values *values)
{
    static const char letters[] = "jTnAa";
    const int64_t numbers[] = {values->job, values->attempt, values->rank,
                               values->array ? values->array : values->job, values->array_index};
    const char *found = letter ? strchr(letters, letter) : NULL;
    if (found)
        buffer_printf(out, "%0*" PRId64, width, numbers[found - letters]);
    else if (letter == 'x' || letter == 'u')
        add_name(out, letter == 'x' ? values->name : values->unix_user);
    else if (letter == 'N')
        add_name(out, values->host);
    else if (letter == '%')
        buffer_add_byte(out, '%');
    else
        return false;
    return true;
}

bool pattern_expand(struct buffer *out, const char *pattern, const struct pattern_values *values,
                    struct error *error)
{
    if (strlen(pattern) > PATTERN_BYTES_MAX)
        return FAIL(error, ERROR_USAGE, "a file's name has at most %d bytes", PATTERN_BYTES_MAX);
    for (const char *at = pattern; *at; at++) {
        if (*at != '%') {
            buffer_add(out, at, 1);
            continue;
        }
        const char *start = at++;
        int64_t width = 0;
        for (; *at >= '0' && *at <= '9'; at++)
            width = min_i64(10 * width + (*at - '0'), WIDTH_MAX);
        if (!add_value(out, *at, (int)width, values))
            return FAIL(error, ERROR_USAGE,
                        "\"%.*s\" stands for nothing: there are %%j (job), %%x (name), %%T "
                        "(attempt), %%n (rank), %%N (host), %%A (array), %%a (index), %%u (Unix "
                        "user) and %%%%",
                        (int)min_i64(at + 1 - start, WIDTH_MAX), start);
    }
    return true;
}

bool pattern_check(const char *pattern, struct error *error)
{
    struct buffer name = {0};
    bool ok = !pattern || pattern_expand(&name, pattern, &(struct pattern_values){0}, error);
    buffer_close(&name);
    return ok;
}
