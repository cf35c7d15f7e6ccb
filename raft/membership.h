/* The members of the group: as callers name them, as libraft holds them, and as a checkpoint stores
 * them. To libraft a member's address is NAME=HOST:PORT@SITE, so the log replicates all three. */
#ifndef ALLOT_RAFT_MEMBERSHIP_H
#define ALLOT_RAFT_MEMBERSHIP_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "raft/libraft.h"
#include "raft/types.h"

struct roster {
    struct replica_member members[REPLICAS_MAX];
    const char *spelled[REPLICAS_MAX];
    size_t count;
    struct arena arena;
};

/* Makes the roster match, and returns whether that changed it. */
bool roster_update(struct roster *roster, const struct raft_configuration *configuration);

/* The stored form of a new cluster's members, all voters, which must include the options' own id.
 */
bool membership_first(const struct replica_options *options, struct buffer *out,
                      struct error *error);

void membership_encode(const struct raft_snapshot *snapshot, struct buffer *out);
bool membership_is_valid(struct bytes stored);

/* Fills in the snapshot's configuration and its index. */
bool membership_decode(struct bytes stored, struct raft_snapshot *snapshot, struct error *error);

#endif
