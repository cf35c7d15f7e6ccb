/* A replica's connections to the others. It sends on a channel that it dials and keeps dialled, and
 * receives on the one that the other dials. */
#ifndef ALLOT_RAFT_PEERS_H
#define ALLOT_RAFT_PEERS_H

#include "raft/types.h"
#include "wire/channel.h"

struct peers;

struct peers_hooks {
    /* Returning false closes the connection. */
    bool (*received)(void *context, int64_t from, struct bytes packet, struct error *error);
    void (*disconnected)(void *context, int64_t member);
};

struct peers *peers_open(uv_loop_t *loop, struct network *network,
                         const struct credential *credential, int64_t election_timeout_ms,
                         const struct peers_hooks *hooks, void *context);

/* Run the loop afterwards. */
void peers_close(struct peers *peers);

/* Connects to members that are new, and drops those that are gone. Cheap when nothing changed. */
void peers_update(struct peers *peers, const struct replica_member *members, size_t count);

void peers_accept(struct peers *peers, struct channel *channel);

/* Drops the packet if the member is unreachable or far behind. */
void peers_send(struct peers *peers, int64_t to, struct bytes packet);
bool peers_have_room(struct peers *peers, int64_t to);

#endif
