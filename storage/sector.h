/* The unit of ring.h's file. A disk writes a sector whole or not at all, so a crash leaves only
 * sound ones, old or new, and one that is not sound is damage. Private to this room. */
#ifndef ALLOT_STORAGE_SECTOR_H
#define ALLOT_STORAGE_SECTOR_H

#include <endian.h>

#include "storage/checksum.h"

enum { SECTOR_BYTES = 512, SECTOR_DATA_BYTES = SECTOR_BYTES - 16 };

/* The numbers are big-endian. */
struct sector {
    uint8_t data[SECTOR_DATA_BYTES];
    uint64_t position; /* 0 in a blank one. */
    uint32_t ordinal;  /* Within its batch, from 0. */
    uint32_t checksum; /* Of the rest, the ring's seal and its place in the file. */
};

_Static_assert(sizeof(struct sector) == SECTOR_BYTES, "a sector has no padding");

static inline uint32_t sector_checksum(const struct sector *sector, uint32_t seal, size_t place)
{
    return htobe32(
        checksum_add(seal ^ (uint32_t)place,
                     (struct bytes){(const uint8_t *)sector, offsetof(struct sector, checksum)}));
}

static inline void sector_stamp(struct sector *sector, uint32_t seal, size_t place,
                                int64_t position, int64_t ordinal)
{
    sector->position = htobe64((uint64_t)position);
    sector->ordinal = htobe32((uint32_t)ordinal);
    sector->checksum = sector_checksum(sector, seal, place);
}

static inline int64_t sector_position(const struct sector *sector)
{
    return (int64_t)be64toh(sector->position);
}

/* The position of its batch. All before that was durable when it was written. */
static inline int64_t sector_batch(const struct sector *sector)
{
    return sector_position(sector) - be32toh(sector->ordinal);
}

#endif
