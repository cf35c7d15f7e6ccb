/* What survives the executor, the shim and the machine. */
#include <signal.h>
#include <sys/stat.h>

#include "tests/unit/executor/rig.h"

#define COUNTED "echo ran >> runs; "

static struct record start_job(struct rig *rig, int64_t job, const char *command)
{
    rig_assign(rig, rig_job(rig, job, command));
    rig_await_start(rig, job);
    return rig_record(rig, job);
}

static void rewrite(struct rig *rig, int64_t job, const struct record *record)
{
    struct error error;
    assert_true(record_save(rig->spool.text, (struct attempt_id){job, 1}, record, &error));
}

static bool has_record(struct rig *rig, int64_t job)
{
    struct attempt_id id = {job, 1};
    return access(spool_live_path(rig->spool.text, id, LIVE_RECORD).text, F_OK) == 0;
}

static void a_restart_adopts_the_running_and_the_ended(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    struct record running = start_job(rig, 1, COUNTED "exec sleep 600");
    struct record ending = start_job(rig, 2, UNTIL_GO "; echo last words; exit 42");
    rig_stop(rig, SIGTERM);
    rig_write(rig, "go", "");
    RIG_AWAIT(rig, !rig_is_alive(ending.shim));

    rig->reports[1] = (struct report){0};
    rig_start(rig);
    assert_int_equal(rig_await_end(rig, 2)->exit_code, 42);
    assert_string_equal(buffer_text(&rig_output(rig, 2)->out), "last words\n");
    assert_int_equal(rig_await_start(rig, 1)->port, running.port);
    assert_true(rig->reports[1].ran_ms > 0);
    assert_true(rig_is_alive(running.top));

    RIG_AWAIT(rig, rig_has(rig, "runs", "ran"));
    rig->assigned[1].stop = OUTCOME_CANCELLED;
    rig_assign(rig, &rig->assigned[1]);
    assert_int_equal(rig_await_end(rig, 1)->exit_code, 128 + SIGTERM);
    assert_string_equal(rig_read(rig, "runs"), "ran\n");
}

static void an_attempt_is_never_launched_twice(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    start_job(rig, 1, COUNTED);
    rig_await_end(rig, 1);
    rig_assign(rig, &rig->assigned[1]);
    rig_release(rig, 1);
    RIG_AWAIT(rig, !has_record(rig, 1));

    rig_stop(rig, SIGKILL);
    rig->reports[1] = (struct report){0};
    rig_job(rig, 1, COUNTED);
    rig_job(rig, 2, COUNTED)->started = true;
    rig_start(rig);
    assert_int_equal(rig_await_end(rig, 1)->ending, ENDING_LOST);
    assert_int_equal(rig_await_end(rig, 2)->ending, ENDING_LOST);
    assert_string_equal(rig_read(rig, "runs"), "ran\n");
}

static void lose_a_shim(struct rig *rig, bool without_executor)
{
    rig_start(rig);
    struct record bystander = start_job(rig, 2, "exec sleep 600");
    /* One is known only by its environment, one by its session, and one by its parent. */
    struct record record = start_job(rig, 1,
                                     "(setsid sleep 600 & echo $! > a); "
                                     "(env -i sleep 600 & echo $! > b); "
                                     "setsid env -i sleep 600 & echo $! > c; wait");
    struct process all[] = {record.top, rig_await_pid(rig, "a"), rig_await_pid(rig, "b"),
                            rig_await_pid(rig, "c")};
    if (without_executor)
        rig_stop(rig, SIGKILL);
    kill((pid_t)record.shim.pid, SIGKILL);
    if (without_executor)
        rig_start(rig);
    const struct report *end = rig_await_end(rig, 1);
    assert_int_equal(end->ending, ENDING_LOST);
    assert_contains(end->detail, "shim");
    for (size_t i = 0; i < COUNT_OF(all); i++)
        assert_false(rig_is_alive(all[i]));
    assert_true(rig_is_alive(bystander.top));
}

static void a_killed_shim_loses_its_job(void **state)
{
    lose_a_shim(*state, false);
}

static void a_shim_killed_with_no_executor_loses_its_job(void **state)
{
    lose_a_shim(*state, true);
}

static void the_shims_parent_is_replaced_and_leaves_with_the_executor(void **state)
{
    struct rig *rig = *state;
    const char *command = "cut -d' ' -f4 /proc/$PPID/stat > parent$ALLOT_JOB_ID; exec sleep 600";
    rig_start(rig);
    struct record first = start_job(rig, 1, command);
    struct process parent = rig_await_pid(rig, "parent1");
    kill((pid_t)parent.pid, SIGKILL);
    RIG_AWAIT(rig, !rig_is_alive(parent));

    struct record second = start_job(rig, 2, command);
    parent = rig_await_pid(rig, "parent2");
    rig_stop(rig, SIGKILL);
    RIG_AWAIT(rig, !rig_is_alive(parent));
    assert_true(rig_is_alive(first.top) && rig_is_alive(second.top));
}

static void a_reused_pid_is_left_alone(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    struct record other = start_job(rig, 2, "exec sleep 600");
    struct record record = start_job(rig, 1, UNTIL_GO);
    rig_stop(rig, SIGKILL);
    rig_write(rig, "go", "");
    RIG_AWAIT(rig, !rig_is_alive(record.shim));
    record.top = (struct process){other.top.pid, other.top.start_ticks - 1};
    record.shim = (struct process){other.shim.pid, other.shim.start_ticks - 1};
    rewrite(rig, 1, &record);

    rig_start(rig);
    assert_int_equal(rig_await_end(rig, 1)->ending, ENDING_LOST);
    assert_true(rig_is_alive(other.top) && rig_is_alive(other.shim));
}

static void after_a_reboot_whatever_may_have_run_is_lost(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    struct record running = start_job(rig, 1, "exec sleep 600");
    start_job(rig, 2, "exec sleep 600");
    start_job(rig, 3, "exit 9");
    rig_await_end(rig, 3);
    rig_stop(rig, SIGKILL);
    assert_int_equal(rig_run(rig, "--kill-jobs"), 0);

    /* The disk as a power cut may leave it: one record whole, one empty, one ended, one missing. */
    struct record ended = rig_record(rig, 3);
    running.boot = ended.boot = 1;
    rewrite(rig, 1, &running);
    rig_write(rig, "spool/live/2.1.record", "");
    rewrite(rig, 3, &ended);
    rig_job(rig, 4, COUNTED);
    rig_write(rig, "spool/spool", "1 1\n");
    memset(rig->reports, 0, sizeof rig->reports);

    rig_start(rig);
    for (int job = 1; job <= 4; job++) {
        const struct report *end = rig_await_end(rig, job);
        assert_int_equal(end->ending, job == 3 ? ENDING_EXITED : ENDING_LOST);
        assert_string_equal(end->detail, job == 3 ? "" : "the node rebooted");
    }
    assert_int_equal(rig->reports[1].ran_ms, 0);
    assert_int_equal(rig->reports[3].exit_code, 9);

    start_job(rig, 5, COUNTED);
    assert_int_equal(rig_await_end(rig, 5)->ending, ENDING_EXITED);
    assert_string_equal(rig_read(rig, "runs"), "ran\n");
}

static void an_end_that_cannot_be_saved_is_kept_by_the_shim(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    struct record record = start_job(rig, 1, UNTIL_GO "; exit 42");
    rig_stop(rig, SIGKILL);
    struct scratch_path file = scratch_join(&rig->spool, "live/1.1.record");
    assert_true(unlink(file.text) == 0 && mkdir(file.text, 0700) == 0);
    rig_write(rig, "go", "");
    RIG_AWAIT(rig, !rig_is_alive(record.top));

    rig_start(rig);
    assert_int_equal(rig_await_end(rig, 1)->exit_code, 42);
    assert_true(rig_is_alive(record.shim));
    rig_release(rig, 1);
    RIG_AWAIT(rig, !rig_is_alive(record.shim));
    assert_int_equal(rmdir(file.text), 0);
}

static void kill_jobs_leaves_them_lost(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    struct record stubborn =
        start_job(rig, 1, "trap '' TERM; setsid sleep 600 & echo $! > a; wait");
    struct record orphaned = start_job(rig, 2, "exec sleep 600");
    struct process child = rig_await_pid(rig, "a");
    start_job(rig, 3, "exit 9");
    rig_await_end(rig, 3);
    assert_int_equal(rig_run(rig, "--kill-jobs"), 1);
    assert_true(rig_is_alive(child));

    rig_stop(rig, SIGTERM);
    kill((pid_t)orphaned.shim.pid, SIGKILL);
    assert_int_equal(rig_run(rig, "--kill-jobs"), 0);
    assert_false(rig_is_alive(stubborn.top) || rig_is_alive(stubborn.shim) || rig_is_alive(child) ||
                 rig_is_alive(orphaned.top));

    memset(rig->reports, 0, sizeof rig->reports);
    rig_start(rig);
    assert_int_equal(rig_await_end(rig, 1)->ending, ENDING_LOST);
    assert_int_equal(rig_await_end(rig, 2)->ending, ENDING_LOST);
    assert_int_equal(rig_await_end(rig, 3)->exit_code, 9);
}

static void a_spool_that_is_taken_unsafe_or_newer_is_refused(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    assert_int_equal(rig_run(rig, NULL), 1);
    assert_contains(rig_read(rig, "log"), "is in use by another executor");
    rig_stop(rig, SIGTERM);

    assert_int_equal(chmod(rig->spool.text, 0777), 0);
    assert_int_equal(rig_run(rig, NULL), 1);
    assert_contains(rig_read(rig, "log"), "not be writable by all");
    assert_int_equal(chmod(rig->spool.text, 0755), 0);

    rig_write(rig, "spool/spool", "2 1\n");
    assert_int_equal(rig_run(rig, NULL), 1);
    assert_contains(rig_read(rig, "log"), "has format 2");
    rig_write(rig, "spool/spool", "1 1\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_restart_adopts_the_running_and_the_ended),
        RIG_TEST(an_attempt_is_never_launched_twice),
        RIG_TEST(a_killed_shim_loses_its_job),
        RIG_TEST(a_shim_killed_with_no_executor_loses_its_job),
        RIG_TEST(the_shims_parent_is_replaced_and_leaves_with_the_executor),
        RIG_TEST(a_reused_pid_is_left_alone),
        RIG_TEST(after_a_reboot_whatever_may_have_run_is_lost),
        RIG_TEST(an_end_that_cannot_be_saved_is_kept_by_the_shim),
        RIG_TEST(kill_jobs_leaves_them_lost),
        RIG_TEST(a_spool_that_is_taken_unsafe_or_newer_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
