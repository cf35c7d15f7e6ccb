#include "client/cli/flags.h"

#include <string.h>

#include "base/text.h"

static const struct option_row *find_row(const struct flags *flags, const char *flag,
                                         void **options, struct error *error)
{
    const char *name = flag + strspn(flag, "-");
    struct nearest nearest = {.word = name};
    const char *completed = NULL;
    for (const struct flag_table *table = flags->tables;
         table < flags->tables + COUNT_OF(flags->tables); table++) {
        for (const struct option_row *row = table->rows; row && row->name; row++) {
            if (name == flag + 2 ? strcmp(name, row->name) == 0
                                 : strlen(flag) == 2 && flag[1] == row->letter) {
                *options = table->options;
                return row;
            }
            nearest_offer(&nearest, row->name);
            if (!completed && strncmp(row->name, name, strlen(name)) == 0)
                completed = row->name;
        }
    }
    if (completed || nearest.best)
        error_set(error, ERROR_USAGE, "unknown flag %s: did you mean --%s?", flag,
                  completed ? completed : nearest.best);
    else
        error_set(error, ERROR_USAGE, "unknown flag %s", flag);
    return NULL;
}

bool flags_parse(struct flags *flags, struct words words, struct error *error)
{
    size_t at = 0;
    while (at < words.count) {
        const char *word = words.items[at++];
        if (strcmp(word, "--") == 0)
            break;
        if (word[0] != '-' || !word[1]) {
            words_add(&flags->operands, word, flags->arena);
            continue;
        }
        void *options;
        size_t size = strcspn(word, "=");
        const char *value = word[size] ? word + size + 1 : NULL;
        const struct option_row *row =
            find_row(flags, arena_copy(flags->arena, word, size), &options, error);
        if (!row)
            return false;
        /* A value that looks like a flag is more likely a forgotten one. */
        if (!value && row->type != OPTION_SWITCH && at < words.count &&
            strncmp(words.items[at], "--", 2) != 0)
            value = words.items[at++];
        if (!option_set(row, options, value, flags->arena, error))
            return false;
    }
    flags->n_before_dashes = flags->operands.count;
    while (at < words.count)
        words_add(&flags->operands, words.items[at++], flags->arena);
    return true;
}
