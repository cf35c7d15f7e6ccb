/* How the log's queue is shared among users who all want more of it. */
#include "tests/unit/unit.h"

#include "server/throttle.h"

enum { FLOODERS = 8, BYSTANDER = FLOODERS + 1, ROUNDS = 5000, ARRAY = 10000 };

static const struct state state;
static struct error error;

static struct identity user(int64_t id)
{
    return (struct identity){.id = id, .kind = IDENTITY_USER, .name = "someone"};
}

static bool ask(struct throttle *throttle, int64_t id, size_t bytes, int64_t jobs, int64_t now_ms)
{
    struct identity asker = user(id);
    if (!throttle_admit(throttle, &state, &asker, now_ms, &error) ||
        !throttle_admit_jobs(throttle, &asker, jobs, now_ms, &error)) {
        assert_int_equal(error.code, ERROR_BUSY);
        return false;
    }
    throttle_count_waiting(throttle, id, bytes, 1);
    return true;
}

static void finish(struct throttle *throttle, int64_t id, size_t bytes, int64_t jobs)
{
    throttle_count_waiting(throttle, id, bytes, -1);
    throttle_end_jobs(throttle, id, jobs);
}

static void flooders_share_one_queue_and_leave_room_for_another_user(void **unused)
{
    (void)unused;
    static const struct {
        size_t bytes;
        int64_t jobs, each;
    } floods[] = {{100, 0, 512}, {1 << 19, 0, 2}, {100, 64, 8}};
    for (size_t i = 0; i < COUNT_OF(floods); i++) {
        struct throttle throttle = {0};
        int64_t accepted[FLOODERS + 1] = {0};
        for (int round = 0; round < ROUNDS; round++)
            for (int64_t id = 1; id <= FLOODERS; id++)
                accepted[id] += ask(&throttle, id, floods[i].bytes, floods[i].jobs, 0);
        assert_true(ask(&throttle, BYSTANDER, floods[i].bytes, floods[i].jobs, 0));
        finish(&throttle, BYSTANDER, floods[i].bytes, floods[i].jobs);
        for (int64_t id = 1; id <= FLOODERS; id++) {
            assert_int_equal(accepted[id], floods[i].each);
            while (accepted[id]--)
                finish(&throttle, id, floods[i].bytes, floods[i].jobs);
        }
        assert_false(throttle.waiting || throttle.waiting_bytes || throttle.waiting_users);
        throttle_close(&throttle);
    }
}

static void arrays_take_turns_and_a_newcomer_gets_one(void **unused)
{
    (void)unused;
    struct throttle throttle = {0};
    assert_true(ask(&throttle, 1, 100, ARRAY, 0));
    assert_false(ask(&throttle, 1, 100, ARRAY, 0));
    assert_true(ask(&throttle, 1, 100, 2, 0));
    assert_true(ask(&throttle, 2, 100, ARRAY, 0));
    assert_false(ask(&throttle, 3, 100, ARRAY, 0));
    finish(&throttle, 1, 100, ARRAY);
    assert_false(ask(&throttle, 1, 100, ARRAY, 0));
    assert_true(ask(&throttle, 3, 100, ARRAY, 0));
    finish(&throttle, 2, 100, ARRAY);
    assert_true(ask(&throttle, 1, 100, ARRAY, MINUTE_MS));
    throttle_close(&throttle);
}

static void the_jobs_of_a_command_are_counted(void **unused)
{
    (void)unused;
    struct submit submit = {.n_array = 7};
    struct cancel cancel = {.n_jobs = 9};
    assert_int_equal(throttle_jobs_in(&(struct command){COMMAND_SUBMIT, .body = &submit}), 7);
    assert_int_equal(throttle_jobs_in(&(struct command){COMMAND_HOLD, .body = &cancel}), 9);
    assert_int_equal(throttle_jobs_in(&(struct command){.type = COMMAND_NODE_REPORT}), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flooders_share_one_queue_and_leave_room_for_another_user),
        cmocka_unit_test(arrays_take_turns_and_a_newcomer_gets_one),
        cmocka_unit_test(the_jobs_of_a_command_are_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
