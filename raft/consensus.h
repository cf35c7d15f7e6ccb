/* libraft with its guards, elections, checkpoints and catch-up. It has no clock, socket, file or
 * thread of its own: the same calls, with the same host, have the same effects. replica.h binds it
 * to the real world, and a simulation can run several in one process. */
#ifndef ALLOT_RAFT_CONSENSUS_H
#define ALLOT_RAFT_CONSENSUS_H

#include "base/error.h"
#include "raft/types.h"

enum { PACKET_BYTES_MAX = 64 << 20 };

struct consensus;

/* None of these may call back into the module. */
struct consensus_host {
    void *context;
    struct disk *disk;
    uint64_t seed;
    int64_t (*now_ms)(void *context); /* Never goes back. */
    /* The packet is borrowed. It may be lost, delayed, reordered or repeated. */
    void (*send)(void *context, int64_t to, struct bytes packet);
    /* Whether the way to a member is open and not congested, so that a large packet is worthwhile.
     */
    bool (*has_room)(void *context, int64_t to);
};

/* Ignores the options' directory, cluster and secret. Any hook may run before it returns. */
struct consensus *consensus_open(const struct consensus_host *host,
                                 const struct replica_options *options,
                                 const struct replica_hooks *hooks, void *context,
                                 struct error *error);

/* Waits for the disk. No hook runs. */
void consensus_close(struct consensus *consensus);

/* A packet from an authenticated replica, which may not be a member. One that makes no sense is
 * ERROR_MALFORMED. */
bool consensus_receive(struct consensus *consensus, int64_t from, struct bytes packet,
                       struct error *error);

/* The way to a replica has just opened. */
void consensus_connected(struct consensus *consensus, int64_t member);

/* The member's connection closed, which suggests that its process has ended. */
void consensus_disconnected(struct consensus *consensus, int64_t member);

/* More of the disk's writes have become durable. */
void consensus_written(struct consensus *consensus);

/* When consensus_tick is next needed; any call may change it. First deliver the packets that had
 * arrived by then, or a stall of this process looks like the leader's silence. */
int64_t consensus_due_ms(const struct consensus *consensus);
void consensus_tick(struct consensus *consensus);

struct records *consensus_records(const struct consensus *consensus);

/* As in replica.h. The members are valid until the next call that may run a hook. */
int64_t consensus_propose(struct consensus *consensus, struct bytes entry);
void consensus_reassure(struct consensus *consensus);
struct replica_status consensus_status(const struct consensus *consensus);
const struct replica_member *consensus_members(const struct consensus *consensus, size_t *count);

/* On a leader; a hook may call either. The plan is copied. A handover that fails leaves it leading.
 */
void consensus_steer(struct consensus *consensus, const struct replica_plan *plan);
void consensus_hand_over(struct consensus *consensus, int64_t heir);

/* -1 until it has been measured. */
int64_t consensus_round_trip_ms(const struct consensus *consensus, int64_t id);

/* Whether a replica has answered lately, and not hung up since. */
bool consensus_hears(const struct consensus *consensus, int64_t id);

/* Whom to keep connected to: the members, and those that the plan would add. */
size_t consensus_contacts(const struct consensus *consensus,
                          struct replica_member list[CONTACTS_MAX]);

/* Just before consensus_close: a leader tells its best follower to campaign. */
void consensus_abdicate(struct consensus *consensus);

#endif
