/* Seeded random histories. The lab checks the invariants, the contract and the GPUs after every
 * entry; the tests here add the rest. ALLOT_SEEDS=N runs more of them, and ALLOT_SEED=S starts
 * there. An argument is a pattern for the names of the tests to run. */
#include <stdlib.h>

#include "core/audit.h"
#include "policy/cross_check.h"
#include "policy/explain.h"
#include "storage/solo.h"
#include "tests/unit/core/reshape.h"
#include "tests/unit/core/trial.h"
#include "tests/unit/scratch.h"
#include "tests/unit/unit.h"

enum { STOPS_FOR_ONE_START_MAX = 40 };

static const char *const paths[] = {"a", "a/x", "a/y", "a/y/p", "b", "b/new",
                                    "c", "c/y", "d",   "d/e/f", "",  "a//b"};

/* A second replica on LMDB, which keeps stopping. */
struct mirror {
    struct scratch_path directory;
    struct solo solo;
    struct machine machine;
    VECTOR(struct buffer) log; /* Since its checkpoint. */
    int restarts;
};

static void mirror_start(struct mirror *mirror)
{
    struct error error;
    if (!solo_open(&mirror->solo, mirror->directory.text, &error) ||
        !machine_restore(&mirror->machine, mirror->solo.records, &error) ||
        !state_audit(&mirror->machine.state, &error))
        fail_msg("%s", error.message);
    for (size_t i = 0; i < mirror->log.count; i++)
        assert_true(machine_apply(&mirror->machine, 1, buffer_bytes(&mirror->log.items[i]), NULL,
                                  NULL, &error));
}

static void mirror_checkpoint(struct mirror *mirror)
{
    solo_checkpoint(&mirror->solo);
    while (mirror->log.count)
        buffer_close(&mirror->log.items[--mirror->log.count]);
}

static void assert_same_records(struct records *a, struct records *b)
{
    struct digest left = records_digest(a, true), right = records_digest(b, true);
    assert_memory_equal(&left, &right, sizeof left);
}

static void mirror_entry(struct lab *lab, struct bytes entry)
{
    struct trial *trial = lab->context;
    struct mirror *mirror = trial->mirror;
    struct error error;
    struct buffer copy = {0};
    trial_check(trial);
    buffer_add(&copy, entry.data, entry.size);
    VECTOR_PUSH(&mirror->log, copy);
    assert_true(machine_apply(&mirror->machine, 1, entry, NULL, NULL, &error));
    if (chance(trial, 2))
        mirror_checkpoint(mirror);
    if (chance(trial, 2)) {
        solo_close(&mirror->solo);
        mirror_start(mirror);
        mirror->restarts++;
        assert_same_records(lab->records, mirror->solo.records);
    }
}

/* What a leader with a bug might propose, or a node report. */
static void send_nonsense(struct trial *trial)
{
    struct lab *lab = &trial->lab;
    int64_t nodes[] = {roll(trial, 0, trial->nodes), roll(trial, 1, trial->nodes + 1)},
            job = some_job(trial);
    struct victim victims[2];
    for (size_t i = 0; i < COUNT_OF(victims); i++)
        victims[i] = (struct victim){some_job(trial), 1 + chance(trial, 20), GROUND_STANDING};
    size_t n_nodes = 1 + chance(trial, 25);
    struct digest before = records_digest(lab->records, false);
    int64_t expired = lab->state->cluster.jobs_expired, kind = roll(trial, 0, 3);
    if (kind == 0)
        lab_try(lab, LAB_LEADER, COMMAND_PLACE,
                &(struct place){job, nodes, n_nodes, victims, (size_t)roll(trial, 0, 2), 0});
    else if (kind == 1)
        lab_try(lab, LAB_LEADER, COMMAND_STOP,
                &(struct stop){victims[0].job, victims[0].attempt, roll(trial, 0, 9), job});
    else if (kind == 2)
        lab_try(
            lab, LAB_LEADER, COMMAND_PROMISE,
            &(struct promise){job, nodes, n_nodes, lab->now_ms + roll(trial, 0, 9 * HOUR_MS), 0});
    else
        lab_try(lab, roll(trial, 0, 20), COMMAND_PLACE,
                &(struct place){job, nodes, n_nodes, NULL, 0, 0});
    struct digest after = records_digest(lab->records, false);
    if (lab->error.code && expired == lab->state->cluster.jobs_expired)
        assert_memory_equal(&before, &after, sizeof before);
}

static void control_jobs(struct trial *trial)
{
    static const enum command_type types[] = {COMMAND_HOLD, COMMAND_RELEASE, COMMAND_RELEASE,
                                              COMMAND_REQUEUE};
    static const int64_t indexes[] = {0, 1, 5, 7};
    int64_t jobs[2], user = PICK(trial, trial->users), kind = roll(trial, 0, 3);
    struct dependency after[2];
    struct update update = {.values = random_submission(trial)};
    struct behaviour behaviour = random_behaviour(trial);
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        jobs[i] = after[i].job = update.job = some_job(trial);
        after[i].condition = roll(trial, AFTER_OK, AFTER_STARTED);
    }
    update.fields = roll(trial, 0, UPDATE_ALL);
    update.values.retries = roll(trial, 0, 2);
    if (kind == 0) {
        lab_try(&trial->lab, user, PICK(trial, types),
                &(struct cancel){jobs, COUNT_OF(jobs), true, "a test"});
    } else if (kind == 1) {
        lab_try(&trial->lab, user, COMMAND_UPDATE, &update);
    } else {
        update.values.after = after;
        update.values.n_after = (size_t)roll(trial, 0, COUNT_OF(after));
        update.values.array = indexes;
        update.values.n_array = kind == 2 ? COUNT_OF(indexes) : 0;
        update.values.array_limit = kind == 2 ? roll(trial, 0, 2) : 0;
        lab_submit(&trial->lab, user, &update.values, behaviour);
    }
}

static void disturb(struct trial *trial)
{
    struct lab *lab = &trial->lab;
    int64_t node = roll(trial, 1, trial->nodes), job = some_job(trial),
            user = PICK(trial, trial->users);
    struct node_drain drain = {state_node(lab->state, node)->name, "a test"};
    struct budget_weight weight = {PICK(trial, paths), .weight = 0};
    struct submit submit = random_submission(trial);
    weight.weight = roll(trial, 0, 3) * WEIGHT_ONE;
    switch (roll(trial, 0, 11)) {
    case 0:
        lab_try(lab, user, COMMAND_CANCEL, &(struct cancel){&job, 1, chance(trial, 50), "a test"});
        break;
    case 1:
        lab_try(lab, LAB_ADMIN, COMMAND_NODE_DRAIN, &drain);
        break;
    case 2:
        lab_lose_node(lab, node);
        break;
    case 3:
        lab_try(lab, LAB_ADMIN, COMMAND_BUDGET_SET,
                &(struct budget_set){&weight, 1, chance(trial, 30) ? "default" : "",
                                     chance(trial, 10)});
        break;
    case 4:
        lab_try(lab, LAB_ADMIN, COMMAND_POOL_SET,
                &(struct pool_set){chance(trial, 80) ? "default" : "other", "",
                                   roll(trial, HOUR_MS, 8 * DAY_MS), .grace_ms = 0});
        break;
    case 5:
        lab_try(lab, LAB_ADMIN, COMMAND_CLUSTER_SET,
                &(struct cluster_settings){.job_retention_ms = roll(trial, HOUR_MS, DAY_MS)});
        break;
    case 6:
        lab_send(lab,
                 (struct entry_command){COMMAND_SUBMIT, user, .request_id = weight.budget,
                                        .fingerprint = chance(trial, 20)},
                 &submit);
        break;
    default:
        lab_return_node(lab, node);
        lab_try(lab, LAB_ADMIN, COMMAND_NODE_RESUME, &drain);
    }
}

/* The tree changes under running jobs, and a budget that has moved still gets new ones. */
static void reshape(struct trial *trial)
{
    struct lab *lab = &trial->lab;
    struct arena arena = {0};
    struct reshaping change =
        (chance(trial, 70) ? reshape_tree : reshape_users)(lab->state, &trial->dice, &arena);
    lab_try(lab, LAB_ADMIN, change.type, change.body);
    struct submit submit = random_submission(trial);
    struct behaviour behaviour = random_behaviour(trial);
    submit.budget =
        state_budget(lab->state, roll(trial, 0, (int64_t)lab->state->budgets.count - 1))->path;
    lab_submit(lab, roll(trial, 1, (int64_t)lab->state->identities.count), &submit, behaviour);
    arena_close(&arena);
}

/* Whatever its situation, a job has an explanation, and one that is said to fit is then placed. */
static void ask_why(struct trial *trial)
{
    struct lab *lab = &trial->lab;
    const struct job *job = job_table_get(&lab->state->jobs, some_job(trial));
    struct outlook outlook = lab_outlook(lab);
    struct arena arena = {0};
    if (!job)
        return;
    struct explanation why = policy_explain(lab->state, &outlook, job, &arena);
    assert_string_not_equal(why.cause, "fits");
    assert_contains(why.answer, "Job ");
    arena_close(&arena);
}

static void play_chaos(struct trial *trial)
{
    struct mirror mirror = {.directory = scratch_make()};
    trial->mirror = &mirror;
    trial->lab.on_entry = mirror_entry;
    mirror_start(&mirror);
    trial_draw_parts(trial);
    trial_set_up(trial, 6);
    for (int step = 0; step < 300; step++) {
        int64_t kind = roll(trial, 0, 11);
        if (kind < 3) {
            (kind ? submit_one : control_jobs)(trial);
        } else if (kind < 5) {
            send_nonsense(trial);
        } else if (kind < 7) {
            (chance(trial, 60) ? disturb : reshape)(trial);
        } else if (kind < 9) {
            trial_move(trial);
        } else {
            lab_wait(&trial->lab, roll(trial, 0, chance(trial, 60) ? 20 * SECOND_MS : 2 * HOUR_MS));
            ask_why(trial);
        }
    }
    assert_same_records(trial->lab.records, mirror.solo.records);
    assert_true(mirror.restarts > 0);
    mirror_checkpoint(&mirror);
    machine_close(&mirror.machine);
    solo_close(&mirror.solo);
    free(mirror.log.items);
    scratch_remove(&mirror.directory);
}

static void note_decision(struct lab *lab, const struct decision *decision)
{
    struct trial *trial = lab->context;
    if (decision->type == COMMAND_PROMISE) {
        struct vow *vow = vow_of(trial, decision->body.promise.job);
        const struct job *job = lab_job(lab, decision->body.promise.job);
        assert_int_equal(vow->promised_ms, 0);
        vow->promised_ms = job->pledge->start_ms;
        bool has_long_shells = state_pool(lab->state, job->pool)->shell_runtime_ms;
        assert_true(vow->promised_ms - lab->now_ms <=
                    (has_long_shells ? DAY_MS : MIN_RUNTIME_MAX_MS) +
                        2 * (GRACE_MAX_MS + 30 * SECOND_MS) + 3 * SECOND_MS);
        trial->promises++;
    } else if (decision->type == COMMAND_PLACE && decision->body.place.n_victims) {
        vow_of(trial, decision->body.place.job)->owed_a_start = true;
        trial->preemptions += (int64_t)decision->body.place.n_victims;
    } else if (decision->type == COMMAND_STOP && decision->body.stop.for_job) {
        int64_t job = decision->body.stop.for_job;
        if (++vow_of(trial, job)->stops > STOPS_FOR_ONE_START_MAX)
            fail_msg("jobs keep being stopped for job %" PRId64 ", which does not start", job);
    }
}

static void note_start(struct lab *lab, const struct job *job)
{
    struct vow *vow = vow_of(lab->context, job->id);
    if (vow->promised_ms && lab->now_ms > vow->promised_ms)
        fail_msg("job %" PRId64 " started %" PRId64 " ms late", job->id,
                 lab->now_ms - vow->promised_ms);
    *vow = (struct vow){0};
}

static void watch_vows(struct trial *trial)
{
    trial->lab.on_decision = note_decision;
    trial->lab.on_start = note_start;
}

static void play_calmly(struct trial *trial)
{
    trial->is_calm = true;
    watch_vows(trial);
    trial_set_up(trial, chance(trial, 20) ? 26 : 8);
    lab_do(&trial->lab, LAB_ADMIN, COMMAND_POOL_SET,
           &(struct pool_set){"default", "", roll(trial, 1, 7) * DAY_MS, .grace_ms = 0});
    for (int step = 0; step < 150; step++) {
        struct submit submit = random_submission(trial);
        struct behaviour behaviour = random_behaviour(trial);
        /* Long enough that every member is seen to start. */
        behaviour.work_ms += MINUTE_MS;
        lab_submit(&trial->lab, PICK(trial, trial->users), &submit, behaviour);
        trial_move(trial);
        lab_wait(&trial->lab, roll(trial, 0, 100 * MINUTE_MS / trial->nodes));
        if (chance(trial, 20))
            ask_why(trial);
    }
    trial_wind_down(trial);
    for (int day = 0; trial->lab.state->jobs.count; day++) {
        assert_in_range(day, 0, 100);
        lab_wait(&trial->lab, DAY_MS);
    }
    for (size_t i = 0; i < trial->vows.count; i++)
        assert_false(trial->vows.items[i].owed_a_start);
}

static void play_promises(struct trial *trial)
{
    play_calmly(trial);
    assert_true(trial->promises > 0 || trial->nodes > 8);
    assert_true(trial->preemptions > 0 || trial->nodes > 8);
}

static void check_entry(struct lab *lab, struct bytes entry)
{
    (void)entry;
    trial_check(lab->context);
}

static void play_abilities(struct trial *trial)
{
    trial->lab.on_entry = check_entry;
    trial_draw_parts(trial);
    play_calmly(trial);
}

/* Jobs that never end. The allocated ones would each fit on a node of their own, so none need be
 * stopped. */
static void play_steady_demand(struct trial *trial)
{
    struct lab *lab = &trial->lab;
    watch_vows(trial);
    trial_set_up(trial, 8);
    int64_t nodes_left = trial->nodes;
    for (int i = 0; i < 40; i++) {
        struct submit submit = random_submission(trial);
        if (submit.min_runtime_ms &&
            (nodes_left-- <= 0 || submit.milli_gpus > 4 * WHOLE_GPU || submit.nodes))
            submit = lab_submission(submit.budget, submit.milli_gpus / WHOLE_GPU, 0);
        lab_submit(lab, PICK(trial, trial->users), &submit,
                   (struct behaviour){.exit_ms = 20 * SECOND_MS});
        lab_wait(lab, roll(trial, 0, 20 * MINUTE_MS));
    }
    lab_wait(lab, 12 * HOUR_MS);
    int64_t preemptions = trial->preemptions;
    lab_wait(lab, 2 * DAY_MS);
    assert_int_equal(trial->preemptions, preemptions);
    assert_int_equal(state_pool(lab->state, 1)->root->waiting[true], 0);
    for (size_t i = 0; i < trial->vows.count; i++)
        assert_false(trial->vows.items[i].owed_a_start);
}

static void plan_and_cross_check(const void *context, struct plan *plan, const struct state *state,
                                 const struct pool *pool, const struct outlook *outlook)
{
    (void)context;
    struct error error;
    policy_plan(plan, state, pool, outlook);
    if (!policy_cross_check(plan, state, pool, outlook, &error))
        fail_msg("%s", error.message);
}

static int64_t failing_seed;

static void for_each_seed(void (*play)(struct trial *trial), int64_t usual)
{
    const char *one = getenv("ALLOT_SEED"), *many = getenv("ALLOT_SEEDS");
    int64_t first = one ? strtoll(one, NULL, 10) : 1;
    int64_t count = many ? strtoll(many, NULL, 10) : one ? 1 : usual;
    for (failing_seed = first; failing_seed < first + count; failing_seed++) {
        struct trial trial = {.dice = {(uint64_t)failing_seed}};
        trial.lab.round.planner = failing_seed % 2 ? plan_and_cross_check : NULL;
        play(&trial);
        trial_close(&trial);
    }
    failing_seed = 0;
}

static int name_the_seed(void **state)
{
    (void)state;
    if (failing_seed)
        print_error("To replay: ALLOT_SEED=%" PRId64 "\n", failing_seed);
    return 0;
}

static void test_invariants_hold_and_a_restored_replica_equals_one_that_never_stopped(void **state)
{
    (void)state;
    for_each_seed(play_chaos, 15);
}

static void test_promises_are_kept_and_every_job_ends(void **state)
{
    (void)state;
    for_each_seed(play_promises, 20);
}

static void test_promises_are_kept_with_every_ability_in_use(void **state)
{
    (void)state;
    for_each_seed(play_abilities, 20);
}

/* An owner's fractions in a pool that is short of its guarantees; a booking that moves up while
 * another pool makes a promise under the same limit; a promise to such an owner; an owner's jobs in
 * a survey of demand; a limit that a waiting job takes during a pass. */
static void test_rare_histories(void **state)
{
    (void)state;
    static const uint64_t seeds[] = {5710, 6444, 8347, 7347, 9645};
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        struct trial trial = {.dice = {seeds[i]}};
        trial.lab.round.planner = plan_and_cross_check;
        play_abilities(&trial);
        trial_close(&trial);
    }
}

static void test_preemption_settles_under_steady_demand(void **state)
{
    (void)state;
    for_each_seed(play_steady_demand, 20);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(
            test_invariants_hold_and_a_restored_replica_equals_one_that_never_stopped,
            name_the_seed),
        cmocka_unit_test_teardown(test_promises_are_kept_and_every_job_ends, name_the_seed),
        cmocka_unit_test_teardown(test_promises_are_kept_with_every_ability_in_use, name_the_seed),
        cmocka_unit_test(test_rare_histories),
        cmocka_unit_test_teardown(test_preemption_settles_under_steady_demand, name_the_seed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
