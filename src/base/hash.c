#include "base/hash.h"

/* So that the command has one library fewer to load. */
#define XXH_INLINE_ALL
#include <xxhash.h>

uint32_t hash_bytes(const void *data, size_t size, uint64_t seed)
{
    return (uint32_t)XXH3_64bits_withSeed(data, size, seed);
}
