#include "storage/checksum.h"

#include <pthread.h>
#include <string.h>

#define POLYNOMIAL UINT32_C(0x82f63b78)

static uint32_t remainders[256];

static void fill_remainders(void)
{
    for (uint32_t byte = 0; byte < COUNT_OF(remainders); byte++) {
        uint32_t rest = byte;
        for (int bit = 0; bit < 8; bit++)
            rest = rest >> 1 ^ (rest & 1 ? POLYNOMIAL : 0);
        remainders[byte] = rest;
    }
}

uint32_t checksum_add_portably(uint32_t checksum, struct bytes bytes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_remainders);
    uint32_t rest = ~checksum;
    for (size_t i = 0; i < bytes.size; i++)
        rest = rest >> 8 ^ remainders[(rest ^ bytes.data[i]) & 0xff];
    return ~rest;
}

#ifdef __x86_64__
__attribute__((target("sse4.2"))) static uint32_t add_with_sse(uint32_t checksum,
                                                               struct bytes bytes)
{
    uint64_t rest = ~checksum, word;
    size_t at = 0;
    for (; bytes.size - at >= sizeof word; at += sizeof word) {
        memcpy(&word, bytes.data + at, sizeof word);
        rest = __builtin_ia32_crc32di(rest, word);
    }
    for (; at < bytes.size; at++)
        rest = __builtin_ia32_crc32qi((uint32_t)rest, bytes.data[at]);
    return ~(uint32_t)rest;
}
#endif

uint32_t checksum_add(uint32_t checksum, struct bytes bytes)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("sse4.2"))
        return add_with_sse(checksum, bytes);
#endif
    return checksum_add_portably(checksum, bytes);
}
