#include "wire/keys.h"

#include <stdio.h>
#include <string.h>

#include "base/schema.h"
#include "base/system.h"
#include "base/text.h"
#include "wire/keyring.h"

enum { NONCE_BYTES = 8, EPOCH_BYTES = 8 };

/* Keeps these keys apart from anything else that is ever derived from the secret. */
#define KEY_LABEL "allot key 1 "

struct principal_text principal_format(const struct principal *principal)
{
    struct principal_text out;
    char secret[16] = "", epoch[24] = "";
    if (principal->secret)
        snprintf(secret, sizeof secret, "-%08" PRIx32, (uint32_t)principal->secret);
    if (principal->epoch)
        snprintf(epoch, sizeof epoch, "+%016" PRIx64, (uint64_t)principal->epoch);
    snprintf(out.text, sizeof out.text, "%s:%s:%016" PRIx64 "%.9s%.17s",
             label_of(identity_kind_labels, principal->kind), principal->name,
             (uint64_t)principal->nonce, secret, epoch);
    return out;
}

/* Cuts the mark, and the number after it, off the text if they are there. */
static bool take_suffix(char *text, char mark, size_t size, int64_t *number)
{
    char *at = strchr(text, mark);
    if (!at)
        return true;
    *at = 0;
    return hex_number(at + 1, size, number) && *number > 0;
}

bool principal_parse(const char *text, struct principal *principal, struct error *error)
{
    struct principal_text copy;
    int size = snprintf(copy.text, sizeof copy.text, "%s", text);
    char *name = strchr(copy.text, ':'), *nonce = strrchr(copy.text, ':');
    if ((size_t)size >= sizeof copy.text || !name || name == nonce)
        return FAIL(error, ERROR_MALFORMED, "an identity has the form KIND:NAME:NONCE");
    *name++ = 0;
    *nonce++ = 0;

    int64_t kind = label_find(identity_kind_labels, copy.text);
    struct principal parsed = {.kind = (enum identity_kind)kind};
    if (kind < 0)
        return FAIL(error, ERROR_MALFORMED, "\"%s\" is not a kind of identity", copy.text);
    if (!*name || strlen(name) > NAME_BYTES_MAX || !text_is_printable(name))
        return FAIL(error, ERROR_MALFORMED, "an identity's name has 1 to %d printable bytes",
                    NAME_BYTES_MAX);
    if ((kind == IDENTITY_REPLICA && !take_suffix(nonce, '+', EPOCH_BYTES, &parsed.epoch)) ||
        !take_suffix(nonce, '-', SECRET_ID_BYTES, &parsed.secret) ||
        !hex_number(nonce, NONCE_BYTES, &parsed.nonce))
        return FAIL(error, ERROR_MALFORMED,
                    "an identity's nonce has %d hexadecimal digits, and perhaps a dash and %d more",
                    2 * NONCE_BYTES, 2 * SECRET_ID_BYTES);
    *principal = parsed;
    memcpy(principal->name, name, strlen(name) + 1);
    return true;
}

struct credential credential_derive(const struct digest *secret, const struct principal *principal)
{
    struct credential credential = {.principal = *principal};
    struct principal_text identity = principal_format(principal);
    char message[sizeof KEY_LABEL + sizeof identity.text];
    snprintf(message, sizeof message, KEY_LABEL "%s", identity.text);
    credential.key = digest_sign(secret, bytes_of_text(message));
    return credential;
}

bool credential_parse(const char *identity, const char *key, struct credential *credential,
                      struct error *error)
{
    if (!principal_parse(identity, &credential->principal, error))
        return false;
    if (!hex_decode(key, credential->key.bytes, DIGEST_BYTES))
        return FAIL(error, ERROR_MALFORMED, "a key has %d hexadecimal digits", 2 * DIGEST_BYTES);
    return true;
}

bool secret_read(const char *path, struct digest *secret, struct error *error)
{
    struct keyring keyring;
    bool ok = keyring_read(path, &keyring, error);
    *secret = keyring.used.value;
    explicit_bzero(&keyring, sizeof keyring);
    return ok;
}

bool secret_create(const char *path, struct digest *secret, struct error *error)
{
    random_fill(secret->bytes, DIGEST_BYTES);
    return keyring_write(path, &(struct keyring){.used.value = *secret}, error);
}
