#include <stdlib.h>
#include <string.h>

#include "raft/consensus_private.h"
#include "wire/codec.h"

enum {
    APPEND_BYTES_MAX = 4 << 20,     /* Of one packet's entries, unless the first alone is more. */
    UNWRITTEN_BYTES_MAX = 64 << 20, /* A follower whose disk is this far behind takes no more. */
};

void messages_send(struct consensus *consensus, int64_t to, const struct packet *packet)
{
    jobs_save_vote(consensus);
    consensus->encoded.size = 0;
    struct packet addressed = *packet;
    addressed.to = to;
    addressed.from_disk = consensus->disk_mark;
    addressed.to_disk = marks_disk_of(consensus, to);
    codec_encode(&consensus->encoded, &packet_schema, &addressed);
    consensus->host.send(consensus->host.context, to, buffer_bytes(&consensus->encoded));
}

/* The core believes that everything it offers is sent. When less is, the follower rejects the next
 * message, and the core goes back to what was acknowledged. */
static size_t count_entries_to_send(struct consensus *consensus, int64_t to,
                                    const struct raft_append_entries *append)
{
    struct follower *follower = consensus_follower(consensus, to);
    int64_t after = (int64_t)append->prev_log_index;
    if (!follower || !append->n_entries || (follower->is_cut_short && after > follower->cut_after))
        return 0;
    size_t count = 0, bytes = 0;
    if (consensus->host.has_room(consensus->host.context, to))
        do
            bytes += append->entries[count++].buf.len;
        while (count < append->n_entries &&
               bytes + append->entries[count].buf.len <= APPEND_BYTES_MAX);
    follower->is_cut_short = count < append->n_entries;
    follower->cut_after = after + (int64_t)count;
    return count;
}

static void send_append(struct consensus *consensus, int64_t to,
                        const struct raft_append_entries *append)
{
    size_t count = count_entries_to_send(consensus, to, append);
    struct disk_entry *entries = must_alloc(count * sizeof *entries);
    for (size_t i = 0; i < count; i++)
        entries[i] =
            core_export(consensus, (int64_t)(append->prev_log_index + 1 + i), &append->entries[i]);
    messages_send(consensus, to,
                  &(struct packet){.kind = PACKET_APPEND,
                                   .term = (int64_t)append->term,
                                   .index = (int64_t)append->prev_log_index,
                                   .index_term = (int64_t)append->prev_log_term,
                                   .commit = (int64_t)append->leader_commit,
                                   .entries = entries,
                                   .n_entries = count});
    free(entries);
}

static void send_result(struct consensus *consensus, int64_t to,
                        const struct raft_append_entries_result *result)
{
    /* Some versions leave the index unset when they refuse a past term. */
    int64_t last_index = outline_end(&consensus->outline) - 1;
    struct packet packet = {
        .kind = PACKET_APPENDED,
        .term = (int64_t)result->term,
        .index = max_i64(min_i64((int64_t)result->last_log_index, last_index), 0),
        .rejected = (int64_t)result->rejected,
    };
    guard_outgoing_result(consensus, &packet);
    messages_send(consensus, to, &packet);
}

static void send_vote(struct consensus *consensus, int64_t to,
                      const struct raft_request_vote_result *result)
{
    struct packet packet = {.kind = PACKET_VOTE,
                            .term = (int64_t)result->term,
                            .pre_vote = libraft_is_pre_vote(result),
                            .granted = result->vote_granted};
    guard_outgoing_vote(consensus, &packet);
    messages_send(consensus, to, &packet);
    if (packet.granted)
        election_yield(&consensus->election, now_ms(consensus));
}

static int send_message(struct raft_io *io, struct raft_io_send *request,
                        const struct raft_message *message, raft_io_send_cb callback)
{
    struct consensus *consensus = io->impl;
    int64_t to = (int64_t)message->server_id;
    request->cb = callback;
    VECTOR_PUSH(&consensus->sends, request);
    /* A follower answers a finished append even if it has no leader by then. */
    if (!to)
        return 0;

    const struct raft_request_vote *ask = &message->request_vote;
    const struct raft_timeout_now *timeout = &message->timeout_now;
    struct follower *follower;
    switch (message->type) {
    case RAFT_APPEND_ENTRIES:
        send_append(consensus, to, &message->append_entries);
        break;
    case RAFT_APPEND_ENTRIES_RESULT:
        send_result(consensus, to, &message->append_entries_result);
        break;
    case RAFT_REQUEST_VOTE:
        messages_send(consensus, to,
                      &(struct packet){.kind = PACKET_ASK_VOTE,
                                       .term = (int64_t)ask->term,
                                       .index = (int64_t)ask->last_log_index,
                                       .index_term = (int64_t)ask->last_log_term,
                                       .pre_vote = ask->pre_vote,
                                       .disrupt_leader = ask->disrupt_leader});
        break;
    case RAFT_REQUEST_VOTE_RESULT:
        send_vote(consensus, to, &message->request_vote_result);
        break;
    case RAFT_TIMEOUT_NOW:
        messages_send(consensus, to,
                      &(struct packet){.kind = PACKET_TIMEOUT_NOW,
                                       .term = (int64_t)timeout->term,
                                       .index = (int64_t)timeout->last_log_index,
                                       .index_term = (int64_t)timeout->last_log_term});
        break;
    case RAFT_INSTALL_SNAPSHOT:
        follower = consensus_follower(consensus, to);
        if (follower && !follower->transfer.id)
            follower->transfer.is_wanted = true;
        break;
    default:
        ALLOT_ASSERT(!"a known kind of message");
    }
    return 0;
}

void messages_bind(struct raft_io *io)
{
    io->send = send_message;
}

static struct raft_message new_message(int type, int64_t from)
{
    struct raft_message message;
    memset(&message, 0, sizeof message);
    message.type = type;
    message.server_id = (raft_id)from;
    message.server_address = "";
    return message;
}

/* The core frees the array, and the one batch that holds all the entries' bytes. */
static struct raft_entry *entries_for_core(const struct packet *packet)
{
    if (!packet->n_entries)
        return NULL;
    /* They lie in order inside the packet, so one copy takes them all. */
    const uint8_t *start = packet->entries[0].data.data;
    struct bytes last = packet->entries[packet->n_entries - 1].data;
    uint8_t *batch = core_copy(start, (size_t)(last.data + last.size - start));
    struct raft_entry *entries = core_copy(NULL, packet->n_entries * sizeof *entries);
    for (size_t i = 0; i < packet->n_entries; i++) {
        const struct disk_entry *entry = &packet->entries[i];
        entries[i].term = (raft_term)entry->term;
        entries[i].type = core_import_type(entry->type);
        entries[i].buf = (struct raft_buffer){batch + (entry->data.data - start), entry->data.size};
        entries[i].batch = batch;
    }
    return entries;
}

static void receive_append(struct consensus *consensus, int64_t from, struct packet *packet)
{
    if (packet->term >= term_of(consensus)) {
        if (packet->term > consensus->leader_term) {
            /* The core miscounts what is stored if it truncates entries still being written. */
            jobs_drain(consensus);
            eras_forbid_rollback(consensus);
            consensus->verified = consensus->incoming_transfer = 0;
        }
        consensus->leader = from;
        consensus->leader_term = packet->term;
        consensus->is_leader_lost = false;
    }
    if (outline_bytes(&consensus->outline, (int64_t)consensus->core.last_stored + 1, INT64_MAX) >
        UNWRITTEN_BYTES_MAX)
        packet->n_entries = 0;

    guard_incoming_append(consensus, packet);
    struct raft_message message = new_message(RAFT_APPEND_ENTRIES, from);
    struct raft_append_entries *append = &message.append_entries;
    append->term = (raft_term)packet->term;
    append->prev_log_index = (raft_index)packet->index;
    append->prev_log_term = (raft_term)packet->index_term;
    append->leader_commit = (raft_index)packet->commit;
    append->entries = entries_for_core(packet);
    append->n_entries = (unsigned)packet->n_entries;
    consensus->arriving = packet;
    core_deliver(consensus, &message, false);
    consensus->arriving = NULL;
    consensus->verifying = 0;
}

static void deliver_result(struct consensus *consensus, int64_t from, const struct packet *packet,
                           bool is_urgent)
{
    struct raft_message message = new_message(RAFT_APPEND_ENTRIES_RESULT, from);
    message.append_entries_result.term = (raft_term)packet->term;
    message.append_entries_result.rejected = (raft_index)packet->rejected;
    message.append_entries_result.last_log_index = (raft_index)packet->index;
    core_deliver(consensus, &message, is_urgent);
}

static void deliver_success(struct consensus *consensus, struct follower *follower, int64_t index)
{
    follower->match =
        max_i64(follower->match, min_i64(index, outline_end(&consensus->outline) - 1));
    transfer_note_match(consensus, follower);
    bool wants_more = follower->is_cut_short && index >= follower->cut_after;
    if (wants_more)
        follower->is_cut_short = false;
    deliver_result(consensus, follower->id,
                   &(struct packet){.term = term_of(consensus), .index = index}, wants_more);
}

bool messages_release_held(struct consensus *consensus)
{
    if (!is_leading(consensus) || guard_holds_success(consensus))
        return false;
    for (size_t i = 0; i < REPLICAS_MAX; i++) {
        struct follower *follower = &consensus->followers[i];
        int64_t index = follower->held_match;
        if (index) {
            follower->held_match = 0;
            deliver_success(consensus, follower, index);
            return true;
        }
    }
    return false;
}

static void receive_result(struct consensus *consensus, int64_t from, struct packet *packet)
{
    struct follower *follower = consensus_follower(consensus, from);
    if (!follower || packet->term != term_of(consensus)) {
        deliver_result(consensus, from, packet, false);
        return;
    }
    follower->heard_ms = now_ms(consensus);
    if (packet->rejected && !packet->index && !follower->match) {
        /* It has nothing. Some versions would send it the first checkpoint as an entry. */
        follower->transfer.is_wanted = !follower->transfer.id;
        deliver_result(consensus, from, &(struct packet){.term = packet->term}, false);
    } else if (packet->rejected) {
        /* The core would otherwise search back for a match by one entry for each heartbeat. */
        if (guard_incoming_rejection(follower, packet))
            deliver_result(consensus, from, packet, true);
    } else if (guard_holds_success(consensus)) {
        follower->held_match = max_i64(follower->held_match, packet->index);
        /* It still counts as contact, so that a slow first sync does not end the leadership. */
        deliver_result(consensus, from, &(struct packet){.term = packet->term}, false);
    } else {
        deliver_success(consensus, follower, packet->index);
    }
}

static void receive_vote_request(struct consensus *consensus, int64_t from, struct packet *packet)
{
    /* The core would not refuse, since it has no leader to remember. */
    if (consensus->is_new && !packet->disrupt_leader &&
        election_is_loyal(&consensus->election, now_ms(consensus)))
        return;
    guard_incoming_vote_request(consensus, packet);
    struct raft_message message = new_message(RAFT_REQUEST_VOTE, from);
    struct raft_request_vote *request = &message.request_vote;
    request->term = (raft_term)packet->term;
    request->candidate_id = (raft_id)from;
    request->last_log_index = (raft_index)packet->index;
    request->last_log_term = (raft_term)packet->index_term;
    request->pre_vote = packet->pre_vote;
    request->disrupt_leader = packet->disrupt_leader;
    core_deliver(consensus, &message, false);
}

static void receive_vote(struct consensus *consensus, int64_t from, const struct packet *packet)
{
    /* In any other state, some versions take a late pre-vote's term for a real one. */
    if (consensus->core.state != RAFT_CANDIDATE)
        return;
    struct raft_message message = new_message(RAFT_REQUEST_VOTE_RESULT, from);
    message.request_vote_result.term = (raft_term)packet->term;
    message.request_vote_result.vote_granted =
        packet->granted && packet->term <= term_of(consensus) + 1;
    libraft_set_pre_vote(&message.request_vote_result, packet->pre_vote);
    core_deliver(consensus, &message, false);
}

static void receive_timeout_now(struct consensus *consensus, int64_t from,
                                const struct packet *packet)
{
    if (!membership_has_voter(&consensus->membership, consensus->id) ||
        packet->term != term_of(consensus))
        return;
    /* A candidate must have no entry still being written. */
    jobs_drain(consensus);
    struct raft_message message = new_message(RAFT_TIMEOUT_NOW, from);
    message.timeout_now.term = (raft_term)packet->term;
    message.timeout_now.last_log_index = (raft_index)packet->index;
    message.timeout_now.last_log_term = (raft_term)packet->index_term;
    core_deliver(consensus, &message, false);
}

void consensus_reassure(struct consensus *consensus)
{
    if (now_ms(consensus) - consensus->reassured_ms < core_heartbeat_ms(consensus))
        return;
    consensus->reassured_ms = now_ms(consensus);
    for (size_t i = 0; i < consensus->membership.n_members; i++) {
        int64_t id = consensus->membership.members[i].id;
        if (id != consensus->id && (is_leading(consensus) || id == consensus->leader))
            messages_send(consensus, id,
                          &(struct packet){.kind = PACKET_BUSY, .term = term_of(consensus)});
    }
}

static void receive_busy(struct consensus *consensus, int64_t from, const struct packet *packet)
{
    struct follower *follower = consensus_follower(consensus, from);
    if (packet->term != term_of(consensus))
        return;
    if (follower) {
        follower->heard_ms = now_ms(consensus);
        deliver_result(consensus, from, &(struct packet){.term = packet->term}, false);
    } else if (from == consensus->leader && packet->term == consensus->leader_term &&
               !consensus->is_leader_lost) {
        election_heard_leader(&consensus->election, now_ms(consensus));
    }
}

void messages_receive(struct consensus *consensus, int64_t from, struct packet *packet)
{
    switch ((enum packet_kind)packet->kind) {
    case PACKET_APPEND:
        receive_append(consensus, from, packet);
        break;
    case PACKET_APPENDED:
        receive_result(consensus, from, packet);
        break;
    case PACKET_ASK_VOTE:
        receive_vote_request(consensus, from, packet);
        break;
    case PACKET_VOTE:
        receive_vote(consensus, from, packet);
        break;
    case PACKET_TIMEOUT_NOW:
        receive_timeout_now(consensus, from, packet);
        break;
    case PACKET_COPY:
        transfer_receive(consensus, from, packet);
        break;
    case PACKET_COPIED:
        transfer_note_copied(consensus, from, packet);
        break;
    case PACKET_PING:
    case PACKET_PONG:
        contacts_receive(consensus, from, packet);
        break;
    case PACKET_BUSY:
        receive_busy(consensus, from, packet);
        break;
    }
}
