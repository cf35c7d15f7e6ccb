/* Tokens, which stand for a user over HTTP. Only the SHA-256 of each one's secret is sent or
 * stored. A token ends with the key that made it, so replacing a key that leaked leaves nothing. */
#ifndef ALLOT_CORE_TOKEN_H
#define ALLOT_CORE_TOKEN_H

#include "core/apply.h"

enum {
    TOKENS_MAX = 64, /* Of each kind, for one user. A browser's oldest gives way to a new one. */
};

#define TOKEN_DEFAULT_MS (90 * DAY_MS)
#define SESSION_DEFAULT_MS (7 * DAY_MS)
#define LINK_MS (15 * MINUTE_MS)

enum token_kind {
    TOKEN_BEARER,
    TOKEN_LINK,    /* Buys a session, once. */
    TOKEN_SESSION, /* In a browser's cookie. */
    TOKEN_STANDBY, /* Buys, once, a copy of the session that made it, for another host's cookie. */
};
extern const char *const token_kind_labels[];

struct token {
    int64_t id; /* Among its user's. */
    int64_t kind;
    const char *name; /* Of a bearer token. */
    struct digest digest;
    int64_t nonce; /* Of the key that made it. */
    int64_t created_ms, expires_ms;
    bool read_only;
    int64_t session_ms; /* Of a link: how long its session lasts. */
    int64_t family;     /* The id of the session that it descends from, or its own. */
};

/* One user's tokens, oldest first. */
struct wallet {
    int64_t last_id;
    struct token *tokens;
    size_t n_tokens;
};

/* Makes one for the sender. The receipt has its `id`, and its expiry in `at_ms`. */
struct token_create {
    int64_t kind;
    const char *name;
    struct digest digest;
    int64_t for_ms; /* 0 is the default. Of a link, this is for its session. */
    bool read_only;
    int64_t from; /* For a session, the link or standby to spend; for a standby, its session. */
};

/* Chooses by exactly one of the last three. A session takes its whole family with it. */
struct token_revoke {
    const char *user; /* "" is the sender. */
    const char *name;
    int64_t id;
    bool all;
};

extern const struct schema wallet_schema, token_create_schema, token_revoke_schema;

/* Less the tokens that have ended by `now_ms`. There is room for one more. */
struct wallet wallet_read(const struct state *state, const struct identity *user, int64_t now_ms,
                          struct arena *arena);

/* NULL if it is not there. */
const struct token *wallet_find(const struct wallet *wallet, int64_t id);

/* The user of that name, or with "" the asker. Only `others` may name another. */
const struct identity *wallet_owner(const struct state *state, const struct identity *asker,
                                    const char *name, enum sender others, struct error *error);

/* Fails with ERROR_SIGNED_OUT unless the user still has it. */
bool token_check_live(const struct state *state, const struct identity *user, int64_t id,
                      int64_t now_ms, struct arena *arena, struct error *error);

bool token_create_check(const void *body, struct error *error);
bool token_create_apply(struct call *call, const void *body);
bool token_revoke_check(const void *body, struct error *error);
bool token_revoke_apply(struct call *call, const void *body);

#endif
