/* Named options, described by a table. The same row parses a flag, a script's #ALLOT line and
 * allot_job_set, and writes the flag's help. */
#ifndef ALLOT_CLIENT_OPTION_H
#define ALLOT_CLIENT_OPTION_H

#include "base/arena.h"
#include "base/error.h"

/* Each names the type of its member. */
enum option_type {
    OPTION_SWITCH,      /* bool */
    OPTION_TEXT,        /* const char *, NULL unless given */
    OPTION_WORDS,       /* struct words; it may be repeated */
    OPTION_INTEGER,     /* struct amount, as are the rest */
    OPTION_COUNT,       /* A whole number, 0 or more. */
    OPTION_THOUSANDTHS, /* Of a decimal number. */
    OPTION_MILLIONTHS,
    OPTION_DURATION, /* Milliseconds. */
    OPTION_MEMORY,   /* MiB. */
};

struct amount {
    bool given;
    int64_t value;
};

struct words {
    const char **items;
    size_t count;
};

/* A table ends with a row that has no name. */
struct option_row {
    const char *name;
    enum option_type type;
    size_t offset;
    const char *placeholder; /* For the value, in help. */
    const char *help;
    char letter;   /* Of its short form, or 0. */
    bool positive; /* 0 is refused. */
    size_t others; /* If not 0, the offset of a text that takes what follows the first comma. */
};

/* After the help may come `.letter =`, `.positive =` or `.others =`. */
#define OPTION(owner, member, spelling, kind, value, ...)                                          \
    {                                                                                              \
        .name = (spelling), .type = (kind), .offset = offsetof(struct owner, member),              \
        .placeholder = (value), .help = __VA_ARGS__                                                \
    }

/* NULL if there is no such row. */
const struct option_row *option_find(const struct option_row *rows, const char *name);

/* Borrows the text, which is NULL for a switch. Fails with ERROR_USAGE. */
bool option_set(const struct option_row *row, void *options, const char *text, struct arena *arena,
                struct error *error);

/* Gives `options` what only `weaker` has. Repeated options get the weaker words first. */
void options_merge(const struct option_row *rows, void *options, const void *weaker,
                   struct arena *arena);

void words_add(struct words *words, const char *word, struct arena *arena);

#endif
