/* What a job is given, and what is reported when it cannot run. */
#include <pwd.h>
#include <sys/stat.h>

#include "base/system.h"
#include "core/launch_options.h"
#include "executor/account.h"
#include "executor/environment.h"
#include "executor/program.h"
#include "tests/unit/executor/rig.h"

#define VARIABLES(text) ((struct bytes){(const uint8_t *)(text), sizeof(text)})

static const char *stdout_of(struct rig *rig, struct assignment *job)
{
    rig_assign(rig, job);
    const struct report *end = rig_await_end(rig, job->job);
    assert_string_equal(end->detail, "");
    assert_int_equal(end->ending, ENDING_EXITED);
    struct rig_stream *output = rig_output(rig, job->job);
    assert_string_equal(buffer_text(&output->err), "");
    return buffer_text(&output->out);
}

static void assert_cannot_run(struct rig *rig, struct assignment *job, int exit_code,
                              const char *reason)
{
    rig_assign(rig, job);
    const struct report *end = rig_await_end(rig, job->job);
    assert_int_equal(end->ending, ENDING_CANNOT_RUN);
    assert_false(end->started);
    assert_int_equal(end->exit_code, exit_code);
    assert_contains(end->detail, reason);
}

static void environment_replaces_only_its_own_names(void **state)
{
    (void)state;
    struct arena arena = {0};
    struct assignment job = {
        .job = 12,
        .attempt = 3,
        .rank = 1,
        .nodes = 2,
        .devices = (const int64_t[]){2, 5},
        .n_devices = 2,
        .milli_cpus = 1500,
        .memory_mib = 64,
        .min_runtime_ms = 500,
        .grace_ms = MINUTE_MS,
        .launch = {.stop_signal = label_find(stop_signal_labels, "USR1"), .warning_ms = 30500},
        .pool = "west",
        .job_milli_gpus = 4 * WHOLE_GPU,
        .option = 2,
        .master_host = "fd00::1",
        .master_port = 4000,
        .environment =
            VARIABLES("ALLOT_JOB_ID=1\0ALLOT_JOB=x\0\0MASTER_PORTS=y\0NODE_RANK=9\0A=$B"),
    };
    struct shim_task task = {.assignment = job};
    struct buffer all = {0};
    for (char **at = environment_build(&task, "/stop", 1000, &arena); *at; at++)
        buffer_printf(&all, "%s ", *at);
    assert_string_equal(buffer_text(&all),
                        "ALLOT_JOB_ID=12 ALLOT_ATTEMPT=3 ALLOT_POOL=west ALLOT_GPUS=4 "
                        "ALLOT_OPTION=3 ALLOT_NODE_RANK=1 ALLOT_NODE_COUNT=2 "
                        "ALLOT_PROTECTED_UNTIL=1500 ALLOT_STOP_FILE=/stop ALLOT_CPUS=2 "
                        "ALLOT_MEMORY_MIB=64 CUDA_VISIBLE_DEVICES=2,5 "
                        "PET_NNODES=2 PET_NPROC_PER_NODE=2 PET_NODE_RANK=1 PET_MASTER_ADDR=fd00::1 "
                        "PET_MASTER_PORT=4000 MASTER_ADDR=fd00::1 MASTER_PORT=4000 NODE_RANK=1 "
                        "JAX_COORDINATOR_ADDRESS=[fd00::1]:4000 PET_SHUTDOWN_TIMEOUT=91 "
                        "PET_SIGNALS_TO_HANDLE=SIGTERM,SIGINT,SIGHUP,SIGQUIT,SIGUSR1 ALLOT_JOB=x "
                        "MASTER_PORTS=y A=$B ");

    task.assignment.n_devices = 0;
    task.assignment.environment = bytes_of_text("CUDA_VISIBLE_DEVICES=0");
    char **environment = environment_build(&task, "/stop", 1000, &arena);
    assert_string_equal(environment_get(environment, "CUDA_VISIBLE_DEVICES"), "");
    assert_string_equal(environment_get(environment, "PET_NPROC_PER_NODE"), "1");
    buffer_close(&all);
    arena_close(&arena);
}

static void gpus_are_named_as_cuda_will_see_them(void **state)
{
    (void)state;
    struct arena arena = {0};
    struct gpu gpus[] = {{"", 195, 0}, {"", 195, 1}, {"", 195, 2}};
    struct shim_task task = {
        .assignment = {.devices = (const int64_t[]){1, 2}, .n_devices = 2, .master_host = ""},
        .gpus = gpus,
        .n_gpus = COUNT_OF(gpus)};
    const char *name = "CUDA_VISIBLE_DEVICES";
    assert_string_equal(environment_get(environment_build(&task, "", 0, &arena), name), "1,2");
    task.enclosure.cgroups = (struct cgroups){.version = 2, .devices = "/denies/gpu/0"};
    assert_string_equal(environment_get(environment_build(&task, "", 0, &arena), name), "0,1");
    gpus[1].uuid = "GPU-b";
    gpus[2].uuid = "GPU-c";
    assert_string_equal(environment_get(environment_build(&task, "", 0, &arena), name),
                        "GPU-b,GPU-c");
    arena_close(&arena);
}

static void a_script_names_its_interpreter(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"echo", "/bin/sh|/s|a b|"},
        {"#!\n", "/bin/sh|/s|a b|"},
        {"#!/bin/bash", "/bin/bash|/s|a b|"},
        {"#! /usr/bin/env  -S python3 -u \nx", "/usr/bin/env|-S python3 -u|/s|a b|"},
        {"\xef\xbb\xbf#!/bin/bash\r\nx", "/bin/bash|/s|a b|"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct arena arena = {0};
        struct buffer all = {0};
        struct assignment job = {.script = bytes_of_text(cases[i][0]),
                                 .launch = {.arguments = (const char *[]){"a b"}, 1, "/"}};
        for (char **at = program_arguments(&job, "/s", &arena); *at; at++)
            buffer_printf(&all, "%s|", *at);
        assert_string_equal(buffer_text(&all), cases[i][1]);
        buffer_close(&all);
        arena_close(&arena);
    }
}

static void an_executor_runs_only_the_users_that_it_may(void **state)
{
    (void)state;
    struct arena arena = {0};
    struct account account;
    struct error error;
    assert_true(account_find("nobody", 0, false, &account, &arena, &error));
    uid_t nobody = account.uid;
    assert_true(account_find("nobody", nobody, false, &account, &arena, &error));
    assert_true(account_find("root", 0, true, &account, &arena, &error));
    assert_true(account_find("1234567", 1234567, false, &account, &arena, &error));

    assert_false(account_find("root", 0, false, &account, &arena, &error));
    assert_contains(error.message, "allow_root");
    assert_false(account_find("0", 0, false, &account, &arena, &error));
    assert_contains(error.message, "allow_root");
    assert_false(account_find("root", nobody, true, &account, &arena, &error));
    assert_contains(error.message, "only the jobs of its own user");
    assert_false(account_find("no-such-user", 0, true, &account, &arena, &error));
    assert_contains(error.message, "no Unix user \"no-such-user\"");
    assert_false(account_find("", 0, true, &account, &arena, &error));
    assert_contains(error.message, "an administrator");
    arena_close(&arena);
}

static void a_job_gets_its_port_and_nothing_of_the_executors(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    assert_int_equal(rig->join.gpus, 8);
    assert_true(rig->join.milli_cpus > 0 && rig->join.memory_mib > 0);

    struct assignment *job = rig_job(rig, 1, "env");
    job->min_runtime_ms = HOUR_MS;
    int64_t before_ms = wall_ms();
    const char *variables = stdout_of(rig, job);
    assert_null(strstr(variables, "EXECUTORS_OWN"));
    assert_true(rig->reports[1].port > 0);
    assert_contains(variables, arena_printf(&rig->arena, "PET_MASTER_PORT=%" PRId64 "\n",
                                            rig->reports[1].port));
    const char *until = strchr(strstr(variables, "ALLOT_PROTECTED_UNTIL="), '=') + 1;
    assert_in_range(strtoll(until, NULL, 10) - HOUR_MS, before_ms,
                    rig_record(rig, 1).start_wall_ms);

    job = rig_job(rig, 2, "echo $MASTER_PORT $NODE_RANK; ls /proc/$$/fd; cat");
    job->rank = 1;
    job->master_port = 4000;
    assert_string_equal(stdout_of(rig, job), "4000 1\n0\n1\n2\n");
    assert_int_equal(rig->reports[2].port, 0);

    job = rig_job(rig, 3, "");
    rig_command(rig, job, (const char *[]){"grep", "^Sig[BI]", "/proc/self/status", NULL});
    assert_string_equal(stdout_of(rig, job),
                        "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
}

static void arguments_reach_a_program_or_a_script_unread(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    rig_write(rig, "own-tool", "#!/bin/sh\nprintf '<%s>' \"$@\"");
    struct assignment *job = rig_job(rig, 1, "");
    rig_command(rig, job, (const char *[]){"own-tool", "$HOME; `id`", "", "*", NULL});
    job->environment =
        bytes_of_text(arena_printf(&rig->arena, "PATH=/missing:%s", rig->directory.text));
    assert_string_equal(stdout_of(rig, job), "<$HOME; `id`><><*>");

    job = rig_job(rig, 2, "");
    rig_command(rig, job, (const char *[]){"a b", "$x", NULL});
    job->script = bytes_of_text("printf '<%s>' \"$@\"; exit 7");
    assert_string_equal(stdout_of(rig, job), "<a b><$x>");
    assert_int_equal(rig->reports[2].exit_code, 7);

    job = rig_job(rig, 3, "");
    job->launch.n_arguments = 0;
    job->script = bytes_of_text("#!/bin/cat\nall of it");
    assert_string_equal(stdout_of(rig, job), "#!/bin/cat\nall of it");
}

static void what_cannot_run_gives_the_systems_reason(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    struct assignment *job = rig_job(rig, 1, "true");
    job->environment = VARIABLES("PATH=/missing");
    assert_cannot_run(rig, job, 127, "cannot run \"sh\": No such file or directory");

    job = rig_job(rig, 2, "true");
    job->launch.directory = "/missing";
    assert_cannot_run(rig, job, 126, "directory \"/missing\": No such file or directory");

    rig_write(rig, "plain", "echo read by a shell");
    job = rig_job(rig, 3, "");
    rig_command(rig, job, (const char *[]){"./plain", NULL});
    assert_cannot_run(rig, job, 126, "Exec format error");

    job = rig_job(rig, 4, "");
    job->script = bytes_of_text("#!/missing/python\n");
    assert_cannot_run(rig, job, 127, "\"/missing/python\"");

    job = rig_job(rig, 5, "true");
    job->unix_user = "no-such-user";
    assert_cannot_run(rig, job, 126, "no-such-user");
}

static void a_job_stays_behind_the_root_boundary(void **state)
{
    struct rig *rig = *state;
    if (geteuid() != 0)
        skip();
    rig->config.allow_root = false;
    rig_start(rig);
    assert_cannot_run(rig, rig_job(rig, 1, "true"), 126, "allow_root");

    struct assignment *job = rig_job(rig, 2, "");
    job->unix_user = "nobody";
    job->script = bytes_of_text("id -un > /dev/stdout; id -G; exec 2>/dev/null\n"
                                "kill -0 $PPID && echo can signal the shim\n"
                                "for file in spool/live/* spool/output spool/live executor.yaml\n"
                                "do [ -w $file ] && echo can write $file; done\n"
                                "for file in spool/live/*.record spool/output executor.yaml\n"
                                "do [ -r $file ] && echo can read $file; done\n");
    assert_string_equal(stdout_of(rig, job),
                        arena_printf(&rig->arena, "nobody\n%u\n", getpwnam("nobody")->pw_gid));

    struct scratch_path private = scratch_join(&rig->directory, "private");
    assert_int_equal(mkdir(private.text, 0700), 0);
    job = rig_job(rig, 3, "true");
    job->unix_user = "nobody";
    job->launch.directory = private.text;
    assert_cannot_run(rig, job, 126, "Permission denied");
}

static void a_launch_that_the_spool_refuses_is_tried_again(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    struct scratch_path output = scratch_join(&rig->spool, "output");
    assert_int_equal(rmdir(output.text), 0);
    rig_assign(rig, rig_job(rig, 1, "echo ran >> runs"));
    RIG_AWAIT(rig, rig_has(rig, "log", "cannot launch job 1 attempt 1: cannot create"));
    assert_int_equal(rig->reports[1].job, 0);
    assert_int_equal(mkdir(output.text, 0700), 0);
    assert_int_equal(rig_await_end(rig, 1)->ending, ENDING_EXITED);
    assert_string_equal(rig_read(rig, "runs"), "ran\n");
}

static void a_burst_is_all_launched_once(void **state)
{
    struct rig *rig = *state;
    enum { JOBS = 40 };
    for (int job = 1; job <= JOBS; job++)
        rig_job(rig, job, "printf x >> runs; exit $ALLOT_JOB_ID");
    rig_start(rig);
    for (int job = 1; job <= JOBS; job++)
        assert_int_equal(rig_await_end(rig, job)->exit_code, job);
    assert_int_equal(strlen(rig_read(rig, "runs")), JOBS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(environment_replaces_only_its_own_names),
        cmocka_unit_test(gpus_are_named_as_cuda_will_see_them),
        cmocka_unit_test(a_script_names_its_interpreter),
        cmocka_unit_test(an_executor_runs_only_the_users_that_it_may),
        RIG_TEST(a_job_gets_its_port_and_nothing_of_the_executors),
        RIG_TEST(arguments_reach_a_program_or_a_script_unread),
        RIG_TEST(what_cannot_run_gives_the_systems_reason),
        RIG_TEST(a_job_stays_behind_the_root_boundary),
        RIG_TEST(a_launch_that_the_spool_refuses_is_tried_again),
        RIG_TEST(a_burst_is_all_launched_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
