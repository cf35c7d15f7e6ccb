/* Changes to records, in key order, in memory. An empty value stands for a removal. Several threads
 * may read a set that none is changing. */
#ifndef ALLOT_STORAGE_CHANGES_H
#define ALLOT_STORAGE_CHANGES_H

#include "base/common.h"

struct changes;

struct change {
    struct bytes key, value;
    struct change *next; /* Once sorted: that with the next key, or NULL. */
};

struct changes *changes_new(void);
void changes_free(struct changes *changes);

/* Copies both, and replaces any earlier change to the key, which is not empty. */
void changes_set(struct changes *changes, struct bytes key, struct bytes value);

/* NULL if there is none. */
const struct change *changes_find(const struct changes *changes, struct bytes key);

/* Needed after a new key is set and before changes_from. */
void changes_sort(struct changes *changes);

/* The first at or after the key, or NULL. */
const struct change *changes_from(const struct changes *changes, struct bytes key);

size_t changes_count(const struct changes *changes);

/* The memory that they take. */
size_t changes_bytes(const struct changes *changes);

#endif
