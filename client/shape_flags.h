/* The flags that say where a job may run: --require, --within, and a list for --gpus. */
#ifndef ALLOT_CLIENT_SHAPE_FLAGS_H
#define ALLOT_CLIENT_SHAPE_FLAGS_H

#include "client/draft.h"

/* Each word may be a list, with commas between. Spaces around an item are dropped. */
struct words words_split(struct words words, struct arena *arena);

/* Takes out of a script's directives each --require whose key the command line has too. */
void shape_override(const struct draft *draft, struct draft *directives, struct arena *arena);

/* For either flag, "none" stands for nothing. */
void shape_read_constraint(const struct draft *draft, struct submit *submit, struct arena *arena);

/* The GPUs of the sizes after the first. Fails with ERROR_USAGE. */
bool shape_read_sizes(const struct draft *draft, struct job_size **sizes, size_t *count,
                      struct arena *arena, struct error *error);

#endif
