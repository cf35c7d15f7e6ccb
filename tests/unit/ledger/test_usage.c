/* Usage and refunds, against the ledger's lines as jansson reads them. */
#include <jansson.h>
#include <stdlib.h>

#include "base/dice.h"
#include "client/cli/recount.h"
#include "core/chain.h"
#include "tests/unit/ledger/asker.h"
#include "tests/unit/unit.h"

enum { BUDGETS = 30, DAYS = 40 };

#define GPU_MINUTE (WHOLE_GPU * MINUTE_MS)

struct spent {
    int64_t seq, budget, milli_gpus;
    struct span span;
    enum usage_series series;
};

struct spending {
    VECTOR(struct spent) lines;
};

static struct dice dice;

static int64_t number_in(const json_t *entry, const char *key)
{
    return json_integer_value(json_object_get(entry, key));
}

static void add_spent(void *context, struct bytes line)
{
    json_t *entry = json_loadb((const char *)line.data, line.size, 0, NULL);
    const char *kind = json_string_value(json_object_get(entry, "kind"));
    bool refund = strcmp(kind, "refund") == 0;
    bool allocated = json_is_true(json_object_get(entry, "allocated"));
    if (refund || strcmp(kind, "usage") == 0)
        VECTOR_PUSH(&((struct spending *)context)->lines,
                    (struct spent){number_in(entry, "seq"),
                                   number_in(entry, "budget_id"),
                                   number_in(entry, "milli_gpus"),
                                   {number_in(entry, "from_ms"), number_in(entry, "to_ms")},
                                   refund      ? USED_REFUNDED
                                   : allocated ? USED_ALLOCATED
                                               : USED_UNALLOCATED});
    json_decref(entry);
}

static void check_row(const struct spending *spending, int64_t seq, struct span period,
                      const struct usage_row *row)
{
    int64_t sums[USAGE_SERIES] = {0};
    for (size_t i = 0; i < spending->lines.count; i++) {
        const struct spent *line = &spending->lines.items[i];
        int64_t ms =
            min_i64(line->span.to_ms, period.to_ms) - max_i64(line->span.from_ms, period.from_ms);
        if (line->seq <= seq && ms > 0 && (!row->budget_id || row->budget_id == line->budget))
            sums[line->series] += ms * line->milli_gpus;
    }
    assert_int_equal(row->allocated_milli_gpu_ms, sums[USED_ALLOCATED]);
    assert_int_equal(row->unallocated_milli_gpu_ms, sums[USED_UNALLOCATED]);
    assert_int_equal(row->refunded_milli_gpu_ms, sums[USED_REFUNDED]);
}

static void submit_one(struct asker *asker)
{
    const char *budget = arena_printf(&asker->arena, "b%" PRId64, dice_between(&dice, 1, BUDGETS));
    asker_submit(asker, LAB_ADMIN, budget, dice_chance(&dice, 10) ? 12 : 1,
                 dice_chance(&dice, 25) ? 0 : HOUR_MS, dice_between(&dice, 1, 5 * HOUR_MS));
}

/* Usage at the end of the ledger, and refunds from anywhere in it. */
static void carry_on(struct asker *asker)
{
    struct lab *lab = &asker->lab;
    submit_one(asker);
    for (int i = 0; i < 3; i++)
        lab_try(lab, LAB_ADMIN, COMMAND_REFUND,
                &(struct refund){dice_between(&dice, 1, lab->state->cluster.last_job), 0, "why"});
    lab_wait(lab, dice_between(&dice, 1, HOUR_MS));
}

static void make_history(struct asker *asker, int days)
{
    struct lab *lab = &asker->lab;
    dice = (struct dice){7};
    lab->confirm_ms = 3 * HOUR_MS;
    for (int i = 1; i <= BUDGETS; i++)
        lab_set_budget(lab, arena_printf(&asker->arena, "b%d", i), 1 + i % 3);
    while (lab->now_ms < LAB_EPOCH_MS + days * DAY_MS) {
        submit_one(asker);
        lab_wait(lab, dice_between(&dice, 1, 2 * HOUR_MS));
    }
}

static void test_any_period_sums_as_the_ledger_does_while_it_grows(void **state)
{
    struct asker *asker = *state;
    int64_t cuts_ms[DAYS + 8], most_slices = 0, refunded = 0;
    make_history(asker, DAYS);
    asker->between_slices = carry_on;
    for (int round = 0; round < 24; round++) {
        int64_t longest_ms = (int64_t[]){DAYS * DAY_MS, 2 * DAY_MS, HOUR_MS, MINUTE_MS}[round % 4];
        struct usage_query query = {.by_budget = true, .cuts_ms = cuts_ms};
        query.since_ms =
            LAB_EPOCH_MS + dice_between(&dice, 0, DAYS * DAY_MS - longest_ms + HOUR_MS);
        query.until_ms = query.since_ms + dice_between(&dice, longest_ms * 3 / 4, longest_ms);
        for (int64_t at_ms = LAB_EPOCH_MS + 5 * QUARTER_MS; at_ms < query.until_ms; at_ms += DAY_MS)
            if (at_ms > query.since_ms)
                cuts_ms[query.n_cuts_ms++] = at_ms;
        query.until_ms *= round % 8 != 0;
        struct usage_view view = ask_usage(asker, query);
        struct span period = {query.since_ms, query.until_ms ? query.until_ms : INT64_MAX};
        struct spending spending = {0};
        asker_read_ledger(asker, add_spent, &spending);
        assert_int_equal(view.seq, asker->lab.state->cluster.ledger_seq);
        check_row(&spending, view.seq, period, &view.total);
        for (const struct usage_row *row = view.rows; row < view.rows + view.n_rows; row++)
            check_row(&spending, view.seq,
                      (struct span){row->from_ms ? row->from_ms : period.from_ms,
                                    row->to_ms ? row->to_ms : period.to_ms},
                      row);
        free(spending.lines.items);
        most_slices = max_i64(most_slices, asker->slices);
        refunded += view.total.refunded_milli_gpu_ms;
    }
    assert_true(most_slices > 2 && refunded > 0);
}

struct checking {
    struct chain chain;
    struct recount recount;
};

static void check_line(void *context, struct bytes line)
{
    struct checking *checking = context;
    struct error error;
    if (!chain_add(&checking->chain, line, &error))
        fail_msg("%s", error.message);
    recount_add(&checking->recount, &checking->chain.line);
}

/* As `ledger verify` does, after `spoil` has been added to one of the cluster's figures. */
static bool recounts(struct asker *asker, int64_t spoil_window, int64_t spoil_usage)
{
    struct usage_view usage = ask_usage(asker, (struct usage_query){0});
    struct windows_view windows;
    assert_true(asker_try(asker, QUERY_WINDOWS, NULL, &windows) && windows.n_rows);
    ((struct window_row *)windows.rows)->milli_gpu_ms += spoil_window;
    usage.total.refunded_milli_gpu_ms += spoil_usage;
    struct checking checking = {.recount = {.usage = &usage, .windows = &windows}};
    asker_read_ledger(asker, check_line, &checking);
    bool agrees = recount_compare(&checking.recount, &asker->error);
    chain_close(&checking.chain);
    recount_close(&checking.recount);
    return agrees;
}

static void test_the_windows_can_be_worked_out_from_the_lines(void **state)
{
    struct asker *asker = *state;
    static const int64_t windows_ms[] = {DAY_MS + 7, 30 * DAY_MS, 11 * HOUR_MS};
    make_history(asker, 2);
    for (size_t i = 0; i < COUNT_OF(windows_ms); i++) {
        lab_do(&asker->lab, LAB_ADMIN, COMMAND_POOL_SET,
               &(struct pool_set){.name = "default", .window_ms = windows_ms[i]});
        for (int turn = 0; turn < 20; turn++)
            carry_on(asker);
        lab_lose_node(&asker->lab, 1);
        lab_return_node(&asker->lab, 1);
        if (!recounts(asker, 0, 0))
            fail_msg("%s", asker->error.message);
    }
    assert_false(recounts(asker, 1, 0));
    assert_contains(asker->error.message, "the window of the pool default has");
    assert_false(recounts(asker, 0, 1));
    assert_contains(asker->error.message, "GPU-ms refunded");
}

static const char *refund(struct asker *asker, int64_t job, int64_t attempt)
{
    bool done =
        lab_try(&asker->lab, LAB_ADMIN, COMMAND_REFUND, &(struct refund){job, attempt, "x"});
    return done ? "done" : asker->lab.error.message;
}

static int64_t used(struct asker *asker)
{
    const struct pool *pool = state_pool(asker->lab.state, 1);
    return window_used(&pool->root->usage, pool->window_ms, asker->lab.now_ms);
}

static void test_a_refund_gives_back_each_attempt_once(void **state)
{
    struct asker *asker = *state;
    struct lab *lab = &asker->lab;
    lab_set_budget(lab, "a", 1);
    lab_do(lab, LAB_ADMIN, COMMAND_CLUSTER_SET,
           &(struct cluster_settings){.job_retention_ms = HOUR_MS});
    int64_t job = asker_submit(asker, LAB_ADMIN, "a", 2, MINUTE_MS, 100 * MINUTE_MS);
    int64_t other = asker_submit(asker, LAB_ADMIN, "a", 1, MINUTE_MS, 7 * MINUTE_MS);
    int64_t filler = asker_submit(asker, LAB_ADMIN, "a", 1, 0, MINUTE_MS);
    lab_wait(lab, 30 * MINUTE_MS);
    assert_contains(refund(asker, job, 0), "still running");
    lab_do(lab, LAB_ADMIN, COMMAND_REQUEUE, &(struct cancel){.jobs = &job, .n_jobs = 1});
    lab_wait(lab, 3 * HOUR_MS);
    asker_tick(asker);
    assert_int_equal(lab->state->cluster.jobs_expired, 3);
    assert_int_equal(used(asker), 207 * GPU_MINUTE);

    assert_string_equal(refund(asker, job, 2), "done");
    assert_int_equal(used(asker), 67 * GPU_MINUTE);
    assert_string_equal(refund(asker, job, 0), "done");
    assert_int_equal(used(asker), 7 * GPU_MINUTE);
    assert_contains(refund(asker, job, 0), "refunded already");
    assert_contains(refund(asker, job, 3), "attempt 3 of job 1 was charged nothing");
    assert_contains(refund(asker, filler, 0), "charged nothing");
    assert_contains(refund(asker, 4, 0), "no job 4");

    /* What has left the window takes nothing from what is in it. */
    lab_wait(lab, 8 * DAY_MS);
    asker_submit(asker, LAB_ADMIN, "a", 1, MINUTE_MS, 5 * MINUTE_MS);
    lab_wait(lab, HOUR_MS);
    assert_string_equal(refund(asker, other, 0), "done");
    assert_int_equal(used(asker), 5 * GPU_MINUTE);
    struct usage_row total = ask_usage(asker, (struct usage_query){0}).total;
    assert_int_equal(total.allocated_milli_gpu_ms, 212 * GPU_MINUTE);
    assert_int_equal(total.refunded_milli_gpu_ms, 207 * GPU_MINUTE);
}

static void test_each_role_sees_its_own_part(void **state)
{
    struct asker *asker = *state;
    static const char *budgets[] = {"a/x", "b"}, *managed[] = {"a"};
    for (size_t i = 0; i < COUNT_OF(budgets); i++)
        lab_set_budget(&asker->lab, budgets[i], 1);
    const struct {
        struct user_add user;
        int64_t minutes;
    } people[] = {
        {{.name = "member", .budgets = budgets, .n_budgets = 1}, 1},
        {{.name = "manager",
          .budgets = budgets,
          .n_budgets = 2,
          .manages = managed,
          .n_manages = 1},
         1 + 2 + 4},
        {{.name = "auditor", .auditor = true}, 1 + 2 + 4 + 8},
    };
    int64_t ids[COUNT_OF(people)];
    for (size_t i = 0; i < COUNT_OF(people); i++)
        ids[i] = asker_add_user(asker, people[i].user);
    asker_submit(asker, ids[0], "a/x", 1, MINUTE_MS, MINUTE_MS);
    asker_submit(asker, LAB_ADMIN, "a/x", 1, MINUTE_MS, 2 * MINUTE_MS);
    asker_submit(asker, ids[1], "b", 1, MINUTE_MS, 4 * MINUTE_MS);
    asker_submit(asker, LAB_ADMIN, "b", 1, MINUTE_MS, 8 * MINUTE_MS);
    lab_wait(&asker->lab, HOUR_MS);
    for (size_t i = 0; i < COUNT_OF(people); i++) {
        asker->user = ids[i];
        struct usage_view view = ask_usage(asker, (struct usage_query){.by_user = true});
        assert_int_equal(view.total.allocated_milli_gpu_ms, people[i].minutes * GPU_MINUTE);
        assert_int_equal(view.limited, !people[i].user.auditor);
    }
    struct usage_view view = ask_usage(asker, (struct usage_query){.budget = "a", .user = "admin"});
    assert_int_equal(view.total.allocated_milli_gpu_ms, 2 * GPU_MINUTE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ASKER_TEST(test_any_period_sums_as_the_ledger_does_while_it_grows),
        ASKER_TEST(test_the_windows_can_be_worked_out_from_the_lines),
        ASKER_TEST(test_a_refund_gives_back_each_attempt_once),
        ASKER_TEST(test_each_role_sees_its_own_part),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
