#include "tests/unit/unit.h"

#include "policy/rulings.h"

static struct account root,
    division = {.depth = 1, .parent = &root}, other_division = {.depth = 1, .parent = &root},
    teams[2] = {{.depth = 2, .parent = &division}, {.depth = 2, .parent = &division}},
    far_team = {.depth = 2, .parent = &other_division};
static const struct lane small = {.form = 1, .outline = 1, .tag = 1},
                         large = {.form = 2, .outline = 2, .tag = 200},
                         large_with_memory = {.form = 3, .outline = 2, .tag = 200};
static const struct circumstances usual = {.stamp = 1};

enum { SMALL = 10, LARGE = 100 };

static void turn_to(struct rulings *rulings, const struct account *team, int64_t soon)
{
    const struct rivals none = {0}, own = {.soon = soon}, *by_depth[] = {NULL, &none, &own};
    rulings_turn_to(rulings, &usual, team, by_depth);
}

static void a_ruling_passes_to_siblings_unless_either_has_rivals(void **state)
{
    (void)state;
    for (int with_rivals = 0; with_rivals < 3; with_rivals++) {
        struct rulings rulings = {0};
        turn_to(&rulings, &teams[0], with_rivals == 0 ? SMALL : 0);
        rulings_add(&rulings, &small, SMALL, true);
        rulings_add(&rulings, &large, LARGE, true);
        assert_true(rulings_cover_lane(&rulings, &small));
        turn_to(&rulings, &teams[1], with_rivals == 1 ? SMALL : 0);
        assert_int_equal(rulings_cover_lane(&rulings, &small), with_rivals == 2);
        assert_true(rulings_cover_lane(&rulings, &large));
        turn_to(&rulings, &far_team, 0);
        assert_false(rulings_cover_lane(&rulings, &large));
    }
}

static void a_ruling_on_one_form_says_nothing_of_others(void **state)
{
    (void)state;
    struct rulings rulings = {0};
    struct account user = {0};
    const struct lane untagged = {.form = 4, .outline = 4};
    tags_add(&user.summary.special, large.tag);
    turn_to(&rulings, &teams[0], 0);
    rulings_add(&rulings, &untagged, LARGE, true);
    assert_false(rulings_cover_lane(&rulings, &untagged));
    rulings_add(&rulings, &large_with_memory, LARGE, false);
    assert_false(rulings_cover_lane(&rulings, &large));
    rulings_add(&rulings, &large, LARGE, false);
    assert_true(rulings_cover_lane(&rulings, &large));
    assert_false(rulings_cover_lane(&rulings, &large_with_memory));
    assert_false(rulings_cover_user(&rulings, &user));
    rulings_add(&rulings, &large_with_memory, LARGE, true);
    assert_true(rulings_cover_user(&rulings, &user));
}

static void rulings_lapse_with_their_circumstances(void **state)
{
    (void)state;
    const struct rivals none = {0}, *by_depth[] = {NULL, &none, &none};
    const struct circumstances others[] = {
        {.stamp = 2},         {1, .wake_ms = 5},           {1, .owner = &division},
        {1, .leeway.now = 5}, {1, .is_due_promise = true}, {1, .would_wake = true},
    };
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        struct rulings rulings = {0};
        turn_to(&rulings, &teams[0], 0);
        rulings_add(&rulings, &small, SMALL, true);
        rulings_turn_to(&rulings, &others[i], &teams[0], by_depth);
        assert_false(rulings_cover_lane(&rulings, &small));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ruling_passes_to_siblings_unless_either_has_rivals),
        cmocka_unit_test(a_ruling_on_one_form_says_nothing_of_others),
        cmocka_unit_test(rulings_lapse_with_their_circumstances),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
