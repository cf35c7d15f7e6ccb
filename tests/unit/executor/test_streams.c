/* Output, as a reader gets it. */
#include "base/system.h"
#include "tests/unit/executor/rig.h"

static void a_follower_may_come_first_and_resume_later(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    struct rig_stream *follower = rig_stream(rig, 1, 0, true);
    RIG_AWAIT(rig, follower->attached);
    rig_assign(rig, rig_job(rig, 1, "printf one; printf two >&2; " UNTIL_GO "; printf three"));
    RIG_AWAIT(rig, follower->out.size == 3 && follower->err.size == 3);
    assert_false(follower->ended);
    assert_string_equal(buffer_text(&rig_output(rig, 1)->both), "[out]one[err]two");

    struct rig_stream *resumed = rig_stream(rig, 1, follower->cursor, true);
    rig_write(rig, "go", "");
    RIG_AWAIT(rig, follower->ended && resumed->ended);
    assert_string_equal(buffer_text(&follower->both), "[out]one[err]two[out]three");
    assert_string_equal(buffer_text(&resumed->both), "[out]three");
    assert_int_equal(follower->end.code, ERROR_NONE);

    rig_release(rig, 1);
    struct rig_stream *late = rig_stream(rig, 1, 0, true);
    RIG_AWAIT(rig, late->ended);
    assert_string_equal(buffer_text(&late->both), buffer_text(&follower->both));
}

static void a_reader_that_takes_nothing_holds_up_no_job(void **state)
{
    struct rig *rig = *state;
    enum { BYTES = 40 << 20 }; /* More than the sockets hold, and than a segment. */
    rig_start(rig);
    struct rig_stream *slow = rig_stream(rig, 1, 0, true);
    slow->starts_paused = true;
    RIG_AWAIT(rig, slow->attached);
    rig_assign(rig, rig_job(rig, 1, "head -c 40M /dev/urandom | tee copy"));
    assert_int_equal(rig_await_end(rig, 1)->exit_code, 0);
    rig_release(rig, 1);

    channel_pause(slow->channel, false);
    RIG_AWAIT(rig, slow->ended);
    struct buffer copy = {0};
    struct error error;
    assert_true(file_read(scratch_join(&rig->directory, "copy").text, BYTES, &copy, &error));
    assert_int_equal(slow->out.size, BYTES);
    assert_int_equal(bytes_compare(buffer_bytes(&slow->out), buffer_bytes(&copy)), 0);
    buffer_close(&copy);
}

static void a_bad_request_gets_an_error(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    rig_assign(rig, rig_job(rig, 1, "echo some output"));
    rig_await_end(rig, 1);
    struct rig_stream *unknown = rig_stream(rig, 2, 0, false),
                      *misplaced = rig_stream(rig, 1, 5, false);
    RIG_AWAIT(rig, unknown->ended && misplaced->ended);
    assert_int_equal(unknown->end.code, ERROR_NOT_FOUND);
    assert_contains(unknown->end.message, "node n1 has no output of job 2 attempt 1");
    assert_int_equal(misplaced->end.code, ERROR_MALFORMED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_follower_may_come_first_and_resume_later),
        RIG_TEST(a_reader_that_takes_nothing_holds_up_no_job),
        RIG_TEST(a_bad_request_gets_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
