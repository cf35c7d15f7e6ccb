/* What replica.h and consensus.h have in common. */
#ifndef ALLOT_RAFT_TYPES_H
#define ALLOT_RAFT_TYPES_H

#include "base/digest.h"
#include "storage/records.h"

enum { REPLICAS_MAX = 9, ENTRY_BYTES_MAX = 8 << 20 };

struct replica_member {
    int64_t id; /* Above 0, and never used again. */
    const char *name, *address, *site;
};

struct replica_options {
    const char *directory;
    const char *cluster; /* A directory that another cluster or member made is refused. */
    int64_t id;
    const struct replica_member *members; /* The first membership; used on an empty directory. */
    size_t n_members;
    const struct digest *secret;
    /* Each of these has a default for 0. */
    int64_t election_timeout_ms;
    int64_t checkpoint_entries; /* Checkpoint after this many, or sooner if they are large. */
    int64_t trailing_entries; /* Keep up to this many before the checkpoint, for slow followers. */
};

enum replica_role { ROLE_FOLLOWER, ROLE_CANDIDATE, ROLE_LEADER };

struct replica_status {
    enum replica_role role;
    int64_t term;
    int64_t leader; /* Its id, or 0 when none is known. */
    bool serving;   /* The leader, with its election's barrier applied. */
    int64_t last_index, applied_index, checkpoint_index;
    int64_t transfers; /* Whole copies of the records received since the process started. */
};

/* No hook may call replica_propose or replica_close. */
struct replica_hooks {
    /* Forget everything and load the records. Runs once inside replica_open, and after a transfer.
     */
    void (*restore)(void *context, struct records *records);
    /* A committed entry, borrowed for the call. Indexes rise, with gaps for Raft's own entries. */
    void (*apply)(void *context, int64_t index, struct bytes entry);
    /* The role, term, leader or `serving` changed. Runs before any entry is applied under the
     * change, so an index from replica_propose that is applied before the next call is the entry
     * proposed. */
    void (*changed)(void *context, const struct replica_status *status);
};

#endif
