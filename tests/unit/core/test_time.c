/* The sliding window, and cluster time. */
#include "base/dice.h"
#include "core/standing.h"
#include "server/clock.h"
#include "tests/unit/unit.h"

#define WEEK_MS (7 * DAY_MS)
#define START_MS (20000 * DAY_MS)

static void test_a_window_does_not_depend_on_how_a_span_is_cut(void **state)
{
    (void)state;
    struct window whole = {0}, cut = {0};
    struct dice dice = {1};
    int64_t end_ms = START_MS + 9 * DAY_MS + 12345;
    for (int64_t at_ms = START_MS, next_ms; at_ms < end_ms; at_ms = next_ms) {
        next_ms = min_i64(at_ms + dice_between(&dice, 1, 3 * HOUR_MS), end_ms);
        window_charge(&cut, WEEK_MS, next_ms, (struct span){at_ms, next_ms}, 3);
    }
    window_charge(&whole, WEEK_MS, end_ms, (struct span){START_MS, end_ms}, 3);
    assert_int_equal(window_used(&whole, WEEK_MS, end_ms), 3 * (WEEK_MS - HOUR_MS + 12345));
    for (int64_t at_ms = end_ms; at_ms < end_ms + 8 * DAY_MS; at_ms += 5 * HOUR_MS)
        assert_int_equal(window_used(&cut, WEEK_MS, at_ms), window_used(&whole, WEEK_MS, at_ms));
    assert_int_equal(window_used(&whole, WEEK_MS, end_ms + WEEK_MS), 0);
    window_close(&whole);
    window_close(&cut);
}

static void test_a_window_saturates(void **state)
{
    (void)state;
    struct window window = {0};
    int64_t used = 0;
    for (int i = 0; i < 100; i++) {
        window_charge(&window, WEEK_MS, START_MS, (struct span){START_MS - WEEK_MS, START_MS},
                      INT32_MAX);
        assert_true(window_used(&window, WEEK_MS, START_MS) >= used);
        used = window_used(&window, WEEK_MS, START_MS);
    }
    window_close(&window);
}

static void test_standings_are_compared_exactly(void **state)
{
    (void)state;
    int64_t large = INT64_C(1) << 60;
    assert_true(load_compare(large, WEIGHT_MAX, large + 1, WEIGHT_MAX) < 0);
    assert_true(load_compare(1, 3, 3, 9) == 0);
    assert_true(load_compare(large, 1, 0, 0) < 0);
}

static void hear_all(struct cluster_clock *clock, int64_t mono_ms, int64_t own_ms,
                     int64_t second_ms, int64_t third_ms)
{
    clock_hear(clock, 0, own_ms, mono_ms);
    clock_hear(clock, 2, second_ms, mono_ms);
    clock_hear(clock, 3, third_ms, mono_ms);
}

static void test_one_wrong_clock_moves_nothing(void **state)
{
    (void)state;
    struct cluster_clock clock = {.replicas = 3};
    clock_follow(&clock, START_MS, 1000);
    hear_all(&clock, 2000, START_MS + 365 * DAY_MS, START_MS + 1000, START_MS + 1000);
    assert_int_equal(clock_now(&clock, 2000), START_MS + 1000);
}

static void test_time_jumps_forward_only_when_a_majority_agrees(void **state)
{
    (void)state;
    struct cluster_clock clock = {.replicas = 3};
    clock_follow(&clock, START_MS, 1000);
    clock_hear(&clock, 0, START_MS + DAY_MS, 1000);
    assert_false(clock_has_majority(&clock, 1000));
    assert_int_equal(clock_now(&clock, 1000), START_MS);

    hear_all(&clock, 2000, START_MS + DAY_MS, START_MS + 2 * DAY_MS, START_MS + 3 * DAY_MS);
    assert_true(clock_has_majority(&clock, 2000));
    assert_int_equal(clock_now(&clock, 2000), START_MS + 1005);

    hear_all(&clock, 3000, START_MS + DAY_MS, START_MS + DAY_MS + 500, START_MS);
    assert_int_equal(clock_now(&clock, 3000), START_MS + DAY_MS);
}

static void test_time_slews_towards_clocks_that_went_back_and_never_follows_them(void **state)
{
    (void)state;
    struct cluster_clock clock = {.replicas = 3};
    int64_t last_ms = START_MS, wall_ms = START_MS - 500;
    clock_follow(&clock, START_MS, 0);
    for (int64_t mono_ms = 7; mono_ms < 2 * MINUTE_MS; mono_ms += 7) {
        wall_ms += 7;
        hear_all(&clock, mono_ms, wall_ms, wall_ms, wall_ms);
        int64_t now_ms = clock_now(&clock, mono_ms);
        assert_in_range(now_ms - last_ms, 6, 7);
        last_ms = now_ms;
    }
    assert_int_equal(last_ms, wall_ms);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_window_does_not_depend_on_how_a_span_is_cut),
        cmocka_unit_test(test_a_window_saturates),
        cmocka_unit_test(test_standings_are_compared_exactly),
        cmocka_unit_test(test_one_wrong_clock_moves_nothing),
        cmocka_unit_test(test_time_jumps_forward_only_when_a_majority_agrees),
        cmocka_unit_test(test_time_slews_towards_clocks_that_went_back_and_never_follows_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
