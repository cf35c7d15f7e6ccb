/* Finding a leader, and reconciling with it. */
#include <signal.h>

#include "tests/unit/executor/rig.h"

static struct record start_sleeper(struct rig *rig, int64_t job)
{
    rig_assign(rig, rig_job(rig, job, "exec sleep 600"));
    rig_await_start(rig, job);
    return rig_record(rig, job);
}

/* Once this has run, the executor has dealt with all that was sent before it. */
static void run_trivial_job(struct rig *rig, int64_t job)
{
    rig_assign(rig, rig_job(rig, job, "true"));
    assert_int_equal(rig_await_end(rig, job)->ending, ENDING_EXITED);
}

static void refuse(struct rig *rig, int64_t kind, enum error_code code, int64_t times)
{
    rig->refused_kind = kind;
    rig->refusal = code;
    rig->refusals = times;
}

static void each_hello_is_followed_by_every_report(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    struct record record = start_sleeper(rig, 1);

    rig->reports[1] = (struct report){0};
    rig_send(rig, MESSAGE_RESET, NULL, NULL);
    rig_await_start(rig, 1);

    rig->reports[1] = (struct report){0};
    rig_hang_up(rig);
    assert_int_equal(rig_await_start(rig, 1)->ending, ENDING_NONE);
    assert_true(rig->replicas[0].hellos && rig->replicas[1].hellos);
    assert_true(rig_is_alive(record.top));
    assert_int_equal(rig_record(rig, 1).start_ms, record.start_ms);
}

static void a_stalled_replica_is_left(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    struct rig_replica *first = rig_session_replica(rig);
    first->stalled = true;
    run_trivial_job(rig, 1);
    assert_ptr_not_equal(rig_session_replica(rig), first);
    assert_contains(rig_read(rig, "log"), "did not answer a ping");
}

static void a_replica_with_no_leader_is_left(void **state)
{
    struct rig *rig = *state;
    refuse(rig, MESSAGE_HELLO, ERROR_UNAVAILABLE, 5);
    rig_start(rig);
    assert_true(rig->replicas[0].hellos >= 2 && rig->replicas[1].hellos >= 2);
}

static void a_refused_hello_is_logged_and_repeated(void **state)
{
    struct rig *rig = *state;
    refuse(rig, MESSAGE_HELLO, ERROR_REFUSED, 1);
    rig_start(rig);
    assert_contains(rig_read(rig, "log"), "refused this node's hello: the mock says no");
}

static void a_rejected_key_is_logged(void **state)
{
    struct rig *rig = *state;
    rig->config.identity = "node:n1:0000000000000008";
    rig_spawn(rig);
    RIG_AWAIT(rig, rig_has(rig, "log", "rejected the key of node:n1:0000000000000008"));
    assert_false(rig_has(rig, "log", rig->config.key));
}

static void a_busy_leader_gets_the_report_again(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    refuse(rig, COMMAND_NODE_REPORT, ERROR_BUSY, 3);
    run_trivial_job(rig, 1);
    assert_int_equal(rig->refusals, 0);
}

static void a_refused_heartbeat_brings_a_hello(void **state)
{
    struct rig *rig = *state;
    rig->heartbeat_ms = 20;
    rig_start(rig);
    RIG_AWAIT(rig, rig->heartbeats >= 3);
    int64_t welcomes = rig->welcomes;
    refuse(rig, MESSAGE_HEARTBEAT, ERROR_REFUSED, 1);
    RIG_AWAIT(rig, rig->welcomes > welcomes);
}

static void a_stray_is_gone_before_the_next_launch(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    struct record stray = start_sleeper(rig, 1), kept = start_sleeper(rig, 2);
    /* A stopped shim stands for processes that are slow to die. */
    kill((pid_t)stray.shim.pid, SIGSTOP);
    rig->assigned[1].job = 0;
    rig_job(rig, 3, arena_printf(&rig->arena, "[ ! -e /proc/%" PRId64 " ]", stray.top.pid));
    rig_send(rig, MESSAGE_RESET, NULL, NULL);
    RIG_AWAIT(rig, rig_has(rig, "log", "killing job 1 attempt 1"));
    assert_int_equal(rig_output(rig, 2)->both.size, 0);
    assert_false(rig_has(rig, "log", "launched job 3"));

    kill((pid_t)stray.shim.pid, SIGCONT);
    assert_int_equal(rig_await_end(rig, 3)->exit_code, 0);
    assert_true(rig_is_alive(kept.top));

    rig_release(rig, 2);
    RIG_AWAIT(rig, !rig_is_alive(kept.top));
}

static void what_is_older_or_unknown_is_ignored(void **state)
{
    struct rig *rig = *state;
    rig->index = 100;
    rig_start(rig);
    struct record record = start_sleeper(rig, 1);
    struct assignment old = rig->assigned[1];
    old.index = 50;
    old.stop = OUTCOME_CANCELLED;
    rig_send(rig, MESSAGE_ASSIGN, &assignment_schema, &old);
    rig_send(rig, MESSAGE_RELEASE, &assignment_schema, &old);
    rig_send(rig, 250, &assignment_schema, &old);
    run_trivial_job(rig, 2);

    /* A leader that is behind knows of no attempt here. */
    rig->index = 50;
    rig->assigned[1].job = rig->assigned[2].job = 0;
    rig_send(rig, MESSAGE_RESET, NULL, NULL);
    RIG_AWAIT(rig, rig_has(rig, "log", "its log is at index 50"));
    assert_true(rig_is_alive(record.top));
    assert_false(rig_record(rig, 1).noticed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(each_hello_is_followed_by_every_report),
        RIG_TEST(a_stalled_replica_is_left),
        RIG_TEST(a_replica_with_no_leader_is_left),
        RIG_TEST(a_refused_hello_is_logged_and_repeated),
        RIG_TEST(a_rejected_key_is_logged),
        RIG_TEST(a_busy_leader_gets_the_report_again),
        RIG_TEST(a_refused_heartbeat_brings_a_hello),
        RIG_TEST(a_stray_is_gone_before_the_next_launch),
        RIG_TEST(what_is_older_or_unknown_is_ignored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
