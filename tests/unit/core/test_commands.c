/* What the state machine refuses and remembers, whatever a leader or a node says. */
#include <stdlib.h>

#include "core/history.h"
#include "core/request.h"
#include "tests/unit/core/lab.h"
#include "tests/unit/unit.h"

static int set_up(void **state)
{
    struct lab *lab = must_alloc(sizeof *lab);
    lab->manual = true;
    lab_open(lab);
    for (int i = 0; i < 2; i++)
        lab_add_node(lab, "", (struct node_join){8, 64 * THOUSAND, 512 * 1024, .host = ""});
    lab_set_budget(lab, "nlp/olmo", 1);
    lab_set_budget(lab, "vision", 1);
    *state = lab;
    return 0;
}

static int tear_down(void **state)
{
    lab_close(*state);
    free(*state);
    return 0;
}

static void assert_refused(struct lab *lab, int64_t actor, enum command_type type, const void *body,
                           const char *why)
{
    struct digest before = records_digest(lab->records, false);
    assert_false(lab_try(lab, actor, type, body));
    assert_contains(lab->error.message, why);
    struct digest after = records_digest(lab->records, false);
    assert_memory_equal(&before, &after, sizeof before);
}

static int64_t queue_job(struct lab *lab, const char *budget, int64_t gpus, int64_t min_runtime_ms)
{
    struct submit submit = lab_submission(budget, gpus, min_runtime_ms);
    int64_t job = lab_submit(lab, LAB_ADMIN, &submit, (struct behaviour){0});
    assert_true(job);
    return job;
}

static const int64_t first_node[] = {1}, both_nodes[] = {1, 2};

static int64_t run_on_first_node(struct lab *lab, int64_t min_runtime_ms)
{
    int64_t job = queue_job(lab, "vision", 8, min_runtime_ms);
    lab_do(lab, LAB_LEADER, COMMAND_PLACE, &(struct place){job, first_node, 1, NULL, 0, 0});
    lab_wait(lab, 0);
    return job;
}

static void test_no_stop_is_accepted_inside_a_protection(void **state)
{
    struct lab *lab = *state;
    int64_t job = run_on_first_node(lab, HOUR_MS), rival = queue_job(lab, "nlp/olmo", 8, HOUR_MS);
    struct place place = {rival, first_node, 1, &(struct victim){job, 1, GROUND_STANDING}, 1, 0};
    lab_wait(lab, HOUR_MS - 1);
    assert_refused(lab, LAB_LEADER, COMMAND_PLACE, &place, "protected");
    assert_refused(lab, LAB_LEADER, COMMAND_STOP, &(struct stop){job, 1, OUTCOME_PREEMPTED, rival},
                   "protected");
    assert_refused(lab, LAB_LEADER, COMMAND_STOP, &(struct stop){job, 1, OUTCOME_DRAINED, 0},
                   "protected");
    assert_refused(lab, LAB_LEADER, COMMAND_STOP, &(struct stop){job, 1, OUTCOME_NOT_LAUNCHED, 0},
                   "has started");
    assert_refused(lab, LAB_LEADER, COMMAND_STOP, &(struct stop){job, 1, OUTCOME_CANCELLED, 0},
                   "cannot stop");
    lab_wait(lab, 1);
    lab_do(lab, LAB_LEADER, COMMAND_PLACE, &place);
    assert_int_equal(lab_job(lab, job)->state, JOB_STOPPING);
}

static void test_a_jump_of_cluster_time_does_not_end_a_protection(void **state)
{
    struct lab *lab = *state;
    int64_t job = run_on_first_node(lab, HOUR_MS), rival = queue_job(lab, "nlp/olmo", 8, HOUR_MS);
    lab->now_ms += 30 * DAY_MS;
    lab_do(lab, lab->node_identities[1], COMMAND_NODE_REPORT,
           &(struct node_report){
               &(struct report){job, 1, true, .age_ms = MINUTE_MS, .ran_ms = MINUTE_MS}, 1});
    assert_refused(
        lab, LAB_LEADER, COMMAND_PLACE,
        &(struct place){rival, first_node, 1, &(struct victim){job, 1, GROUND_STANDING}, 1, 0},
        "protected");
    assert_int_equal(lab_job(lab, job)->attempt->charged_until_ms, LAB_EPOCH_MS + MINUTE_MS);
}

static void test_a_node_is_never_overfilled(void **state)
{
    struct lab *lab = *state;
    int64_t gang = queue_job(lab, "vision", 16, HOUR_MS), small = queue_job(lab, "vision", 1, 0);
    assert_refused(lab, LAB_LEADER, COMMAND_PLACE, &(struct place){gang, first_node, 1, NULL, 0, 0},
                   "needs 2 nodes");
    assert_refused(lab, LAB_LEADER, COMMAND_PLACE,
                   &(struct place){gang, (int64_t[]){1, 1}, 2, NULL, 0, 0}, "twice");
    lab_do(lab, LAB_LEADER, COMMAND_PLACE, &(struct place){gang, both_nodes, 2, NULL, 0, 0});
    assert_refused(lab, LAB_LEADER, COMMAND_PLACE,
                   &(struct place){small, first_node, 1, NULL, 0, 0}, "does not fit");
    assert_refused(lab, LAB_LEADER, COMMAND_PLACE, &(struct place){gang, both_nodes, 2, NULL, 0, 0},
                   "not in the queue");
    assert_refused(lab, lab->node_identities[1], COMMAND_NODE_JOIN, &(struct node_join){.gpus = 4},
                   "less than its jobs hold");
}

static void test_a_promise_must_be_possible_and_is_then_defended(void **state)
{
    struct lab *lab = *state;
    run_on_first_node(lab, 2 * HOUR_MS);
    int64_t gang = queue_job(lab, "nlp/olmo", 16, HOUR_MS),
            slow = queue_job(lab, "vision", 1, 2 * HOUR_MS);
    int64_t quick = queue_job(lab, "vision", 1, HOUR_MS);
    assert_refused(lab, LAB_LEADER, COMMAND_PROMISE,
                   &(struct promise){gang, both_nodes, 2, lab->now_ms + HOUR_MS, 0},
                   "cannot be cleared");
    lab_do(lab, LAB_LEADER, COMMAND_PROMISE,
           &(struct promise){gang, both_nodes, 2, lab->now_ms + 2 * HOUR_MS + MINUTE_MS, 0});
    assert_refused(lab, LAB_LEADER, COMMAND_PLACE,
                   &(struct place){slow, both_nodes + 1, 1, NULL, 0, 0}, "promised to job");
    lab_do(lab, LAB_LEADER, COMMAND_PLACE, &(struct place){quick, both_nodes + 1, 1, NULL, 0, 0});
}

static void test_a_report_from_another_node_or_attempt_is_ignored(void **state)
{
    struct lab *lab = *state;
    int64_t job = run_on_first_node(lab, HOUR_MS);
    struct report report = {job, 1, true, .ending = ENDING_EXITED};
    lab_do(lab, lab->node_identities[2], COMMAND_NODE_REPORT, &(struct node_report){&report, 1});
    report.attempt = 2;
    lab_do(lab, lab->node_identities[1], COMMAND_NODE_REPORT, &(struct node_report){&report, 1});
    assert_int_equal(lab_job(lab, job)->state, JOB_RUNNING);
}

static void test_a_job_that_finished_before_its_notice_arrived_has_succeeded(void **state)
{
    struct lab *lab = *state;
    int64_t job = run_on_first_node(lab, 0), rival = queue_job(lab, "nlp/olmo", 8, HOUR_MS);
    lab_do(
        lab, LAB_LEADER, COMMAND_PLACE,
        &(struct place){rival, first_node, 1, &(struct victim){job, 1, GROUND_UNALLOCATED}, 1, 0});
    lab_do(lab, lab->node_identities[1], COMMAND_NODE_REPORT,
           &(struct node_report){&(struct report){job, 1, true, .ending = ENDING_EXITED}, 1});
    assert_int_equal(lab_job(lab, job)->state, JOB_SUCCEEDED);
    assert_int_equal(lab_job(lab, job)->preemptions, 0);
    assert_int_equal(lab_job(lab, rival)->state, JOB_STARTING);
}

static void test_a_job_preempted_after_its_time_limit_is_not_run_again(void **state)
{
    struct lab *lab = *state;
    int64_t job = run_on_first_node(lab, 0), rival = queue_job(lab, "nlp/olmo", 8, HOUR_MS);
    lab_do(
        lab, LAB_LEADER, COMMAND_PLACE,
        &(struct place){rival, first_node, 1, &(struct victim){job, 1, GROUND_UNALLOCATED}, 1, 0});
    lab_do(lab, lab->node_identities[1], COMMAND_NODE_REPORT,
           &(struct node_report){
               &(struct report){job, 1, true, .noticed = true, .ending = ENDING_TIMED_OUT}, 1});
    assert_int_equal(lab_job(lab, job)->state, JOB_FAILED);
    assert_int_equal(lab_job(lab, job)->exit_code, 124);
    assert_contains(lab_job(lab, job)->reason, "time limit");
}

static void test_each_command_needs_its_role(void **state)
{
    struct lab *lab = *state;
    const char *budgets[] = {"nlp"};
    int64_t user = lab_do(lab, LAB_ADMIN, COMMAND_USER_ADD,
                          &(struct user_add){"u1", "nobody", budgets, 1, .administrator = false});
    int64_t job = queue_job(lab, "vision", 1, 0);
    struct submit own = lab_submission("nlp/olmo", 1, 0), other = lab_submission("vision", 1, 0);
    lab_do(lab, user, COMMAND_SUBMIT, &own);
    assert_refused(lab, user, COMMAND_SUBMIT, &other, "not a member");
    assert_refused(lab, user, COMMAND_CANCEL, &(struct cancel){&job, 1, true, "mine now"},
                   "only its owner");
    assert_refused(lab, user, COMMAND_POOL_SET, &(struct pool_set){.name = "mine"},
                   "administrator");
    assert_refused(lab, lab->node_identities[1], COMMAND_SUBMIT, &own, "only a member");
    assert_refused(lab, LAB_ADMIN, COMMAND_NODE_LOST, &(struct node_lost){1}, "only the leader");
    assert_false(lab_send(
        lab, (struct entry_command){.type = COMMAND_SUBMIT, .actor = user, .nonce = 7}, &own));
    assert_int_equal(lab->error.code, ERROR_DENIED);
}

static void test_bad_input_names_its_cause_and_changes_nothing(void **state)
{
    struct lab *lab = *state;
    struct submit submit = lab_submission("nlp/olmo", 1, 8 * HOUR_MS + 1);
    assert_refused(lab, LAB_ADMIN, COMMAND_SUBMIT, &submit, "over the limit of 8h");
    submit = lab_submission("olmo", 1, 0);
    assert_refused(lab, LAB_ADMIN, COMMAND_SUBMIT, &submit, "did you mean \"nlp/olmo\"");
    submit = lab_submission("vision", 1, 0);
    submit.grace_ms = MINUTE_MS;
    assert_refused(lab, LAB_ADMIN, COMMAND_SUBMIT, &submit, "over the limit of 30s");
    submit = lab_submission("vision", 1, 0);
    submit.environment = (struct bytes){must_alloc(LAUNCH_BYTES_MAX), LAUNCH_BYTES_MAX};
    assert_refused(lab, LAB_ADMIN, COMMAND_SUBMIT, &submit, "1 MiB");
    free((void *)submit.environment.data);

    struct budget_weight rows[] = {{"fresh", .weight = WEIGHT_ONE},
                                   {"a/b/c/d/e/f/g/h/i/j/k/l/m/n/o/p/q", .weight = WEIGHT_ONE}};
    struct budget_set set = {.budgets = rows, .n_budgets = 2};
    assert_refused(lab, LAB_ADMIN, COMMAND_BUDGET_SET, &set, "limit on depth is 16");
    rows[1].budget = "fresh";
    assert_refused(lab, LAB_ADMIN, COMMAND_BUDGET_SET, &set, "twice");
    rows[1].budget = "red\x1b[31m";
    assert_refused(lab, LAB_ADMIN, COMMAND_BUDGET_SET, &set, "control character");
    int64_t jobs[] = {queue_job(lab, "vision", 1, 0), 99};
    assert_refused(lab, LAB_ADMIN, COMMAND_CANCEL, &(struct cancel){.jobs = jobs, .n_jobs = 2},
                   "no job 99");
}

static bool submit_as(struct lab *lab, const char *request_id, int64_t fingerprint)
{
    struct submit submit = lab_submission("vision", 1, 0);
    return lab_send(lab,
                    (struct entry_command){COMMAND_SUBMIT, LAB_ADMIN, .request_id = request_id,
                                           .fingerprint = fingerprint},
                    &submit);
}

static bool count_record(void *count, struct bytes key, struct bytes value)
{
    (void)key, (void)value;
    ++*(int *)count;
    return true;
}

static int records_of(struct lab *lab, enum record_kind kind)
{
    int count = 0;
    uint8_t first = (uint8_t)kind;
    records_scan(lab->records, (struct bytes){&first, 1}, 1, count_record, &count);
    return count;
}

static void test_a_request_id_makes_one_job_for_a_day(void **state)
{
    struct lab *lab = *state;
    assert_true(submit_as(lab, "nightly", 1) && submit_as(lab, "other", 1));
    lab->now_ms += DAY_MS - 1;
    assert_true(submit_as(lab, "nightly", 1));
    assert_int_equal(lab->receipt_id, 1);
    assert_false(submit_as(lab, "nightly", 2));
    assert_contains(lab->error.message, "different request");

    lab->now_ms++;
    assert_true(submit_as(lab, "nightly", 2));
    assert_int_equal(lab->receipt_id, 3);
    assert_int_equal(records_of(lab, RECORD_REQUEST), 1);
    assert_int_equal(state_identity(lab->state, LAB_ADMIN)->requests_expired, 2);
    assert_true(submit_as(lab, "nightly", 2));
    assert_int_equal(lab->receipt_id, 3);
}

static bool send_copy(struct lab *lab, const char *budget, enum copies copies, int64_t refusal)
{
    struct submit submit = lab_submission(budget, 1, 0);
    return lab_send(lab,
                    (struct entry_command){COMMAND_SUBMIT, LAB_ADMIN, .request_id = "once",
                                           .copies = copies, .refusal = refusal},
                    &submit);
}

static void test_a_refusal_outdates_other_copies_and_expires(void **state)
{
    struct lab *lab = *state;
    assert_false(send_copy(lab, "missing", COPIES_NONE, 0));
    assert_int_equal(records_of(lab, RECORD_REQUEST), 0);
    assert_false(send_copy(lab, "missing", COPIES_UNANSWERED, 0));
    assert_false(send_copy(lab, "vision", COPIES_NONE, 0));
    assert_int_equal(lab->error.code, ERROR_OUTDATED);

    struct refusal refusal = {LAB_ADMIN, "once", 0, COPIES_UNANSWERED, ERROR_REFUSED, "r2 is down"};
    assert_false(lab_try(lab, 0, COMMAND_REFUSE, &refusal));
    assert_string_equal(lab->error.message, refusal.text);
    assert_false(send_copy(lab, "vision", COPIES_POSSIBLE, 1));
    assert_true(send_copy(lab, "vision", COPIES_POSSIBLE, 2));
    assert_true(lab_try(lab, 0, COMMAND_REFUSE, &refusal));
    assert_int_equal(lab->receipt_id, 1);

    lab->now_ms += DAY_MS;
    assert_false(lab_try(lab, 0, COMMAND_REFUSE, &refusal) ||
                 lab_try(lab, 0, COMMAND_REFUSE, &refusal));
    assert_int_equal(state_identity(lab->state, LAB_ADMIN)->requests_expired, 3);
}

static void test_an_expired_job_leaves_only_its_ledger_lines(void **state)
{
    struct lab *lab = *state;
    struct submit submit = lab_submission("vision", 1, HOUR_MS);
    submit.environment = (struct bytes){(const uint8_t *)"A=1", 4};
    lab->manual = false;
    for (int64_t hours = 1; hours <= 2; hours++)
        lab_submit(lab, LAB_ADMIN, &submit, (struct behaviour){.work_ms = hours * HOUR_MS});
    lab_wait(lab, 14 * DAY_MS + HOUR_MS);
    int lines = records_of(lab, RECORD_LEDGER);
    assert_int_equal(records_of(lab, RECORD_BLOB), 1);

    assert_false(lab_try(lab, LAB_ADMIN, COMMAND_CANCEL,
                         &(struct cancel){.jobs = (int64_t[]){1}, .n_jobs = 1}));
    assert_contains(lab->error.message, "expired");
    assert_int_equal(lab_job(lab, 2)->state, JOB_SUCCEEDED);
    assert_int_equal(records_of(lab, RECORD_BLOB), 1);

    lab->now_ms = history_next_expiry_ms(lab->state);
    lab_set_budget(lab, "vision", 1);
    for (enum record_kind kind = RECORD_ENDED_JOB; kind < RECORD_LEDGER; kind++)
        assert_int_equal(records_of(lab, kind), 0);
    assert_int_equal(records_of(lab, RECORD_LEDGER), lines);
}

static void test_an_entry_from_a_newer_version_is_never_skipped(void **state)
{
    struct lab *lab = *state;
    /* Format 2; command 63; and a node_lost with a field 9. */
    static const char *const entries[] = {
        "\x81\x01\x02", "\x82\x01\x01\x03\x91\x81\x01\x3f",
        "\x82\x01\x01\x03\x91\x82\x01\x0d\x07\xc4\x03\x81\x09\x01"};
    static const char *const causes[] = {"format 2", "unknown command 63", "field 9"};
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        assert_false(
            machine_apply(&lab->machine, 99, bytes_of_text(entries[i]), NULL, NULL, &lab->error));
        assert_contains(lab->error.message, causes[i]);
        assert_contains(lab->error.message, "entry 99");
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_no_stop_is_accepted_inside_a_protection),
        TEST(test_a_jump_of_cluster_time_does_not_end_a_protection),
        TEST(test_a_node_is_never_overfilled),
        TEST(test_a_promise_must_be_possible_and_is_then_defended),
        TEST(test_a_report_from_another_node_or_attempt_is_ignored),
        TEST(test_a_job_that_finished_before_its_notice_arrived_has_succeeded),
        TEST(test_a_job_preempted_after_its_time_limit_is_not_run_again),
        TEST(test_each_command_needs_its_role),
        TEST(test_bad_input_names_its_cause_and_changes_nothing),
        TEST(test_a_request_id_makes_one_job_for_a_day),
        TEST(test_a_refusal_outdates_other_copies_and_expires),
        TEST(test_an_expired_job_leaves_only_its_ledger_lines),
        TEST(test_an_entry_from_a_newer_version_is_never_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
