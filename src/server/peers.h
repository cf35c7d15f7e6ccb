/* The links to the other replicas: wire/peer.h. */
#ifndef ALLOT_SERVER_PEERS_H
#define ALLOT_SERVER_PEERS_H

#include "server/server.h"
#include "wire/peer.h"

struct peer {
    struct server *server;
    const struct replica_config *config;
    struct channel *out; /* That this replica dialled. */
    bool out_is_open;
    struct channel *in;
    struct caller *callers; /* Those whose requests arrive on `in`, by its number for them. */
    struct peer_status status;
    int64_t heard_ms;     /* When that came; 0 for never. */
    int64_t probed_index; /* It waits to hear when this has been applied here. */
};

struct peers {
    struct server *server;
    struct peer all[REPLICAS_MAX];
    size_t count;
    struct buffer encoded;
};

struct peers *peers_open(struct server *server);
void peers_close(struct peers *peers);

void peers_accept(struct peers *peers, struct channel *channel);

/* Dials the links that are down, and sends this replica's status on the others. */
void peers_pulse(struct peers *peers);

/* An entry has been applied here. */
void peers_applied(struct peers *peers, int64_t index);

/* NULL for this replica's own id, or one that the configuration lacks. */
struct peer *peers_find(struct peers *peers, int64_t id);
const char *peers_name(struct peers *peers, int64_t id);

void peer_dial(struct peer *peer);

/* `link` is the peer's `in` or `out`. */
void peer_send(struct peer *peer, struct channel *link, const struct peer_message *message);

struct peer_status peers_own_status(const struct server *server);

#endif
