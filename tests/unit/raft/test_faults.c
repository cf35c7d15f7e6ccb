/* Whole clusters under faults. All times are the simulated clock's, so every run is the same. */
#include "tests/unit/unit.h"

#include <stdlib.h>

#include "tests/unit/raft/world.h"

enum { SCHEDULES = 120, FAULTS_PER_SCHEDULE = 30, RECOVERY_MS_MAX = 5000 };

static struct world world;

static void start_world(void)
{
    for (int64_t id = 1; id <= world.size; id++)
        world_start(&world, id);
}

static int64_t propose(struct world_node *node, size_t size)
{
    static uint64_t entry[16 * 1024];
    entry[0] = dice_roll(&world.dice);
    return consensus_propose(node->consensus, (struct bytes){(const uint8_t *)entry, size});
}

/* Deposed leaders that have not heard yet get entries too. */
static void run(int64_t duration_ms, int load_percent, size_t entry_size)
{
    for (int64_t end_ms = world.now_ms + duration_ms; world.now_ms < end_ms; world_step(&world))
        for (int64_t id = 1; id <= world.size; id++)
            if (world.nodes[id].consensus && !world.nodes[id].is_paused &&
                dice_chance(&world.dice, load_percent))
                propose(&world.nodes[id], entry_size);
}

static struct world_node *await_leader(int64_t within_ms)
{
    for (int64_t end_ms = world.now_ms + within_ms; !world_leader(&world); world_step(&world))
        if (world.now_ms > end_ms)
            fail_msg("seed %" PRIu64 ": no leader within %" PRId64 " ms", world.seed, within_ms);
    return world_leader(&world);
}

static void heal(void)
{
    memset(world.is_cut, 0, sizeof world.is_cut);
    world.loss_percent = world.repeat_percent = 0;
    world.delay_ms_max = 1;
    for (int64_t id = 1; id <= world.size; id++) {
        world.nodes[id].is_paused = false;
        world.nodes[id].sync_ms = 1;
    }
    start_world();
}

static void isolate(int64_t id)
{
    for (int64_t other = 1; other <= world.size; other++)
        world.is_cut[id][other] = world.is_cut[other][id] = true;
}

static void inject_fault(void)
{
    struct dice *dice = &world.dice;
    struct world_node *leader = world_leader(&world);
    int64_t id = leader && dice_chance(dice, 50) ? leader->id : dice_between(dice, 1, world.size);
    switch (dice_between(dice, 0, 10)) {
    case 0:
    case 1:
        world_crash(&world, id, dice_chance(dice, 70));
        break;
    case 2:
        isolate(id);
        break;
    case 3:
        world.is_cut[id][dice_between(dice, 1, world.size)] = true;
        world.is_cut[dice_between(dice, 1, world.size)][id] = true;
        break;
    case 4:
        world.nodes[id].is_paused = world.nodes[id].consensus != NULL;
        break;
    case 5:
        world.nodes[id].sync_ms = dice_between(dice, 1, 60);
        break;
    case 6:
        world.loss_percent = (int)dice_between(dice, 0, 30);
        world.repeat_percent = (int)dice_between(dice, 0, 10);
        world.delay_ms_max = dice_between(dice, 1, 40);
        break;
    case 7:
        start_world();
        break;
    case 8:
        memset(world.is_cut, 0, sizeof world.is_cut);
        break;
    default:
        heal();
    }
}

static bool all_have_applied(int64_t index)
{
    for (int64_t id = 1; id <= world.size; id++)
        if (world.nodes[id].machine.head.index < index)
            return false;
    return true;
}

/* A new entry follows whatever any replica ever applied, and reaches them all. */
static void expect_recovery(void)
{
    heal();
    int64_t end_ms = world.now_ms + RECOVERY_MS_MAX, applied_before = (int64_t)world.hashes.count;
    for (int64_t term = 0, index = INT64_MAX; !all_have_applied(index); world_step(&world)) {
        struct world_node *leader = world_leader(&world);
        if (leader && leader->machine.status.term != term) {
            term = leader->machine.status.term;
            index = max_i64(propose(leader, 8), applied_before);
        }
        if (world.now_ms > end_ms)
            fail_msg("seed %" PRIu64 ": the cluster did not recover", world.seed);
    }
    run(100, 0, 0);

    int64_t count = 0;
    for (size_t index = 0; index < world.hashes.count; index++)
        count += world.hashes.items[index] != 0;
    for (int64_t id = 1; id <= world.size; id++)
        if (world.nodes[id].machine.head.count != count ||
            machine_checksum(&world.nodes[id].machine) != machine_checksum(&world.nodes[1].machine))
            fail_msg("seed %" PRIu64 ": replica %" PRId64 " has other records", world.seed, id);
}

struct totals {
    int64_t entries, terms, transfers;
    uint64_t hash;
};

static void run_schedule(uint64_t seed, struct totals *totals)
{
    static const int64_t sizes[] = {3, 5, 3, 5, 3, 5, 3, 2, 1, 4};
    world_init(&world, sizes[seed % COUNT_OF(sizes)], seed);
    world.options.election_timeout_ms = 60;
    world.options.checkpoint_entries = dice_between(&world.dice, 1, 40);
    world.options.trailing_entries = dice_between(&world.dice, 1, 40);
    /* A few have records enough for a copy to come in parts. */
    bool is_large = seed % 31 == 0;
    start_world();
    for (int i = 0; i < FAULTS_PER_SCHEDULE; i++) {
        run(dice_between(&world.dice, 1, 200),
            (int)dice_between(&world.dice, 0, is_large ? 10 : 30), is_large ? 20000 : 16);
        inject_fault();
    }
    expect_recovery();
    totals->entries += world.nodes[1].machine.head.count;
    totals->terms += world.nodes[1].machine.status.term;
    totals->hash += world.nodes[1].machine.head.hash;
    for (int64_t id = 1; id <= world.size; id++)
        totals->transfers += consensus_status(world.nodes[id].consensus).transfers;
    world_close(&world);
}

static uint64_t setting(const char *name, uint64_t usual)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : usual;
}

static void random_faults_lose_nothing(void **state)
{
    (void)state;
    struct totals totals = {0};
    uint64_t first = setting("ALLOT_SEED", 1), count = setting("ALLOT_SCHEDULES", SCHEDULES);
    for (uint64_t seed = first; seed < first + count; seed++)
        run_schedule(seed, &totals);
    print_message("%" PRId64 " entries, %" PRId64 " terms, %" PRId64 " copies\n", totals.entries,
                  totals.terms, totals.transfers);
    if (count >= SCHEDULES)
        assert_true(totals.entries > 5000 && totals.terms > 500 && totals.transfers > 50);
}

static void a_seed_replays_exactly(void **state)
{
    (void)state;
    struct totals first = {0}, second = {0};
    run_schedule(11, &first);
    run_schedule(11, &second);
    assert_true(first.entries > 0);
    assert_memory_equal(&first, &second, sizeof first);
}

static struct world_node *start_healthy(int64_t size, uint64_t seed)
{
    world_init(&world, size, seed);
    start_world();
    run(200 + (int64_t)seed, 30, 16);
    return await_leader(0);
}

static void a_lost_leader_is_replaced_in_one_election(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 40; seed++) {
        struct world_node *old = start_healthy(seed % 2 ? 3 : 5, seed);
        int64_t term = old->machine.status.term;
        bool is_noticed = seed % 4 < 2;
        /* The follower whose turn comes first may be too far behind to win. */
        world.is_cut[old->id][old->id == 1 ? 2 : 1] = seed % 8 < 4;
        run(10, 100, 16);
        world_crash(&world, old->id, is_noticed);
        assert_int_equal(await_leader(is_noticed ? 100 : 400)->machine.status.term, term + 1);
        world_close(&world);
    }
}

static void a_healthy_leader_is_left_alone(void **state)
{
    (void)state;
    struct world_node *leader = start_healthy(3, 1);
    int64_t term = leader->machine.status.term, other = leader->id % 3 + 1;

    isolate(other);
    run(3000, 0, 0);
    heal();
    world.is_cut[leader->id][other] = true;
    run(3000, 0, 0);
    heal();
    run(200, 10, 16);
    consensus_disconnected(world.nodes[other].consensus, leader->id);
    run(200, 10, 16);
    world_crash(&world, other, true);
    heal();
    run(200, 10, 16);
    /* The whole machine stalls, at each point between two heartbeats. */
    for (int i = 0; i < 50; i++) {
        world.now_ms += 5000;
        run(101, 0, 0);
    }
    expect_recovery();
    assert_true(leader->machine.status.serving);
    assert_int_equal(leader->machine.status.term, term);
    world_close(&world);
}

static void a_leader_that_is_cut_off_steps_down(void **state)
{
    (void)state;
    struct world_node *leader = start_healthy(3, 1);
    isolate(leader->id);
    run(1300, 10, 16);
    assert_false(leader->machine.status.serving);
    assert_int_equal(leader->machine.status.leader, 0);
    expect_recovery();
    world_close(&world);
}

static void one_copy_is_enough_under_load(void **state)
{
    (void)state;
    world_init(&world, 3, 1);
    world.options.checkpoint_entries = 8;
    world.options.trailing_entries = 2;
    start_world();
    struct world_node *leader = await_leader(1000), *laggard = &world.nodes[leader->id % 3 + 1];
    world_crash(&world, laggard->id, true);
    run(120, 100, 100 * 1000);
    laggard->sync_ms = 30;
    world_start(&world, laggard->id);
    while (!consensus_status(laggard->consensus).transfers) {
        assert_true(world.now_ms < RECOVERY_MS_MAX);
        run(1, 10, 16);
    }
    /* It takes long to load the records, and what it has said waits until then. */
    laggard->is_paused = true;
    for (size_t i = 0; i < world.packets.count; i++)
        if (world.packets.items[i].from == laggard->id)
            world.packets.items[i].due_ms += 5000;
    run(5000, 2, 16);
    expect_recovery();
    assert_int_equal(consensus_status(laggard->consensus).transfers, 1);
    world_close(&world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_faults_lose_nothing),
        cmocka_unit_test(a_seed_replays_exactly),
        cmocka_unit_test(a_lost_leader_is_replaced_in_one_election),
        cmocka_unit_test(a_healthy_leader_is_left_alone),
        cmocka_unit_test(a_leader_that_is_cut_off_steps_down),
        cmocka_unit_test(one_copy_is_enough_under_load),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
