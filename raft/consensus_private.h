/* The state behind consensus.h, and what its files offer each other. "The core" is libraft. */
#ifndef ALLOT_RAFT_CONSENSUS_PRIVATE_H
#define ALLOT_RAFT_CONSENSUS_PRIVATE_H

#include "raft/consensus.h"
#include "raft/election.h"
#include "raft/libraft.h"
#include "raft/membership.h"
#include "raft/outline.h"
#include "raft/packet.h"

/* A write on its way to the disk, and what to do when it is there. */
struct job {
    struct disk_write write;
    int64_t number; /* It is durable once the disk has counted this many. */
    int64_t submitted_ms;
    void (*done)(struct consensus *consensus, struct job *job);
    void *request;          /* The core's. */
    struct buffer bytes;    /* Owned: its entries' headers, or its checkpoint's membership. */
    struct changes *copied; /* Owned. */
    int64_t transfer, part;
    struct job *prev, *next;
};

/* The core holds on to a request until its entry is applied or the leadership ends. */
struct proposal {
    union {
        struct raft_apply apply;
        struct raft_barrier barrier;
    };
    int64_t index;
    struct proposal *prev, *next;
};

/* A copy of the records on its way out. */
struct transfer {
    bool is_wanted;
    int64_t id;             /* 0 unless one is under way. */
    int64_t index;          /* Of its checkpoint. */
    struct disk_view *view; /* NULL once the last part is sent. */
    int64_t parts_sent, parts_durable, progress_ms;
    struct bytes next_key;
};

/* What a leader knows of another member. It lasts for one leadership. */
struct follower {
    int64_t id;
    int64_t match, heard_ms;
    int64_t held_match; /* A success that the core may not see yet. */
    bool is_cut_short;  /* It was not sent all that the core believes. */
    int64_t cut_after;
    int64_t needs_from; /* While it catches up from a copy, the first entry to keep for it. */
    struct transfer transfer;
};

struct consensus {
    struct consensus_host host;
    const struct replica_hooks *hooks;
    void *context;
    int64_t id, checkpoint_entries, trailing_entries;
    struct dice dice;
    struct records *records;
    struct roster roster;
    struct replica_status announced;
    int64_t transfers;
    bool is_busy; /* A call is in progress, perhaps inside a hook. */

    /* The core, and what it has asked for. */
    struct raft core;
    struct raft_io io;
    struct raft_fsm fsm;
    raft_io_tick_cb tick_core;
    raft_io_recv_cb deliver_to_core;
    raft_io_close_cb closed_core;
    VECTOR(struct raft_io_send *) sends;
    VECTOR(struct raft_io_snapshot_get *) gets;
    int64_t core_clock_ms, core_clock_read_ms;

    /* The disk. */
    struct job *jobs;
    int64_t jobs_submitted;
    struct disk_vote vote;
    bool is_vote_unwritten;
    struct outline outline;
    int64_t checkpoint_index, checkpoint_term;
    struct buffer checkpoint_membership;
    bool is_checkpointing;

    /* As a follower or candidate. */
    struct election election;
    int64_t election_term;
    int64_t leader, leader_term; /* The last to be heard from. */
    bool is_leader_lost;
    int64_t verified;  /* The log is known to match that leader's up to here. */
    int64_t verifying; /* What the AppendEntries being delivered would verify. */
    int64_t incoming_transfer, incoming_part;

    /* As a leader. */
    int64_t barrier_index; /* 0 unless leading. */
    int64_t heartbeat_due_ms;
    struct proposal *proposals;
    struct follower followers[REPLICAS_MAX];

    struct arena arena;    /* For the packet being received. */
    struct buffer encoded; /* For the one being sent. */
};

static inline int64_t now_ms(const struct consensus *consensus)
{
    return consensus->host.now_ms(consensus->host.context);
}

static inline int64_t term_of(const struct consensus *consensus)
{
    return (int64_t)consensus->core.current_term;
}

static inline bool is_leading(const struct consensus *consensus)
{
    return consensus->core.state == RAFT_LEADER;
}

/* A barrier's bytes are uninitialised memory, so they are neither stored nor sent. */
static inline struct disk_entry entry_from_core(const struct raft_entry *entry)
{
    static const uint8_t zeros[8];
    struct bytes data = entry->type == RAFT_BARRIER
                            ? (struct bytes){zeros, sizeof zeros}
                            : (struct bytes){entry->buf.base, entry->buf.len};
    return (struct disk_entry){(int64_t)entry->term, entry->type, data};
}

/* consensus.c */

/* Runs the `changed` hook if there is news. */
void consensus_announce(struct consensus *consensus);

/* NULL unless leading and `id` is a member. */
struct follower *consensus_follower(struct consensus *consensus, int64_t id);

/* core.c: the core's life, clock and callbacks. */

/* Loads the disk, and runs the `restore` hook. */
bool core_start(struct consensus *consensus, struct error *error);
void core_stop(struct consensus *consensus);

/* Runs the callbacks of sends and snapshot reads. They run no hook. */
void core_finish_sends(struct consensus *consensus);

void core_heartbeat(struct consensus *consensus);
void core_campaign(struct consensus *consensus);

/* If `is_urgent`, the core answers at once where it would wait for the next heartbeat. */
void core_deliver(struct consensus *consensus, struct raft_message *message, bool is_urgent);

int64_t core_heartbeat_ms(const struct consensus *consensus);

/* raft_malloc that ends the process when memory runs out. Zeroed if `data` is NULL. */
void *core_copy(const void *data, size_t size) __attribute__((returns_nonnull));

/* jobs.c: the core's writes. */

void jobs_bind(struct raft_io *io);
struct job *job_new(enum disk_write_kind kind, void (*done)(struct consensus *, struct job *));
void job_submit(struct consensus *consensus, struct job *job);

/* Makes the term and vote durable. Nothing may be sent or appended before. */
void jobs_save_vote(struct consensus *consensus);

/* Finishes the oldest job if it is durable and its time has come. */
bool jobs_finish_next(struct consensus *consensus);

/* The oldest write of entries that is not durable yet, or NULL. */
const struct job *jobs_first_unwritten_append(const struct consensus *consensus);

/* Waits for the disk and finishes every job. */
void jobs_drain(struct consensus *consensus);

/* checkpoints.c: applying entries, and when to checkpoint. */

void checkpoints_bind(struct raft_io *io, struct raft_fsm *fsm);
void checkpoints_remember(struct consensus *consensus, const struct checkpoint *checkpoint);

/* The last checkpoint, for the core to own. */
struct raft_snapshot *checkpoints_describe(const struct consensus *consensus);

/* messages.c: between the core's messages and packets. */

void messages_bind(struct raft_io *io);
void messages_send(struct consensus *consensus, int64_t to, const struct packet *packet);
void messages_receive(struct consensus *consensus, int64_t from, struct packet *packet);

/* Delivers one success that guard_holds_success held back, if it now may be. */
bool messages_release_held(struct consensus *consensus);

/* guards.c: corrections for the core's faults. */

void guard_incoming_append(struct consensus *consensus, struct packet *append);
void guard_accept_append(struct consensus *consensus);
void guard_outgoing_result(struct consensus *consensus, struct packet *result);
bool guard_holds_success(const struct consensus *consensus);
bool guard_holds_append(const struct consensus *consensus);
void guard_incoming_vote_request(const struct consensus *consensus, struct packet *request);
void guard_outgoing_vote(const struct consensus *consensus, struct packet *vote);
/* Returns whether the core may see it. */
bool guard_incoming_rejection(const struct follower *follower, struct packet *rejection);

/* transfer.c: catching up from a copy of the records. */

/* Starts, continues or gives up on each follower's transfer. */
void transfers_advance(struct consensus *consensus);
void transfer_end(struct follower *follower);
void transfer_note_match(struct consensus *consensus, struct follower *follower);
void transfer_note_copied(struct consensus *consensus, int64_t from, const struct packet *copied);
void transfer_receive(struct consensus *consensus, int64_t from, const struct packet *copy);

/* The first entry that a follower still catching up will need, or INT64_MAX. */
int64_t transfers_need_from(const struct consensus *consensus);

#endif
