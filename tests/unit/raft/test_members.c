/* Founding, and changes of membership. */
#include "tests/unit/raft/steward.h"

#include <stdlib.h>

#include "raft/membership.h"

enum { SCHEDULES = 150, EVENTS_PER_SCHEDULE = 30, SETTLE_MS_MAX = 10000 };

struct world world;

static struct membership members_of(int64_t id)
{
    struct membership membership = {0};
    membership.members = (struct replica_member *)consensus_members(world.nodes[id].consensus,
                                                                    &membership.n_members);
    return membership;
}

static bool is_as_wished(void)
{
    const struct world_node *leader = world_leader(&world);
    if (!leader || !consensus_status(leader->consensus).is_settled)
        return false;
    struct membership membership = members_of(leader->id);
    for (int64_t id = 1; id <= REPLICAS_MAX; id++)
        if (wishes[id] == WANTED ? !membership_has_voter(&membership, id)
                                 : membership_find(&membership, id) != NULL)
            return false;
    return true;
}

static bool wanted_have_applied(int64_t index)
{
    for (int64_t id = 1; id <= REPLICAS_MAX; id++)
        if (wishes[id] == WANTED && world.nodes[id].machine.head.index < index)
            return false;
    return true;
}

static void isolate(int64_t id)
{
    for (int64_t other = 1; other <= REPLICAS_MAX; other++)
        world.is_cut[id][other] = world.is_cut[other][id] = true;
}

static void expect_nothing_lost(void)
{
    int64_t applied = (int64_t)world.hashes.count, count = 0;
    RUN_UNTIL(SETTLE_MS_MAX, is_as_wished() && wanted_have_applied(applied));
    run(500, 0);
    for (size_t index = 0; index < world.hashes.count; index++)
        count += world.hashes.items[index] != 0;
    for (int64_t id = 1; id <= REPLICAS_MAX; id++)
        if (wishes[id] == WANTED && world.nodes[id].machine.head.count != count)
            fail_msg("seed %" PRIu64 ": replica %" PRId64 " lacks entries", world.seed, id);
}

static int64_t count_wished(enum wish wish)
{
    int64_t count = 0;
    for (int64_t id = 1; id <= REPLICAS_MAX; id++)
        count += wishes[id] == wish;
    return count;
}

static void do_something(void)
{
    struct dice *dice = &world.dice;
    struct world_node *leader = world_leader(&world);
    int64_t used = REPLICAS_MAX - count_wished(UNUSED), other = dice_between(dice, 1, used);
    int64_t id = leader && dice_chance(dice, 50) ? leader->id : dice_between(dice, 1, used);
    switch (dice_between(dice, 0, 13)) {
    case 0:
    case 1:
        if (used < REPLICAS_MAX) {
            wish(used + 1, WANTED);
            world_start(&world, used + 1);
        }
        break;
    case 2:
    case 3:
        if (count_wished(WANTED) > 1)
            wish(id, UNWANTED);
        break;
    case 4:
        if (leader)
            consensus_hand_over(leader->consensus, other);
        break;
    case 5:
    case 6:
        if (world.nodes[id].consensus && dice_chance(dice, 30))
            consensus_abdicate(world.nodes[id].consensus);
        world_crash(&world, id, dice_chance(dice, 70));
        break;
    case 7:
        isolate(id);
        break;
    case 8:
        world.is_cut[id][other] = true;
        world.nodes[other].sync_ms = dice_between(dice, 1, 40);
        break;
    case 9:
        world.nodes[id].is_paused = world.nodes[id].consensus != NULL;
        break;
    case 10:
        world.loss_percent = (int)dice_between(dice, 0, 20);
        world.repeat_percent = (int)dice_between(dice, 0, 10);
        world.delay_ms_max = dice_between(dice, 1, 20);
        break;
    default:
        heal();
    }
}

/* So that faults land between a change's entry and its commit. */
static bool is_mid_change(void)
{
    const struct world_node *leader = world_leader(&world);
    return leader && !consensus_status(leader->consensus).is_settled;
}

static uint64_t setting(const char *name, uint64_t usual)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : usual;
}

static void random_changes_under_faults_lose_nothing(void **state)
{
    (void)state;
    int64_t added = 0, removed = 0, interrupted = 0;
    uint64_t first = setting("ALLOT_SEED", 1), count = setting("ALLOT_SCHEDULES", SCHEDULES);
    for (uint64_t seed = first; seed < first + count; seed++) {
        begin(1 + (int64_t)(seed % 4), seed);
        world.options.election_timeout_ms = 60;
        world.options.checkpoint_entries = dice_between(&world.dice, 1, 40);
        world.options.trailing_entries = dice_between(&world.dice, 1, 40);
        start_all();
        for (int i = 0; i < EVENTS_PER_SCHEDULE; i++) {
            int load_percent = (int)dice_between(&world.dice, 0, 30);
            bool is_ambush = dice_chance(&world.dice, 60) && !is_mid_change();
            for (int64_t left_ms = dice_between(&world.dice, 1, 200);
                 left_ms && !(is_ambush && is_mid_change()); left_ms--)
                run(1, load_percent);
            interrupted += is_mid_change();
            do_something();
        }
        heal();
        expect_nothing_lost();
        added += REPLICAS_MAX - count_wished(UNUSED) - (int64_t)world.options.n_members;
        removed += count_wished(UNWANTED);
        world_close(&world);
    }
    print_message("%" PRId64 " added, %" PRId64 " removed, %" PRId64 " steps interrupted\n", added,
                  removed, interrupted);
    if (count >= SCHEDULES)
        assert_true(added > 300 && removed > 200 && interrupted > 200);
}

static void an_emptied_disk_never_votes(void **state)
{
    (void)state;

    struct world_node *leader = begin_healthy(3, 1);
    int64_t wiped = leader->id % 3 + 1, ignorant = wiped % 3 + 1;
    isolate(ignorant);
    run(100, 50);
    world_crash(&world, leader->id, true);
    world_wipe(&world, wiped);
    memset(world.is_cut, 0, sizeof world.is_cut);
    world_start(&world, wiped);
    run(3000, 5);
    assert_null(world_leader(&world));
    assert_int_equal(world.nodes[wiped].machine.status.fate, FATE_EMPTIED);

    /* Nor do two that have both forgotten. */
    world_wipe(&world, ignorant);
    world_wipe(&world, wiped);
    world_start(&world, ignorant);
    world_start(&world, wiped);
    run(3000, 5);
    assert_null(world_leader(&world));
    world_close(&world);
}

static void an_emptied_joiner_or_sole_founder_is_found_out(void **state)
{
    (void)state;
    for (int64_t wiped = 1; wiped <= 2; wiped++) {
        begin_healthy(1, 1);
        wish(2, WANTED);
        wish(3, WANTED);
        start_all();
        expect_nothing_lost();
        world_wipe(&world, wiped);
        RUN_UNTIL(1000, world_leader(&world));
        world_start(&world, wiped);
        for (int i = 0; i < 300; i++)
            world_step(&world);
        assert_int_equal(world.nodes[wiped].machine.status.fate, FATE_EMPTIED);
        world_close(&world);
    }
}

static void founders_that_were_replaced_and_emptied_do_not_found_again(void **state)
{
    (void)state;
    begin_healthy(3, 1);
    wish(4, WANTED);
    wish(5, WANTED);
    wish(1, UNWANTED);
    start_all();
    expect_nothing_lost();
    world_wipe(&world, 1);
    world_start(&world, 1);
    run(500, 5);

    /* Only the first can know that there is a cluster, and it has restarted since. */
    world_crash(&world, 4, true);
    world_crash(&world, 5, true);
    world_crash(&world, 1, true);
    world_wipe(&world, 2);
    world_wipe(&world, 3);
    for (int64_t id = 1; id <= 3; id++)
        world_start(&world, id);
    run(3000, 5);
    assert_null(world_leader(&world));
    world_close(&world);
}

static void founders_must_agree_on_who_they_are(void **state)
{
    (void)state;
    begin(3, 1);
    world_start(&world, 1);
    world.options.n_members = 2;
    world_start(&world, 2);
    run(2000, 5);
    assert_null(world_leader(&world));
    assert_true(world.nodes[1].machine.status.fate == FATE_OTHER_FOUNDERS ||
                world.nodes[2].machine.status.fate == FATE_OTHER_FOUNDERS);
    world_close(&world);
}

static void a_newcomer_votes_only_once_it_keeps_up(void **state)
{
    (void)state;
    int64_t leader = begin_healthy(3, 1)->id;
    wish(4, WANTED);
    world.nodes[4].sync_ms = 1000;
    start_all();
    run(5000, 20);
    struct membership membership = members_of(leader);
    assert_true(membership_find(&membership, 4)->is_learner);
    heal();
    expect_nothing_lost();
    assert_int_equal(consensus_status(world.nodes[4].consensus).transfers, 1);
    assert_int_equal(world.nodes[leader].machine.status.term, 2);
    world_close(&world);
}

static void one_that_missed_its_promotion_still_votes(void **state)
{
    (void)state;
    struct world_node *leader = begin_healthy(3, 1);
    wish(4, WANTED);
    start_all();
    struct membership membership = members_of(leader->id);
    for (; !membership_has_voter(&membership, 4); membership = members_of(leader->id)) {
        assert_true(world.now_ms < SETTLE_MS_MAX);
        run(1, 0);
    }
    for (size_t i = 0; i < world.packets.count; i++)
        if (world.packets.items[i].to == 4)
            world.packets.items[i].due_ms = INT64_MAX;
    world.is_cut[leader->id][4] = true;
    run(100, 5);
    membership = members_of(4);
    assert_false(membership_has_voter(&membership, 4));
    world_crash(&world, leader->id, true);
    RUN_UNTIL(1000, world_leader(&world));
    world_close(&world);
}

static void a_step_that_only_a_deposed_leader_took_is_undone(void **state)
{
    (void)state;
    for (int64_t entries = 1; entries <= 2; entries++) {
        struct world_node *old = begin_healthy(3, 1);
        int64_t last_index = consensus_status(old->consensus).last_index;
        wish(4, WANTED);
        start_all();
        while (consensus_status(old->consensus).last_index < last_index + entries) {
            assert_true(world.now_ms < SETTLE_MS_MAX);
            run(1, 0);
        }
        /* It hears nothing more until one message both deposes it and replaces that entry. */
        world_drop_packets(&world);
        isolate(old->id);
        old->is_paused = true;
        wish(4, UNWANTED);
        RUN_UNTIL(1000, world_leader(&world));
        struct world_node *new = world_leader(&world);
        world.is_cut[new->id][old->id] = old->is_paused = false;
        run(100, 0);
        assert_int_equal(members_of(old->id).n_members, 3);
        heal();
        expect_nothing_lost();
        world_close(&world);
    }
}

static void a_removal_waits_for_a_quorum_without_it(void **state)
{
    (void)state;
    int64_t leader = begin_healthy(3, 1)->id, dead = leader % 3 + 1;
    world_crash(&world, dead, false);
    wish(dead % 3 + 1, UNWANTED);
    run(3000, 5);
    assert_int_equal(members_of(leader).n_members, 3);
    assert_true(world.nodes[leader].machine.status.serving);
    heal();
    expect_nothing_lost();
    world_close(&world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_changes_under_faults_lose_nothing),
        cmocka_unit_test(an_emptied_disk_never_votes),
        cmocka_unit_test(an_emptied_joiner_or_sole_founder_is_found_out),
        cmocka_unit_test(founders_that_were_replaced_and_emptied_do_not_found_again),
        cmocka_unit_test(founders_must_agree_on_who_they_are),
        cmocka_unit_test(a_newcomer_votes_only_once_it_keeps_up),
        cmocka_unit_test(one_that_missed_its_promotion_still_votes),
        cmocka_unit_test(a_step_that_only_a_deposed_leader_took_is_undone),
        cmocka_unit_test(a_removal_waits_for_a_quorum_without_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
