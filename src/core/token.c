#include "core/token.h"

#include <string.h>

#include "core/check.h"
#include "core/identity.h"
#include "core/ledger.h"

const char *const token_kind_labels[] = {"bearer", "link", "session", "standby", NULL};

static const struct field token_fields[] = {
    FIELD(1, token, id),         FIELD(2, token, kind, .labels = token_kind_labels),
    FIELD(3, token, name),       FIELD(4, token, digest),
    FIELD(5, token, nonce),      FIELD(6, token, created_ms),
    FIELD(7, token, expires_ms), FIELD(8, token, read_only),
    FIELD(9, token, session_ms), FIELD(10, token, family),
};
static SCHEMA(token);

static const struct field wallet_fields[] = {
    FIELD(1, wallet, last_id),
    LIST(2, wallet, tokens, .schema = &token_schema),
};
SCHEMA(wallet);

static const struct field token_create_fields[] = {
    FIELD(1, token_create, kind, .labels = token_kind_labels),
    FIELD(2, token_create, name),
    FIELD(3, token_create, digest),
    FIELD(4, token_create, for_ms),
    FIELD(5, token_create, read_only),
    FIELD(6, token_create, from),
};
SCHEMA(token_create);

static const struct field token_revoke_fields[] = {
    FIELD(1, token_revoke, user),
    FIELD(2, token_revoke, name),
    FIELD(3, token_revoke, id),
    FIELD(4, token_revoke, all),
};
SCHEMA(token_revoke);

struct wallet wallet_read(const struct state *state, const struct identity *user, int64_t now_ms,
                          struct arena *arena)
{
    struct record_key key = record_key(RECORD_WALLET, user->id);
    struct wallet stored;
    if (!state->archive->get(state->archive, &key, &wallet_schema, &stored, arena))
        stored = (struct wallet){0};
    struct wallet wallet = {stored.last_id, ARENA_NEW(arena, struct token, stored.n_tokens + 1), 0};
    for (size_t i = 0; i < stored.n_tokens && !user->revoked; i++)
        if (stored.tokens[i].nonce == user->nonce && stored.tokens[i].expires_ms > now_ms)
            wallet.tokens[wallet.n_tokens++] = stored.tokens[i];
    return wallet;
}

static void wallet_store(struct state *state, const struct identity *user,
                         const struct wallet *wallet)
{
    struct record_key key = record_key(RECORD_WALLET, user->id);
    state->archive->put(state->archive, &key, &wallet_schema, wallet);
}

const struct token *wallet_find(const struct wallet *wallet, int64_t id)
{
    for (size_t i = 0; i < wallet->n_tokens; i++)
        if (wallet->tokens[i].id == id)
            return &wallet->tokens[i];
    return NULL;
}

static const struct token *find_named(const struct wallet *wallet, const char *name)
{
    for (size_t i = 0; i < wallet->n_tokens; i++)
        if (strcmp(wallet->tokens[i].name, name) == 0)
            return &wallet->tokens[i];
    return NULL;
}

static void take_out(struct wallet *wallet, const struct token *token)
{
    size_t at = (size_t)(token - wallet->tokens);
    memmove(&wallet->tokens[at], token + 1, (--wallet->n_tokens - at) * sizeof *token);
}

const struct identity *wallet_owner(const struct state *state, const struct identity *asker,
                                    const char *name, enum sender others, struct error *error)
{
    if (!*name || strcmp(name, asker->name) == 0)
        return asker;
    return sender_check(others, asker, "reach another user's tokens", error)
               ? identity_lookup(state, IDENTITY_USER, name, error)
               : NULL;
}

static bool refuse_ended(struct error *error)
{
    return FAIL(error, ERROR_SIGNED_OUT, "this token has expired, or has been used or revoked");
}

bool token_check_live(const struct state *state, const struct identity *user, int64_t id,
                      int64_t now_ms, struct arena *arena, struct error *error)
{
    struct wallet wallet = wallet_read(state, user, now_ms, arena);
    return wallet_find(&wallet, id) || refuse_ended(error);
}

static void record(struct call *call, const struct identity *user, const struct token *token,
                   const char *event)
{
    struct state *state = call->state;
    if (token->kind == TOKEN_STANDBY)
        return;
    ledger_begin(state, "token", call->actor);
    ledger_text(state, "user", user->name);
    ledger_text(state, "event", event);
    ledger_int(state, "token", token->id);
    ledger_text(state, "token_kind", label_of(token_kind_labels, token->kind));
    if (*token->name)
        ledger_text(state, "name", token->name);
    ledger_int(state, "expires_ms", token->expires_ms);
    ledger_bool(state, "read_only", token->read_only);
    ledger_end(state);
}

bool token_create_check(const void *body, struct error *error)
{
    const struct token_create *create = body;
    if (!check_range("the kind of token", create->kind, TOKEN_BEARER, TOKEN_STANDBY, error) ||
        !check_duration("a token's life", create->for_ms, 0, DURATION_MAX_MS, error))
        return false;
    if (digest_is_zero(&create->digest))
        return REFUSE(error, "a token needs the digest of its secret");
    if (create->kind != TOKEN_BEARER)
        return !*create->name || REFUSE(error, "only a bearer token has a name");
    return check_name("a token's name", create->name, error) &&
           (create->name[strspn(create->name, "0123456789")] ||
            REFUSE(error, "\"%s\" would be taken for a token's id: put a letter in the name",
                   create->name));
}

/* Sets the terms of a session or a standby from the token that it comes from. */
static bool descend(struct wallet *wallet, int64_t from, struct token *token, struct error *error)
{
    const struct token *source = wallet_find(wallet, from);
    if (!source)
        return refuse_ended(error);
    bool is_spent = source->kind == TOKEN_LINK || source->kind == TOKEN_STANDBY;
    if (token->kind == TOKEN_SESSION ? !is_spent : source->kind != TOKEN_SESSION)
        return REFUSE(error, "a %s token cannot give a %s",
                      label_of(token_kind_labels, source->kind),
                      label_of(token_kind_labels, token->kind));
    token->read_only = source->read_only;
    if (source->kind == TOKEN_LINK) {
        token->expires_ms = token->created_ms + source->session_ms;
    } else {
        token->expires_ms = source->expires_ms;
        token->family = source->family;
    }
    if (is_spent)
        take_out(wallet, source);
    return true;
}

/* The oldest of the family that has most of this kind. Each loading of a page takes a standby, and
 * one browser's must not use up that of a screen on a wall. */
static const struct token *choose_displaced(const struct wallet *wallet, int64_t kind)
{
    const struct token *chosen = NULL, *end = wallet->tokens + wallet->n_tokens;
    size_t most = 0;
    for (const struct token *token = wallet->tokens; token < end; token++) {
        size_t kin = 0;
        for (const struct token *other = token; token->kind == kind && other < end; other++)
            kin += other->kind == kind && other->family == token->family;
        if (kin > most) {
            most = kin;
            chosen = token;
        }
    }
    return chosen;
}

static bool make_room(struct call *call, struct wallet *wallet, const struct token *token)
{
    size_t count = 0;
    if (*token->name && find_named(wallet, token->name))
        return REFUSE(call->error,
                      "%s already has a token \"%s\": revoke it, or choose another name",
                      call->actor->name, token->name);
    for (size_t i = 0; i < wallet->n_tokens; i++)
        count += wallet->tokens[i].kind == token->kind;
    if (count < TOKENS_MAX)
        return true;
    if (token->kind == TOKEN_BEARER)
        return REFUSE(call->error, "%s has the limit of %d tokens: revoke some first",
                      call->actor->name, TOKENS_MAX);
    const struct token *displaced = choose_displaced(wallet, token->kind);
    ALLOT_ASSERT(displaced);
    record(call, call->actor, displaced, "displaced");
    take_out(wallet, displaced);
    return true;
}

bool token_create_apply(struct call *call, const void *body)
{
    const struct token_create *create = body;
    struct state *state = call->state;
    int64_t now_ms = state->cluster.now_ms;
    struct wallet wallet = wallet_read(state, call->actor, now_ms, &state->scratch);
    wallet.last_id++;
    struct token token = {.id = wallet.last_id,
                          .kind = create->kind,
                          .name = create->name,
                          .digest = create->digest,
                          .nonce = call->actor->nonce,
                          .created_ms = now_ms,
                          .read_only = create->read_only,
                          .family = wallet.last_id};
    if (token.kind == TOKEN_BEARER) {
        token.expires_ms = now_ms + (create->for_ms ? create->for_ms : TOKEN_DEFAULT_MS);
    } else if (token.kind == TOKEN_LINK) {
        token.expires_ms = now_ms + LINK_MS;
        token.session_ms = create->for_ms ? create->for_ms : SESSION_DEFAULT_MS;
    } else if (!descend(&wallet, create->from, &token, call->error)) {
        return false;
    }
    if (!make_room(call, &wallet, &token))
        return false;
    wallet.tokens[wallet.n_tokens++] = token;
    wallet_store(state, call->actor, &wallet);
    record(call, call->actor, &token, "created");
    call->receipt->id = token.id;
    call->receipt->at_ms = token.expires_ms;
    return true;
}

bool token_revoke_check(const void *body, struct error *error)
{
    const struct token_revoke *revoke = body;
    if ((*revoke->name != 0) + (revoke->id != 0) + revoke->all != 1)
        return REFUSE(error, "choose the token by its name or by its id, or ask for all");
    return check_size("a token's name", revoke->name, NAME_BYTES_MAX, error) &&
           check_size("a user's name", revoke->user, NAME_BYTES_MAX, error);
}

bool token_revoke_apply(struct call *call, const void *body)
{
    const struct token_revoke *revoke = body;
    struct state *state = call->state;
    const struct identity *user =
        wallet_owner(state, call->actor, revoke->user, SENDER_ADMINISTRATOR, call->error);
    if (!user)
        return false;
    struct wallet wallet = wallet_read(state, user, state->cluster.now_ms, &state->scratch);
    const struct token *chosen =
        *revoke->name ? find_named(&wallet, revoke->name) : wallet_find(&wallet, revoke->id);
    if (!chosen && !revoke->all)
        return FAIL(call->error, ERROR_NOT_FOUND,
                    "%s has no token \"%s\": `allot token list` shows those that are in force",
                    user->name, *revoke->name ? revoke->name : show_decimal(revoke->id, 1).text);
    int64_t family = chosen ? chosen->family : 0;
    size_t kept = 0;
    for (size_t i = 0; i < wallet.n_tokens; i++) {
        if (revoke->all || wallet.tokens[i].family == family)
            record(call, user, &wallet.tokens[i], "revoked");
        else
            wallet.tokens[kept++] = wallet.tokens[i];
    }
    if (kept == wallet.n_tokens) {
        call->receipt->note = arena_printf(&state->scratch, "%s has no tokens", user->name);
        return true;
    }
    wallet.n_tokens = kept;
    wallet_store(state, user, &wallet);
    return true;
}
