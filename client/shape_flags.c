#include "client/shape_flags.h"

#include "core/labels.h"

struct words words_split(struct words words, struct arena *arena)
{
    struct words items = {0};
    for (size_t i = 0; i < words.count; i++) {
        char *rest = arena_copy_text(arena, words.items[i]);
        for (char *item; (item = strsep(&rest, ","));) {
            item += strspn(item, " ");
            for (size_t size = strlen(item); size && item[size - 1] == ' '; size--)
                item[size - 1] = 0;
            words_add(&items, item, arena);
        }
    }
    return items;
}

static bool is_none(struct words words)
{
    return words.count == 1 && strcmp(words.items[0], "none") == 0;
}

void shape_override(const struct draft *draft, struct draft *directives, struct arena *arena)
{
    struct words given = words_split(draft->require, arena),
                 weaker = words_split(directives->require, arena);
    directives->require = (struct words){0};
    for (size_t i = 0; i < weaker.count && !is_none(given); i++)
        if (!labels_value((struct labels){given.items, given.count}, weaker.items[i]))
            words_add(&directives->require, weaker.items[i], arena);
}

void shape_read_constraint(const struct draft *draft, struct submit *submit, struct arena *arena)
{
    struct words require = words_split(draft->require, arena);
    submit->require = require.items;
    submit->n_require = is_none(require) ? 0 : require.count;
    submit->within = draft->within && strcmp(draft->within, "none") != 0 ? draft->within : "";
}

bool shape_read_sizes(const struct draft *draft, struct job_size **sizes, size_t *count,
                      struct arena *arena, struct error *error)
{
    const char *text = draft->other_gpus;
    struct words items = words_split((struct words){&text, text != NULL}, arena);
    *sizes = ARENA_NEW(arena, struct job_size, items.count);
    *count = items.count;
    for (size_t i = 0; i < items.count; i++) {
        const char *item = items.items[i];
        /* These are how some write a half, and a thousand. */
        if (!draft->milli_gpus.value || (item[0] == '0' && item[1] >= '0' && item[1] <= '9'))
            return FAIL(error, ERROR_USAGE,
                        "--gpus: a comma parts the sizes that a job may take, as in 8,4,2: write a "
                        "half as 0.5, and a thousand as 1000");
        if (!parse_decimal(item, THOUSAND, &(*sizes)[i].milli_gpus, error))
            return FAIL(error, ERROR_USAGE, "--gpus: %s", error->message);
    }
    return true;
}
