#include "server/mesh.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/system.h"
#include "raft/consensus.h"
#include "raft/membership.h"
#include "raft/peers.h"
#include "server/callers.h"
#include "server/roster.h"
#include "server/tenure.h"
#include "wire/codec.h"
#include "wire/redialer.h"

enum {
    DOWN_AFTER_MS = 1500,
    STATUS_BACKLOG_MAX = 1 << 20,
    /* libuv reads 32 times in a row, and a turn of the loop must not be all forwarded requests. */
    REQUESTS_READ_BYTES = 16 * 1024,
    PEER_FRAME_BYTES_MAX = REPLY_BYTES_MAX + 4096,
};

struct mesh *mesh_open(struct server *server)
{
    struct mesh *mesh = must_alloc(sizeof *mesh);
    mesh->server = server;
    return mesh;
}

struct peer *mesh_find(struct mesh *mesh, int64_t id)
{
    for (size_t i = 0; i < mesh->count; i++)
        if (mesh->all[i]->config->id == id)
            return mesh->all[i];
    return NULL;
}

const char *mesh_name(struct mesh *mesh, int64_t id)
{
    const struct peer *peer = mesh_find(mesh, id);
    return peer ? peer->config->name : id == mesh->server->self->id ? mesh->server->self->name : "";
}

void mesh_send(struct peer *peer, struct channel *link, const struct peer_message *message)
{
    struct buffer *encoded = &peer->server->mesh->encoded;
    encoded->size = 0;
    codec_encode(encoded, &peer_message_schema, message);
    channel_send(link, buffer_bytes(encoded));
}

struct peer_status mesh_own_status(const struct server *server)
{
    struct replica_status status = replica_status(server->replica);
    struct peer_status own = {.role = status.role,
                              .applied_index = max_i64(status.applied_index, server->machine.index),
                              .checkpoint_index = status.checkpoint_index,
                              .transfers = status.transfers};
    server_add_status(server, &own);
    return own;
}

bool mesh_is_up(const struct peer *peer)
{
    return peer->in && peer->heard_ms && monotonic_ms() - peer->heard_ms < DOWN_AFTER_MS;
}

static void send_status(struct peer *peer)
{
    if (peer->out_is_open && channel_backlog(peer->out) < STATUS_BACKLOG_MAX)
        mesh_send(peer, peer->out,
                  &(struct peer_message){PEER_STATUS, .status = mesh_own_status(peer->server)});
}

static void answer_probe(struct peer *peer, int64_t applied_index)
{
    if (peer->probed_index && applied_index >= peer->probed_index) {
        peer->probed_index = 0;
        send_status(peer);
    }
}

void mesh_applied(struct mesh *mesh, int64_t index)
{
    for (size_t i = 0; i < mesh->count; i++)
        answer_probe(mesh->all[i], index);
}

static void on_opened(void *context, struct channel *channel)
{
    struct peer *peer = context;
    peer->out = channel;
    peer->out_is_open = true;
    send_status(peer);
    callers_reroute(peer->server->callers);
}

static void link_ended(struct peer *peer, const struct channel *link)
{
    if (link == peer->out) {
        peer->out = NULL;
        peer->out_is_open = false;
        callers_link_lost(peer->server->callers, peer);
    } else if (link == peer->in) {
        peer->in = NULL;
        callers_drop_remote(peer);
    }
}

static void hang_up(struct peer *peer, struct channel *link)
{
    bool is_out = link == peer->out;
    if (!link)
        return;
    link_ended(peer, link);
    if (is_out)
        redialer_hang_up(peer->redialer);
    else
        channel_close(link);
}

static void on_closed(void *context, struct channel *channel, const struct error *why)
{
    (void)why;
    link_ended(context, channel);
}

/* Decodes the frame again, into memory that lasts until the next status. */
static void keep_status(struct peer *peer, struct bytes frame)
{
    struct peer_message message;
    struct error error;
    arena_reset(&peer->status_arena);
    frame.data = arena_copy(&peer->status_arena, frame.data, frame.size);
    ALLOT_ASSERT(codec_decode(frame, &peer_message_schema, CODEC_LENIENT, &message,
                              &peer->status_arena, &error));
    peer->status = message.status;
    peer->heard_ms = monotonic_ms();
}

static void on_frame(void *context, struct channel *channel, struct bytes frame)
{
    struct peer *peer = context;
    struct server *server = peer->server;
    struct peer_message message;
    struct error error;
    arena_reset(&server->scratch);
    if (!codec_decode(frame, &peer_message_schema, CODEC_LENIENT, &message, &server->scratch,
                      &error)) {
        log_warning("%s sent a malformed frame: %s", peer->config->name, error.message);
        hang_up(peer, channel);
    } else if (message.kind == PEER_STATUS) {
        keep_status(peer, frame);
        if (!peer->config->is_learner)
            clock_hear(&server->clock, peer->config->id, message.status.wall_ms, peer->heard_ms);
        roster_review(server->roster);
    } else if (message.kind == PEER_PROBE) {
        peer->probed_index = message.index;
        answer_probe(peer, mesh_own_status(server).applied_index);
    } else if (message.kind == PEER_RETIRED) {
        tenure_end(server, peer->config->name);
    } else if (message.kind >= PEER_FOR_OTHERS) {
        server_take_peer_message(server, peer, &message);
    } else if (channel == peer->in) {
        callers_take_remote(server->callers, peer, &message);
    } else {
        callers_deliver(server->callers, peer, &message);
    }
}

static const struct channel_hooks hooks = {
    .opened = on_opened, .frame = on_frame, .closed = on_closed};

void mesh_dial(struct peer *peer)
{
    redialer_hurry(peer->redialer);
}

static void add_peer(struct mesh *mesh, const struct replica_member *member)
{
    struct server *server = mesh->server;
    struct principal self = {.kind = IDENTITY_REPLICA, .nonce = server->self->id};
    memcpy(self.name, server->self->name, strnlen(server->self->name, NAME_BYTES_MAX));
    struct credential credential = credential_derive(&server->secret, &self);
    struct peer *peer = must_alloc(sizeof *peer);
    peer->server = server;
    peer->config = ARENA_NEW(&peer->config_arena, struct replica_member, 1);
    *peer->config = member_copy(member, &peer->config_arena);
    peer->redialer = redialer_open(
        server->network, &(struct redialer_options){member->address, &credential, PROTOCOL_PEER,
                                                    PEER_FRAME_BYTES_MAX, &hooks, peer});
    mesh->all[mesh->count++] = peer;
}

static void free_peer(struct peer *peer)
{
    channel_close(peer->in);
    redialer_close(peer->redialer);
    arena_close(&peer->status_arena);
    arena_close(&peer->config_arena);
    free(peer);
}

void mesh_close(struct mesh *mesh)
{
    for (size_t i = 0; i < mesh->count; i++)
        free_peer(mesh->all[i]);
    buffer_close(&mesh->encoded);
    free(mesh);
}

void mesh_follow(struct mesh *mesh)
{
    struct server *server = mesh->server;
    struct membership now = {0};
    now.members = (struct replica_member *)replica_members(server->replica, &now.n_members);
    for (size_t i = mesh->count; i-- > 0;) {
        struct peer *peer = mesh->all[i];
        const struct replica_member *member = membership_find(&now, peer->config->id);
        if (member && strcmp(member->address, peer->config->address) == 0) {
            peer->config->is_learner = member->is_learner;
            continue;
        }
        hang_up(peer, peer->in);
        hang_up(peer, peer->out);
        free_peer(peer);
        mesh->all[i] = mesh->all[--mesh->count];
    }
    for (size_t i = 0; i < now.n_members; i++)
        if (now.members[i].id != server->self->id && !mesh_find(mesh, now.members[i].id))
            add_peer(mesh, &now.members[i]);
    server->clock.replicas = membership_count_voters(&now);
}

/* One that is merely new to this replica will try again. */
static void turn_away(struct mesh *mesh, struct channel *channel)
{
    if (!tenure_has_ended(mesh->server, channel_principal(channel)->nonce)) {
        channel_close(channel);
        return;
    }
    mesh->encoded.size = 0;
    codec_encode(&mesh->encoded, &peer_message_schema,
                 &(struct peer_message){.kind = PEER_RETIRED});
    channel_adopt(channel, &hooks, NULL, PEER_FRAME_BYTES_MAX);
    channel_send(channel, buffer_bytes(&mesh->encoded));
    channel_finish(channel);
}

static int64_t unanswered_ms(const struct server *server)
{
    return max_i64(UNANSWERED_TIMEOUTS * replica_status(server->replica).election_timeout_ms,
                   UNANSWERED_MS_MIN);
}

void mesh_accept(struct mesh *mesh, struct channel *channel)
{
    struct peer *peer = mesh_find(mesh, channel_principal(channel)->nonce);
    if (!peer) {
        turn_away(mesh, channel);
        return;
    }
    hang_up(peer, peer->in);
    peer->in = channel;
    channel_adopt(channel, &hooks, peer, PEER_FRAME_BYTES_MAX);
    channel_limit_unanswered(channel, unanswered_ms(mesh->server));
    channel_limit_reads(channel, REQUESTS_READ_BYTES);
    mesh_dial(peer);
}

void mesh_pulse(struct mesh *mesh)
{
    const struct consensus *consensus = replica_consensus(mesh->server->replica);
    for (size_t i = 0; i < mesh->count; i++) {
        struct peer *peer = mesh->all[i];
        redialer_set_patience(peer->redialer, unanswered_ms(mesh->server),
                              consensus_round_trip_ms(consensus, peer->config->id));
        send_status(peer);
    }
}
