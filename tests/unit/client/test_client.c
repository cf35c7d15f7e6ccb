/* SIGPIPE keeps its default action here, so any that the client raised would end the program. */
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/system.h"
#include "client/client.h"
#include "tests/unit/client/mock.h"
#include "tests/unit/unit.h"

enum { PATIENT_MS = 60000, BRIEF_MS = 300 };

static struct {
    struct mock mocks[5];
    size_t count;
    struct client *client;
    struct arena arena;
    struct error error;
} world;

#define START(...) start((const char *[]){__VA_ARGS__, NULL})

static void start(const char *const *scripts)
{
    for (; scripts[world.count]; world.count++)
        mock_start(&world.mocks[world.count], scripts[world.count]);
    struct client_config config = mock_config(world.mocks, world.count, &world.arena);
    world.client = client_open(&config, &world.error);
    assert_non_null(world.client);
}

static int stop(void **state)
{
    (void)state;
    client_close(world.client);
    for (size_t i = 0; i < world.count; i++)
        mock_stop(&world.mocks[i]);
    arena_close(&world.arena);
    memset(&world, 0, sizeof world);
    return 0;
}

static bool submit_bytes(size_t size, const char *request_id, int64_t timeout_ms)
{
    struct submit submit = {.script = {arena_alloc(&world.arena, size), size}};
    struct receipt receipt;
    struct request request = {
        COMMAND_SUBMIT,
        &submit_schema,
        &submit,
        &receipt_schema,
        &receipt,
        request_id,
        .deadline_ms = timeout_ms == NO_DEADLINE ? NO_DEADLINE : monotonic_ms() + timeout_ms};
    if (!client_call(world.client, &request, &world.arena, &world.error))
        return false;
    assert_int_equal(receipt.id, MOCK_JOB);
    return true;
}

static bool submit(void)
{
    return submit_bytes(1, NULL, PATIENT_MS);
}

/* At least `fewest` requests were seen, all under one id. */
static void assert_one_request_id(size_t fewest)
{
    const char *first = NULL;
    size_t seen = 0;
    for (const struct mock *mock = world.mocks; mock < world.mocks + world.count; mock++) {
        for (size_t i = 0; i < mock->n_requests && i < MOCK_REQUESTS_MAX; i++, seen++) {
            first = first ? first : mock->request_ids[i];
            assert_true(*first);
            assert_string_equal(mock->request_ids[i], first);
        }
    }
    assert_true(seen >= fewest);
}

static void test_each_write_has_its_own_request_id(void **state)
{
    (void)state;
    START("a");
    assert_true(submit());
    assert_true(submit());
    assert_true(submit_bytes(1, "mine", PATIENT_MS));
    assert_string_not_equal(world.mocks[0].request_ids[0], world.mocks[0].request_ids[1]);
    assert_string_equal(world.mocks[0].request_ids[2], "mine");
}

static void test_a_refusal_is_final(void **state)
{
    (void)state;
    START("ra");
    assert_false(submit());
    assert_int_equal(world.error.code, ERROR_REFUSED);
    assert_string_equal(world.error.message, "against the rules");
    assert_int_equal(world.mocks[0].n_requests, 1);
}

static void test_every_setback_is_retried_under_one_id(void **state)
{
    (void)state;
    START("RbucxRa");
    assert_true(submit());
    assert_one_request_id(7);
}

static void test_each_copy_says_what_came_before(void **state)
{
    (void)state;
    START("bcroaha");
    assert_false(submit());
    assert_true(submit_bytes(1, "mine", PATIENT_MS));
    int interrupt = eventfd(1, 0);
    client_interrupt_on(world.client, interrupt);
    assert_false(submit_bytes(1, "lost", NO_DEADLINE));
    client_interrupt_on(world.client, -1);
    close(interrupt);
    assert_true(submit_bytes(1, "lost", PATIENT_MS));
    const int64_t copies[] = {COPIES_NONE,     COPIES_NONE,     COPIES_UNANSWERED, COPIES_POSSIBLE,
                              COPIES_POSSIBLE, COPIES_POSSIBLE, COPIES_UNANSWERED};
    const int64_t refusals[COUNT_OF(copies)] = {[4] = MOCK_REFUSAL};
    assert_memory_equal(world.mocks[0].copies, copies, sizeof copies);
    assert_memory_equal(world.mocks[0].refusals, refusals, sizeof refusals);
}

static void test_it_passes_over_replicas_that_cannot_serve(void **state)
{
    (void)state;
    START("stalled", "dead", "foreign", "u", "a");
    assert_true(submit());
    assert_string_equal(client_replica(world.client), world.mocks[4].address);
}

static void test_it_leaves_a_replica_that_falls_silent(void **state)
{
    (void)state;
    START("s", "sa");
    assert_true(submit());
    assert_one_request_id(2);
}

static void test_it_pings_while_it_waits(void **state)
{
    (void)state;
    START("p", "dead");
    assert_true(submit());
    assert_int_equal(world.mocks[0].n_requests, 1);
}

static void test_a_hangup_during_a_long_write_raises_no_signal(void **state)
{
    (void)state;
    START("curt");
    assert_false(submit_bytes(REQUEST_BYTES_MAX - 1000, NULL, BRIEF_MS));
    assert_int_equal(world.error.code, ERROR_UNAVAILABLE);
}

static void test_requests_have_a_limit(void **state)
{
    (void)state;
    START("a");
    assert_false(submit_bytes(REQUEST_BYTES_MAX, NULL, PATIENT_MS));
    assert_int_equal(world.error.code, ERROR_REFUSED);
    assert_int_equal(world.mocks[0].n_requests, 0);
    assert_true(submit_bytes(REQUEST_BYTES_MAX - 1000, NULL, PATIENT_MS));
}

static void test_the_deadline_gives_the_id_to_retry_with(void **state)
{
    (void)state;
    START("u", "dead", "stalled");
    assert_false(submit_bytes(1, "mine", BRIEF_MS));
    assert_int_equal(world.error.code, ERROR_UNAVAILABLE);
    assert_contains(world.error.message, "--request-id mine");
}

static void test_a_busy_cluster_is_not_called_absent(void **state)
{
    (void)state;
    START("b");
    /* The deadline may also fall while a copy is on its way. */
    int64_t end_ms = monotonic_ms() + PATIENT_MS;
    do {
        assert_true(monotonic_ms() < end_ms);
        assert_false(submit_bytes(1, NULL, BRIEF_MS / 3));
    } while (strstr(world.error.message, "the outcome is unknown"));
    assert_int_equal(world.error.code, ERROR_UNAVAILABLE);
    assert_contains(world.error.message, "the cluster was too busy for");
    assert_contains(world.error.message, "busy), and did nothing: retry later with --request-id");
}

static void test_a_rejected_key_is_not_an_outage(void **state)
{
    (void)state;
    START("stalled", "foreign", "foreign");
    assert_false(submit_bytes(1, NULL, NO_DEADLINE));
    assert_int_equal(world.error.code, ERROR_DENIED);
    assert_contains(world.error.message, "user:one:");
}

static void test_an_interrupt_ends_a_wait(void **state)
{
    (void)state;
    START("h");
    int interrupt = eventfd(1, 0);
    client_interrupt_on(world.client, interrupt);
    assert_false(submit_bytes(1, NULL, NO_DEADLINE));
    assert_int_equal(world.error.code, ERROR_UNAVAILABLE);
    close(interrupt);
}

static void test_a_host_name_is_looked_up(void **state)
{
    (void)state;
    mock_start(&world.mocks[world.count++], "a");
    struct client_config config = mock_config(world.mocks, 1, &world.arena);
    config.replicas[0] = arena_printf(&world.arena, "localhost%s", strchr(config.replicas[0], ':'));
    world.client = client_open(&config, &world.error);
    assert_true(submit());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(test_each_write_has_its_own_request_id, stop),
        cmocka_unit_test_teardown(test_a_refusal_is_final, stop),
        cmocka_unit_test_teardown(test_every_setback_is_retried_under_one_id, stop),
        cmocka_unit_test_teardown(test_each_copy_says_what_came_before, stop),
        cmocka_unit_test_teardown(test_it_passes_over_replicas_that_cannot_serve, stop),
        cmocka_unit_test_teardown(test_it_leaves_a_replica_that_falls_silent, stop),
        cmocka_unit_test_teardown(test_it_pings_while_it_waits, stop),
        cmocka_unit_test_teardown(test_a_hangup_during_a_long_write_raises_no_signal, stop),
        cmocka_unit_test_teardown(test_requests_have_a_limit, stop),
        cmocka_unit_test_teardown(test_the_deadline_gives_the_id_to_retry_with, stop),
        cmocka_unit_test_teardown(test_a_busy_cluster_is_not_called_absent, stop),
        cmocka_unit_test_teardown(test_a_rejected_key_is_not_an_outage, stop),
        cmocka_unit_test_teardown(test_an_interrupt_ends_a_wait, stop),
        cmocka_unit_test_teardown(test_a_host_name_is_looked_up, stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
