#include <allot.h>

#include "tests/unit/client/mock.h"
#include "tests/unit/files.h"

static struct allot *open_on(struct mock *mock, const char *script)
{
    struct arena arena = {0};
    struct error error;
    struct allot *allot;
    mock_start(mock, script);
    struct client_config config = mock_config(mock, 1, &arena);
    assert_true(config_save("client.yaml", &client_config_schema, &config, &error));
    arena_close(&arena);
    assert_int_equal(allot_open("client.yaml", &allot), ALLOT_OK);
    return allot;
}

static void test_submit_wait_and_cancel(void **state)
{
    (void)state;
    struct mock mock;
    struct allot *allot = open_on(&mock, "aaar");
    struct allot_job *job = allot_job_new(allot, (const char *[]){"true"}, 1);
    int64_t id;
    assert_int_equal(allot_job_set(job, "gpu", "1"), ALLOT_USAGE);
    assert_int_equal(allot_job_set(job, "min-runtime", "5"), ALLOT_USAGE);
    assert_contains(allot_error(allot), "ambiguous");
    assert_int_equal(allot_job_set(job, "min-runtime", "5m"), ALLOT_OK);
    assert_int_equal(allot_job_set(job, "no-resume", NULL), ALLOT_OK);
    assert_int_equal(allot_job_set(job, "gpus", "1"), ALLOT_OK);
    assert_int_equal(allot_submit(job, NULL, &id), ALLOT_USAGE);
    assert_int_equal(allot_job_set(job, "budget", "team"), ALLOT_OK);

    assert_int_equal(allot_submit(job, NULL, &id), ALLOT_OK);
    assert_int_equal(id, MOCK_JOB);
    assert_int_equal(allot_submit(job, allot_request_id(allot), &id), ALLOT_OK);
    assert_string_equal(mock.request_ids[1], mock.request_ids[0]);

    const struct allot_job_status *status;
    assert_int_equal(allot_wait(allot, id, -1, &status), ALLOT_OK);
    assert_string_equal(status->state, "failed");
    assert_true(status->ended);
    assert_int_equal(status->exit_status, MOCK_EXIT_CODE);

    assert_int_equal(allot_cancel(allot, id), ALLOT_REFUSED);
    assert_string_equal(allot_error(allot), "against the rules");
    allot_job_free(job);
    allot_close(allot);
    mock_stop(&mock);
}

static int see_through(struct allot *allot, int64_t *id)
{
    for (;;) {
        struct pollfd watched[ALLOT_POLLFDS_MAX];
        int timeout_ms;
        size_t count = allot_pollfds(allot, watched, &timeout_ms);
        assert_true(timeout_ms >= 0);
        poll(watched, count, timeout_ms);
        int result = allot_submit_resume(allot, id);
        if (result != ALLOT_PENDING)
            return result;
    }
}

static int start_job(struct allot *allot, int64_t *id)
{
    struct allot_job *job = allot_job_new(allot, (const char *[]){"true"}, 1);
    assert_false(allot_job_set(job, "budget", "team") || allot_job_set(job, "gpus", "1") ||
                 allot_job_set(job, "min-runtime", "0"));
    int result = allot_submit_start(job, NULL, id);
    allot_job_free(job);
    return result;
}

static void test_an_event_loop_sees_a_submit_through_a_retry(void **state)
{
    (void)state;
    struct mock mock;
    struct allot *allot = open_on(&mock, "barh");
    const struct allot_job_status *status;
    int64_t id;
    assert_int_equal(allot_submit_resume(allot, &id), ALLOT_USAGE);
    assert_int_equal(start_job(allot, &id), ALLOT_PENDING);
    assert_int_equal(start_job(allot, &id), ALLOT_USAGE);
    assert_int_equal(allot_cancel(allot, 1), ALLOT_USAGE);
    assert_int_equal(allot_status(allot, 1, &status), ALLOT_USAGE);
    assert_contains(allot_error(allot), "a submit is pending");
    assert_int_equal(see_through(allot, &id), ALLOT_OK);
    assert_int_equal(id, MOCK_JOB);
    assert_string_equal(mock.request_ids[0], allot_request_id(allot));
    assert_string_equal(mock.request_ids[1], allot_request_id(allot));

    assert_int_equal(start_job(allot, &id), ALLOT_PENDING);
    assert_int_equal(see_through(allot, &id), ALLOT_REFUSED);
    assert_int_equal(id, 0);
    allot_set_timeout(allot, 100);
    assert_int_equal(start_job(allot, &id), ALLOT_PENDING);
    assert_int_equal(see_through(allot, &id), ALLOT_UNAVAILABLE);
    assert_contains(allot_error(allot), allot_request_id(allot));
    allot_close(allot);
    mock_stop(&mock);
}

static void test_the_timeout_bounds_a_request(void **state)
{
    (void)state;
    struct mock mock;
    struct allot *allot = open_on(&mock, "h");
    const struct allot_job_status *status;
    allot_set_timeout(allot, 100);
    assert_int_equal(allot_status(allot, 1, &status), ALLOT_UNAVAILABLE);
    assert_null(status);
    allot_close(allot);
    mock_stop(&mock);
}

static void test_a_failed_open_explains_itself(void **state)
{
    (void)state;
    struct allot *allot;
    assert_int_equal(allot_open("absent.yaml", &allot), ALLOT_NOT_FOUND);
    assert_contains(allot_error(allot), "absent.yaml");
    allot_close(allot);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_submit_wait_and_cancel),
        cmocka_unit_test(test_an_event_loop_sees_a_submit_through_a_retry),
        cmocka_unit_test(test_the_timeout_bounds_a_request),
        cmocka_unit_test(test_a_failed_open_explains_itself),
    };
    return cmocka_run_group_tests(tests, files_enter, files_leave);
}
