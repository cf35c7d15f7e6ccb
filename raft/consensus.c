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
    };
    if (is_leading(consensus)) {
        status.role = ROLE_LEADER;
        status.leader = consensus->id;
        status.serving =
            consensus->barrier_index && status.applied_index >= consensus->barrier_index;
    } else if (consensus->leader_term == status.term && !consensus->is_leader_lost) {
        /* The core's own idea of the leader outlives the leader's term. */
        status.leader = consensus->leader;
    }
    return status;
}

void consensus_announce(struct consensus *consensus)
{
    struct replica_status old = consensus->announced, new = consensus_status(consensus);
    if (old.role == new.role &&
        old.term == new.term &&old.leader == new.leader &&old.serving == new.serving)
        return;
    consensus->announced = new;
    consensus->hooks->changed(consensus->context, &new);
}

static bool is_member(const struct consensus *consensus, int64_t id)
{
    for (size_t i = 0; i < consensus->roster.count; i++)
        if (consensus->roster.members[i].id == id)
            return true;
    return false;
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
    for (size_t i = 0; i < consensus->roster.count; i++) {
        int64_t id = consensus->roster.members[i].id;
        if (id != consensus->id && id != consensus->leader) {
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

/* An empty entry is a barrier. The core's callbacks go unused, since not every version runs them.
 */
static int64_t add_entry(struct consensus *consensus, struct bytes entry)
{
    struct proposal *proposal = must_alloc(sizeof *proposal);
    proposal->index = outline_end(&consensus->outline);
    DL_APPEND(consensus->proposals, proposal);
    int status;
    if (entry.size) {
        struct raft_buffer copy = {core_copy(entry.data, entry.size), entry.size};
        status = raft_apply(&consensus->core, &proposal->apply, &copy, 1, NULL);
    } else {
        status = raft_barrier(&consensus->core, &proposal->barrier, NULL);
    }
    if (status != 0)
        log_fatal("libraft refused an entry: %s", raft_strerror(status));
    return proposal->index;
}

static void end_leadership(struct consensus *consensus)
{
    consensus->barrier_index = 0;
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
                  "replica's log contradicts the leader's, or memory ran out",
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
        consensus->barrier_index = add_entry(consensus, (struct bytes){0});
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
        follow_role(consensus);
        core_finish_sends(consensus);
    } while (messages_release_held(consensus) || jobs_finish_next(consensus));
    free_proposals(consensus, (int64_t)consensus->core.last_applied);
    roster_update(&consensus->roster, &consensus->core.configuration);
    transfers_advance(consensus);
    consensus_announce(consensus);
    consensus->is_busy = false;
}

bool consensus_receive(struct consensus *consensus, int64_t from, struct bytes packet,
                       struct error *error)
{
    struct packet decoded;
    arena_reset(&consensus->arena);
    if (from == consensus->id || !is_member(consensus, from))
        return FAIL(error, ERROR_DENIED, "it is not another member of this cluster");
    if (!packet_decode(packet, &decoded, &consensus->arena, error))
        return false;
    enter(consensus);
    messages_receive(consensus, from, &decoded);
    leave(consensus);
    if ((decoded.kind == PACKET_APPEND || decoded.kind == PACKET_COPY) &&
        decoded.term == term_of(consensus)) {
        rank_for_election(consensus);
        election_heard_leader(&consensus->election, now_ms(consensus));
    }
    return true;
}

void consensus_disconnected(struct consensus *consensus, int64_t member)
{
    struct follower *follower = consensus_follower(consensus, member);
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
    return is_leading(consensus) ? consensus->heartbeat_due_ms : consensus->election.due_ms;
}

/* Whether a majority without this leader has stored an entry that it has long been writing, or is
 * waiting for a copy, which may need its disk too. When every disk is slow, another leader would do
 * no better. */
static bool is_disk_holding_all_back(const struct consensus *consensus)
{
    const struct job *job = jobs_first_unwritten_append(consensus);
    if (!job ||
        now_ms(consensus) - job->submitted_ms < HUNG_DISK_TIMEOUTS * consensus->election.timeout_ms)
        return false;
    size_t waiting = 0;
    for (size_t i = 0; i < REPLICAS_MAX; i++) {
        const struct follower *follower = &consensus->followers[i];
        waiting += max_i64(follower->match, follower->held_match) >= job->write.index ||
                   (follower->transfer.is_wanted &&
                    now_ms(consensus) - follower->heard_ms < consensus->election.timeout_ms);
    }
    return waiting > consensus->roster.count / 2;
}

void consensus_tick(struct consensus *consensus)
{
    int64_t time_ms = now_ms(consensus);
    if (time_ms < consensus_due_ms(consensus))
        return;
    enter(consensus);
    /* Not every version of the core survives an append that finishes during a campaign. */
    bool is_stored = (int64_t)consensus->core.last_stored + 1 == outline_end(&consensus->outline);
    if (is_leading(consensus)) {
        /* Its heartbeats would keep it in office. Waiting silences it, to clients as well. */
        if (is_disk_holding_all_back(consensus))
            consensus->host.disk->wait(consensus->host.disk);
        consensus->heartbeat_due_ms = time_ms + core_heartbeat_ms(consensus);
        core_heartbeat(consensus);
    } else if (election_take_turn(&consensus->election, time_ms, is_stored)) {
        consensus->is_leader_lost = true;
        core_campaign(consensus);
    }
    leave(consensus);
}

int64_t consensus_propose(struct consensus *consensus, struct bytes entry)
{
    ALLOT_ASSERT(entry.size && entry.size <= ENTRY_BYTES_MAX && !consensus->is_busy);
    if (!consensus->announced.serving)
        return 0;
    int64_t index = add_entry(consensus, entry);
    core_finish_sends(consensus);
    return index;
}

struct records *consensus_records(const struct consensus *consensus)
{
    return consensus->records;
}

const struct replica_member *consensus_members(const struct consensus *consensus, size_t *count)
{
    *count = consensus->roster.count;
    return consensus->roster.members;
}

/* Every member starts from the same checkpoint, at index 1 of term 1, with no records. */
static bool found_if_new(struct consensus *consensus, const struct replica_options *options,
                         struct error *error)
{
    struct disk_view *view = consensus->host.disk->open_view(consensus->host.disk);
    bool is_new = !view->checkpoint.index;
    view->close(view);
    if (!is_new)
        return true;
    struct buffer membership = {0};
    if (!membership_first(options, &membership, error))
        return false;
    consensus->vote = (struct disk_vote){.term = 1};
    consensus->is_vote_unwritten = true;
    struct job *job = job_new(WRITE_CHECKPOINT, NULL);
    job->bytes = membership;
    job->write.checkpoint = (struct checkpoint){1, 1, buffer_bytes(&membership)};
    job->write.changes = job->copied = changes_new();
    job_submit(consensus, job);
    jobs_drain(consensus);
    return true;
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
    arena_close(&consensus->roster.arena);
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
    consensus->records = records_open(host->disk);
    enter(consensus);
    if (!choose("the election timeout in milliseconds", options->election_timeout_ms,
                ELECTION_TIMEOUT_MS_DEFAULT, ELECTION_TIMEOUT_MS_MIN, ELECTION_TIMEOUT_MS_MAX,
                &consensus->election.timeout_ms, error) ||
        !choose("checkpoint_entries", options->checkpoint_entries, CHECKPOINT_ENTRIES_DEFAULT, 1,
                ENTRIES_OPTION_MAX, &consensus->checkpoint_entries, error) ||
        !choose("trailing_entries", options->trailing_entries, TRAILING_ENTRIES_DEFAULT, 1,
                ENTRIES_OPTION_MAX, &consensus->trailing_entries, error) ||
        !found_if_new(consensus, options, error) || !core_start(consensus, error)) {
        free_consensus(consensus);
        return NULL;
    }
    leave(consensus);
    /* If there is a leader after all, its followers refuse the pre-vote and no harm is done. */
    rank_for_election(consensus);
    election_hurry(&consensus->election, now_ms(consensus));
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
