#include "raft/peers.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "raft/consensus.h"

enum {
    /* How long a dial, or data once sent, may go unanswered: in election timeouts, and at least. */
    PATIENCE_TIMEOUTS = 3,
    DIAL_MS_MIN = 1000,
    UNANSWERED_MS_MIN = 1500,
    REDIAL_MS_MIN = 10,
    REDIAL_MS_MAX = 250,
    CONGESTED_BYTES = 16 << 20,
    BACKLOG_BYTES_MAX = 64 << 20,
    DIALLING_BACKLOG_BYTES_MAX = 4096,
};

struct peer {
    struct peers *peers;
    int64_t id;
    char *name, *address;
    struct channel *out, *in;
    bool is_open, is_reported;
    int64_t failures; /* Since it last dialled us. */
    uv_timer_t redial;
};

struct peers {
    uv_loop_t *loop;
    struct network *network;
    struct credential credential;
    int64_t dial_ms, unanswered_ms;
    const struct peers_hooks *hooks;
    void *context;
    struct peer *all[REPLICAS_MAX];
    size_t count;
};

static void dial(struct peer *peer);

static void on_redial(uv_timer_t *timer)
{
    dial(timer->data);
}

static void on_out_opened(void *context, struct channel *channel)
{
    (void)channel;
    struct peer *peer = context;
    if (peer->is_reported)
        log_info("reached replica %s", peer->name);
    peer->is_open = true;
    peer->is_reported = false;
}

static void on_out_frame(void *context, struct channel *channel, struct bytes frame)
{
    (void)context, (void)channel, (void)frame;
}

static void on_out_closed(void *context, struct channel *channel, const struct error *why)
{
    (void)channel;
    struct peer *peer = context;
    if (!peer->is_reported)
        log_warning("cannot reach replica %s: %s", peer->name, why->message);
    peer->is_reported = true;
    peer->out = NULL;
    peer->is_open = false;
    int64_t pause_ms = min_i64(++peer->failures * REDIAL_MS_MIN, REDIAL_MS_MAX);
    uv_timer_start(&peer->redial, on_redial, (uint64_t)pause_ms, 0);
}

static void dial(struct peer *peer)
{
    static const struct channel_hooks hooks = {
        .opened = on_out_opened, .frame = on_out_frame, .closed = on_out_closed};
    struct peers *peers = peer->peers;
    uv_timer_stop(&peer->redial);
    peer->out = channel_dial(peers->network, peer->address, &peers->credential, PROTOCOL_RAFT,
                             peers->dial_ms);
    channel_adopt(peer->out, &hooks, peer, 0);
    channel_limit_unanswered(peer->out, peers->unanswered_ms);
}

static struct peer *find(const struct peers *peers, int64_t id)
{
    for (size_t i = 0; i < peers->count; i++)
        if (peers->all[i]->id == id)
            return peers->all[i];
    return NULL;
}

static void on_in_frame(void *context, struct channel *channel, struct bytes frame)
{
    struct peer *peer = context;
    struct error error;
    if (peer->peers->hooks->received(peer->peers->context, peer->id, frame, &error))
        return;
    log_warning("hanging up on replica %s: %s", peer->name, error.message);
    channel_close(channel);
    peer->in = NULL;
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
    static const struct channel_hooks hooks = {.frame = on_in_frame, .closed = on_in_closed};
    const struct principal *principal = channel_principal(channel);
    struct peer *peer = principal->kind == IDENTITY_REPLICA ? find(peers, principal->nonce) : NULL;
    if (!peer) {
        channel_close(channel);
        return;
    }
    channel_close(peer->in);
    peer->in = channel;
    channel_adopt(channel, &hooks, peer, PACKET_BYTES_MAX);
    /* It is evidently back. */
    peer->failures = 0;
    if (!peer->out)
        dial(peer);
}

void peers_send(struct peers *peers, int64_t to, struct bytes packet)
{
    struct peer *peer = find(peers, to);
    if (peer && peer->out &&
        channel_backlog(peer->out) <
            (peer->is_open ? BACKLOG_BYTES_MAX : DIALLING_BACKLOG_BYTES_MAX))
        channel_send(peer->out, packet);
}

bool peers_have_room(struct peers *peers, int64_t to)
{
    const struct peer *peer = find(peers, to);
    return peer && peer->is_open && channel_backlog(peer->out) < CONGESTED_BYTES;
}

static void add_peer(struct peers *peers, const struct replica_member *member)
{
    struct peer *peer = must_alloc(sizeof *peer);
    peer->peers = peers;
    peer->id = member->id;
    peer->name = must_copy_text(member->name);
    peer->address = must_copy_text(member->address);
    uv_timer_init(peers->loop, &peer->redial);
    peer->redial.data = peer;
    ALLOT_ASSERT(peers->count < REPLICAS_MAX);
    peers->all[peers->count++] = peer;
    dial(peer);
}

static void free_peer(uv_handle_t *redial)
{
    struct peer *peer = redial->data;
    free(peer->name);
    free(peer->address);
    free(peer);
}

static bool is_listed(const struct peer *peer, const struct replica_member *members, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (members[i].id == peer->id && strcmp(members[i].address, peer->address) == 0)
            return true;
    return false;
}

void peers_update(struct peers *peers, const struct replica_member *members, size_t count)
{
    for (size_t i = peers->count; i-- > 0;) {
        struct peer *peer = peers->all[i];
        if (is_listed(peer, members, count))
            continue;
        channel_close(peer->in);
        channel_close(peer->out);
        uv_close((uv_handle_t *)&peer->redial, free_peer);
        peers->all[i] = peers->all[--peers->count];
    }
    for (size_t i = 0; i < count; i++)
        if (members[i].id != peers->credential.principal.nonce && !find(peers, members[i].id))
            add_peer(peers, &members[i]);
}

struct peers *peers_open(uv_loop_t *loop, struct network *network,
                         const struct credential *credential, int64_t election_timeout_ms,
                         const struct peers_hooks *hooks, void *context)
{
    struct peers *peers = must_alloc(sizeof *peers);
    *peers = (struct peers){
        .loop = loop,
        .network = network,
        .credential = *credential,
        .dial_ms = max_i64(DIAL_MS_MIN, PATIENCE_TIMEOUTS * election_timeout_ms),
        .unanswered_ms = max_i64(UNANSWERED_MS_MIN, PATIENCE_TIMEOUTS * election_timeout_ms),
        .hooks = hooks,
        .context = context,
    };
    return peers;
}

void peers_close(struct peers *peers)
{
    if (!peers)
        return;
    peers_update(peers, NULL, 0);
    explicit_bzero(&peers->credential, sizeof peers->credential);
    free(peers);
}
