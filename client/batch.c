#include "client/batch.h"

#include <string.h>

/* Cuts the text at the separator, and returns what follows it, or NULL. */
static char *cut(char *text, char separator)
{
    char *at = strchr(text, separator);
    if (at)
        *at++ = 0;
    return at;
}

static bool add_range(char *range, int64_t *indexes, size_t *count, struct error *error)
{
    const char *step_text = cut(range, ':'), *last_text = cut(range, '-');
    int64_t first, last, step;
    if (!parse_integer(range, 0, INT32_MAX, &first, error) ||
        !parse_integer(last_text ? last_text : range, first, INT32_MAX, &last, error) ||
        !parse_integer(step_text ? step_text : "1", 1, INT32_MAX, &step, error))
        return false;
    if (*count && first <= indexes[*count - 1])
        return FAIL(error, ERROR_USAGE, "the indexes must rise, and %" PRId64 " does not", first);
    if ((last - first) / step >= ARRAY_JOBS_MAX - (int64_t)*count)
        return REFUSE(error, "an array has at most %d jobs", ARRAY_JOBS_MAX);
    for (int64_t index = first; index <= last; index += step)
        indexes[(*count)++] = index;
    return true;
}

bool batch_read_array(const char *text, struct submit *submit, struct arena *arena,
                      struct error *error)
{
    char *rest = arena_copy_text(arena, text);
    const char *limit = cut(rest, '%');
    int64_t *indexes = ARENA_NEW(arena, int64_t, ARRAY_JOBS_MAX);
    bool ok = !limit || parse_integer(limit, 1, ARRAY_JOBS_MAX, &submit->array_limit, error);
    submit->array = indexes;
    for (char *range; ok && (range = strsep(&rest, ","));)
        ok = add_range(range, indexes, &submit->n_array, error);
    if (!ok)
        error_wrap(error, "--array %s", text);
    return ok;
}

static bool read_dependency(char *text, struct dependency *dependency, struct error *error)
{
    const char *condition = cut(text, ':');
    dependency->condition = condition ? label_find(condition_labels, condition) : AFTER_OK;
    if (dependency->condition < 0)
        return FAIL(error, ERROR_USAGE, "\"%s\" is not ok, any, failed or started", condition);
    return parse_integer(text, 1, INT64_MAX, &dependency->job, error);
}

bool batch_read_after(struct words words, struct submit *submit, struct arena *arena,
                      struct error *error)
{
    size_t most = 0;
    for (size_t i = 0; i < words.count; i++)
        most += strlen(words.items[i]) / 2 + 1;
    struct dependency *after = ARENA_NEW(arena, struct dependency, most);
    submit->after = after;
    for (size_t i = 0; i < words.count; i++) {
        char *rest = arena_copy_text(arena, words.items[i]);
        for (char *one; (one = strsep(&rest, ","));)
            if (!read_dependency(one, &after[submit->n_after++], error)) {
                error_wrap(error, "--after %s", words.items[i]);
                return false;
            }
    }
    return true;
}
