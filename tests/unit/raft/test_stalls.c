/* What a replica does when its disk hangs, or when it or another is long at work. */
#include "tests/unit/raft/script.h"

struct world world;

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
    take_office();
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

static void a_leader_stays_while_the_other_disks_are_as_far_behind(void **state)
{
    (void)state;
    take_office();
    int64_t first = consensus_propose(node->consensus, bytes_of_text("entry"));
    int64_t second = consensus_propose(node->consensus, bytes_of_text("entry"));
    tick_for(2000, first, 2);
    assert_true(node->machine.status.serving);
    assert_int_equal(node->disk.queue.count, 2);
    /* Nobody could have this one yet, so it is not held against them. */
    consensus_propose(node->consensus, bytes_of_text("entry"));
    tick_for(100, second, 2);
    assert_false(node->machine.status.serving);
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_leader_whose_disk_alone_hangs_hands_over_or_falls_silent),
        TEST(a_leader_stays_while_the_other_disks_are_as_far_behind),
        TEST(a_leader_that_hangs_in_a_checkpoint_falls_silent_too),
        TEST(a_copy_does_not_wait_for_a_checkpoint_that_is_written),
        TEST(a_replica_at_work_is_not_taken_for_gone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
