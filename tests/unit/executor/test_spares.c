/* A shim that has seen one attempt through takes another. */
#include <dirent.h>
#include <pwd.h>
#include <signal.h>

#include "tests/unit/executor/rig.h"

static struct process run_job(struct rig *rig, int64_t job, const char *command)
{
    rig_assign(rig, rig_job(rig, job, command));
    rig_await_end(rig, job);
    return rig_record(rig, job).shim;
}

/* A spare is kept only for a moment, which a busy machine may miss. So this runs `before` and then
 * starts `after` until both have had the same shim, and returns the second's job. */
static int64_t start_on_a_spare(struct rig *rig, const char *before, const char *after)
{
    for (int64_t job = 2;; job += 2) {
        struct process shim = run_job(rig, job - 1, before);
        rig_assign(rig, rig_job(rig, job, after));
        rig_await_start(rig, job);
        if (rig_record(rig, job).shim.pid == shim.pid)
            return job;
    }
}

static int count_descriptors(struct rig *rig, struct process process)
{
    DIR *listing = opendir(arena_printf(&rig->arena, "/proc/%" PRId64 "/fd", process.pid));
    int count = 0;
    assert_non_null(listing);
    while (readdir(listing))
        count++;
    closedir(listing);
    return count;
}

static void nothing_of_the_last_attempt_is_left(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    rig_assign(rig, rig_job(rig, RIG_JOBS_MAX - 1, UNTIL_GO));
    rig_await_start(rig, RIG_JOBS_MAX - 1);
    struct process fresh = rig_record(rig, RIG_JOBS_MAX - 1).shim;
    int64_t job = start_on_a_spare(rig, "sleep 600 & echo first; kill -USR1 $$",
                                   UNTIL_GO "; echo $ALLOT_JOB_ID");
    struct process used = rig_record(rig, job).shim;
    RIG_AWAIT(rig, count_descriptors(rig, used) == count_descriptors(rig, fresh));

    rig_release(rig, job - 1);
    rig_write(rig, "go", "");
    const struct report *end = rig_await_end(rig, job);
    assert_int_equal(end->ending, ENDING_EXITED);
    assert_int_equal(end->exit_code, 0);
    assert_string_equal(end->detail, "");
    assert_string_equal(buffer_text(&rig_output(rig, job)->out),
                        arena_printf(&rig->arena, "%" PRId64 "\n", job));
    assert_string_equal(buffer_text(&rig_output(rig, job - 1)->out), "first\n");
    RIG_AWAIT(rig, !rig_is_alive(used));
}

static void its_second_attempt_outlives_the_executor(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    int64_t job = start_on_a_spare(rig, "true", "exec sleep 600");
    struct record record = rig_record(rig, job);
    rig_stop(rig, SIGKILL);
    rig_start(rig);
    assert_true(rig_is_alive(record.top));
    rig->assigned[job].stop = OUTCOME_CANCELLED;
    rig_assign(rig, &rig->assigned[job]);
    assert_int_equal(rig_await_end(rig, job)->exit_code, 128 + SIGTERM);
    assert_int_equal(rig_await_end(rig, job - 1)->ending, ENDING_EXITED);
}

static void one_that_has_gone_costs_the_next_job_nothing(void **state)
{
    struct rig *rig = *state;
    static const int signals[] = {SIGKILL, SIGTERM};
    int64_t job = 0;
    rig_start(rig);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct process shim = run_job(rig, ++job, "true");
        if (rig_is_alive(shim))
            kill((pid_t)shim.pid, signals[i]);
        RIG_AWAIT(rig, !rig_is_alive(shim));
        run_job(rig, ++job, "exit 7");
        assert_int_equal(rig->reports[job].exit_code, 7);
    }
}

static void it_serves_no_other_user(void **state)
{
    struct rig *rig = *state;
    const struct passwd *own = getpwuid(geteuid());
    if (!own) {
        skip();
        return;
    }
    rig_start(rig);
    struct process shim = run_job(rig, 1, "true");
    /* Users are told apart by how they are written, so this needs no second one. */
    rig_job(rig, 2, "true")->unix_user = arena_copy_text(&rig->arena, own->pw_name);
    rig_assign(rig, &rig->assigned[2]);
    assert_int_equal(rig_await_end(rig, 2)->ending, ENDING_EXITED);
    assert_int_not_equal(rig_record(rig, 2).shim.pid, shim.pid);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(nothing_of_the_last_attempt_is_left),
        RIG_TEST(its_second_attempt_outlives_the_executor),
        RIG_TEST(one_that_has_gone_costs_the_next_job_nothing),
        RIG_TEST(it_serves_no_other_user),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
