#include "base/digest.h"

#include <string.h>

/* The direct functions skip the provider lookup, which costs more than hashing a ledger line. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

struct digest digest_of(struct bytes data)
{
    struct digest digest;
    SHA256_CTX context;
    SHA256_Init(&context);
    SHA256_Update(&context, data.data, data.size);
    SHA256_Final(digest.bytes, &context);
    return digest;
}

static struct digest digest_after_key(const struct digest *key, uint8_t pad, struct bytes data)
{
    struct digest digest;
    SHA256_CTX context;
    uint8_t block[SHA256_CBLOCK];
    memset(block, pad, sizeof block);
    for (size_t i = 0; i < DIGEST_BYTES; i++)
        block[i] ^= key->bytes[i];
    SHA256_Init(&context);
    SHA256_Update(&context, block, sizeof block);
    SHA256_Update(&context, data.data, data.size);
    SHA256_Final(digest.bytes, &context);
    explicit_bzero(block, sizeof block);
    return digest;
}

struct digest digest_sign(const struct digest *key, struct bytes data)
{
    enum { INNER_PAD = 0x36, OUTER_PAD = 0x5c }; /* RFC 2104. */
    struct digest inner = digest_after_key(key, INNER_PAD, data);
    return digest_after_key(key, OUTER_PAD, (struct bytes){inner.bytes, DIGEST_BYTES});
}

bool digest_is_zero(const struct digest *digest)
{
    static const struct digest zero;
    return memcmp(digest, &zero, sizeof zero) == 0;
}

int64_t digest_number(struct bytes data)
{
    struct digest digest = digest_of(data);
    uint64_t number = 0;
    for (size_t i = 0; i < sizeof number; i++)
        number = number << 8 | digest.bytes[i];
    return (int64_t)(number >> 1 | 1);
}

void hex_encode(const uint8_t *data, size_t size, char *hex)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < size; i++) {
        hex[2 * i] = digits[data[i] >> 4];
        hex[2 * i + 1] = digits[data[i] & 15];
    }
    hex[2 * size] = 0;
}

static int digit_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    int lower = digit | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

bool hex_decode(const char *hex, uint8_t *data, size_t size)
{
    if (strlen(hex) != 2 * size)
        return false;
    for (size_t i = 0; i < size; i++) {
        int high = digit_value(hex[2 * i]), low = digit_value(hex[2 * i + 1]);
        if (high < 0 || low < 0)
            return false;
        data[i] = (uint8_t)(high << 4 | low);
    }
    return true;
}
