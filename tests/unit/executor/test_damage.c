/* Spool files that are well formed and cannot be true. */
#include "base/system.h"
#include "core/report.h"
#include "executor/output.h"
#include "executor/record.h"
#include "tests/unit/scratch.h"
#include "tests/unit/unit.h"

static const struct attempt_id id = {1, 1};

static bool survives_the_disk(struct record record)
{
    struct scratch_path root = scratch_make();
    struct spool spool;
    struct arena arena = {0};
    struct error error;
    assert_true(spool_open(&spool, root.text, &error));
    assert_true(record_create(spool.root, id, &record, &error));
    bool ok = record_load(spool.root, id, &record, &arena, &error);
    assert_true(ok || error.code == ERROR_MALFORMED);
    arena_close(&arena);
    spool_close(&spool);
    scratch_remove(&root);
    return ok;
}

static void test_an_impossible_number_is_damage(void **state)
{
    (void)state;
    assert_true(survives_the_disk((struct record){.port = 65535, .exit_code = 255, .ran_ms = 1}));
    assert_false(survives_the_disk((struct record){.ran_ms = -6}));
    assert_false(survives_the_disk((struct record){.exit_code = 256}));
    assert_false(survives_the_disk((struct record){.ending = ENDING_LOST + 1}));
    assert_false(survives_the_disk((struct record){.start_ms = INT64_MIN}));
}

static void test_a_start_dated_1970_is_reported_after_a_reboot(void **state)
{
    (void)state;
    struct error error;
    struct record record = {.boot = 1, .started = true, .start_wall_ms = 5, .ending = ENDING_LOST};
    struct report report = record_report(&record, id, 2, 0);
    assert_true(report_check(&(struct node_report){&report, 1}, &error));
}

static void test_a_segment_with_an_impossible_number_is_skipped(void **state)
{
    (void)state;
    static const uint8_t segment[] = {0x7f, 0, 0, 0, 0x80, 0, 0, 0, 0xf1, 0, 0, 1, 'a'};
    struct scratch_path root = scratch_make();
    struct spool spool;
    struct output_reader reader;
    struct buffer data = {0};
    struct error error;
    bool is_stderr;
    assert_true(spool_open(&spool, root.text, &error) && output_create(spool.root, id, &error));
    assert_true(file_replace(spool_output_path(spool.root, id, 1).text,
                             (struct bytes){segment, sizeof segment}, 0600, &error));
    output_reader_init(&reader, spool.root, id, 0);
    assert_true(output_read(&reader, &data, &is_stderr, &error));
    assert_int_equal(data.size, 0);
    assert_int_equal(output_cursor(&reader), 0);
    output_reader_close(&reader);
    buffer_close(&data);
    spool_close(&spool);
    scratch_remove(&root);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_impossible_number_is_damage),
        cmocka_unit_test(test_a_start_dated_1970_is_reported_after_a_reboot),
        cmocka_unit_test(test_a_segment_with_an_impossible_number_is_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
