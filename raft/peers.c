#include "raft/peers.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "raft/consensus.h"
#include "raft/membership.h"
#include "wire/redialer.h"

enum {
    CONGESTED_BYTES = 16 << 20,
    BACKLOG_BYTES_MAX = 64 << 20,
    STRANGERS_MAX = 2 * REPLICAS_MAX, /* Further ones are turned away. */
};

struct peer {
    struct peers *peers;
    int64_t id;
    char *name, *address;
    struct redialer *out; /* NULL for a stranger. */
    struct channel *in;
    bool is_reported;
};

struct peers {
    struct network *network;
    struct credential credential;
    const struct peers_hooks *hooks;
    void *context;
    VECTOR(struct peer *) all;
};

static struct peer *find(const struct peers *peers, int64_t id)
{
    for (size_t i = 0; i < peers->all.count; i++)
        if (peers->all.items[i]->id == id)
            return peers->all.items[i];
    return NULL;
}

static struct peer *add_peer(struct peers *peers, int64_t id, const char *name)
{
    struct peer *peer = must_alloc(sizeof *peer);
    *peer = (struct peer){peers, id, .name = must_copy_text(name)};
    VECTOR_PUSH(&peers->all, peer);
    return peer;
}

static void on_frame(void *context, struct channel *channel, struct bytes frame)
{
    struct peer *peer = context;
    struct error error;
    /* A handshake is not enough, since the other end may hang up on every one. */
    if (peer->is_reported && redialer_channel(peer->out)) {
        log_info("reached replica %s", peer->name);
        peer->is_reported = false;
    }
    if (peer->peers->hooks->received(peer->peers->context, peer->id, frame, &error))
        return;
    log_warning("hanging up on replica %s: %s", peer->name, error.message);
    if (channel != peer->in) {
        redialer_hang_up(peer->out);
        return;
    }
    channel_close(channel);
    peer->in = NULL;
}

static void on_out_opened(void *context, struct channel *channel)
{
    (void)channel;
    struct peer *peer = context;
    peer->peers->hooks->connected(peer->peers->context, peer->id);
}

static void on_out_closed(void *context, struct channel *channel, const struct error *why)
{
    (void)channel;
    struct peer *peer = context;
    if (!peer->is_reported)
        log_warning("cannot reach replica %s: %s", peer->name, why->message);
    peer->is_reported = true;
}

static void on_in_closed(void *context, struct channel *channel, const struct error *why)
{
    (void)channel, (void)why;
    struct peer *peer = context;
    peer->in = NULL;
    peer->peers->hooks->disconnected(peer->peers->context, peer->id);
}

void peers_accept(struct peers *peers, struct channel *channel)
{
    static const struct channel_hooks hooks = {.frame = on_frame, .closed = on_in_closed};
    const struct principal *principal = channel_principal(channel);
    struct peer *peer = find(peers, principal->nonce);
    if (principal->kind != IDENTITY_REPLICA ||
        principal->nonce == peers->credential.principal.nonce ||
        (!peer && peers->all.count >= CONTACTS_MAX + STRANGERS_MAX)) {
        channel_close(channel);
        return;
    }
    if (!peer)
        peer = add_peer(peers, principal->nonce, principal->name);
    channel_close(peer->in);
    peer->in = channel;
    channel_adopt(channel, &hooks, peer, PACKET_BYTES_MAX);
    if (peer->out)
        redialer_hurry(peer->out);
}

static struct channel *way_to(const struct peers *peers, int64_t id)
{
    const struct peer *peer = find(peers, id);
    return !peer ? NULL : redialer_channel(peer->out) ? redialer_channel(peer->out) : peer->in;
}

void peers_send(struct peers *peers, int64_t to, struct bytes packet)
{
    struct channel *channel = way_to(peers, to);
    if (channel && channel_backlog(channel) < BACKLOG_BYTES_MAX)
        channel_send(channel, packet);
}

bool peers_have_room(struct peers *peers, int64_t to)
{
    const struct channel *channel = way_to(peers, to);
    return channel && channel_backlog(channel) < CONGESTED_BYTES;
}

static void keep_dialled(struct peers *peers, const struct replica_member *member,
                         int64_t timeout_ms)
{
    static const struct channel_hooks hooks = {
        .opened = on_out_opened, .frame = on_frame, .closed = on_out_closed};
    struct peer *peer = find(peers, member->id);
    if (!peer)
        peer = add_peer(peers, member->id, member->name);
    if (peer->out && strcmp(peer->address, member->address) != 0) {
        redialer_close(peer->out);
        peer->out = NULL;
    }
    if (!peer->out) {
        replace_text(&peer->address, member->address);
        peer->out = redialer_open(peers->network,
                                  &(struct redialer_options){member->address, &peers->credential,
                                                             PROTOCOL_RAFT, PACKET_BYTES_MAX,
                                                             &hooks, peer});
    }
    redialer_set_patience(peer->out, UNANSWERED_TIMEOUTS * timeout_ms,
                          peers->hooks->round_trip_ms(peers->context, peer->id));
}

void peers_update(struct peers *peers, const struct replica_member *members, size_t count,
                  int64_t election_timeout_ms)
{
    const struct membership listed = {(struct replica_member *)members, .n_members = count};
    for (size_t i = peers->all.count; i-- > 0;) {
        struct peer *peer = peers->all.items[i];
        if (membership_find(&listed, peer->id))
            continue;
        redialer_close(peer->out);
        peer->out = NULL;
        if (peer->in)
            continue;
        free(peer->name);
        free(peer->address);
        free(peer);
        peers->all.items[i] = peers->all.items[--peers->all.count];
    }
    for (size_t i = 0; i < count; i++)
        if (members[i].id != peers->credential.principal.nonce)
            keep_dialled(peers, &members[i], election_timeout_ms);
}

struct peers *peers_open(struct network *network, const struct credential *credential,
                         const struct peers_hooks *hooks, void *context)
{
    struct peers *peers = must_alloc(sizeof *peers);
    *peers = (struct peers){network, *credential, hooks, .context = context};
    return peers;
}

void peers_close(struct peers *peers)
{
    if (!peers)
        return;
    network_flush(peers->network);
    for (size_t i = 0; i < peers->all.count; i++) {
        channel_close(peers->all.items[i]->in);
        peers->all.items[i]->in = NULL;
    }
    peers_update(peers, NULL, 0, 0);
    explicit_bzero(&peers->credential, sizeof peers->credential);
    free(peers->all.items);
    free(peers);
}
