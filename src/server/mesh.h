/* The links to the other members, whoever they are now: wire/peer.h. */
#ifndef ALLOT_SERVER_MESH_H
#define ALLOT_SERVER_MESH_H

#include "server/server.h"
#include "wire/peer.h"

struct peer {
    struct server *server;
    struct replica_member *config;
    struct arena config_arena;
    struct redialer *redialer;
    struct channel *out; /* That this replica dialled; NULL unless it is open. */
    bool out_is_open;
    struct channel *in;
    struct caller *callers; /* Those whose requests arrive on `in`, by its number for them. */
    struct peer_status status;
    struct arena status_arena;
    int64_t heard_ms;     /* When that came; 0 for never. */
    int64_t probed_index; /* It waits to hear when this has been applied here. */
    /* Forwarded requests, as server/callers.c weighs them: on `out`, and then on `in`. */
    int64_t sent, acknowledged, taken, taken_told;
};

struct mesh {
    struct server *server;
    struct peer *all[REPLICAS_MAX];
    size_t count;
    struct buffer encoded;
};

struct mesh *mesh_open(struct server *server);
void mesh_close(struct mesh *mesh);

/* The membership may have changed. Frees the peers that have gone. */
void mesh_follow(struct mesh *mesh);

void mesh_accept(struct mesh *mesh, struct channel *channel);

/* Sends this replica's status on every link. */
void mesh_pulse(struct mesh *mesh);

/* An entry has been applied here. */
void mesh_applied(struct mesh *mesh, int64_t index);

/* NULL for this replica's own id, or one that is not a member. */
struct peer *mesh_find(struct mesh *mesh, int64_t id);
const char *mesh_name(struct mesh *mesh, int64_t id);

/* Now, if the link is down. */
void mesh_dial(struct peer *peer);

/* `link` is the peer's `in` or `out`. */
void mesh_send(struct peer *peer, struct channel *link, const struct peer_message *message);

bool mesh_is_up(const struct peer *peer);
struct peer_status mesh_own_status(const struct server *server);

#endif
