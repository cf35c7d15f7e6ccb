/* A quick hash, for tables in memory. A uthash table that is used only where this is included has
 * it in place of uthash's own, which reads a byte at a time. */
#ifndef ALLOT_BASE_HASH_H
#define ALLOT_BASE_HASH_H

#include <uthash.h>

#include "base/common.h"

uint32_t hash_bytes(const void *data, size_t size, uint64_t seed);

#undef HASH_FUNCTION
#define HASH_FUNCTION(key, size, hash) ((hash) = hash_bytes(key, size, 0))

/* A table grows when a chain is this long. Each step along one is likely to miss the cache. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 6U

#endif
