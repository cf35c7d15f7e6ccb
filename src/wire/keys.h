/* Identities and their pre-shared keys. A key is an HMAC of its identity under the cluster secret,
 * so a replica can check any handshake with no state; the replicated state says which nonces are
 * valid. */
#ifndef ALLOT_WIRE_KEYS_H
#define ALLOT_WIRE_KEYS_H

#include "base/digest.h"
#include "base/error.h"
#include "core/vocabulary.h"

/* Who a connection claims to be. A replica's nonce is its Raft id. */
struct principal {
    enum identity_kind kind;
    char name[NAME_BYTES_MAX + 1];
    int64_t nonce;
};

/* "KIND:NAME:NONCE", with the nonce as 16 hexadecimal digits. */
struct principal_text {
    char text[NAME_BYTES_MAX + 32];
};

struct credential {
    struct principal principal;
    struct digest key;
};

struct principal_text principal_format(const struct principal *principal);
bool principal_parse(const char *text, struct principal *principal, struct error *error);

struct credential credential_derive(const struct digest *secret, const struct principal *principal);

/* From a configuration's `identity` and `key` (64 hexadecimal digits). Never quotes the key. */
bool credential_parse(const char *identity, const char *key, struct credential *credential,
                      struct error *error);

/* A secret's file holds 64 hexadecimal digits and a newline. One that others can read is refused.
 */
bool secret_read(const char *path, struct digest *secret, struct error *error);
bool secret_create(const char *path, struct digest *secret, struct error *error);

#endif
