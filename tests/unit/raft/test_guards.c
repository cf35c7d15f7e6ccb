/* Replica 1 of three is real, and each test plays the other two. Its log starts after index 1. */
#include "tests/unit/unit.h"

#include "raft/membership.h"
#include "raft/packet.h"
#include "tests/unit/raft/world.h"
#include "wire/codec.h"

enum { COMMAND = 1, ENTRIES_MAX = 16 };

static struct world world;
static struct world_node *const node = &world.nodes[1];
static struct arena arena;

static bool try_tell(int64_t from, struct packet packet, struct error *error)
{
    struct buffer bytes = {0};
    packet.to = packet.to_disk = 1;
    packet.from_disk = from;
    codec_encode(&bytes, &packet_schema, &packet);
    bool ok = consensus_receive(node->consensus, from, buffer_bytes(&bytes), error);
    buffer_close(&bytes);
    return ok;
}

static void tell(int64_t from, struct packet packet)
{
    struct error error;
    if (!try_tell(from, packet, &error))
        fail_msg("%s", error.message);
}

/* The last packet of this kind that it sent to the member, or one of kind 0. */
static struct packet last_sent(int64_t to, enum packet_kind kind)
{
    for (size_t i = world.packets.count; i-- > 0;) {
        struct packet packet;
        struct error error;
        assert_true(packet_decode(world.packets.items[i].bytes, &packet, &arena, &error));
        if (world.packets.items[i].to == to && packet.kind == kind)
            return packet;
    }
    return (struct packet){0};
}

static void sync_disk(void)
{
    memory_disk_sync(&node->disk, SIZE_MAX);
    consensus_written(node->consensus);
}

/* From the leader of `term`: `count` entries of that term. */
static void append(int64_t from, int64_t term, int64_t after, int64_t after_term, size_t count,
                   int64_t commit)
{
    struct disk_entry entries[ENTRIES_MAX];
    for (size_t i = 0; i < count; i++)
        entries[i] = (struct disk_entry){term, COMMAND, bytes_of_text("entry")};
    tell(from, (struct packet){PACKET_APPEND, term, after, after_term, commit, .entries = entries,
                               .n_entries = count});
}

static int64_t term(void)
{
    return consensus_status(node->consensus).term;
}

static int64_t applied(void)
{
    return consensus_status(node->consensus).applied_index;
}

static void acknowledge(int64_t from, int64_t index)
{
    tell(from, (struct packet){.kind = PACKET_APPENDED, .term = term(), .index = index});
}

static struct packet campaign(void)
{
    world_drop_packets(&world);
    for (int64_t end_ms = world.now_ms + 1000;
         !last_sent(2, PACKET_ASK_VOTE).kind && world.now_ms < end_ms;) {
        world.now_ms = max_i64(world.now_ms, consensus_due_ms(node->consensus));
        consensus_tick(node->consensus);
    }
    return last_sent(2, PACKET_ASK_VOTE);
}

static void grant(int64_t vote_term, bool pre_vote)
{
    tell(2, (struct packet){PACKET_VOTE, vote_term, .pre_vote = pre_vote, .granted = true});
}

static void elect(void)
{
    int64_t new_term = campaign().term;
    grant(new_term, true);
    grant(new_term, false);
    assert_int_equal(node->machine.status.role, ROLE_LEADER);
}

static int set_up(void **state)
{
    (void)state;
    world_init(&world, 3, 1);
    world.options.checkpoint_entries = 10;
    world.options.trailing_entries = 2;
    for (int64_t id = 1; id <= 3; id++)
        world.members[id - 1].disk = id;
    world_start(&world, 1);
    /* Until then it suspects that there is a leader. */
    world.now_ms += 250;
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    world_close(&world);
    arena_close(&arena);
    return 0;
}

static void a_follower_does_not_vouch_for_a_stale_tail(void **state)
{
    (void)state;
    append(2, 2, 1, 1, 3, 1);
    sync_disk();
    assert_int_equal(last_sent(2, PACKET_APPENDED).index, 4);

    /* The next leader shares only entry 2. */
    append(3, 3, 2, 2, 0, 1);
    struct packet result = last_sent(3, PACKET_APPENDED);
    assert_int_equal(result.rejected, 0);
    assert_int_equal(result.index, 2);
}

static void a_follower_does_not_apply_a_stale_tail(void **state)
{
    (void)state;
    append(2, 2, 1, 1, 3, 1);
    sync_disk();
    append(3, 3, 2, 2, 0, 4);
    assert_int_equal(applied(), 2);
}

static void a_follower_acknowledges_only_what_is_durable(void **state)
{
    (void)state;
    append(2, 2, 1, 1, 3, 1);
    append(2, 2, 4, 2, 0, 1);
    assert_int_equal(last_sent(2, PACKET_APPENDED).index, 1);
    sync_disk();
    assert_int_equal(last_sent(2, PACKET_APPENDED).index, 4);
}

static void a_leader_does_not_commit_an_old_term_by_counting(void **state)
{
    (void)state;
    append(2, 2, 1, 1, 1, 1);
    sync_disk();
    elect();
    /* A majority has entry 2, but replica 3 may hold another of a later term and yet be elected. */
    acknowledge(2, 2);
    assert_int_equal(applied(), 1);
    sync_disk();
    assert_int_equal(applied(), 1);
    assert_false(node->machine.status.serving);

    acknowledge(2, consensus_status(node->consensus).last_index);
    assert_int_equal(node->machine.head.index, 2);
    assert_true(node->machine.status.serving);
}

static void commits_keep_up_with_followers_slower_than_the_leader(void **state)
{
    (void)state;
    elect();
    sync_disk();
    acknowledge(2, consensus_status(node->consensus).last_index);
    int64_t earlier = consensus_propose(node->consensus, bytes_of_text("entry"));
    for (int i = 0; i < 5; i++) {
        int64_t later = consensus_propose(node->consensus, bytes_of_text("entry"));
        sync_disk();
        assert_int_equal(applied(), earlier - 1);
        acknowledge(2, earlier);
        assert_int_equal(applied(), earlier);
        earlier = later;
    }
}

static void tick_for(int64_t duration_ms, int64_t index, int64_t followers_that_have_it)
{
    for (int64_t until_ms = world.now_ms + duration_ms; world.now_ms < until_ms; world.now_ms++) {
        acknowledge(2, index);
        acknowledge(3, followers_that_have_it == 2 ? index : index - 1);
        consensus_tick(node->consensus);
    }
}

/* The disk here finishes a write only when it is waited for. */
static void a_leader_whose_disk_alone_hangs_hands_over_or_falls_silent(void **state)
{
    (void)state;
    elect();
    sync_disk();
    acknowledge(2, consensus_status(node->consensus).last_index);
    int64_t index = consensus_propose(node->consensus, bytes_of_text("entry"));
    tick_for(550, index, 2);
    assert_int_equal(node->disk.queue.count, 1);
    assert_int_equal(last_sent(2, PACKET_TIMEOUT_NOW).kind, 0);
    tick_for(150, index, 2);
    assert_int_equal(last_sent(2, PACKET_TIMEOUT_NOW).index, index);
    assert_false(node->machine.status.serving);
    /* Its heir does nothing. */
    tick_for(350, index, 2);
    assert_int_equal(node->disk.queue.count, 0);
    sync_disk();
    tick_for(10, index + 1, 2);
    assert_true(node->machine.status.serving);

    index = consensus_propose(node->consensus, bytes_of_text("entry"));
    tick_for(2000, index, 1);
    assert_int_equal(node->disk.queue.count, 1);
}

/* No copy starts during a checkpoint, so the follower that needs one cannot get the entry. */
static void a_leader_that_hangs_in_a_checkpoint_falls_silent_too(void **state)
{
    (void)state;
    elect();
    int64_t index = consensus_status(node->consensus).last_index;
    /* Until the second checkpoint is queued with an entry. */
    while (consensus_status(node->consensus).checkpoint_index == 1 || node->disk.queue.count < 2) {
        assert_true(index < 100);
        sync_disk();
        acknowledge(2, index);
        index = consensus_propose(node->consensus, bytes_of_text("entry"));
    }
    for (int i = 0; i < 1100; i++, world.now_ms++) {
        acknowledge(2, index);
        struct packet sent = last_sent(3, PACKET_APPEND);
        tell(3, (struct packet){PACKET_APPENDED, term(), .index = 1,
                                .rejected = sent.index > 1 ? sent.index : 0});
        consensus_tick(node->consensus);
    }
    assert_int_equal(node->disk.queue.count, 0);
}

/* The checkpoint is behind an append that waits for a commit, which waits for the copy. */
static void a_copy_does_not_wait_for_a_checkpoint_that_is_written(void **state)
{
    (void)state;
    elect();
    int64_t index = consensus_status(node->consensus).last_index;
    sync_disk();
    acknowledge(2, index);
    for (bool is_held = false; !is_held && index < 50;) {
        index = consensus_propose(node->consensus, bytes_of_text("entry"));
        sync_disk();
        int64_t finished = consensus_status(node->consensus).checkpoint_index;
        is_held = finished > 1 && node->disk.checkpoint.index > finished;
        if (!is_held)
            acknowledge(2, max_i64(index - 3, 1));
    }
    for (int i = 0; i < 200 && !last_sent(3, PACKET_COPY).kind; i++, world.now_ms++) {
        struct packet sent = last_sent(3, PACKET_APPEND);
        tell(3, (struct packet){PACKET_APPENDED, term(), .index = 1,
                                .rejected = sent.index > 1 ? sent.index : 0});
        consensus_tick(node->consensus);
        sync_disk();
    }
    assert_int_equal(last_sent(3, PACKET_COPY).index, node->disk.checkpoint.index);
}

static void a_leader_searches_back_without_waiting_for_heartbeats(void **state)
{
    (void)state;
    append(2, 2, 1, 1, 5, 1);
    sync_disk();
    elect();
    for (int64_t index = 6; index > 1; index--) {
        assert_int_equal(last_sent(3, PACKET_APPEND).index, index);
        tell(3, (struct packet){PACKET_APPENDED, term(), .index = 9, .rejected = index});
    }
}

static void a_vote_is_durable_before_it_is_sent_and_ends_the_old_leader(void **state)
{
    (void)state;
    struct packet request = {PACKET_ASK_VOTE, 3, 1, 1, .pre_vote = false};
    append(2, 2, 1, 1, 0, 1);
    tell(3, request);
    assert_false(last_sent(3, PACKET_VOTE).granted);
    assert_int_equal(node->machine.status.leader, 2);

    consensus_disconnected(node->consensus, 2);
    tell(3, request);
    assert_true(last_sent(3, PACKET_VOTE).granted);
    assert_int_equal(node->disk.vote.term, 3);
    assert_int_equal(node->disk.vote.candidate, 3);
    assert_int_equal(node->machine.status.leader, 0);

    world_crash(&world, 1, false);
    world_start(&world, 1);
    world.now_ms += 250;
    tell(2, request);
    assert_int_equal(last_sent(2, PACKET_VOTE).term, 3);
    assert_false(last_sent(2, PACKET_VOTE).granted);
}

static void hear_busy_for_a_while(int64_t from, int64_t busy_term)
{
    world_drop_packets(&world);
    for (int64_t end_ms = world.now_ms + 3000; world.now_ms < end_ms; world.now_ms += 50) {
        tell(from, (struct packet){.kind = PACKET_BUSY, .term = busy_term});
        consensus_tick(node->consensus);
    }
}

static void a_replica_at_work_is_not_taken_for_gone(void **state)
{
    (void)state;
    append(2, 2, 1, 1, 0, 1);
    hear_busy_for_a_while(2, 2);
    assert_false(last_sent(2, PACKET_ASK_VOTE).kind);
    consensus_reassure(node->consensus);
    assert_int_equal(last_sent(2, PACKET_BUSY).term, 2);
    hear_busy_for_a_while(3, 2);
    assert_true(last_sent(2, PACKET_ASK_VOTE).kind);

    elect();
    hear_busy_for_a_while(3, term());
    assert_int_equal(node->machine.status.role, ROLE_LEADER);
    consensus_reassure(node->consensus);
    assert_true(last_sent(2, PACKET_BUSY).kind && last_sent(3, PACKET_BUSY).kind);
    hear_busy_for_a_while(3, term() - 1);
    assert_int_not_equal(node->machine.status.role, ROLE_LEADER);
}

static void a_refused_pre_vote_reveals_the_later_term(void **state)
{
    (void)state;
    tell(2, (struct packet){PACKET_ASK_VOTE, 7, 1, 1, .pre_vote = false});
    tell(3, (struct packet){PACKET_ASK_VOTE, 4, 9, 3, .pre_vote = true});
    assert_int_equal(last_sent(3, PACKET_VOTE).term, 7);
}

static void a_candidate_that_is_cut_off_stays_in_its_term(void **state)
{
    (void)state;
    grant(campaign().term, true);
    assert_int_equal(term(), 2);
    for (int i = 0; i < 3; i++)
        assert_true(campaign().pre_vote);
    assert_int_equal(term(), 2);
}

static void compacted_entries_count_as_matching(void **state)
{
    (void)state;
    append(2, 2, 1, 1, 12, 13);
    sync_disk();
    append(2, 2, 13, 2, 0, 13);
    sync_disk();
    assert_int_equal(consensus_status(node->consensus).checkpoint_index, 13);
    append(2, 2, 3, 2, 0, 13);
    assert_int_equal(last_sent(2, PACKET_APPENDED).rejected, 0);
    assert_int_equal(last_sent(2, PACKET_APPENDED).index, 13);
}

static void offer_copy(int64_t index, int64_t index_term, int64_t part, bool is_last)
{
    struct packet_record record = {bytes_of_text(part ? "second" : "first"), bytes_of_text("v")};
    struct bytes membership = node->disk.checkpoint.membership;
    tell(3, (struct packet){PACKET_COPY, term(), index, index_term, .transfer = 9, .part = part,
                            .is_last = is_last, .membership = membership, .records = &record,
                            .n_records = 1});
}

static void a_copy_replaces_a_conflicting_log_of_a_later_term(void **state)
{
    (void)state;
    struct bytes value;
    append(2, 3, 1, 1, 4, 1);
    sync_disk();
    append(3, 4, 9, 4, 0, 9);
    offer_copy(4, 2, 1, true);
    offer_copy(4, 2, 0, false);
    assert_int_equal(node->machine.restores, 1);
    offer_copy(4, 2, 1, true);
    assert_int_equal(node->machine.restores, 2);
    assert_true(records_get(node->machine.records, bytes_of_text("first"), &value));
    assert_true(records_get(node->machine.records, bytes_of_text("second"), &value));
    assert_int_equal(last_sent(3, PACKET_APPENDED).index, 4);
    assert_int_equal(consensus_status(node->consensus).last_index, 4);

    append(3, 4, 4, 2, 1, 4);
    sync_disk();
    append(3, 4, 5, 4, 0, 5);
    assert_int_equal(node->machine.head.index, 5);
}

static void a_copy_never_replaces_a_log_that_matches(void **state)
{
    (void)state;
    append(3, 2, 1, 1, 4, 1);
    sync_disk();
    offer_copy(3, 2, 0, true);
    assert_int_equal(last_sent(3, PACKET_APPENDED).index, 3);
    assert_int_equal(consensus_status(node->consensus).last_index, 5);
    assert_int_equal(node->machine.restores, 1);
}

static void senseless_packets_are_refused(void **state)
{
    (void)state;
    struct disk_entry from_the_future = {9, COMMAND, bytes_of_text("entry")};
    struct disk_entry of_no_members = {2, ENTRY_MEMBERSHIP, bytes_of_text("entry")};
    struct disk_entry of_no_type = {2, 77, bytes_of_text("entry")};
    const struct packet packets[] = {
        {.kind = 99, .term = 2},
        {.kind = PACKET_VOTE, .term = 0},
        {.kind = PACKET_APPEND, .term = 2, .index = -1},
        {.kind = PACKET_APPEND, .term = 2, .index = 5, .index_term = 0},
        {PACKET_APPEND, 2, 1, 1, .entries = &from_the_future, .n_entries = 1},
        {PACKET_APPEND, 2, 1, 1, .entries = &of_no_type, .n_entries = 1},
        {PACKET_APPEND, 2, 1, 1, .entries = &of_no_members, .n_entries = 1},
        {PACKET_COPY, 2, 5, 1, .membership = bytes_of_text("junk")},
    };
    struct error error;
    for (size_t i = 0; i < COUNT_OF(packets); i++) {
        assert_false(try_tell(2, packets[i], &error));
        assert_int_equal(error.code, ERROR_MALFORMED);
    }
    assert_false(try_tell(1, (struct packet){PACKET_APPEND, 2, 1, 1, .commit = 1}, &error));
    assert_int_equal(error.code, ERROR_DENIED);
    assert_int_equal(term(), 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_follower_does_not_vouch_for_a_stale_tail),
        TEST(a_follower_does_not_apply_a_stale_tail),
        TEST(a_follower_acknowledges_only_what_is_durable),
        TEST(a_leader_does_not_commit_an_old_term_by_counting),
        TEST(commits_keep_up_with_followers_slower_than_the_leader),
        TEST(a_leader_whose_disk_alone_hangs_hands_over_or_falls_silent),
        TEST(a_leader_that_hangs_in_a_checkpoint_falls_silent_too),
        TEST(a_copy_does_not_wait_for_a_checkpoint_that_is_written),
        TEST(a_leader_searches_back_without_waiting_for_heartbeats),
        TEST(a_vote_is_durable_before_it_is_sent_and_ends_the_old_leader),
        TEST(a_replica_at_work_is_not_taken_for_gone),
        TEST(a_refused_pre_vote_reveals_the_later_term),
        TEST(a_candidate_that_is_cut_off_stays_in_its_term),
        TEST(compacted_entries_count_as_matching),
        TEST(a_copy_replaces_a_conflicting_log_of_a_later_term),
        TEST(a_copy_never_replaces_a_log_that_matches),
        TEST(senseless_packets_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
