/* Changes to records, in key order, in memory. An empty value stands for a removal. Several threads
 * may read a set that none is changing. */
#ifndef ALLOT_STORAGE_CHANGES_H
#define ALLOT_STORAGE_CHANGES_H

#include "base/common.h"

struct changes;

struct change {
    struct bytes key, value;
    struct change *next[]; /* A skip list: next[0] has the next key, or is NULL. */
};

struct changes *changes_new(void);
void changes_free(struct changes *changes);

/* Copies both, and replaces any earlier change to the key. */
void changes_set(struct changes *changes, struct bytes key, struct bytes value);

/* The change to this key, or the first at or after it. NULL if there is none. */
const struct change *changes_find(const struct changes *changes, struct bytes key);
const struct change *changes_from(const struct changes *changes, struct bytes key);

/* The memory that they take. */
size_t changes_bytes(const struct changes *changes);

#endif
