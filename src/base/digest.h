/* SHA-256, its HMAC, and hexadecimal. */
#ifndef ALLOT_BASE_DIGEST_H
#define ALLOT_BASE_DIGEST_H

#include "base/common.h"

enum { DIGEST_BYTES = 32, DIGEST_HEX_SIZE = 2 * DIGEST_BYTES + 1 };

struct digest {
    uint8_t bytes[DIGEST_BYTES];
};

struct digest digest_of(struct bytes data);
bool digest_is_zero(const struct digest *digest);

/* HMAC-SHA-256. Unlike OpenSSL's own, it neither reads nor depends on the host's openssl.cnf. */
struct digest digest_sign(const struct digest *key, struct bytes data);

/* The start of the digest, as a number above 0: a name for data, where a clash does little harm. */
int64_t digest_number(struct bytes data);

/* Writes 2 * size lower-case digits and a NUL. */
void hex_encode(const uint8_t *data, size_t size, char *hex);

/* False unless `hex` is exactly 2 * size digits. */
bool hex_decode(const char *hex, uint8_t *data, size_t size);

#endif
