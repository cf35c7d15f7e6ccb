#include "wire/peer.h"

static const struct field peer_status_fields[] = {
    FIELD(1, peer_status, wall_ms),
    FIELD(2, peer_status, role),
    FIELD(3, peer_status, applied_index),
    FIELD(4, peer_status, checkpoint_index),
    FIELD(5, peer_status, transfers),
    FIELD(6, peer_status, state_hash),
    LIST(7, peer_status, marks, .schema = &hash_mark_schema),
    FIELD(8, peer_status, upkeep, .schema = &upkeep_status_schema),
    FIELD(9, peer_status, outvoted_index),
    FIELD(10, peer_status, http),
};
SCHEMA(peer_status);

static const struct field peer_message_fields[] = {
    FIELD(1, peer_message, kind),
    FIELD(2, peer_message, caller),
    FIELD(3, peer_message, principal),
    FIELD(4, peer_message, frame),
    FIELD(5, peer_message, index),
    FIELD(6, peer_message, status, .schema = &peer_status_schema),
};
SCHEMA(peer_message);
