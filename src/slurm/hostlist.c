#include "slurm/hostlist.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define SEPARATORS ", \t\r\n"

enum { DIGITS_MAX = 9 };

struct expansion {
    struct words *names;
    struct arena *arena;
    struct error *error;
    char name[HOSTLIST_NAME_BYTES_MAX + DIGITS_MAX + 1];
};

static bool read_number(const char **at, int *number)
{
    size_t digits = strspn(*at, DIGITS);
    *number = digits && digits <= DIGITS_MAX ? (int)strtol(*at, NULL, 10) : -1;
    *at += digits;
    return *number >= 0;
}

/* The name so far has `size` bytes. Each bracket adds one at least, which bounds the depth. */
static bool expand(struct expansion *expansion, size_t size, const char *rest, const char *end)
{
    struct error *error = expansion->error;
    size_t plain = strcspn(rest, "[]" SEPARATORS);
    if (size + plain > HOSTLIST_NAME_BYTES_MAX)
        return FAIL(error, ERROR_USAGE, "a name has at most %d bytes", HOSTLIST_NAME_BYTES_MAX);
    memcpy(expansion->name + size, rest, plain);
    size += plain;
    rest += plain;
    if (rest == end && expansion->names->count >= HOSTLIST_NAMES_MAX)
        return FAIL(error, ERROR_USAGE, "it names over %d nodes", HOSTLIST_NAMES_MAX);
    if (rest == end) {
        words_add(expansion->names, arena_copy(expansion->arena, expansion->name, size),
                  expansion->arena);
        return true;
    }
    const char *close = *rest == '[' ? strchr(rest, ']') : NULL;
    if (!close)
        return FAIL(error, ERROR_USAGE, "its brackets do not match");
    while (rest != close) {
        int width = (int)strspn(++rest, DIGITS), first, last;
        bool ok = read_number(&rest, &first);
        last = first;
        if (ok && *rest == '-' && rest++)
            ok = read_number(&rest, &last);
        if (!ok || last < first || (rest != close && *rest != ','))
            return FAIL(error, ERROR_USAGE, "brackets hold numbers and rising ranges, as [1-3,7]");
        for (int number = first; number <= last; number++) {
            int added = snprintf(expansion->name + size, DIGITS_MAX + 1, "%0*d", width, number);
            if (!expand(expansion, size + (size_t)added, close + 1, end))
                return false;
        }
    }
    return true;
}

bool hostlist_expand(const char *list, struct words *names, struct arena *arena,
                     struct error *error)
{
    struct expansion expansion = {.names = names, .arena = arena, .error = error};
    for (const char *at = list, *end; *(at += strspn(at, SEPARATORS)); at = end) {
        bool inside = false;
        for (end = at; *end && (inside || !strchr(SEPARATORS, *end)); end++)
            inside = *end == '[' || (inside && *end != ']');
        if (!expand(&expansion, 0, at, end)) {
            error_wrap(error, "\"%.200s\" is not a list of nodes", list);
            return false;
        }
    }
    return true;
}

/* Where the number that ends the name begins, or 0 if it is to be left whole. */
static size_t stem_of(const char *name)
{
    size_t size = strlen(name), stem = size;
    while (stem && strchr(DIGITS, name[stem - 1]))
        stem--;
    return stem == size || size - stem > DIGITS_MAX || strpbrk(name, ".:") ? 0 : stem;
}

static bool is_later(const char *first, const char *number, size_t by)
{
    char expected[32];
    snprintf(expected, sizeof expected, "%0*ld", (int)strlen(first),
             strtol(first, NULL, 10) + (long)by);
    return strcmp(expected, number) == 0;
}

static void add_ranges(struct buffer *out, const char **names, size_t count, size_t stem)
{
    buffer_add(out, names[0], stem);
    for (size_t at = 0, end; at < count; at = end) {
        for (end = at + 1; end < count && is_later(names[at] + stem, names[end] + stem, end - at);)
            end++;
        buffer_printf(out, "%c%s", at ? ',' : '[', names[at] + stem);
        if (end - at > 1)
            buffer_printf(out, "-%s", names[end - 1] + stem);
    }
    buffer_add_byte(out, ']');
}

static const char *keep(struct buffer *text, struct arena *arena)
{
    const char *copy = arena_copy_text(arena, buffer_text(text));
    buffer_close(text);
    return copy;
}

const char *hostlist_compress(struct words names, struct arena *arena)
{
    struct buffer out = {0};
    for (size_t at = 0, end; at < names.count; at = end) {
        size_t stem = stem_of(names.items[at]);
        for (end = at + 1; stem && end < names.count && stem_of(names.items[end]) == stem &&
                           strncmp(names.items[at], names.items[end], stem) == 0;)
            end++;
        if (at)
            buffer_add_byte(&out, ',');
        if (end - at > 1)
            add_ranges(&out, names.items + at, end - at, stem);
        else
            buffer_add_text(&out, names.items[at]);
    }
    return keep(&out, arena);
}

const char *hostlist_counts(const int64_t *counts, size_t size, struct arena *arena)
{
    struct buffer out = {0};
    for (size_t at = 0, end; at < size; at = end) {
        for (end = at + 1; end < size && counts[end] == counts[at];)
            end++;
        buffer_printf(&out, "%s%" PRId64, at ? "," : "", counts[at]);
        if (end - at > 1)
            buffer_printf(&out, "(x%zu)", end - at);
    }
    return keep(&out, arena);
}
