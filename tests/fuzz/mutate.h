/* Changes one value of a described struct. Flipping bytes of msgpack mostly breaks its syntax, so
 * it seldom reaches the code behind the decoder. */
#ifndef ALLOT_TESTS_FUZZ_MUTATE_H
#define ALLOT_TESTS_FUZZ_MUTATE_H

#include "base/arena.h"
#include "base/dice.h"
#include "base/schema.h"

/* libFuzzer calls the first if a target defines it, and provides the second. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t size_max);

struct mutator {
    struct dice dice;
    struct arena arena;       /* Holds whatever is new. */
    const char *const *words; /* Text that is worth trying. */
    size_t n_words;
};

void mutate_object(struct mutator *mutator, const struct schema *schema, void *object);

/* Bytes that are not an encoding of the schema are replaced by one that is. */
struct bytes mutate_encoded(struct mutator *mutator, const struct schema *schema,
                            struct bytes encoded);

/* An object with one item in each list and something in each field, for a seed. */
void *mutate_example(const struct schema *schema, struct arena *arena);

#endif
