#include "client/option.h"

#include <string.h>

#include "base/units.h"

void words_add(struct words *words, const char *word, struct arena *arena)
{
    /* The capacity is the count, rounded up to a power of two. */
    if ((words->count & (words->count - 1)) == 0) {
        const char **items = ARENA_NEW(arena, const char *, words->count ? 2 * words->count : 1);
        if (words->count)
            memcpy(items, words->items, words->count * sizeof *items);
        words->items = items;
    }
    words->items[words->count++] = word;
}

const struct option_row *option_find(const struct option_row *rows, const char *name)
{
    for (; rows && rows->name; rows++)
        if (strcmp(rows->name, name) == 0)
            return rows;
    return NULL;
}

static bool parse_amount(enum option_type type, const char *text, int64_t *value,
                         struct error *error)
{
    switch (type) {
    case OPTION_THOUSANDTHS:
        return parse_decimal(text, THOUSAND, value, error);
    case OPTION_MILLIONTHS:
        return parse_decimal(text, MILLION, value, error);
    case OPTION_DURATION:
        return parse_duration(text, value, error);
    case OPTION_MEMORY:
        return parse_memory(text, value, error);
    default:
        return parse_integer(text, type == OPTION_COUNT ? 0 : INT64_MIN, INT64_MAX, value, error);
    }
}

static const char **others_of(const struct option_row *row, void *options)
{
    return (const char **)((char *)options + row->others);
}

bool option_set(const struct option_row *row, void *options, const char *text, struct arena *arena,
                struct error *error)
{
    void *member = (char *)options + row->offset;
    int64_t value;
    if (row->type == OPTION_SWITCH) {
        *(bool *)member = true;
        return !text || FAIL(error, ERROR_USAGE, "--%s takes no value", row->name);
    }
    if (!text || !*text)
        return FAIL(error, ERROR_USAGE, "--%s needs a value: --%s %s", row->name, row->name,
                    row->placeholder);
    if (row->others) {
        const char *comma = strchr(text, ',');
        *others_of(row, options) = comma ? comma + 1 : NULL;
        text = comma ? arena_copy(arena, text, (size_t)(comma - text)) : text;
    }
    if (row->type == OPTION_TEXT)
        *(const char **)member = text;
    else if (row->type == OPTION_WORDS)
        words_add(member, text, arena);
    else if (!parse_amount(row->type, text, &value, error))
        return FAIL(error, ERROR_USAGE, "--%s: %s", row->name, error->message);
    else if (row->positive && !value)
        return FAIL(error, ERROR_USAGE, "--%s must be above 0", row->name);
    else
        *(struct amount *)member = (struct amount){true, value};
    return true;
}

static void merge_words(struct words *words, const struct words *weaker, struct arena *arena)
{
    struct words both = {0};
    for (size_t i = 0; i < weaker->count; i++)
        words_add(&both, weaker->items[i], arena);
    for (size_t i = 0; i < words->count; i++)
        words_add(&both, words->items[i], arena);
    *words = both;
}

void options_merge(const struct option_row *rows, void *options, const void *weaker,
                   struct arena *arena)
{
    for (; rows->name; rows++) {
        void *member = (char *)options + rows->offset;
        const void *other = (const char *)weaker + rows->offset;
        if (rows->type == OPTION_SWITCH) {
            *(bool *)member |= *(const bool *)other;
        } else if (rows->type == OPTION_TEXT) {
            if (!*(const char **)member)
                *(const char **)member = *(const char *const *)other;
        } else if (rows->type == OPTION_WORDS) {
            merge_words(member, other, arena);
        } else if (!((struct amount *)member)->given) {
            *(struct amount *)member = *(const struct amount *)other;
            if (rows->others && ((struct amount *)member)->given)
                *others_of(rows, options) = *others_of(rows, (void *)weaker);
        }
    }
}
