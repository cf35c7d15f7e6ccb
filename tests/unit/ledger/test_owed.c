/* The scorecard of a live cluster: against the simulator's, and against sums done by hand. */
#include <math.h>
#include <stdlib.h>

#include "base/dice.h"
#include "base/histogram.h"
#include "core/history.h"
#include "sim/score.h"
#include "tests/unit/ledger/asker.h"
#include "tests/unit/unit.h"

#define assert_near(a, b)                                                                          \
    do {                                                                                           \
        if (!(fabs((a) - (b)) < 1e-6))                                                             \
            fail_msg("%s is %.9f, not %.9f", #a, (double)(a), (double)(b));                        \
    } while (0)

static const struct owed_row *row_of(const struct owed_view *view, const char *budget)
{
    for (size_t i = 0; i < view->n_budgets; i++)
        if (strcmp(view->budgets[i].budget, budget) == 0)
            return &view->budgets[i];
    fail_msg("there is no row for %s", budget);
    return NULL;
}

static int64_t second_of(int64_t ms)
{
    return (ms - LAB_EPOCH_MS) / SECOND_MS;
}

/* What the lab's jobs did, from their own records, in the simulator's terms. */
static void transcribe(struct lab *lab, struct scenario *scenario, struct schedule *schedule)
{
    for (int64_t id = 1; id <= lab->state->cluster.last_job; id++) {
        const struct job *job = lab_job(lab, id);
        assert_int_equal(job->state, JOB_SUCCEEDED);
        VECTOR_PUSH(&scenario->jobs,
                    (struct scenario_job){.budget = state_budget(lab->state, job->budget)->path,
                                          .submit_s = second_of(job->submit_ms),
                                          .milli_gpus = job->terms.milli_gpus,
                                          .min_runtime_s = job->terms.min_runtime_ms / SECOND_MS});
        for (int64_t number = 1; number <= job->attempts; number++) {
            const struct attempt *attempt =
                history_attempt(lab->state, job, number, &scenario->arena);
            VECTOR_PUSH(&schedule->runs, (struct run){.job = (size_t)id - 1,
                                                      .attempt = number,
                                                      .rate = job->terms.milli_gpus,
                                                      .start_s = second_of(attempt->start_ms),
                                                      .stop_s = second_of(attempt->end_ms),
                                                      .end_s = second_of(attempt->end_ms),
                                                      .completed = number == job->attempts});
        }
    }
}

static void check_wait(int64_t ms, int64_t exact_s)
{
    assert_in_range(ms, exact_s * SECOND_MS, exact_s * SECOND_MS * 65 / 64);
}

static void test_the_simulator_scores_the_same_history_alike(void **state)
{
    static const struct budget_weight budgets[] = {{"a/x", .weight = WEIGHT_ONE},
                                                   {"a/y", .weight = 3 * WEIGHT_ONE},
                                                   {"b", .weight = 2 * WEIGHT_ONE},
                                                   {"c", .weight = 5 * WEIGHT_ONE}};
    static const int64_t sizes[] = {1, 1, 2, 4, 8, 16}, minutes[] = {0, 10, 60, 240};
    struct asker *asker = *state;
    struct lab *lab = &asker->lab;
    struct dice dice = {3};
    struct scenario scenario = {0};
    struct schedule schedule = {0};
    for (size_t i = 0; i < COUNT_OF(budgets); i++) {
        lab_set_budget(lab, budgets[i].budget, budgets[i].weight / WEIGHT_ONE);
        VECTOR_PUSH(&scenario.budgets, budgets[i]);
    }
    for (int i = 0; i < 2; i++)
        VECTOR_PUSH(&scenario.nodes, (struct scenario_node){"n", .gpus = 8});
    while (lab->now_ms < LAB_EPOCH_MS + 5 * DAY_MS) {
        asker_submit(asker, LAB_ADMIN, budgets[dice_roll(&dice) % COUNT_OF(budgets)].budget,
                     sizes[dice_roll(&dice) % COUNT_OF(sizes)],
                     minutes[dice_roll(&dice) % COUNT_OF(minutes)] * MINUTE_MS,
                     dice_between(&dice, 60, 7200) * SECOND_MS);
        lab_wait(lab, dice_between(&dice, 1, 2400) * SECOND_MS);
    }
    lab_wait(lab, 5 * DAY_MS);
    transcribe(lab, &scenario, &schedule);
    struct score score = score_schedule(&scenario, &(struct world_rules){0}, &schedule,
                                        7 * HOUR_MS / SECOND_MS, &asker->arena);

    struct owed_query query = {.since_ms = LAB_EPOCH_MS + score.from_s * SECOND_MS,
                               .until_ms = LAB_EPOCH_MS + score.to_s * SECOND_MS,
                               .step_ms = HOUR_MS};
    struct owed_view view = ask_owed(asker, query);
    assert_true(score.occupancy_pct < 99 && score.unallocated_pct > 1 && score.preemptions > 0);
    assert_near(view.occupancy_pct, score.occupancy_pct);
    assert_near(view.unallocated_pct, score.unallocated_pct);
    assert_near(view.demand_over_capacity, score.demand_over_capacity);
    assert_near(view.owed_delivered_pct, score.owed_delivered_pct);
    assert_near(view.worst_team_pct, score.worst_team_pct);
    assert_int_equal(view.n_timeline, score.n_hours);
    for (size_t i = 0; i < score.n_hours; i++) {
        assert_near(view.timeline[i].gpus, 16);
        assert_near(view.timeline[i].wanted_gpus, score.hours[i].demand);
        assert_near(view.timeline[i].allocated_gpus, score.hours[i].allocated);
        assert_near(view.timeline[i].unallocated_gpus, score.hours[i].unallocated);
    }
    /* The simulator counts every wait after the warm-up, and every preemption. */
    struct owed_view after = ask_owed(asker, (struct owed_query){.since_ms = query.since_ms});
    assert_int_equal(ask_owed(asker, (struct owed_query){0}).preemptions, score.preemptions);
    assert_int_equal(after.waits.jobs, score.waits.jobs);
    assert_int_equal(after.waits.max_ms, score.waits.max_s * SECOND_MS);
    assert_int_equal(after.debug_waits.jobs, score.debug_waits.jobs);
    check_wait(after.waits.p50_ms, score.waits.p50_s);
    check_wait(after.waits.p90_ms, score.waits.p90_s);
    check_wait(after.debug_waits.p90_ms, score.debug_waits.p90_s);
    for (const struct team_score *team = score.teams; team < score.teams + score.n_teams; team++) {
        assert_near(row_of(&view, team->team)->share, team->share);
        assert_near(row_of(&view, team->team)->owed_gpu_hours, team->owed_gpu_hours);
        assert_near(row_of(&view, team->team)->delivered_gpu_hours, team->delivered_gpu_hours);
        check_wait(row_of(&after, team->team)->waits.p90_ms, team->waits.p90_s);
    }
    scenario_close(&scenario);
    schedule_close(&schedule);
}

static void test_what_is_owed_follows_weights_loans_moves_and_nodes(void **state)
{
    struct asker *asker = *state;
    struct lab *lab = &asker->lab;
    lab_set_budget(lab, "a/x", 1);
    lab_set_budget(lab, "b/y", 1);
    asker_submit(asker, LAB_ADMIN, "a/x", 8, HOUR_MS, 0);
    lab_wait(lab, HOUR_MS + 30 * MINUTE_MS);
    lab_set_budget(lab, "b", 3);
    lab_wait(lab, HOUR_MS + 30 * MINUTE_MS);
    lab_do(lab, LAB_ADMIN, COMMAND_LOAN_START,
           &(struct loan_start){.budget = "b", .to = "a", .share = MILLION / 4, .for_ms = HOUR_MS});
    lab_wait(lab, HOUR_MS);
    lab_lose_node(lab, state_node(lab->state, 1)->members.count ? 2 : 1);
    lab_wait(lab, HOUR_MS);
    lab_do(lab, LAB_ADMIN, COMMAND_BUDGET_MOVE,
           &(struct budget_move){.budget = "a/x", .to = "b/x"});
    lab_wait(lab, HOUR_MS + 20 * MINUTE_MS);

    static const double owed[] = {8, 6, 4, 7, 2};
    double all = 0;
    for (size_t hour = 0; hour < COUNT_OF(owed); hour++) {
        all += owed[hour];
        int64_t since_ms = LAB_EPOCH_MS + (int64_t)hour * HOUR_MS;
        struct owed_view view = ask_owed(
            asker, (struct owed_query){.since_ms = since_ms, .until_ms = since_ms + HOUR_MS});
        assert_near(row_of(&view, "a")->owed_gpu_hours, owed[hour]);
    }
    struct owed_view view = ask_owed(asker, (struct owed_query){0});
    assert_near(row_of(&view, "a")->owed_gpu_hours, all);
    assert_near(row_of(&view, "a")->delivered_gpu_hours, 5 * 8);
    /* The last twenty minutes have yet to be charged. */
    assert_near(row_of(&view, "b")->owed_gpu_hours, 6 * 4.0 / 3);
    assert_near(row_of(&view, "b")->delivered_gpu_hours, 8 * 4.0 / 3);
    assert_near(row_of(&view, "b/x")->owed_gpu_hours, all + 3 * 4.0 / 3);
    assert_near(view.capacity_gpu_hours, 4 * 16 + 8 * 7.0 / 3);
}

static void test_a_held_job_is_owed_nothing_and_a_refunded_one_got_nothing(void **state)
{
    struct asker *asker = *state;
    struct lab *lab = &asker->lab;
    lab_set_budget(lab, "a", 1);
    int64_t first = asker_submit(asker, LAB_ADMIN, "a", 16, 3 * HOUR_MS, 3 * HOUR_MS);
    int64_t second = asker_submit(asker, LAB_ADMIN, "a", 4, HOUR_MS, HOUR_MS);
    lab_do(lab, LAB_ADMIN, COMMAND_HOLD, &(struct cancel){.jobs = &second, .n_jobs = 1});
    lab_wait(lab, 2 * HOUR_MS);
    lab_do(lab, LAB_ADMIN, COMMAND_RELEASE, &(struct cancel){.jobs = &second, .n_jobs = 1});
    lab_wait(lab, 3 * HOUR_MS);
    lab_do(lab, LAB_ADMIN, COMMAND_REFUND, &(struct refund){first, 0, "a fault"});

    struct owed_view view = ask_owed(asker, (struct owed_query){.step_ms = HOUR_MS});
    static const double wanted[] = {16, 16, 20, 4, 0}, waiting[] = {0, 0, 1, 0, 0};
    assert_int_equal(view.n_timeline, COUNT_OF(wanted));
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        assert_near(view.timeline[i].wanted_gpus, wanted[i]);
        assert_near(view.timeline[i].waiting_jobs, waiting[i]);
    }
    assert_int_equal(view.waits.max_ms, HOUR_MS);
    assert_near(row_of(&view, "a")->owed_gpu_hours, 52);
    assert_near(row_of(&view, "a")->delivered_gpu_hours, 4);
    assert_near(view.occupancy_pct, 100);
}

/* Starts jobs that became ready in the period, and changes demand in later quarters. */
static void stir(struct asker *asker)
{
    asker_submit(asker, LAB_ADMIN, "a", 1, MINUTE_MS, 40 * MINUTE_MS);
    lab_wait(&asker->lab, 20 * MINUTE_MS);
}

static void test_what_happens_between_slices_is_not_counted_twice(void **state)
{
    struct asker *asker = *state;
    lab_set_budget(&asker->lab, "a", 1);
    for (int i = 0; i < 200; i++)
        asker_submit(asker, LAB_ADMIN, "a", 1, MINUTE_MS, i < 190 ? MINUTE_MS : DAY_MS);
    lab_wait(&asker->lab, 5 * HOUR_MS);
    struct owed_query query = {.until_ms = asker->lab.now_ms};
    struct owed_view quiet = ask_owed(asker, query);
    asker->between_slices = stir;
    struct owed_view busy = ask_owed(asker, query);
    assert_true(asker->slices > 4);
    assert_int_equal(busy.waits.jobs, 200);
    assert_near(busy.budgets->owed_gpu_hours, quiet.budgets->owed_gpu_hours);
    assert_near(busy.budgets->delivered_gpu_hours, quiet.budgets->delivered_gpu_hours);
}

static int compare_values(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static void test_a_histogram_is_never_low_and_at_most_a_64th_high(void **state)
{
    struct asker *asker = *state;
    struct histogram histogram = {0};
    struct dice dice = {1};
    int64_t values[2000] = {INT64_MAX, 0, 63, 64, 127, 128};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        if (i > 5)
            values[i] = (int64_t)(dice_roll(&dice) >> dice_between(&dice, 1, 63));
        histogram_add(&histogram, values[i], &asker->arena);
    }
    qsort(values, COUNT_OF(values), sizeof *values, compare_values);
    for (size_t i = 0; i < COUNT_OF(values); i++)
        assert_in_range(histogram_at(&histogram, (int64_t)i) - values[i], 0, values[i] / 64);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ASKER_TEST(test_the_simulator_scores_the_same_history_alike),
        ASKER_TEST(test_what_is_owed_follows_weights_loans_moves_and_nodes),
        ASKER_TEST(test_a_held_job_is_owed_nothing_and_a_refunded_one_got_nothing),
        ASKER_TEST(test_what_happens_between_slices_is_not_counted_twice),
        ASKER_TEST(test_a_histogram_is_never_low_and_at_most_a_64th_high),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
