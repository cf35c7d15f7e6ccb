/* Who leads, and how soon another does: sites, half-connected replicas and distance. */
#include "tests/unit/raft/steward.h"

struct world world;

static void the_leader_moves_to_its_site_but_not_to_a_half_connected_replica(void **state)
{
    (void)state;
    struct world_node *old = begin_healthy(3, 1);
    int64_t heir = old->id % 3 + 1, third = heir % 3 + 1;
    world.is_cut[heir][third] = world.is_cut[third][heir] = true;
    leader_site = world.members[heir - 1].site;
    run(1000, 5);
    wishes_revision++;
    run(10000, 5);
    assert_int_equal(old->machine.status.term, 2);
    heal();
    RUN_UNTIL(1000, world.nodes[heir].machine.status.serving);
    run(10000, 5);
    assert_int_equal(world.nodes[heir].machine.status.term, 3);
    world_close(&world);
}

static void a_returning_replica_does_not_side_with_one_that_is_cut_off(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 20; seed++) {
        struct world_node *leader = begin_healthy(3, seed);
        int64_t deaf = leader->id % 3 + 1, returning = deaf % 3 + 1;
        world.is_cut[leader->id][deaf] = true;
        run(1000 + 10 * (int64_t)seed, 0);
        /* Its link to the leader takes longer to come up. */
        world_crash(&world, returning, true);
        world.is_cut[leader->id][returning] = true;
        world_start(&world, returning);
        for (int i = 0; i < 150; i++)
            world_step(&world);
        world.is_cut[leader->id][returning] = false;
        run(2000, 5);
        assert_int_equal(leader->machine.status.term, 2);
        assert_true(leader->machine.status.serving);
        world_close(&world);
    }
}

static void timeouts_follow_the_round_trip(void **state)
{
    (void)state;
    static const int64_t trips_ms[] = {80, 700};
    for (size_t i = 0; i < COUNT_OF(trips_ms); i++)
        for (uint64_t seed = 1; seed <= 5; seed++) {
            int64_t trip_ms = trips_ms[i];
            begin(seed % 2 ? 3 : 5, seed);
            world.distance_ms = trip_ms * 9 / 20;
            world.delay_ms_max = trip_ms / 10;
            start_all();
            RUN_UNTIL(30 * trip_ms, world_leader(&world));
            struct world_node *leader = world_leader(&world);
            int64_t term = leader->machine.status.term;
            run(10000, 1);
            assert_int_equal(consensus_status(leader->consensus).term, term);
            assert_in_range(consensus_status(leader->consensus).election_timeout_ms, 4 * trip_ms,
                            6 * trip_ms);
            /* A handover takes a round trip less than the quickest election that waits for its
             * turn. */
            if (seed <= 2) {
                /* Here, unlike in TCP, its last word could overtake an entry. */
                run(trip_ms, 0);
                consensus_abdicate(leader->consensus);
            }
            world_crash(&world, leader->id, seed <= 2);
            RUN_UNTIL(seed <= 2 ? 13 * trip_ms / 4 : 12 * trip_ms, world_leader(&world));
            assert_int_equal(world_leader(&world)->machine.status.term, term + 1);
            world_close(&world);
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_leader_moves_to_its_site_but_not_to_a_half_connected_replica),
        cmocka_unit_test(a_returning_replica_does_not_side_with_one_that_is_cut_off),
        cmocka_unit_test(timeouts_follow_the_round_trip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
