/* The packets that would expose each of libraft's faults, and those that make no sense. */
#include "tests/unit/raft/script.h"

#include "raft/membership.h"

struct world world;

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
    take_office();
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_follower_does_not_vouch_for_a_stale_tail),
        TEST(a_follower_does_not_apply_a_stale_tail),
        TEST(a_follower_acknowledges_only_what_is_durable),
        TEST(a_leader_does_not_commit_an_old_term_by_counting),
        TEST(commits_keep_up_with_followers_slower_than_the_leader),
        TEST(a_leader_searches_back_without_waiting_for_heartbeats),
        TEST(a_vote_is_durable_before_it_is_sent_and_ends_the_old_leader),
        TEST(a_refused_pre_vote_reveals_the_later_term),
        TEST(a_candidate_that_is_cut_off_stays_in_its_term),
        TEST(compacted_entries_count_as_matching),
        TEST(a_copy_replaces_a_conflicting_log_of_a_later_term),
        TEST(a_copy_never_replaces_a_log_that_matches),
        TEST(senseless_packets_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
