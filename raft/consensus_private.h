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
    int64_t lap_index, lap_ms; /* What the log held at that time. */
    bool keeps_up;
    int64_t kept_up_ms; /* Since when. */
};

/* An ENTRY_MEMBERSHIP that is in the log. */
struct era {
    int64_t index;
    struct buffer stored;
};

enum { TRIPS_KEPT = 8, MEASURED_TIMEOUT_MS_MAX = 5000 };

/* What any replica knows of another, member or about to be. */
struct contact {
    int64_t id;
    bool is_heard; /* Since its connection last closed. */
    int64_t heard_ms;
    int64_t trip_ms[TRIPS_KEPT], trips, tripped_ms;
    int64_t disk, reach; /* As in its last PACKET_PONG. */
    bool leads;
};

struct consensus {
    struct consensus_host host;
    const struct replica_hooks *hooks;
    void *context;
    int64_t id, checkpoint_entries, trailing_entries;
    struct dice dice;
    struct records *records;
    struct replica_status announced;
    int64_t transfers, reassured_ms;
    bool is_busy; /* A call is in progress, perhaps inside a hook. */

    /* The members. */
    VECTOR(struct era) eras;
    struct membership membership; /* The latest; empty until it has joined. */
    int64_t membership_index, membership_revision;
    bool is_core_misinformed;
    struct membership first; /* From the options, if it had not joined. */
    int64_t founders;        /* Their hash; 0 unless it is one. */
    struct arena membership_arena, first_arena;
    int64_t disk_mark;
    enum replica_fate fate;
    struct contact contacts[CONTACTS_MAX];
    size_t n_contacts;
    int64_t run, opened_ms, ping_due_ms;
    int64_t least_timeout_ms;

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
    bool is_new; /* It has just started, and there may be a leader that it has yet to hear. */
    const struct packet *arriving; /* The AppendEntries being delivered. */
    int64_t verified;              /* The log is known to match that leader's up to here. */
    int64_t verifying;             /* What the AppendEntries being delivered would verify. */
    int64_t incoming_transfer, incoming_part;

    /* As a leader. */
    int64_t barrier_index; /* 0 unless leading. */
    int64_t serving_index; /* It serves once this is applied. */
    int64_t heartbeat_due_ms;
    struct replica_plan plan;
    struct arena plan_arena;
    int64_t planned_ms;
    struct raft_change room;
    bool owes_recount; /* The voters have changed since the core last counted them. */
    int64_t heir;      /* While it hands over. */
    bool is_heir_told;
    int64_t handover_until_ms, handover_after_ms;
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

static inline bool has_joined(const struct consensus *consensus)
{
    return consensus->membership.n_members;
}

/* consensus.c */

/* Runs the `changed` hook if there is news. */
void consensus_announce(struct consensus *consensus);

/* An empty entry is a barrier. Returns its index. */
int64_t consensus_add_entry(struct consensus *consensus, struct bytes entry);

/* NULL unless leading and `id` is a member. */
struct follower *consensus_follower(struct consensus *consensus, int64_t id);

/* core.c: the core's life, clock and callbacks. */

/* Loads the disk, and runs the `restore` hook. */
bool core_start(struct consensus *consensus, struct error *error);
void core_stop(struct consensus *consensus);
void core_restart(struct consensus *consensus); /* Once stopped. Failing ends the process. */

/* Follows a change of the election's timeout. */
void core_set_timeout(struct consensus *consensus);

/* One of the core's entries, as it is stored and sent. */
struct disk_entry core_export(const struct consensus *consensus, int64_t index,
                              const struct raft_entry *entry);
unsigned short core_import_type(int64_t type);

/* Runs the callbacks of sends and snapshot reads. They run no hook. */
void core_finish_sends(struct consensus *consensus);

void core_heartbeat(struct consensus *consensus);
int core_add_barrier(struct consensus *consensus, struct raft_barrier *request);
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

/* Finishes the oldest job if it is durable and its time has come, or entries that have overtaken a
 * checkpoint. */
bool jobs_finish_next(struct consensus *consensus);

/* The oldest write of this kind that is not durable yet, or NULL. */
const struct job *jobs_first_unwritten(const struct consensus *consensus,
                                       enum disk_write_kind kind);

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

/* eras.c: the membership at each point of the log. */

/* After adding or dropping the latest, call eras_refresh. Dropping says whether there was one. */
void eras_add(struct consensus *consensus, int64_t index, struct bytes stored);
bool eras_drop_from(struct consensus *consensus, int64_t index);
void eras_refresh(struct consensus *consensus);
void eras_drop_before(struct consensus *consensus, int64_t index);
bool eras_begin_at(const struct consensus *consensus, int64_t index);

/* A membership for this disk's checkpoint: another's, or the one in force at an index. */
void eras_adopt(const struct consensus *consensus, struct bytes stored, struct buffer *out);
void eras_encode_at(const struct consensus *consensus, int64_t index, struct buffer *out);

void eras_describe(const struct consensus *consensus, struct raft_configuration *configuration);

/* Before another leader's entries arrive. The core would look for an earlier membership in its log.
 */
void eras_forbid_rollback(struct consensus *consensus);
void eras_inform_core(struct consensus *consensus);
void eras_inform_leading_core(struct consensus *consensus);

/* Whether the leading core has a place for this member. If not, it soon will. */
bool eras_make_room(struct consensus *consensus, int64_t id);

/* marks.c: founding, and whose packets count. */

bool marks_open(struct consensus *consensus, const struct replica_options *options,
                struct error *error);
bool marks_allows(struct consensus *consensus, int64_t from, const struct packet *packet);
void marks_hear(struct consensus *consensus, int64_t from, const struct packet *packet);
int64_t marks_disk_of(const struct consensus *consensus, int64_t id); /* 0 unless a member. */

/* contacts.c: pings. */

/* Follows a change of the members or the plan. */
void contacts_review(struct consensus *consensus);
void contacts_tick(struct consensus *consensus);
void contacts_ping(struct consensus *consensus, int64_t to);
void contacts_hear(struct consensus *consensus, int64_t from, bool is_heard);
void contacts_receive(struct consensus *consensus, int64_t from, const struct packet *packet);
int64_t contacts_count_reach(const struct consensus *consensus);

/* Whether every other voter has answered since this process started, and none leads. */
bool contacts_deny_a_leader(const struct consensus *consensus);

/* All zero for a stranger. */
const struct contact *contact_of(const struct consensus *consensus, int64_t id);

/* steering.c: changing the members. */

void steering_tick(struct consensus *consensus);
void steering_forget(struct consensus *consensus);
bool steering_is_leaving(const struct consensus *consensus, int64_t id);

/* Not while a member has its id, name or address, or there is no room. */
bool steering_may_add(const struct consensus *consensus, const struct replica_member *joiner);

/* succession.c: handing over. */

/* Returns whether a handover is now under way. */
bool succession_begin(struct consensus *consensus);

/* Begins one if it `must_leave`, or the plan prefers another site. */
void succession_consider(struct consensus *consensus, bool must_leave);
void succession_advance(struct consensus *consensus);

#endif
