/* How few racks a gang spans, and how a round settles the jobs that two pools bid for. */
#include "base/dice.h"
#include "policy/options.h"
#include "tests/unit/core/lab.h"
#include "tests/unit/unit.h"

enum { RACKS = 5, NODES = 14 };

static void add_node(struct lab *lab, const char *pool, int64_t gpus, const char **label)
{
    lab_add_node(lab, pool,
                 (struct node_join){gpus, .host = "", .labels = label, .n_labels = label != NULL});
}

static void submit(struct lab *lab, struct submit submission)
{
    assert_true(lab_submit(lab, LAB_ADMIN, &submission, (struct behaviour){0}));
}

/* By trying every set of racks. */
static int fewest_racks(const int64_t *free_nodes, int64_t wanted)
{
    int fewest = RACKS;
    for (unsigned set = 1; set < 1U << RACKS; set++) {
        int64_t nodes = 0;
        for (int rack = 0; rack < RACKS; rack++)
            nodes += set >> rack & 1 ? free_nodes[rack] : 0;
        if (nodes >= wanted && __builtin_popcount(set) < fewest)
            fewest = __builtin_popcount(set);
    }
    return fewest;
}

static void test_a_gang_spans_the_fewest_racks_with_its_ranks_together(void **state)
{
    (void)state;
    static const char *racks[RACKS] = {"rack=a", "rack=b", "rack=c", "rack=d", "rack=e"};
    for (uint64_t seed = 1; seed <= 40; seed++) {
        struct dice dice = {seed};
        struct lab lab = {0};
        int64_t rack_of[NODES + 1], free_nodes[RACKS] = {0};
        lab_open(&lab);
        lab_set_budget(&lab, "a", 1);
        for (int node = 1; node <= NODES; node++) {
            rack_of[node] = dice_between(&dice, 0, RACKS - 1);
            free_nodes[rack_of[node]]++;
            add_node(&lab, "", 8, &racks[rack_of[node]]);
        }
        /* Every other time, unallocated work must make way. */
        for (int i = 0; seed % 2 && i < NODES; i++)
            submit(&lab, lab_submission("a", 8, 0));
        lab_wait(&lab, 0);
        int64_t wanted = dice_between(&dice, 2, NODES - 1);
        submit(&lab, lab_submission("a", 8 * wanted, HOUR_MS));
        lab_wait(&lab, 0);
        const struct member *members = lab_job(&lab, lab.state->cluster.last_job)->attempt->members;
        int runs = 1;
        for (int64_t rank = 1; rank < wanted; rank++)
            runs += rack_of[members[rank].node] != rack_of[members[rank - 1].node];
        assert_int_equal(runs, fewest_racks(free_nodes, wanted));
        lab_close(&lab);
    }
}

/* With jobs of one GPU that prefer the second pool. */
static void open_two_pools(struct lab *lab, int nodes, size_t jobs)
{
    static int64_t indexes[PLAN_DECISIONS_MAX + 50];
    *lab = (struct lab){.manual = true, .round.due = {true, true}};
    lab_open(lab);
    lab_set_budget(lab, "a", 1);
    lab_do(lab, LAB_ADMIN, COMMAND_POOL_SET, &(struct pool_set){"west", .site = ""});
    add_node(lab, "", 64, NULL);
    for (int i = 0; i < nodes; i++)
        add_node(lab, "west", 64, NULL);
    struct submit array = lab_submission("a", 1, HOUR_MS);
    for (; array.n_array < jobs; array.n_array++)
        indexes[array.n_array] = (int64_t)array.n_array;
    array.array = indexes;
    array.pool = "west,default";
    submit(lab, array);
}

static void plan(struct lab *lab)
{
    struct outlook outlook = lab_outlook(lab);
    round_plan(&lab->round, lab->state, &outlook);
}

static void test_a_full_plan_does_not_send_jobs_to_a_pool_that_they_like_less(void **state)
{
    (void)state;
    struct lab lab;
    open_two_pools(&lab, 17, PLAN_DECISIONS_MAX + 50);
    plan(&lab);
    assert_int_equal(lab.round.plans[1].decisions.count, PLAN_DECISIONS_MAX);
    assert_int_equal(lab.round.plans[0].decisions.count, 0);
    lab_close(&lab);
}

/* Each pool can take its own job only behind the other's, for which it makes a poor bid. */
static void plan_jealously(const void *context, struct plan *plan, const struct state *state,
                           const struct pool *pool, const struct outlook *outlook)
{
    (void)context, (void)outlook;
    const struct job *jobs[] = {job_table_get(&state->jobs, 3 - pool->id),
                                job_table_get(&state->jobs, pool->id)};
    plan->decisions.count = plan->bids.count = 0;
    for (size_t i = 0; i < COUNT_OF(jobs) && !plan_has_ceded(plan, jobs[i]); i++) {
        VECTOR_PUSH(&plan->bids,
                    (struct bid){jobs[i], 2 - pool->id,
                                 i ? PROSPECT_AFTER_UNALLOCATED : PROSPECT_AFTER_ALLOCATED, 0, i});
        VECTOR_PUSH(&plan->decisions,
                    (struct decision){COMMAND_PLACE, .body.place.job = jobs[i]->id});
    }
}

static void test_pools_that_would_cede_everything_to_each_other_take_turns(void **state)
{
    (void)state;
    struct lab lab;
    open_two_pools(&lab, 1, 2);
    lab.round.planner = plan_jealously;
    plan(&lab);
    assert_int_equal(lab.round.plans[0].decisions.count, 2);
    assert_int_equal(lab.round.plans[1].decisions.count, 0);
    lab_close(&lab);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_gang_spans_the_fewest_racks_with_its_ranks_together),
        cmocka_unit_test(test_a_full_plan_does_not_send_jobs_to_a_pool_that_they_like_less),
        cmocka_unit_test(test_pools_that_would_cede_everything_to_each_other_take_turns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
