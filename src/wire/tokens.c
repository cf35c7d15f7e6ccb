#include "wire/tokens.h"

#include <stdio.h>
#include <string.h>

#include "base/system.h"

#define PREFIX "allot_"

static const struct field tokens_query_fields[] = {
    FIELD(1, tokens_query, user),
};
SCHEMA(tokens_query);

static const struct field token_view_fields[] = {
    FIELD(1, token_view, id),
    FIELD(2, token_view, user),
    FIELD(3, token_view, kind, .labels = token_kind_labels),
    FIELD(4, token_view, name, .flags = NULL_IF_ZERO),
    FIELD(5, token_view, read_only),
    FIELD(6, token_view, created_ms),
    FIELD(7, token_view, expires_ms),
};
SCHEMA(token_view);

static const struct field tokens_view_fields[] = {
    LIST(1, tokens_view, tokens, .schema = &token_view_schema),
    FIELD(2, tokens_view, now_ms),
};
SCHEMA(tokens_view);

struct digest token_draw(struct digest *secret)
{
    random_fill(secret->bytes, DIGEST_BYTES);
    return digest_of((struct bytes){secret->bytes, DIGEST_BYTES});
}

struct token_text token_format(const char *user, int64_t id, const struct digest *secret)
{
    struct token_text shown;
    char hex[DIGEST_HEX_SIZE];
    hex_encode(secret->bytes, DIGEST_BYTES, hex);
    snprintf(shown.text, sizeof shown.text, PREFIX "%s_%" PRId64 "_%s", user, id, hex);
    return shown;
}

/* From the right, since a user's name may hold the separator. */
bool token_parse(const char *text, struct token_claim *claim)
{
    struct token_text copy;
    struct digest secret;
    if (strncmp(text, PREFIX, strlen(PREFIX)) != 0 || strlen(text) >= sizeof copy.text)
        return false;
    char *user = memcpy(copy.text, text + strlen(PREFIX), strlen(text) - strlen(PREFIX) + 1);
    char *hex = strrchr(user, '_');
    if (!hex)
        return false;
    *hex++ = 0;
    char *id = strrchr(user, '_');
    if (!id)
        return false;
    *id++ = 0;
    if (strlen(user) > NAME_BYTES_MAX || !hex_decode(hex, secret.bytes, DIGEST_BYTES) ||
        !parse_integer(id, 1, INT64_MAX, &claim->id, &(struct error){0}))
        return false;
    memcpy(claim->user, user, strlen(user) + 1);
    claim->digest = digest_of((struct bytes){secret.bytes, DIGEST_BYTES});
    return true;
}
