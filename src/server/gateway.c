#include "server/gateway.h"

#include <string.h>

#include <openssl/crypto.h>

#include "base/system.h"
#include "core/identity.h"
#include "http/endpoint.h"
#include "server/mesh.h"
#include "server/roster.h"

enum { READY_LAG_MAX = 1000 }; /* Entries behind the leader. */

int64_t gateway_now_ms(const struct server *server)
{
    return max_i64(server->machine.state.cluster.now_ms, wall_ms());
}

static void identify(void *context, const struct token_claim *claim, struct bearer *bearer)
{
    struct server *server = context;
    const struct state *state = &server->machine.state;
    const struct identity *user = identity_find(state, IDENTITY_USER, claim->user);
    struct arena arena = {0};
    struct wallet wallet =
        user ? wallet_read(state, user, gateway_now_ms(server), &arena) : (struct wallet){0};
    const struct token *token = wallet_find(&wallet, claim->id);
    *bearer = (struct bearer){.standing =
                                  claim->id > wallet.last_id ? TOKEN_IS_UNHEARD_OF : TOKEN_IS_BAD};
    if (token && CRYPTO_memcmp(&token->digest, &claim->digest, DIGEST_BYTES) == 0) {
        struct principal principal = {IDENTITY_USER, .nonce = token->nonce,
                                      .secret = server->host.secret_id};
        memcpy(principal.name, claim->user, sizeof principal.name);
        *bearer = (struct bearer){TOKEN_IS_GOOD,     credential_derive(&server->secret, &principal),
                                  token->id,         token->kind,
                                  token->expires_ms, token->read_only};
    }
    arena_close(&arena);
}

const char *gateway_trouble(const struct server *server)
{
    const struct peer *leader = mesh_find(server->mesh, server->status.leader);
    if (server->ready)
        return NULL;
    if (!server->status.leader)
        return "it has no leader";
    if (server->status.leader == server->self->id)
        return "it is taking over as the leader";
    if (!leader || !mesh_is_up(leader) || !leader->out_is_open)
        return "it cannot reach the leader";
    if (!state_is_founded(&server->machine.state) ||
        leader->status.applied_index - mesh_own_status(server).applied_index > READY_LAG_MAX)
        return "it is catching up";
    return NULL;
}

static void describe(void *context, struct site *site, struct arena *arena)
{
    struct server *server = context;
    struct roster_line lines[REPLICAS_MAX];
    size_t count = roster_list(server, lines);
    struct replica_link *links = ARENA_NEW(arena, struct replica_link, count);
    const char *trouble = gateway_trouble(server);
    *site = (struct site){arena_copy_text(arena, mesh_name(server->mesh, server->status.leader)),
                          !trouble, trouble, gateway_now_ms(server), .replicas = links};
    for (size_t i = 0; i < count; i++)
        if (lines[i].status.http && url_is_origin(lines[i].status.http))
            links[site->n_replicas++] =
                (struct replica_link){arena_copy_text(arena, lines[i].member.name),
                                      arena_copy_text(arena, lines[i].status.http)};
}

static void read_events(void *context, struct event_cursor from, struct event_batch *batch,
                        struct arena *arena)
{
    struct server *server = context;
    feed_read(&server->gateway.feed, &server->machine.state, mesh_own_status(server).applied_index,
              from, batch, arena);
}

static void write_metrics(void *context, struct buffer *out)
{
    struct server *server = context;
    metrics_write(&server->gateway.metrics, server, out);
}

bool gateway_open(struct server *server, struct error *error)
{
    return http_open(&server->gateway.http, server->loop, server->config,
                     (struct http_host){identify, describe, read_events, write_metrics, server},
                     error);
}

void gateway_close(struct gateway *gateway)
{
    http_close(gateway->http);
    gateway->http = NULL;
    metrics_close(&gateway->metrics);
    feed_close(&gateway->feed);
}

void gateway_applied(struct server *server, int64_t index)
{
    struct gateway *gateway = &server->gateway;
    int64_t before = gateway->feed.count;
    feed_add(&gateway->feed, &server->machine.state, index);
    if (gateway->feed.count != before)
        http_notify(gateway->http);
}
