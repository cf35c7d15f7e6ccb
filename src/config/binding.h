/* YAML for any struct whose schema has only numbers, booleans, text, structs and lists of those. */
#ifndef ALLOT_CONFIG_BINDING_H
#define ALLOT_CONFIG_BINDING_H

#include "base/buffer.h"
#include "base/schema.h"
#include "config/document.h"

/* Sets the members that the map gives and leaves the others, except that NULL text becomes "". So
 * one file can be read over another. A single value may stand for a list of one. */
bool binding_read(const struct part *map, const struct schema *schema, void *object,
                  struct arena *arena, struct error *error);

/* Adds the object to `out`, in the form that binding_read reads back. */
void binding_write(struct buffer *out, const struct schema *schema, const void *object);

#endif
