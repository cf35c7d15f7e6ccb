/* What must hold of any bytes that are read as a described struct. */
#ifndef ALLOT_TESTS_FUZZ_ROUNDTRIP_H
#define ALLOT_TESTS_FUZZ_ROUNDTRIP_H

#include "base/arena.h"
#include "base/schema.h"

/* Asserts that the lenient decoder takes whatever the strict one does and reads it alike, and that
 * writing and reading it again changes nothing. Returns what the lenient one read, or NULL. */
void *roundtrip_check(struct bytes data, const struct schema *schema, struct arena *arena);

/* Asserts that the two encode alike. */
void roundtrip_require_equal(const struct schema *schema, const void *a, const void *b);

/* Asserts that another JSON library can read what the object is written as. */
void roundtrip_check_json(const struct schema *schema, const void *object);

#endif
