/* One member of a Raft group, on a data directory and TLS channels. It replicates opaque entries
 * and checkpoints the records that they produce. A disk error or a fatal error in libraft ends the
 * process. */
#ifndef ALLOT_RAFT_REPLICA_H
#define ALLOT_RAFT_REPLICA_H

#include "raft/types.h"
#include "wire/channel.h"

struct consensus;
struct replica;
struct store;

/* Refuses a directory that is in use, belongs to another, or has a newer format. Any hook may run
 * before it returns. */
struct replica *replica_open(uv_loop_t *loop, struct network *network,
                             const struct replica_options *options,
                             const struct replica_hooks *hooks, void *context, struct error *error);

/* A leader hands over as it goes. No hook runs afterwards. Run the loop to finish. */
void replica_close(struct replica *replica);

/* Takes over an accepted PROTOCOL_RAFT channel. */
void replica_accept(struct replica *replica, struct channel *channel);

/* Copies the entry into the log and returns its index, or 0 if this replica is not serving. It is
 * applied only once a majority has it on disk. The caller bounds how many are on their way. */
int64_t replica_propose(struct replica *replica, struct bytes entry);

/* For the `apply` hook to call often while an entry takes long, and then flush the network: it
 * keeps the others from taking this replica for gone. */
void replica_reassure(struct replica *replica);

/* For steering the membership, and asking after the others. */
struct consensus *replica_consensus(const struct replica *replica);
struct store *replica_store(const struct replica *replica);

struct replica_status replica_status(const struct replica *replica);

/* The current membership, valid until the current libuv callback ends. */
const struct replica_member *replica_members(struct replica *replica, size_t *count);

#endif
