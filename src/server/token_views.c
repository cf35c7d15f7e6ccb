/* The query about a user's tokens. */
#include "server/queries.h"

#include "wire/tokens.h"

bool answer_tokens(struct asking *asking, const void *query, void *view)
{
    const struct identity *user =
        wallet_owner(asking->state, asking->user, ((const struct tokens_query *)query)->user,
                     SENDER_AUDITOR, asking->error);
    if (!user)
        return false;
    int64_t now_ms = asking->outlook.now_ms;
    struct wallet wallet = wallet_read(asking->state, user, now_ms, asking->arena);
    struct token_view *rows = ARENA_NEW(asking->arena, struct token_view, wallet.n_tokens);
    size_t count = 0;
    for (const struct token *token = wallet.tokens; token < wallet.tokens + wallet.n_tokens;
         token++)
        if (token->kind != TOKEN_STANDBY)
            rows[count++] = (struct token_view){
                token->id,        user->name,        token->kind,      token->name,
                token->read_only, token->created_ms, token->expires_ms};
    *(struct tokens_view *)view = (struct tokens_view){rows, count, now_ms};
    return true;
}
