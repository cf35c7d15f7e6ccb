/* Output on disk: its cap, a full disk, and its expiry. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "executor/output.h"
#include "executor/record.h"
#include "executor/retention.h"
#include "tests/unit/scratch.h"
#include "tests/unit/unit.h"

#define DROPPED "{\n[allot: output over the node's limit was dropped here]\n}"

enum { TURNS_MAX = 30000 };

static const struct attempt_id first = {1, 1};

struct fixture {
    struct scratch_path directory;
    struct spool spool;
    struct buffer text;
};

static int setup(void **state)
{
    struct fixture *fixture = *state = must_alloc(sizeof *fixture);
    struct error error;
    fixture->directory = scratch_make();
    assert_true(spool_open(&fixture->spool, fixture->directory.text, &error));
    return 0;
}

static int teardown(void **state)
{
    struct fixture *fixture = *state;
    spool_close(&fixture->spool);
    scratch_remove(&fixture->directory);
    buffer_close(&fixture->text);
    free(fixture);
    return 0;
}

/* With stderr in braces. */
static const char *read_on(struct fixture *fixture, struct output_reader *reader)
{
    struct buffer data = {0};
    struct error error;
    bool is_stderr = false;
    fixture->text.size = 0;
    do {
        assert_true(output_read(reader, &data, &is_stderr, &error));
        if (data.size)
            buffer_printf(&fixture->text, is_stderr ? "{%s}" : "%s", buffer_text(&data));
    } while (data.size);
    buffer_close(&data);
    return buffer_text(&fixture->text);
}

static const char *read_from(struct fixture *fixture, int64_t cursor)
{
    struct output_reader reader;
    output_reader_init(&reader, fixture->spool.root, first, cursor);
    const char *text = read_on(fixture, &reader);
    output_reader_close(&reader);
    return text;
}

static void write_each(struct output_writer *writer, const char *letters)
{
    for (; *letters; letters++)
        output_write(writer, *letters < 'a', (struct bytes){(const uint8_t *)letters, 1});
}

static void the_cap_keeps_the_beginning_and_the_end(void **state)
{
    struct fixture *fixture = *state;
    struct output_writer writer;
    struct output_reader keen, slow;
    /* Four letters fill the first segment, and three each of the others. */
    output_writer_init(&writer, fixture->spool.root, first, 20);
    output_reader_init(&keen, fixture->spool.root, first, 0);
    output_reader_init(&slow, fixture->spool.root, first, 0);
    assert_string_equal(read_on(fixture, &keen), "");

    write_each(&writer, "aBCde");
    assert_string_equal(read_on(fixture, &keen), "a{BC}de");
    assert_string_equal(read_on(fixture, &slow), "a{BC}de");
    int64_t early = output_cursor(&slow);
    write_each(&writer, "fghijklm");
    assert_string_equal(read_from(fixture, 0), "a{BC}defghijklm");
    assert_string_equal(read_from(fixture, early), "fghijklm");
    assert_string_equal(read_on(fixture, &keen), "fghijklm");
    int64_t late = output_cursor(&keen);

    write_each(&writer, "nopqr");
    assert_string_equal(read_on(fixture, &keen), "nopqr");
    assert_string_equal(read_from(fixture, late), "nopqr");
    assert_string_equal(read_from(fixture, 0), "a{BC}d" DROPPED "klmnopqr");
    assert_string_equal(read_from(fixture, early), DROPPED "klmnopqr");
    assert_string_equal(read_on(fixture, &slow), "fg" DROPPED "klmnopqr");

    struct output_usage usage;
    assert_true(output_measure(fixture->spool.root, first, &usage));
    assert_in_range(usage.bytes, 60, OUTPUT_SLOTS * 23);
    output_writer_close(&writer);
    output_reader_close(&keen);
    output_reader_close(&slow);
}

static void what_a_full_disk_refuses_is_counted(void **state)
{
    struct fixture *fixture = *state;
    struct output_writer writer;
    output_writer_init(&writer, fixture->spool.root, first, OUTPUT_SEGMENT_BYTES);
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){16, before.rlim_max}), 0);
    output_write(&writer, false, bytes_of_text("kept"));
    output_write(&writer, false, bytes_of_text("cut short"));
    output_write(&writer, false, bytes_of_text("x"));
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);

    assert_string_equal(read_from(fixture, 0), "kept");
    output_write(&writer, false, bytes_of_text("more"));
    assert_string_equal(read_from(fixture, 0), "kept{\n[allot: 10 bytes of output were lost here: "
                                               "No space left on device]\n}more");

    struct rlimit no_room_for_a_line = {(rlim_t)writer.size + 8, before.rlim_max};
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &no_room_for_a_line), 0);
    output_write(&writer, false, bytes_of_text("last words"));
    output_writer_close(&writer);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
    assert_contains(read_from(fixture, 0),
                    "more{\n[allot: the node's disk would not take the rest");
}

static void add_output(struct fixture *fixture, int64_t job, int64_t age_days)
{
    struct output_writer writer;
    struct attempt_id id = {job, 1};
    output_writer_init(&writer, fixture->spool.root, id, OUTPUT_SEGMENT_BYTES);
    output_write(&writer, false, bytes_of_text("ninety"));
    output_writer_close(&writer);
    struct timeval times[2] = {{.tv_sec = time(NULL) - age_days * 86400}};
    times[1] = times[0];
    assert_int_equal(utimes(spool_output_path(fixture->spool.root, id, 0).text, times), 0);
}

static bool has_output(struct fixture *fixture, int64_t job)
{
    struct output_usage usage;
    return output_measure(fixture->spool.root, (struct attempt_id){job, 1}, &usage);
}

/* Releases `released`, if not 0, and runs until `goes` has gone. Returns the jobs that are left. */
static const char *expire(struct fixture *fixture, struct retention_limits limits, int64_t released,
                          int64_t goes)
{
    uv_loop_t loop;
    struct error error;
    assert_int_equal(uv_loop_init(&loop), 0);
    struct retention *retention = retention_open(&loop, fixture->spool.root, limits, &error);
    assert_non_null(retention);
    if (released) {
        spool_forget(fixture->spool.root, (struct attempt_id){released, 1});
        retention_add(retention, (struct attempt_id){released, 1});
    }
    /* UV_RUN_ONCE could do the removal and then sleep until the next one, days away. */
    for (int turn = 0; turn < TURNS_MAX && has_output(fixture, goes); turn++) {
        uv_run(&loop, UV_RUN_NOWAIT);
        uv_sleep(1);
    }
    retention_close(retention);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);

    fixture->text.size = 0;
    for (int job = 1; job <= 9; job++)
        if (has_output(fixture, job))
            buffer_add_int(&fixture->text, job);
    return buffer_text(&fixture->text);
}

static void released_output_goes_oldest_first(void **state)
{
    struct fixture *fixture = *state;
    struct error error;
    const int64_t ages_days[] = {30, 2, 8, 1, 3};
    for (int job = 1; job <= 5; job++)
        add_output(fixture, job, ages_days[job - 1]);
    assert_true(record_create(fixture->spool.root, first, &(struct record){.boot = 1}, &error));

    assert_string_equal(expire(fixture, RETENTION_LIMITS, 0, 3), "1245");
    assert_string_equal(expire(fixture, (struct retention_limits){7 * DAY_MS, 1000, 2}, 0, 5),
                        "124");
    assert_string_equal(expire(fixture, (struct retention_limits){7 * DAY_MS, 20, 9}, 1, 2), "14");
    assert_string_equal(expire(fixture, (struct retention_limits){50, 1000, 9}, 0, 1), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_cap_keeps_the_beginning_and_the_end, setup, teardown),
        cmocka_unit_test_setup_teardown(what_a_full_disk_refuses_is_counted, setup, teardown),
        cmocka_unit_test_setup_teardown(released_output_goes_oldest_first, setup, teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
