/* CRC-32C. */
#ifndef ALLOT_STORAGE_CHECKSUM_H
#define ALLOT_STORAGE_CHECKSUM_H

#include "base/common.h"

/* Extends the checksum of some bytes (0 for none) with those that follow them. */
uint32_t checksum_add(uint32_t checksum, struct bytes bytes);

/* The same value, without the processor's instruction for it. */
uint32_t checksum_add_portably(uint32_t checksum, struct bytes bytes);

#endif
