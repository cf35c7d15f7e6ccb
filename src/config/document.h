/* A YAML file as a tree whose parts know where they were written. Aliases, repeated keys, deep
 * nesting and a second document are refused. Scalars stay text: the reader decides their type. */
#ifndef ALLOT_CONFIG_DOCUMENT_H
#define ALLOT_CONFIG_DOCUMENT_H

#include "base/arena.h"
#include "base/error.h"

enum { DOCUMENT_BYTES_MAX = 16 << 20, DOCUMENT_DEPTH_MAX = 40 };

enum part_kind { PART_NOTHING, PART_SCALAR, PART_LIST, PART_MAP };

struct part {
    enum part_kind kind;
    const char *text;         /* Of a scalar; otherwise "". */
    const struct part *key;   /* A scalar, if this is a value in a map. */
    const struct part *first; /* Of a list's or a map's values. */
    const struct part *next;
    size_t count;
    const char *path;
    size_t line, column; /* From 1. */
};

/* The root, which is PART_NOTHING for an empty file, or NULL. */
const struct part *document_read(const char *path, struct arena *arena, struct error *error);

/* A map's value under this key, or else the map itself: either is a place for an error. */
const struct part *part_under(const struct part *map, const char *key);

/* Puts "FILE:LINE:COLUMN: " before the error, makes it ERROR_MALFORMED, and returns false. */
bool part_blame(const struct part *part, struct error *error);

#define PART_FAIL(part, error, ...)                                                                \
    (error_set((error), ERROR_MALFORMED, __VA_ARGS__), part_blame((part), (error)), false)

#endif
