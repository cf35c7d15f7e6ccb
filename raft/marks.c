/* Who may take part. Each disk has a random mark, which the membership records and every packet
 * carries, so an emptied disk is another party than the one that voted under the same id.
 *
 * A disk begins with only its mark. A founder gets its first membership once it has heard the mark
 * of every other founder, since any that stayed silent might remember another mark for it. The rest
 * get theirs with a copy from a leader. */
#include <string.h>

#include "base/log.h"
#include "raft/consensus_private.h"

enum { FOUNDING_TIMEOUTS = 3 }; /* A founder takes this long before it accepts a copy instead. */

static void entry_ignore(void *context, int64_t index, const struct disk_entry *entry)
{
    (void)context, (void)index, (void)entry;
}

static void store_first(struct consensus *consensus, int64_t index, struct membership membership)
{
    consensus->is_vote_unwritten = !consensus->vote.term;
    consensus->vote.term = max_i64(consensus->vote.term, 1);
    struct job *job = job_new(WRITE_CHECKPOINT, NULL);
    membership.own_disk = consensus->disk_mark;
    membership_encode(&membership, &job->bytes);
    job->write.checkpoint = (struct checkpoint){index, index, buffer_bytes(&job->bytes)};
    job->write.changes = job->copied = changes_new();
    job_submit(consensus, job);
    jobs_drain(consensus);
}

static bool knows_all_founders(const struct consensus *consensus)
{
    for (size_t i = 0; i < consensus->first.n_members; i++)
        if (!consensus->first.members[i].disk)
            return false;
    return consensus->founders != 0;
}

/* Founders who list different replicas could make two majorities. The order does not matter. */
static int64_t fingerprint(const struct membership *founders)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < founders->n_members; i++) {
        struct dice dice = {(uint64_t)founders->members[i].id};
        sum += dice_roll(&dice);
    }
    return (int64_t)(sum >> 2) + 1;
}

static void copy_first(struct consensus *consensus, const struct replica_options *options)
{
    struct membership *first = &consensus->first;
    first->members = ARENA_NEW(&consensus->first_arena, struct replica_member, options->n_members);
    for (; first->n_members < options->n_members; first->n_members++) {
        struct replica_member *member = &first->members[first->n_members];
        *member = member_copy(&options->members[first->n_members], &consensus->first_arena);
        member->is_learner = options->is_joining && member->id == consensus->id;
        if (member->id == consensus->id && !consensus->disk_mark)
            consensus->disk_mark =
                member->disk ? member->disk : dice_between(&consensus->dice, 1, INT64_MAX);
        if (member->id == consensus->id)
            member->disk = consensus->disk_mark;
    }
    consensus->founders = options->is_joining ? 0 : fingerprint(first);
}

bool marks_open(struct consensus *consensus, const struct replica_options *options,
                struct error *error)
{
    struct disk_view *view = consensus->host.disk->open_view(consensus->host.disk);
    struct membership stored = {0};
    bool has_joined = view->checkpoint.index, is_marked = view->checkpoint.membership.size;
    bool ok = !(has_joined || is_marked) ||
              membership_decode(view->checkpoint.membership, &stored, &consensus->arena, error);
    view->close(view);
    consensus->disk_mark = stored.own_disk;
    if (!ok || has_joined)
        return ok;
    if (!membership_check_first(options, error))
        return false;
    copy_first(consensus, options);
    if (stored.is_too_late)
        consensus->founders = 0;
    if (!is_marked || knows_all_founders(consensus))
        consensus->vote = consensus->host.disk->load(consensus->host.disk, entry_ignore, NULL);
    if (knows_all_founders(consensus))
        store_first(consensus, 1, consensus->first);
    else if (!is_marked)
        store_first(consensus, 0, (struct membership){0});
    return true;
}

void marks_hear(struct consensus *consensus, int64_t from, const struct packet *packet)
{
    if (has_joined(consensus) || !consensus->founders)
        return;
    if (packet->founders && packet->founders != consensus->founders) {
        consensus->fate = FATE_OTHER_FOUNDERS;
        return;
    }
    /* One that has a membership vouches only by naming this disk. Otherwise this is a founder that
     * was replaced, and must not start a second cluster once the others have been emptied too. */
    if (!packet->founders && !packet->to_disk) {
        consensus->founders = 0;
        core_stop(consensus);
        store_first(consensus, 0, (struct membership){.is_too_late = true});
        core_restart(consensus);
        return;
    }
    for (size_t i = 0; i < consensus->first.n_members; i++)
        if (consensus->first.members[i].id == from)
            consensus->first.members[i].disk = packet->from_disk;
    if (!knows_all_founders(consensus))
        return;
    core_stop(consensus);
    store_first(consensus, 1, consensus->first);
    core_restart(consensus);
}

int64_t marks_disk_of(const struct consensus *consensus, int64_t id)
{
    const struct replica_member *member = membership_find(&consensus->membership, id);
    return member ? member->disk : 0;
}

bool marks_allows(struct consensus *consensus, int64_t from, const struct packet *packet)
{
    /* Another replica may have had this address. */
    if (packet->to != consensus->id || consensus->fate)
        return false;
    if (packet->to_disk && packet->to_disk != consensus->disk_mark) {
        /* A sole founder needs nobody's word, and so has founded again. Any other that has a
         * membership got it as this disk, and the sender is the one that is out of date. */
        if (consensus->membership.n_members <= 1)
            consensus->fate = FATE_EMPTIED;
        return false;
    }
    int64_t known = marks_disk_of(consensus, from);
    switch ((enum packet_kind)packet->kind) {
    case PACKET_PING:
        return true;
    case PACKET_PONG:
        return !known || known == packet->from_disk;
    case PACKET_APPENDED:
    case PACKET_VOTE:
    case PACKET_COPIED:
        return known == packet->from_disk;
    default:
        /* A leader or candidate may have joined since this replica last heard. */
        return packet->to_disk && (has_joined(consensus) || !consensus->founders ||
                                   now_ms(consensus) - consensus->opened_ms >
                                       FOUNDING_TIMEOUTS * consensus->least_timeout_ms);
    }
}
