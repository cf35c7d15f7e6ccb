#include "slurm/options.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "slurm/option_table.h"

struct reader {
    struct slurm_options *options;
    struct words *words;
    const char *line;
    struct error *error;
};

static const char *take_word(struct words *words)
{
    words->count--;
    return *words->items++;
}

/* Any beginning that only one option has will do. */
static const struct slurm_row *find_name(const struct reader *reader, const char *name)
{
    const struct slurm_row *found = NULL, *rival = NULL;
    struct nearest nearest = {.word = name};
    for (const struct slurm_row *row = slurm_rows; row->name; row++) {
        if (row->in[reader->options->command] == ABSENT)
            continue;
        if (strcmp(row->name, name) == 0)
            return row;
        if (strncmp(row->name, name, strlen(name)) == 0)
            *(found ? &rival : &found) = row;
        nearest_offer(&nearest, row->name);
    }
    if (rival)
        error_set(reader->error, ERROR_USAGE, "%s--%.64s could be --%s or --%s", reader->line, name,
                  found->name, rival->name);
    else if (!found && nearest.best)
        error_set(reader->error, ERROR_USAGE, "%sunknown option --%.64s: did you mean --%s?",
                  reader->line, name, nearest.best);
    else if (!found)
        error_set(reader->error, ERROR_USAGE, "%sunknown option --%.64s", reader->line, name);
    return rival ? NULL : found;
}

static const struct slurm_row *find_letter(const struct reader *reader, char letter)
{
    for (const struct slurm_row *row = slurm_rows; row->name; row++)
        if (row->letter == letter && row->in[reader->options->command] != ABSENT)
            return row;
    error_set(reader->error, ERROR_USAGE, "%sunknown option -%c", reader->line, letter);
    return NULL;
}

/* Templates leave these empty, which sbatch takes for not given. */
static bool may_be_empty(enum slurm_option option)
{
    static const enum slurm_option options[] = {
        SLURM_ACCOUNT, SLURM_ARRAY, SLURM_CHDIR,    SLURM_CONSTRAINT, SLURM_ERROR,
        SLURM_EXCLUDE, SLURM_GPUS,  SLURM_JOB_NAME, SLURM_NODELIST,   SLURM_RESERVATION};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (options[i] == option)
            return true;
    return false;
}

static bool obey(const struct reader *reader, const struct slurm_row *row, const char *value)
{
    struct slurm_options *options = reader->options;
    const char *place = arena_printf(options->arena, "%s--%s", reader->line, row->name);
    if (!value && row->arity == VALUE && reader->words->count)
        value = take_word(reader->words);
    if (!value && row->arity == VALUE)
        return FAIL(reader->error, ERROR_USAGE, "%s needs a value", place);
    if (value && row->arity == NO_VALUE)
        return FAIL(reader->error, ERROR_USAGE, "%s takes no value", place);
    if (value && !*value && options->command == COMMAND_SBATCH && may_be_empty(row->option)) {
        options->given[row->option].value = NULL;
        return true;
    }

    enum treatment treatment = row->in[options->command];
    if (treatment == REFUSED)
        return FAIL(reader->error, ERROR_USAGE, "%s%s%.64s is not supported: %s", place,
                    value ? "=" : "", value ? value : "", row->why);
    if (treatment == WARNED)
        words_add(&options->warnings,
                  arena_printf(options->arena, "%s is ignored: %s", place, row->why),
                  options->arena);
    else
        options->given[row->option] = (struct slurm_setting){value ? value : "", place};
    if (row->option == SLURM_REQUEUE)
        options->given[SLURM_NO_REQUEUE].value = NULL;
    return true;
}

static bool read_long(const struct reader *reader, const char *word)
{
    size_t size = strcspn(word, "=");
    const struct slurm_row *row = find_name(reader, arena_copy(reader->options->arena, word, size));
    return row && obey(reader, row, word[size] ? word + size + 1 : NULL);
}

static bool read_letters(const struct reader *reader, const char *letters)
{
    for (; *letters; letters++) {
        const struct slurm_row *row = find_letter(reader, *letters);
        if (row && row->arity != NO_VALUE)
            return obey(reader, row, letters[1] ? letters + 1 : NULL);
        if (!row || !obey(reader, row, NULL))
            return false;
    }
    return true;
}

bool slurm_options_read(struct slurm_options *options, struct words *words, const char *line,
                        struct error *error)
{
    const struct reader reader = {options, words, line, error};
    while (words->count && words->items[0][0] == '-' && words->items[0][1]) {
        const char *word = take_word(words);
        if (strcmp(word, "--") == 0)
            break;
        if (!(word[1] == '-' ? read_long(&reader, word + 2) : read_letters(&reader, word + 1)))
            return false;
    }
    return true;
}

void slurm_options_inherit(struct slurm_options *options, enum slurm_option option,
                           const char *variable, bool overrides)
{
    const char *value = getenv(variable);
    if (value && *value && (overrides || !options->given[option].value))
        options->given[option] = (struct slurm_setting){
            arena_copy_text(options->arena, value), arena_printf(options->arena, "$%s", variable)};
}

void slurm_warn(struct slurm_options *options, enum slurm_option option, const char *warning)
{
    words_add(&options->warnings,
              arena_printf(options->arena, "%s: %s", options->given[option].place, warning),
              options->arena);
}

bool slurm_blame(const struct slurm_options *options, enum slurm_option option, struct error *error)
{
    /* A reader of Allot's flag of the same name has put that first already. */
    const char *place = options->given[option].place, *flag = strrchr(place, ' ');
    if (flag && strstr(error->message, flag + 1) == error->message)
        error_wrap(error, "%.*s", (int)(flag - 1 - place), place);
    else
        error_wrap(error, "%s", place);
    return false;
}
