#include "wire/keyring.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include <openssl/crypto.h>

#include "base/system.h"

enum { FILE_BYTES_MAX = 4096, LINE_SIZE = 96 };

static const char *const spare_words[] = {[SPARE_NEXT] = "next ", [SPARE_OLD] = "old "};

bool hex_number(const char *hex, size_t size, int64_t *number)
{
    uint8_t bytes[sizeof *number];
    if (!hex_decode(hex, bytes, size))
        return false;
    uint64_t bits = 0;
    for (size_t i = 0; i < size; i++)
        bits = bits << 8 | bytes[i];
    *number = (int64_t)bits;
    return true;
}

static bool parse_secret(char *line, struct secret *secret)
{
    char *space = strchr(line, ' ');
    if (space)
        *space = 0;
    return (!space || hex_number(line, SECRET_ID_BYTES, &secret->id)) &&
           hex_decode(space ? space + 1 : line, secret->value.bytes, DIGEST_BYTES);
}

static bool parse_spare(char *line, struct keyring *keyring)
{
    for (enum spare_secret is = SPARE_NEXT; is <= SPARE_OLD; is++) {
        size_t size = strlen(spare_words[is]);
        if (strncmp(line, spare_words[is], size) == 0) {
            keyring->spare_is = is;
            return parse_secret(line + size, &keyring->spare) &&
                   keyring->spare.id != keyring->used.id;
        }
    }
    return false;
}

bool keyring_parse(const char *text, struct keyring *keyring, struct error *error)
{
    char copy[FILE_BYTES_MAX + 1], *rest;
    snprintf(copy, sizeof copy, "%s", text);
    char *first = strtok_r(copy, "\r\n", &rest), *second = strtok_r(NULL, "\r\n", &rest);
    *keyring = (struct keyring){0};
    bool ok =
        ((first && parse_secret(first, &keyring->used)) ||
         FAIL(error, ERROR_MALFORMED, "does not hold %d hexadecimal digits", 2 * DIGEST_BYTES)) &&
        (!second || (parse_spare(second, keyring) && !strtok_r(NULL, "\r\n", &rest)) ||
         FAIL(error, ERROR_MALFORMED,
              "is damaged after its first line: copy it again from a replica"));
    explicit_bzero(copy, sizeof copy);
    return ok;
}

static bool check_private(const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return FAIL(error, ERROR_SYSTEM, "cannot read %s: %s", path, strerror(errno));
    if (status.st_mode & (S_IRWXG | S_IRWXO))
        return REFUSE(error, "other users have access to the secret %s; run chmod 600 on it", path);
    return true;
}

bool keyring_read(const char *path, struct keyring *keyring, struct error *error)
{
    struct buffer text = {0};
    struct error why;
    *keyring = (struct keyring){0};
    bool ok = file_read(path, FILE_BYTES_MAX, &text, error) && check_private(path, error) &&
              (keyring_parse(buffer_text(&text), keyring, &why) ||
               FAIL(error, why.code, "the secret %s %s", path, why.message));
    if (text.data)
        explicit_bzero(text.data, text.size);
    buffer_close(&text);
    return ok;
}

static size_t format_line(char *line, const char *word, const struct secret *secret)
{
    char id[16] = "", hex[DIGEST_HEX_SIZE];
    if (secret->id)
        snprintf(id, sizeof id, "%08" PRIx32 " ", (uint32_t)secret->id);
    hex_encode(secret->value.bytes, DIGEST_BYTES, hex);
    int size = snprintf(line, LINE_SIZE, "%s%s%s\n", word, id, hex);
    explicit_bzero(hex, sizeof hex);
    return (size_t)size;
}

bool keyring_write(const char *path, const struct keyring *keyring, struct error *error)
{
    char text[2 * LINE_SIZE];
    size_t size = format_line(text, "", &keyring->used);
    if (keyring->spare_is)
        format_line(text + size, spare_words[keyring->spare_is], &keyring->spare);
    bool ok = file_replace(path, bytes_of_text(text), 0600, error);
    explicit_bzero(text, sizeof text);
    return ok;
}

const struct secret *keyring_find(const struct keyring *keyring, int64_t id)
{
    if (keyring->used.id == id)
        return &keyring->used;
    return keyring->spare_is && keyring->spare.id == id ? &keyring->spare : NULL;
}

struct credential keyring_issue(const struct keyring *keyring, struct principal principal)
{
    principal.secret = keyring->used.id;
    return credential_derive(&keyring->used.value, &principal);
}

struct secret secret_make(void)
{
    struct secret secret = {.id = random_id() % UINT32_MAX + 1};
    random_fill(secret.value.bytes, DIGEST_BYTES);
    return secret;
}

/* No label here starts as a key's does. */
static struct digest sign(const struct secret *secret, const char *label)
{
    return digest_sign(&secret->value, bytes_of_text(label));
}

struct digest secret_fingerprint(const struct secret *secret)
{
    return sign(secret, "allot fingerprint 1");
}

struct digest secret_prove_epoch(const struct secret *secret, int64_t epoch)
{
    char label[LINE_SIZE];
    snprintf(label, sizeof label, "allot epoch 1 %" PRId64, epoch);
    return sign(secret, label);
}

static bool proves(const struct secret *secret, int64_t epoch, const struct digest *proof)
{
    struct digest expected = secret_prove_epoch(secret, epoch);
    return CRYPTO_memcmp(&expected, proof, sizeof expected) == 0;
}

bool keyring_believes_epoch(const struct keyring *keyring, int64_t epoch,
                            const struct digest *proof)
{
    return proves(&keyring->used, epoch, proof) ||
           (keyring->spare_is && proves(&keyring->spare, epoch, proof));
}
