/* What replicas say to each other apart from Raft, under PROTOCOL_PEER. Each dials every other, and
 * sends its status and its callers' requests on that link; the answers come back on the same one.
 */
#ifndef ALLOT_WIRE_PEER_H
#define ALLOT_WIRE_PEER_H

#include "wire/upkeep.h"
#include "wire/vitals.h"

enum peer_kind {
    PEER_STATUS = 1,      /* `status` */
    PEER_PROBE = 2,       /* Send your status as soon as you have applied `index`. */
    PEER_FORWARD = 3,     /* A `frame` from `caller`, who proved to be `principal`. */
    PEER_DELIVER = 4,     /* A `frame` for `caller`. */
    PEER_HANG_UP = 5,     /* `caller` has gone, or must go. */
    PEER_RETIRED = 6,     /* You have been removed from the cluster. */
    PEER_TAKEN = 7,       /* How much has been taken of what was forwarded on this link: `index`. */
    PEER_FOR_OTHERS = 16, /* This and later kinds go to server_take_peer_message. */
    PEER_SECRET = 17,     /* From the leader: a new secret in `frame`, with its id in `index`. */
};

struct peer_status {
    int64_t wall_ms;
    int64_t role; /* An enum replica_role. */
    int64_t applied_index, checkpoint_index, transfers;
    int64_t state_hash; /* At `applied_index`; 0 if it is not yet known. */
    const struct hash_mark *marks;
    size_t n_marks;
    struct upkeep_status upkeep;
    int64_t outvoted_index; /* In its last words, if its state hash differs from the majority's. */
    const char *http;       /* Its URL, or "". */
};

struct peer_message {
    int64_t kind;
    int64_t caller;        /* Numbered by the replica that dialled. */
    const char *principal; /* Only with a caller's first frame. */
    struct bytes frame;
    int64_t index;
    struct peer_status status;
};

extern const struct schema peer_status_schema, peer_message_schema;

#endif
