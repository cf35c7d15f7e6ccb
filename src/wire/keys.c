#include "wire/keys.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include <openssl/hmac.h>

#include "base/schema.h"
#include "base/system.h"
#include "base/text.h"

enum { NONCE_BYTES = 8, SECRET_FILE_BYTES_MAX = 4096 };

/* Keeps these keys apart from anything else that is ever derived from the secret. */
#define KEY_LABEL "allot key 1 "

struct principal_text principal_format(const struct principal *principal)
{
    struct principal_text out;
    snprintf(out.text, sizeof out.text, "%s:%s:%016" PRIx64,
             label_of(identity_kind_labels, principal->kind), principal->name,
             (uint64_t)principal->nonce);
    return out;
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
    uint8_t bytes[NONCE_BYTES];
    if (kind < 0)
        return FAIL(error, ERROR_MALFORMED, "\"%s\" is not a kind of identity", copy.text);
    if (!*name || strlen(name) > NAME_BYTES_MAX || !text_is_printable(name))
        return FAIL(error, ERROR_MALFORMED, "an identity's name has 1 to %d printable bytes",
                    NAME_BYTES_MAX);
    if (!hex_decode(nonce, bytes, sizeof bytes))
        return FAIL(error, ERROR_MALFORMED, "an identity's nonce has %d hexadecimal digits",
                    2 * NONCE_BYTES);

    uint64_t bits = 0;
    for (size_t i = 0; i < sizeof bytes; i++)
        bits = bits << 8 | bytes[i];
    *principal = (struct principal){.kind = (enum identity_kind)kind, .nonce = (int64_t)bits};
    memcpy(principal->name, name, strlen(name) + 1);
    return true;
}

struct credential credential_derive(const struct digest *secret, const struct principal *principal)
{
    struct credential credential = {.principal = *principal};
    struct principal_text identity = principal_format(principal);
    char message[sizeof KEY_LABEL + sizeof identity.text];
    int size = snprintf(message, sizeof message, KEY_LABEL "%s", identity.text);
    ALLOT_ASSERT(HMAC(EVP_sha256(), secret->bytes, DIGEST_BYTES, (const uint8_t *)message,
                      (size_t)size, credential.key.bytes, NULL));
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

static bool secret_parse(const char *path, struct buffer *text, struct digest *secret,
                         struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return FAIL(error, ERROR_SYSTEM, "cannot read %s: %s", path, strerror(errno));
    if (status.st_mode & (S_IRWXG | S_IRWXO))
        return REFUSE(error, "other users have access to the secret %s; run chmod 600 on it", path);
    if (text->size && text->data[text->size - 1] == '\n')
        text->size--;
    if (!hex_decode(buffer_text(text), secret->bytes, DIGEST_BYTES))
        return FAIL(error, ERROR_MALFORMED, "the secret %s does not hold %d hexadecimal digits",
                    path, 2 * DIGEST_BYTES);
    return true;
}

bool secret_read(const char *path, struct digest *secret, struct error *error)
{
    struct buffer text = {0};
    bool ok = file_read(path, SECRET_FILE_BYTES_MAX, &text, error) &&
              secret_parse(path, &text, secret, error);
    if (text.data)
        explicit_bzero(text.data, text.size);
    buffer_close(&text);
    return ok;
}

bool secret_create(const char *path, struct digest *secret, struct error *error)
{
    char line[DIGEST_HEX_SIZE];
    random_fill(secret->bytes, DIGEST_BYTES);
    hex_encode(secret->bytes, DIGEST_BYTES, line);
    line[sizeof line - 1] = '\n';
    bool ok = file_replace(path, (struct bytes){(const uint8_t *)line, sizeof line}, 0600, error);
    explicit_bzero(line, sizeof line);
    return ok;
}
