/* What replicas say to each other under "allot-raft/1": one packet in each frame. */
#ifndef ALLOT_RAFT_PACKET_H
#define ALLOT_RAFT_PACKET_H

#include "base/arena.h"
#include "base/error.h"
#include "base/schema.h"
#include "storage/disk.h"

/* Each names the fields that it uses, besides `term`, `to` and the disks. */
enum packet_kind {
    PACKET_APPEND = 1, /* index and index_term (of the entry before), commit, entries */
    PACKET_APPENDED =
        2, /* index (the last held), rejected (the APPEND's index, or 0 for success) */
    PACKET_ASK_VOTE = 3,    /* index and index_term (of the last entry), pre_vote, disrupt_leader */
    PACKET_VOTE = 4,        /* pre_vote, granted */
    PACKET_TIMEOUT_NOW = 5, /* index and index_term (of the last entry) */
    /* transfer, part, is_last, records; index, index_term and membership (of the checkpoint) */
    PACKET_COPY = 6,
    PACKET_COPIED =
        7,            /* transfer, part (which is now durable), rejected (1 if a part was missed) */
    PACKET_PING = 8,  /* run, sent_ms */
    PACKET_PONG = 9,  /* The PING's run and sent_ms; founders, reach, leads */
    PACKET_BUSY = 10, /* Between a leader and a follower: the sender is at work, not gone. */
};

struct packet_record {
    struct bytes key, value;
};

struct packet {
    int64_t kind, term;
    int64_t index, index_term;
    int64_t commit, rejected;
    const struct disk_entry *entries;
    size_t n_entries;
    bool pre_vote, disrupt_leader, granted;
    int64_t transfer, part;
    bool is_last;
    struct bytes membership;
    const struct packet_record *records;
    size_t n_records;
    int64_t to;                 /* The id that it is meant for. */
    int64_t from_disk, to_disk; /* The second is 0 unless the sender's membership has it. */
    int64_t run, sent_ms;       /* Which process asked, and how long after it started. */
    int64_t founders;           /* From one that is still founding: a hash of their ids. */
    int64_t reach;              /* How many voters it hears, itself included. */
    bool leads;
};

extern const struct schema packet_schema;

/* Decodes, and refuses whatever libraft or the disk would assert on. Bytes point into `data`. */
bool packet_decode(struct bytes data, struct packet *packet, struct arena *arena,
                   struct error *error);

#endif
