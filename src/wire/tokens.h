/* A token as its holder spells it, and the query that lists a user's. core/token.h has the rest. */
#ifndef ALLOT_WIRE_TOKENS_H
#define ALLOT_WIRE_TOKENS_H

#include "core/token.h"

/* "allot_USER_ID_SECRET", with 64 hexadecimal digits of secret. */
struct token_text {
    char text[NAME_BYTES_MAX + DIGEST_HEX_SIZE + 32];
};

/* What that text claims. */
struct token_claim {
    char user[NAME_BYTES_MAX + 1];
    int64_t id;
    struct digest digest; /* Of the secret. */
};

/* Fills in a new secret, and returns its digest. */
struct digest token_draw(struct digest *secret);

struct token_text token_format(const char *user, int64_t id, const struct digest *secret);
bool token_parse(const char *text, struct token_claim *claim);

struct tokens_query {
    const char *user; /* "" is the asker. */
};

struct token_view {
    int64_t id;
    const char *user;
    int64_t kind;
    const char *name;
    bool read_only;
    int64_t created_ms, expires_ms;
};

/* Oldest first, without the standbys of sessions. */
struct tokens_view {
    const struct token_view *tokens;
    size_t n_tokens;
    int64_t now_ms;
};

extern const struct schema tokens_query_schema, token_view_schema, tokens_view_schema;

#endif
