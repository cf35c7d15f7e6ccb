#include "client/cli/flags.h"
#include "client/cli/script.h"
#include "tests/unit/files.h"

static struct arena arena;
static struct error error;
static struct submit submit;
static struct client_config config;

/* The flags are separated by single spaces. Without a script, the job is `/bin/true`. */
static bool describe(const char *line, const char *script)
{
    struct draft draft = {0};
    struct words words = {0};
    struct flags flags = {.tables = {{draft_options, &draft}}, .arena = &arena};
    for (char *rest = arena_copy_text(&arena, line); rest && *rest;)
        words_add(&words, strsep(&rest, " "), &arena);
    if (!script)
        words_add(&draft.arguments, "/bin/true", &arena);
    return flags_parse(&flags, words, &error) &&
           (!script || script_read(file_of("job.sh", script), &draft, &arena, &error)) &&
           draft_finish(&draft, &config, &submit, &arena, &error);
}

static int reset(void **state)
{
    (void)state;
    arena_close(&arena);
    config = (struct client_config){.budget = "team", .pool = "", .min_runtime = "1m"};
    return 0;
}

static void assert_bytes(struct bytes bytes, const char *expected, size_t size)
{
    assert_int_equal(bytes.size, size);
    assert_memory_equal(bytes.data, expected, size);
}

static void test_every_flag_reaches_the_request(void **state)
{
    (void)state;
    assert_true(
        describe("--budget=a/b --pool p --nodes 3 --gpus-per-node 4 --cpus 1.5 --mem 2G "
                 "--min-runtime 2h --time 1d --grace 0 --priority -5 --no-resume --chdir /x",
                 NULL));
    assert_string_equal(submit.name, "true");
    assert_string_equal(submit.budget, "a/b");
    assert_string_equal(submit.pool, "p");
    assert_string_equal(submit.launch.directory, "/x");
    assert_int_equal(submit.nodes, 3);
    assert_int_equal(submit.milli_gpus, 12000);
    assert_int_equal(submit.milli_cpus, 1500);
    assert_int_equal(submit.memory_mib, 2048);
    assert_int_equal(submit.min_runtime_ms, 2 * HOUR_MS);
    assert_int_equal(submit.time_limit_ms, DAY_MS);
    assert_int_equal(submit.priority, -5);
    assert_true(submit.has_grace && submit.grace_ms == 0 && submit.no_resume);
}

static void test_the_minimum_runtime_has_fallbacks(void **state)
{
    (void)state;
    assert_true(describe("--gpus 1 --time 3h", NULL));
    assert_int_equal(submit.min_runtime_ms, 3 * HOUR_MS);
    assert_true(describe("--gpus 1 --time 2d", NULL));
    assert_int_equal(submit.min_runtime_ms, MIN_RUNTIME_MAX_MS);
    assert_true(describe("--gpus 1 --time 2d --min-runtime 0", NULL));
    assert_int_equal(submit.min_runtime_ms, 0);
    assert_true(describe("--gpus 1", NULL));
    assert_int_equal(submit.min_runtime_ms, MINUTE_MS);
    config.min_runtime = "";
    assert_false(describe("--gpus 1", NULL));
    assert_contains(error.message, "--min-runtime");
}

static void test_wrong_usage(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"--gpsu 1", "did you mean --gpus?"},
        {"--min 1h", "did you mean --min-runtime?"},
        {"-gpus 1", "did you mean --gpus?"},
        {"--gpus", "--gpus needs a value"},
        {"--name --gpus 1", "--name needs a value"},
        {"--gpus two", "--gpus: \"two\" is not a number"},
        {"--gpus 1 --nodes 0", "--nodes must be above 0"},
        {"--gpus 1 --no-resume=no", "--no-resume takes no value"},
        {"--nodes 2", "how many GPUs"},
        {"--gpus 12 --gpus-per-node 8", "--gpus 12 is not 1 times"},
        {"--gpus 1 --env =x", "has no name"},
        {"--gpus 1 --env ALLOT_TEST_UNSET", "not set here"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(describe(cases[i][0], NULL));
        assert_int_equal(error.code, ERROR_USAGE);
        assert_contains(error.message, cases[i][1]);
    }
}

static void test_each_variable_is_passed_once(void **state)
{
    (void)state;
    setenv("ALLOT_TEST", "inherited", 1);
    assert_true(describe("--gpus 1 --clean-env --env A=1 --env ALLOT_TEST --env A=2=3", NULL));
    assert_bytes(submit.environment, "ALLOT_TEST=inherited\0A=2=3",
                 sizeof "ALLOT_TEST=inherited\0A=2=3");
    assert_true(describe("--gpus 1", NULL));
    assert_non_null(memmem(submit.environment.data, submit.environment.size, "=inherited", 10));
    assert_true(describe("--gpus 1 --env ALLOT_TEST=set", NULL));
    assert_null(memmem(submit.environment.data, submit.environment.size, "=inherited", 10));
}

static void test_a_script_gives_options_and_flags_win(void **state)
{
    (void)state;
    assert_true(describe("--gpus 4 --priority 2 --env A=flag",
                         "#!/bin/sh\n# A comment\n\n"
                         "#ALLOT --name 'my \"job\"' --nodes=2 --gpus-per-node 8  # Trailing\n"
                         "#ALLOT --priority 1 --clean-env --env A=script --env B=x\\ y\n"
                         "#ALLOTTED --nonsense\ntrue\n#ALLOT --pool late\n"));
    assert_string_equal(submit.name, "my \"job\"");
    assert_string_equal(submit.pool, "");
    assert_int_equal(submit.milli_gpus, 4000);
    assert_int_equal(submit.nodes, 2);
    assert_int_equal(submit.priority, 2);
    assert_bytes(submit.environment, "B=x y\0A=flag", sizeof "B=x y\0A=flag");

    assert_false(describe("", "#!/bin/sh\n#ALLOT --gpsu 1\n"));
    assert_contains(error.message, "job.sh:2: unknown flag --gpsu");
    assert_false(describe("", "#ALLOT --name 'open\n"));
    assert_contains(error.message, "job.sh:1: a ' is never closed");
}

static void test_only_a_windows_script_loses_its_carriage_returns(void **state)
{
    (void)state;
    static const char clean[] = "#!/bin/sh\n#ALLOT --gpus 1\ntrue\n", data[] = "cat <<E\na\r\nE\n";
    assert_true(describe("", "\xef\xbb\xbf#!/bin/sh\r\n#ALLOT --gpus 1\r\ntrue\r\n"));
    assert_bytes(submit.script, clean, strlen(clean));
    assert_string_equal(submit.name, "job.sh");
    assert_true(describe("--gpus 1", data));
    assert_bytes(submit.script, data, strlen(data));
}

static void test_a_job_has_a_size_limit(void **state)
{
    (void)state;
    assert_false(
        describe(arena_printf(&arena, "--gpus 1 --env A=%0*d", LAUNCH_BYTES_MAX, 0), NULL));
    assert_int_equal(error.code, ERROR_REFUSED);
    assert_contains(error.message, "the limit is 1 MiB");
}

static void test_exit_statuses(void **state)
{
    (void)state;
    static const int cases[][3] = {
        {JOB_SUCCEEDED, 0, 0},   {JOB_FAILED, 7, 7},        {JOB_FAILED, 137, 137},
        {JOB_FAILED, -1, 125},   {JOB_CANCELLED, 143, 125}, {JOB_PREEMPTED, 143, 143},
        {JOB_PREEMPTED, 0, 125},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct job_view job = {.state = cases[i][0], .exit_code = cases[i][1]};
        assert_int_equal(job_exit_status(&job), cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_every_flag_reaches_the_request, reset),
        cmocka_unit_test_setup(test_the_minimum_runtime_has_fallbacks, reset),
        cmocka_unit_test_setup(test_wrong_usage, reset),
        cmocka_unit_test_setup(test_each_variable_is_passed_once, reset),
        cmocka_unit_test_setup(test_a_script_gives_options_and_flags_win, reset),
        cmocka_unit_test_setup(test_only_a_windows_script_loses_its_carriage_returns, reset),
        cmocka_unit_test_setup(test_a_job_has_a_size_limit, reset),
        cmocka_unit_test_setup(test_exit_statuses, reset),
    };
    return cmocka_run_group_tests(tests, files_enter, files_leave);
}
