/* When an executor dials and pings, by the size of its cluster. */
#include "tests/unit/unit.h"

#include "executor/rota.h"
#include "executor/vigil.h"
#include "wire/messages.h"

enum { NODES = 1000, SPREAD_MS = 2000, SLICES = 4 };

static const char *replicas[] = {"a:1", "b:1", "c:1"};
static const struct principal node = {IDENTITY_NODE, "n1", .nonce = 1};
static const struct error gone = {ERROR_UNAVAILABLE, "gone"};

/* It is on the first replica, and has logged the outage already. */
static void start(struct rota *rota, uint64_t seed, int64_t spread_ms)
{
    rota_init(rota, replicas, COUNT_OF(replicas), NULL, &node);
    rota_turn_to(rota, replicas[0]);
    rota->dice.state = seed;
    rota->spread_ms = spread_ms;
    rota->complaint = gone.code;
    rota->complained_ms = INT64_MAX / 2;
}

static void the_nodes_of_a_dead_replica_spread_over_time_and_the_others(void **state)
{
    (void)state;
    int in_slice[SLICES] = {0}, on_second = 0;
    for (uint64_t seed = 0; seed < NODES; seed++) {
        struct rota rota;
        start(&rota, seed, SPREAD_MS);
        int64_t pause_ms = rota_advance(&rota, &gone, PARTING_ABRUPT);
        assert_in_range(pause_ms, 0, SPREAD_MS);
        in_slice[pause_ms * SLICES / (SPREAD_MS + 1)]++;
        const char *tried = rota.address;
        on_second += strcmp(tried, replicas[1]) == 0;
        assert_string_not_equal(tried, replicas[0]);

        assert_int_equal(rota_advance(&rota, &gone, PARTING_ABRUPT), 0);
        assert_string_not_equal(rota.address, replicas[0]);
        assert_string_not_equal(rota.address, tried);
        rota_close(&rota);
    }
    assert_in_range(on_second, NODES * 2 / 5, NODES * 3 / 5);
    for (int i = 0; i < SLICES; i++)
        assert_in_range(in_slice[i], NODES / SLICES * 4 / 5, NODES / SLICES * 6 / 5);
}

static void there_is_no_pause_in_a_small_cluster_or_after_silence(void **state)
{
    (void)state;
    struct rota rota;
    start(&rota, 1, 0);
    assert_int_equal(rota_advance(&rota, &gone, PARTING_ABRUPT), 0);
    rota_settle(&rota);
    rota.spread_ms = SPREAD_MS;
    assert_int_equal(rota_advance(&rota, &gone, PARTING_SILENT), 0);
    rota_close(&rota);
}

static void a_dial_that_ran_out_gets_longer_next_time(void **state)
{
    (void)state;
    struct rota rota;
    start(&rota, 1, 0);
    int64_t first_ms = rota_dial_ms(&rota);
    rota_advance(&rota, &gone, PARTING_ABRUPT);
    assert_int_equal(rota_dial_ms(&rota), first_ms);
    rota_advance(&rota, &gone, PARTING_SLOW_DIAL);
    assert_int_equal(rota_dial_ms(&rota), 2 * first_ms);
    for (int i = 0; i < 100; i++)
        rota_advance(&rota, &gone, PARTING_SLOW_DIAL);
    assert_int_equal(rota_dial_ms(&rota), 8000);
    rota_settle(&rota);
    assert_int_equal(rota_dial_ms(&rota), first_ms);
    rota_close(&rota);
}

static void only_a_large_clusters_node_waits_for_an_election(void **state)
{
    (void)state;
    struct rota rota;
    start(&rota, 1, 0);
    assert_int_equal(rota_stay_ms(&rota, 100), 0);
    rota.spread_ms = SPREAD_MS;
    assert_in_range(rota_stay_ms(&rota, 99 + SPREAD_MS), SPREAD_MS / 4, SPREAD_MS / 2);
    assert_int_equal(rota_stay_ms(&rota, 100 + SPREAD_MS), 0);
    rota_advance(&rota, &gone, PARTING_ABRUPT);
    assert_true(rota_stay_ms(&rota, 200 + SPREAD_MS) > 0);
    rota_close(&rota);
}

static void a_large_cluster_is_pinged_less_often(void **state)
{
    (void)state;
    assert_int_equal(vigil_due_ms(&(struct vigil){.heard_ms = 5}, 0), 1005);
    assert_int_equal(vigil_due_ms(&(struct vigil){.heard_ms = 5, .spread_ms = SPREAD_MS}, 0),
                     1005 + SPREAD_MS);
}

static void a_handshake_that_queued_does_not_hide_a_stall_later(void **state)
{
    (void)state;
    struct vigil vigil = {0};
    int64_t kind;
    vigil_begin(&vigil, 0, 3000);
    vigil_sent(&vigil, (struct open_call){1, MESSAGE_HELLO, 3000});
    vigil_sent(&vigil, (struct open_call){2, MESSAGE_PING, 3000});
    assert_int_equal(vigil_due_ms(&vigil, 250), 3000 + 250 + 2 * 3000);
    vigil_heard(&vigil, 3010);
    assert_true(vigil_answered(&vigil, 1, &kind));
    vigil_sent(&vigil, (struct open_call){3, MESSAGE_PING, 5000});
    assert_int_equal(vigil_due_ms(&vigil, 250), 5000 + 250 + 4 * 10);
    vigil_close(&vigil);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_nodes_of_a_dead_replica_spread_over_time_and_the_others),
        cmocka_unit_test(there_is_no_pause_in_a_small_cluster_or_after_silence),
        cmocka_unit_test(a_dial_that_ran_out_gets_longer_next_time),
        cmocka_unit_test(only_a_large_clusters_node_waits_for_an_election),
        cmocka_unit_test(a_large_cluster_is_pinged_less_often),
        cmocka_unit_test(a_handshake_that_queued_does_not_hide_a_stall_later),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
