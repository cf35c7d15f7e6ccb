/* Splits words into options and operands: --name VALUE, --name=VALUE or -n, anywhere before "--".
 * Unlike getopt_long it takes no abbreviations, which a later flag could make ambiguous. */
#ifndef ALLOT_CLI_FLAGS_H
#define ALLOT_CLI_FLAGS_H

#include "client/option.h"

struct flag_table {
    const struct option_row *rows; /* May be NULL. */
    void *options;
};

/* Set the tables and the arena, and zero the rest. */
struct flags {
    struct flag_table tables[2];
    struct arena *arena;
    struct words operands;
    size_t n_before_dashes;
};

/* Borrows the words. Fails with ERROR_USAGE, suggesting the nearest flag for an unknown one. */
bool flags_parse(struct flags *flags, struct words words, struct error *error);

#endif
