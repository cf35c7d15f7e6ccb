/* The notice, the kill, the time limit, and the executor's guard of the contract. */
#include <signal.h>

#include "base/system.h"
#include "tests/unit/executor/rig.h"

/* Leaves the job's session and its parent, and takes no variable along. */
#define ESCAPEE "(setsid env -i sleep 600 & echo $! > escapee); "

static void stop(struct rig *rig, struct assignment *job, enum outcome outcome)
{
    job->stop = outcome;
    rig_assign(rig, job);
}

static void an_early_preemption_or_drain_is_held_back(void **state)
{
    struct rig *rig = *state;
    enum { PROTECTION_MS = 500 };
    const enum outcome outcomes[] = {OUTCOME_PREEMPTED, OUTCOME_DRAINED};
    rig_start(rig);
    for (int i = 0; i < 2; i++) {
        struct assignment *job =
            rig_job(rig, 1 + i,
                    "trap 'echo $(($(date +%s%3N) - ALLOT_PROTECTED_UNTIL)); exit 3' TERM; "
                    "sleep 600 & wait");
        job->min_runtime_ms = PROTECTION_MS;
        rig_assign(rig, job);
        rig_await_start(rig, job->job);
        stop(rig, job, outcomes[i]);
    }
    for (int job = 1; job <= 2; job++) {
        const struct report *end = rig_await_end(rig, job);
        assert_true(end->noticed && end->notice_ms >= PROTECTION_MS);
        assert_true(end->ran_ms >= end->notice_ms);
        /* By the job's own clock, the notice was not early. */
        assert_null(strchr(buffer_text(&rig_output(rig, job)->out), '-'));
    }
}

static void a_cancel_overtakes_a_preemption_that_is_held_back(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    struct assignment *job = rig_job(rig, 1, "exec sleep 600");
    job->min_runtime_ms = HOUR_MS;
    rig_assign(rig, job);
    rig_await_start(rig, 1);
    stop(rig, job, OUTCOME_PREEMPTED);
    RIG_AWAIT(rig, rig_has(rig, "log", "holding that back"));

    /* The next executor is told of the same stop, and holds it back too. */
    rig_stop(rig, SIGKILL);
    rig->reports[1] = (struct report){0};
    rig_start(rig);
    assert_false(rig_await_start(rig, 1)->noticed);
    rig_assign(rig, rig_job(rig, 2, "true"));
    rig_await_end(rig, 2);
    assert_false(rig_record(rig, 1).noticed);

    stop(rig, job, OUTCOME_CANCELLED);
    const struct report *end = rig_await_end(rig, 1);
    assert_true(end->noticed);
    assert_int_equal(end->exit_code, 128 + SIGTERM);
}

static void the_end_of_the_protection_is_reported(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    struct assignment *job = rig_job(rig, 1, "exec sleep 600");
    job->min_runtime_ms = 200;
    int64_t before_ms = monotonic_ms();
    rig_assign(rig, job);
    RIG_AWAIT(rig, rig->reports[1].ran_ms >= 200);
    assert_true(rig->reports[1].ran_ms <= monotonic_ms() - before_ms);
    assert_int_equal(rig->reports[1].ending, ENDING_NONE);
}

static void the_notice_is_a_file_and_a_signal_to_the_top_process(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    struct assignment *job = rig_job(rig, 1,
                                     "[ -e $ALLOT_STOP_FILE ] && exit 1; "
                                     "trap '[ -e $ALLOT_STOP_FILE ] && echo yes > noticed' TERM; "
                                     "sleep 600 & echo $! > child; wait; " UNTIL_GO "; exit 5");
    rig_assign(rig, job);
    struct process child = rig_await_pid(rig, "child");
    stop(rig, job, OUTCOME_PREEMPTED);
    RIG_AWAIT(rig, rig->reports[1].noticed && rig_has(rig, "noticed", "yes"));
    assert_true(rig_is_alive(child));
    assert_int_equal(rig->reports[1].ending, ENDING_NONE);

    rig_write(rig, "go", "");
    assert_int_equal(rig_await_end(rig, 1)->exit_code, 5);
    assert_false(rig_is_alive(child));
}

static void the_kill_comes_after_the_grace_and_reaches_everything(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    struct assignment *job = rig_job(rig, 1, "trap '' TERM; " ESCAPEE "sleep 600");
    job->grace_ms = 200;
    rig_assign(rig, job);
    struct process escapee = rig_await_pid(rig, "escapee");
    stop(rig, job, OUTCOME_CANCELLED);
    const struct report *end = rig_await_end(rig, 1);
    assert_false(rig_is_alive(escapee));
    assert_int_equal(end->ending, ENDING_EXITED);
    assert_int_equal(end->exit_code, 128 + SIGKILL);
    assert_true(end->ran_ms >= end->notice_ms + 200);
}

static void an_exit_takes_the_descendants_along(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    rig_assign(rig,
               rig_job(rig, 1, ESCAPEE "(sleep 600 & echo $! > grandchild; wait) & " UNTIL_GO));
    struct process escapee = rig_await_pid(rig, "escapee");
    struct process grandchild = rig_await_pid(rig, "grandchild");
    rig_write(rig, "go", "");
    const struct report *end = rig_await_end(rig, 1);
    assert_false(rig_is_alive(escapee) || rig_is_alive(grandchild));
    assert_int_equal(end->exit_code, 0);
    assert_false(end->noticed);
}

static void the_time_limit_needs_no_executor(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    struct assignment *job = rig_job(rig, 1, "exec sleep 600");
    job->time_limit_ms = 300;
    rig_assign(rig, job);
    rig_await_start(rig, 1);
    struct process shim = rig_record(rig, 1).shim;
    rig_stop(rig, SIGKILL);
    RIG_AWAIT(rig, !rig_is_alive(shim));
    rig_start(rig);
    const struct report *end = rig_await_end(rig, 1);
    assert_int_equal(end->ending, ENDING_TIMED_OUT);
    assert_true(end->noticed && end->notice_ms >= 300);
}

static void a_stop_before_the_launch_skips_it(void **state)
{
    struct rig *rig = *state;
    struct assignment *job = rig_job(rig, 1, "echo ran > runs");
    job->stop = OUTCOME_CANCELLED;
    rig_start(rig);
    const struct report *end = rig_await_end(rig, 1);
    assert_int_equal(end->ending, ENDING_SKIPPED);
    assert_false(end->started);
    assert_int_equal(rig_output(rig, 1)->both.size, 0);
    assert_string_equal(rig_read(rig, "runs"), "");
}

static void a_shutdown_is_a_loss_and_not_the_jobs_failure(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    rig_assign(rig, rig_job(rig, 1, "exec sleep 600"));
    rig_await_start(rig, 1);
    kill((pid_t)rig_record(rig, 1).shim.pid, SIGTERM);
    const struct report *end = rig_await_end(rig, 1);
    assert_int_equal(end->ending, ENDING_LOST);
    assert_int_equal(end->exit_code, 128 + SIGTERM);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(an_early_preemption_or_drain_is_held_back),
        RIG_TEST(a_cancel_overtakes_a_preemption_that_is_held_back),
        RIG_TEST(the_end_of_the_protection_is_reported),
        RIG_TEST(the_notice_is_a_file_and_a_signal_to_the_top_process),
        RIG_TEST(the_kill_comes_after_the_grace_and_reaches_everything),
        RIG_TEST(an_exit_takes_the_descendants_along),
        RIG_TEST(the_time_limit_needs_no_executor),
        RIG_TEST(a_stop_before_the_launch_skips_it),
        RIG_TEST(a_shutdown_is_a_loss_and_not_the_jobs_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
