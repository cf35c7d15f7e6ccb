/* The state after a restore, whatever the nodes claim. The lab audits it after every entry. */
#include <stdlib.h>

#include "base/dice.h"
#include "core/audit.h"
#include "core/claim.h"
#include "core/recovery.h"
#include "core/upkeep.h"
#include "tests/unit/core/lab.h"
#include "tests/unit/unit.h"
#include "wire/codec.h"

enum { NODES = 3, GPUS = 4, JOBS = 10, SEEDS = 300, CLAIMS_PER_SEED = 40 };

static void restore(struct lab *lab, int64_t later_ms)
{
    lab->manual = true;
    lab->processes.count = 0;
    lab->now_ms += later_ms;
    state_begin(lab->state, lab->now_ms);
    recovery_begin(lab->state, &(struct recovery){.last_job = lab->state->cluster.last_job}, 1);
    state_commit(lab->state);
}

/* Past the lab's executors, which know nothing of what is claimed. */
static void apply(struct lab *lab, enum command_type type, const void *body)
{
    struct buffer encoded = {0}, entry = {0};
    codec_encode(&encoded, command_rule(type)->schema, body);
    struct entry_command command = {.type = type, .body = buffer_bytes(&encoded)};
    codec_encode(&entry, &entry_schema, &(struct entry){ENTRY_FORMAT, ++lab->now_ms, &command, 1});
    assert_true(machine_apply(&lab->machine, lab->machine.index + 1, buffer_bytes(&entry), NULL,
                              NULL, &lab->error));
    if (!state_audit(lab->state, &lab->error))
        fail_msg("%s", lab->error.message);
    buffer_close(&encoded);
    buffer_close(&entry);
}

static void open_busy_lab(struct lab *lab, struct dice *dice)
{
    lab_open(lab);
    for (int i = 0; i < NODES; i++)
        lab_add_node(lab, "", (struct node_join){GPUS, 64 * THOUSAND, 1024, .host = ""});
    lab_set_budget(lab, "a", 1);
    lab_set_budget(lab, "b", 1);
    for (int i = 0; i < JOBS; i++) {
        struct submit submit =
            lab_submission(i % 2 ? "a" : "b", INT64_C(1) << dice_between(dice, 0, 3),
                           dice_between(dice, 0, 2) * MINUTE_MS);
        struct dependency after = {1, AFTER_ANY};
        if (dice_chance(dice, 35))
            submit.milli_gpus = dice_between(dice, 2, 7) * WHOLE_GPU / 10;
        submit.no_resume = dice_chance(dice, 20);
        submit.wait_if_lost = dice_chance(dice, 20);
        submit.after = &after;
        submit.n_after = i && dice_chance(dice, 20);
        assert_true(lab_submit(lab, LAB_ADMIN, &submit,
                               (struct behaviour){.launch_ms = dice_between(dice, 0, 5000),
                                                  .exit_ms = 20 * SECOND_MS}));
        lab_wait(lab, dice_between(dice, 0, 30 * SECOND_MS));
    }
    if (dice_chance(dice, 30))
        lab_lose_node(lab, 1);
}

static void claim_something(struct lab *lab, struct dice *dice)
{
    static const int64_t devices[] = {0, 1, 2, 3, 4};
    struct claim claims[NODES];
    struct reconcile claimed = {dice_between(dice, 1, JOBS + 4), dice_between(dice, 1, 4),
                                dice_chance(dice, 10), claims, (size_t)dice_between(dice, 1, 2)};
    const struct job *job = job_table_get(&lab->state->jobs, claimed.job);
    const struct attempt *known = job && dice_chance(dice, 60) ? job->attempt : NULL;
    if (known) {
        claimed.attempt = known->number;
        claimed.n_claims = known->n_members;
    }
    for (size_t rank = 0; rank < claimed.n_claims; rank++) {
        int64_t gpus = dice_between(dice, 1, 2), age_ms = dice_between(dice, 0, HOUR_MS);
        claims[rank] = (struct claim){
            .report = {claimed.job, claimed.attempt, dice_chance(dice, 90), age_ms, age_ms / 2,
                       .noticed = dice_chance(dice, 30), .exit_code = dice_between(dice, 0, 1),
                       .ending = dice_chance(dice, 50) ? dice_between(dice, 1, ENDING_LOST) : 0},
            .stop = dice_chance(dice, 30) ? dice_between(dice, 1, OUTCOME_REQUEUED) : 0,
            .rank = (int64_t)rank,
            .nodes = (int64_t)claimed.n_claims + dice_chance(dice, 5),
            .devices = devices + dice_between(dice, 0, 3),
            .n_devices = (size_t)gpus,
            .milli_gpus = gpus == 1 && dice_chance(dice, 60)
                              ? dice_between(dice, 2, 7) * WHOLE_GPU / 10
                              : gpus * WHOLE_GPU,
            .min_runtime_ms = dice_between(dice, 0, 1) * MINUTE_MS,
            .budget = dice_chance(dice, 50) ? "a" : "new",
            .node = known ? known->members[rank].node : dice_between(dice, 0, NODES),
            .missing = dice_chance(dice, 15),
        };
    }
    apply(lab, COMMAND_RECONCILE, &claimed);
}

static void no_claims_break_the_state(void **state)
{
    (void)state;
    int64_t found[FINDING_COUNT] = {0};
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct lab lab = {0};
        struct dice dice = {seed};
        struct arena arena = {0};
        struct machine restarted = {0};
        open_busy_lab(&lab, &dice);
        restore(&lab, HOUR_MS);
        for (int i = 0; i < CLAIMS_PER_SEED; i++)
            claim_something(&lab, &dice);
        apply(&lab, COMMAND_UPKEEP_STEP, &(struct upkeep_step){.kind = UPKEEP_RECONCILED});
        for (const struct job *job = job_table_next(&lab.state->jobs, 0); job;
             job = job_table_next(&lab.state->jobs, job->id))
            assert_true(job->attempt || (!job->salvaged && (job->held || !job->wait_if_lost)));
        assert_true(machine_restore(&restarted, lab.records, &lab.error) &&
                    state_audit(&restarted.state, &lab.error));
        struct recovery seen = recovery_read(lab.state, &arena);
        int64_t counts[] = {seen.kept,     seen.ended, seen.adopted,
                            seen.salvaged, seen.held,  seen.killed};
        for (size_t i = 0; i < FINDING_COUNT; i++)
            found[i] += counts[i];
        machine_close(&restarted);
        arena_close(&arena);
        lab_close(&lab);
    }
    for (size_t i = 0; i < FINDING_COUNT; i++)
        assert_true(found[i] > SEEDS / 10);
}

static void ids_never_outrun_what_a_later_restore_allows_for(void **state)
{
    (void)state;
    struct lab lab = {.manual = true};
    static const int64_t indexes[] = {1, 2};
    struct submit submit = lab_submission("a", 1, 0);
    lab_open(&lab);
    lab_add_node(&lab, "", (struct node_join){GPUS, 64 * THOUSAND, 1024, .host = ""});
    lab_set_budget(&lab, "a", 1);
    assert_int_equal(lab_do(&lab, LAB_ADMIN, COMMAND_SUBMIT, &submit), 1);
    restore(&lab, 3650 * DAY_MS);
    submit.array = indexes;
    submit.n_array = COUNT_OF(indexes);
    assert_false(lab_try(&lab, LAB_ADMIN, COMMAND_SUBMIT, &submit));
    assert_int_equal(lab.error.code, ERROR_BUSY);
    lab.now_ms++;
    int64_t id = lab_do(&lab, LAB_ADMIN, COMMAND_SUBMIT, &submit);
    assert_true(id > 3650 * DAY_MS && lab.state->jobs.pages.count <= 3);
    assert_int_equal(job_table_next(&lab.state->jobs, 1)->id, id);
    assert_null(job_table_next(&lab.state->jobs, id + 1));
    assert_null(job_table_get(&lab.state->jobs, id / 2));
    assert_null(job_table_next(&lab.state->jobs, INT64_MAX));
    lab_close(&lab);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_claims_break_the_state),
        cmocka_unit_test(ids_never_outrun_what_a_later_restore_allows_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
