#include <stdlib.h>

#include <utlist.h>

#include "base/log.h"
#include "raft/consensus_private.h"

enum {
    ELECTION_TIMEOUT_MS_DEFAULT = 300,
    ELECTION_TIMEOUT_MS_MIN = 20,
    ELECTION_TIMEOUT_MS_MAX = 10 * 60 * 1000,
    CHECKPOINT_ENTRIES_DEFAULT = 4096,
    TRAILING_ENTRIES_DEFAULT = 65536,
    ENTRIES_OPTION_MAX = 1000 * 1000 * 1000,
    HUNG_DISK_TIMEOUTS = 2,
};

struct replica_status consensus_status(const struct consensus *consensus)
{
    const struct raft *core = &consensus->core;
    struct replica_status status = {
        .role = core->state == RAFT_CANDIDATE ? ROLE_CANDIDATE : ROLE_FOLLOWER,
        .term = term_of(consensus),
        .last_index = outline_end(&consensus->outline) - 1,
        .applied_index = (int64_t)core->last_applied,
        .checkpoint_index = consensus->checkpoint_index,
        .transfers = consensus->transfers,
        .election_timeout_ms = consensus->election.timeout_ms,
        .has_joined = has_joined(consensus),
        .membership_revision = consensus->membership_revision,
        .is_settled = consensus->membership_index <= (int64_t)core->last_applied,
        .fate = consensus->fate,
    };
    if (is_leading(consensus)) {
        status.role = ROLE_LEADER;
        status.leader = consensus->id;
        status.serving = consensus->serving_index &&
                         status.applied_index >= consensus->serving_index && !consensus->heir;
    } else if (consensus->leader_term == status.term && !consensus->is_leader_lost) {
        /* The core's own idea of the leader outlives the leader's term. */
        status.leader = consensus->leader;
    }
    return status;
}

void consensus_announce(struct consensus *consensus)
{
    struct replica_status was = consensus->announced, is = consensus_status(consensus);
    if (was.role == is.role && was.term == is.term && was.leader == is.leader &&
        was.serving == is.serving && was.membership_revision == is.membership_revision &&
        was.is_settled == is.is_settled && was.fate == is.fate)
        return;
    consensus->announced = is;
    consensus->hooks->changed(consensus->context, &is);
}

static bool is_member(const struct consensus *consensus, int64_t id)
{
    return membership_find(&consensus->membership, id);
}

struct follower *consensus_follower(struct consensus *consensus, int64_t id)
{
    if (!is_leading(consensus) || !is_member(consensus, id))
        return NULL;
    struct follower *vacant = NULL;
    for (size_t i = 0; i < REPLICAS_MAX; i++) {
        struct follower *follower = &consensus->followers[i];
        if (follower->id == id)
            return follower;
        if (!vacant && !is_member(consensus, follower->id))
            vacant = follower;
    }
    ALLOT_ASSERT(vacant);
    transfer_end(vacant);
    *vacant = (struct follower){.id = id};
    return vacant;
}

static void rank_for_election(struct consensus *consensus)
{
    struct election *election = &consensus->election;
    election->rank = 0;
    election->rivals = 1;
    for (size_t i = 0; i < consensus->membership.n_members; i++) {
        int64_t id = consensus->membership.members[i].id;
        if (id != consensus->id && id != consensus->leader &&
            !consensus->membership.members[i].is_learner) {
            election->rivals++;
            election->rank += id < consensus->id;
        }
    }
}

static void free_proposals(struct consensus *consensus, int64_t up_to)
{
    while (consensus->proposals && consensus->proposals->index <= up_to) {
        struct proposal *proposal = consensus->proposals;
        DL_DELETE(consensus->proposals, proposal);
        free(proposal);
    }
}

/* The core's callbacks go unused, since not every version runs them. */
int64_t consensus_add_entry(struct consensus *consensus, struct bytes entry)
{
    struct proposal *proposal = must_alloc(sizeof *proposal);
    proposal->index = outline_end(&consensus->outline);
    DL_APPEND(consensus->proposals, proposal);
    int status;
    if (entry.size) {
        struct raft_buffer copy = {core_copy(entry.data, entry.size), entry.size};
        status = raft_apply(&consensus->core, &proposal->apply, &copy, 1, NULL);
    } else {
        status = core_add_barrier(consensus, &proposal->barrier);
    }
    if (status != 0)
        log_fatal("libraft refused an entry: %s", raft_strerror(status));
    return proposal->index;
}

static void end_leadership(struct consensus *consensus)
{
    consensus->barrier_index = consensus->serving_index = consensus->heir = 0;
    consensus->handover_after_ms = 0;
    steering_forget(consensus);
    free_proposals(consensus, INT64_MAX);
    for (size_t i = 0; i < REPLICAS_MAX; i++) {
        transfer_end(&consensus->followers[i]);
        consensus->followers[i] = (struct follower){0};
    }
}

static void follow_role(struct consensus *consensus)
{
    if (libraft_has_failed(&consensus->core))
        log_fatal("libraft has stopped, in term %" PRId64 " with entry %llu committed: this "
                  "replica's log contradicts the leader's, or memory ran out. If another's disk "
                  "was put back from a copy, only this one may have some acknowledged writes: keep "
                  "it for `allot-server recover`",
                  term_of(consensus), consensus->core.commit_index);
    bool has_stepped_down = consensus->barrier_index && !is_leading(consensus);
    if (has_stepped_down)
        end_leadership(consensus);
    if (has_stepped_down || consensus->election_term != term_of(consensus)) {
        consensus->election_term = term_of(consensus);
        election_wait(&consensus->election, now_ms(consensus));
    }
    if (is_leading(consensus) && !consensus->barrier_index) {
        consensus->heartbeat_due_ms = now_ms(consensus) + core_heartbeat_ms(consensus);
        consensus->serving_index = consensus->barrier_index =
            consensus_add_entry(consensus, (struct bytes){0});
    }
}

static void enter(struct consensus *consensus)
{
    ALLOT_ASSERT(!consensus->is_busy);
    consensus->is_busy = true;
}

/* Does whatever had to wait until the core returned. */
static void leave(struct consensus *consensus)
{
    do {
        jobs_save_vote(consensus);
        eras_inform_core(consensus);
        follow_role(consensus);
        succession_advance(consensus);
        core_finish_sends(consensus);
    } while (messages_release_held(consensus) || jobs_finish_next(consensus));
    free_proposals(consensus, (int64_t)consensus->core.last_applied);
    transfers_advance(consensus);
    consensus_announce(consensus);
    consensus->is_busy = false;
}

bool consensus_receive(struct consensus *consensus, int64_t from, struct bytes packet,
                       struct error *error)
{
    struct packet decoded;
    arena_reset(&consensus->arena);
    if (from == consensus->id)
        return FAIL(error, ERROR_DENIED, "it has this replica's own id");
    if (!packet_decode(packet, &decoded, &consensus->arena, error))
        return false;
    enter(consensus);
    bool is_allowed = marks_allows(consensus, from, &decoded);
    /* The sender of a ping has yet to show that it is who the membership says. */
    if (is_allowed && decoded.kind != PACKET_PING)
        contacts_hear(consensus, from, true);
    if (is_allowed)
        messages_receive(consensus, from, &decoded);
    leave(consensus);
    if (is_allowed && (decoded.kind == PACKET_APPEND || decoded.kind == PACKET_COPY) &&
        decoded.term == term_of(consensus)) {
        consensus->is_new = false;
        rank_for_election(consensus);
        election_heard_leader(&consensus->election, now_ms(consensus));
    } else if (consensus->is_new && has_joined(consensus) && contacts_deny_a_leader(consensus)) {
        consensus->is_new = false;
        rank_for_election(consensus);
        election_hurry(&consensus->election, now_ms(consensus));
    }
    return true;
}

void consensus_connected(struct consensus *consensus, int64_t member)
{
    contacts_ping(consensus, member);
}

void consensus_disconnected(struct consensus *consensus, int64_t member)
{
    struct follower *follower = consensus_follower(consensus, member);
    contacts_hear(consensus, member, false);
    if (follower)
        transfer_end(follower);
    else if (member == consensus_status(consensus).leader)
        election_hurry(&consensus->election, now_ms(consensus));
}

void consensus_written(struct consensus *consensus)
{
    enter(consensus);
    leave(consensus);
}

int64_t consensus_due_ms(const struct consensus *consensus)
{
    return min_i64(consensus->ping_due_ms, is_leading(consensus) ? consensus->heartbeat_due_ms
                                                                 : consensus->election.due_ms);
}

/* Whether this leader has long been writing an entry, while a majority without it has stored all
 * that are a timeout old, or is waiting for a copy, which may need its disk too. When every disk is
 * slow, another leader would do no better, though some may be a few entries ahead. */
static bool is_disk_holding_all_back(const struct consensus *consensus)
{
    const struct job *job = jobs_first_unwritten(consensus, WRITE_ENTRIES);
    int64_t timeout_ms = consensus->election.timeout_ms, time_ms = now_ms(consensus);
    if (!job || time_ms - job->submitted_ms < HUNG_DISK_TIMEOUTS * timeout_ms)
        return false;
    int64_t due_index = job->write.index;
    for (; job && time_ms - job->submitted_ms >= timeout_ms; job = job->next)
        if (job->write.kind == WRITE_ENTRIES)
            due_index = job->write.index;
    size_t waiting = 0;
    for (size_t i = 0; i < REPLICAS_MAX; i++) {
        const struct follower *follower = &consensus->followers[i];
        if (membership_has_voter(&consensus->membership, follower->id))
            waiting += max_i64(follower->match, follower->held_match) >= due_index ||
                       (follower->transfer.is_wanted && time_ms - follower->heard_ms < timeout_ms);
    }
    return waiting > membership_count_voters(&consensus->membership) / 2;
}

static void lead(struct consensus *consensus)
{
    /* If it cannot hand over, its heartbeats would keep it in office. Waiting silences it, to
     * clients as well. */
    if (is_disk_holding_all_back(consensus)) {
        if (!consensus->heir)
            log_warning("this replica's disk has stalled while the others' work, so it gives way");
        if (!succession_begin(consensus))
            consensus->host.disk->wait(consensus->host.disk);
    }
    consensus->heartbeat_due_ms = now_ms(consensus) + core_heartbeat_ms(consensus);
    core_heartbeat(consensus);
    if (is_leading(consensus))
        steering_tick(consensus);
}

void consensus_tick(struct consensus *consensus)
{
    int64_t time_ms = now_ms(consensus);
    if (time_ms < consensus_due_ms(consensus))
        return;
    enter(consensus);
    /* Not every version of the core survives an append that finishes during a campaign. */
    bool is_stored = (int64_t)consensus->core.last_stored + 1 == outline_end(&consensus->outline);
    contacts_tick(consensus);
    if (is_leading(consensus)) {
        if (time_ms >= consensus->heartbeat_due_ms)
            lead(consensus);
    } else if (election_take_turn(&consensus->election, time_ms, is_stored)) {
        consensus->is_leader_lost = true;
        consensus->is_new &= !has_joined(consensus);
        if (membership_has_voter(&consensus->membership, consensus->id) && !consensus->fate)
            core_campaign(consensus);
    }
    leave(consensus);
}

int64_t consensus_propose(struct consensus *consensus, struct bytes entry)
{
    ALLOT_ASSERT(entry.size && entry.size <= ENTRY_BYTES_MAX && !consensus->is_busy);
    if (!consensus->announced.serving || consensus->heir)
        return 0;
    int64_t index = consensus_add_entry(consensus, entry);
    core_finish_sends(consensus);
    return index;
}

struct records *consensus_records(const struct consensus *consensus)
{
    return consensus->records;
}

const struct replica_member *consensus_members(const struct consensus *consensus, size_t *count)
{
    const struct membership *known =
        has_joined(consensus) ? &consensus->membership : &consensus->first;
    *count = known->n_members;
    return known->members;
}

static bool start(struct consensus *consensus, struct error *error)
{
    consensus->election.timeout_ms = consensus->least_timeout_ms;
    return core_start(consensus, error);
}

static bool choose(const char *name, int64_t given, int64_t usual, int64_t low, int64_t high,
                   int64_t *chosen, struct error *error)
{
    *chosen = given ? given : usual;
    if (*chosen < low || *chosen > high)
        return REFUSE(error, "%s is %" PRId64 ", but must be from %" PRId64 " to %" PRId64, name,
                      given, low, high);
    return true;
}

static void free_consensus(struct consensus *consensus)
{
    records_close(consensus->records);
    arena_close(&consensus->membership_arena);
    arena_close(&consensus->first_arena);
    arena_close(&consensus->plan_arena);
    free(consensus->eras.items);
    arena_close(&consensus->arena);
    buffer_close(&consensus->encoded);
    buffer_close(&consensus->checkpoint_membership);
    free(consensus->sends.items);
    free(consensus->gets.items);
    free(consensus);
}

struct consensus *consensus_open(const struct consensus_host *host,
                                 const struct replica_options *options,
                                 const struct replica_hooks *hooks, void *context,
                                 struct error *error)
{
    struct consensus *consensus = must_alloc(sizeof *consensus);
    consensus->host = *host;
    consensus->hooks = hooks;
    consensus->context = context;
    consensus->id = options->id;
    consensus->dice.state = host->seed;
    consensus->election.dice.state = dice_roll(&consensus->dice);
    consensus->run = dice_between(&consensus->dice, 1, INT64_MAX);
    consensus->opened_ms = now_ms(consensus);
    consensus->records = records_open(host->disk);
    enter(consensus);
    if (!choose("the election timeout in milliseconds", options->election_timeout_ms,
                ELECTION_TIMEOUT_MS_DEFAULT, ELECTION_TIMEOUT_MS_MIN, ELECTION_TIMEOUT_MS_MAX,
                &consensus->least_timeout_ms, error) ||
        !choose("checkpoint_entries", options->checkpoint_entries, CHECKPOINT_ENTRIES_DEFAULT, 1,
                ENTRIES_OPTION_MAX, &consensus->checkpoint_entries, error) ||
        !choose("trailing_entries", options->trailing_entries, TRAILING_ENTRIES_DEFAULT, 1,
                ENTRIES_OPTION_MAX, &consensus->trailing_entries, error) ||
        !marks_open(consensus, options, error) || !start(consensus, error)) {
        free_consensus(consensus);
        return NULL;
    }
    leave(consensus);
    /* Or it and one that is cut off from the leader could make a majority against it. */
    consensus->is_new = !is_leading(consensus);
    rank_for_election(consensus);
    election_heard_leader(&consensus->election, now_ms(consensus));
    return consensus;
}

void consensus_close(struct consensus *consensus)
{
    if (!consensus)
        return;
    enter(consensus);
    core_stop(consensus);
    end_leadership(consensus);
    free_consensus(consensus);
}
