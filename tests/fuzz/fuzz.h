/* What every fuzz target defines, and what they share. fuzz.c joins them to libFuzzer. A finding is
 * a failed assertion, a sanitizer's report, a leak or a hang. */
#ifndef ALLOT_TESTS_FUZZ_H
#define ALLOT_TESTS_FUZZ_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/schema.h"

/* Each target defines these two. The arena is emptied after each call. */
void fuzz_make_seeds(struct arena *arena);
void fuzz_one(struct bytes input, struct arena *arena);

/* Adds a starting input to the directory $ALLOT_FUZZ_SEEDS, if that is set. */
void fuzz_seed(struct bytes input);

/* The same, for a target whose inputs start with a byte that chooses a parser. */
void fuzz_seed_choice(size_t choice, struct bytes rest);
void fuzz_seed_object(size_t choice, const struct schema *schema, const void *object);

/* Takes that byte off the input, and returns a number below `count`. */
size_t fuzz_choose(struct bytes *input, size_t count);

/* A private directory, removed at exit. */
const char *fuzz_directory(void);

/* Writes a file there, for only its owner to read, and returns its path. */
const char *fuzz_file(const char *name, struct bytes contents, struct arena *arena);

/* Returns `ok`, having checked that a failure came with a code and a message. Pass a zeroed error.
 */
bool fuzz_outcome(bool ok, const struct error *error);

#endif
