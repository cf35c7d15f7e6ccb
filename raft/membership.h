/* The members of the group, as a checkpoint and an ENTRY_MEMBERSHIP store them. */
#ifndef ALLOT_RAFT_MEMBERSHIP_H
#define ALLOT_RAFT_MEMBERSHIP_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "raft/types.h"

enum { ENTRY_MEMBERSHIP = 3 }; /* A disk_entry's type. */

struct membership {
    struct replica_member *members; /* None, on a disk that has yet to join. */
    size_t n_members;
    int64_t own_disk; /* In a checkpoint, the mark of the disk that it is on. */
    bool is_too_late; /* That disk is a founder's, and the cluster was founded without it. */
};

void membership_encode(const struct membership *membership, struct buffer *out);
bool membership_decode(struct bytes stored, struct membership *membership, struct arena *arena,
                       struct error *error);

/* Whether it can be decoded, and has members. */
bool membership_is_valid(struct bytes stored);

/* Of the options' members, which must include their own id. */
bool membership_check_first(const struct replica_options *options, struct error *error);

/* NULL if it is not a member. */
const struct replica_member *membership_find(const struct membership *membership, int64_t id);
bool membership_has_voter(const struct membership *membership, int64_t id);
size_t membership_count_voters(const struct membership *membership);

struct replica_member member_copy(const struct replica_member *member, struct arena *arena);

#endif
