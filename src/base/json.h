/* Writes JSON straight into a buffer, with no spaces and no tree in between. The ledger hashes
 * these bytes, so the spelling of what is written here never changes. */
#ifndef ALLOT_BASE_JSON_H
#define ALLOT_BASE_JSON_H

#include "base/buffer.h"
#include "base/schema.h"

/* A quoted string. A byte that is not UTF-8 becomes U+FFFD. */
void json_write_text(struct buffer *out, const char *text);

/* `"key":`, after a comma unless an object has just opened. */
void json_write_key(struct buffer *out, const char *key);

/* An object's members, without its braces. */
void json_write_members(struct buffer *out, const struct schema *schema, const void *object);

void json_write_object(struct buffer *out, const struct schema *schema, const void *object);

#endif
