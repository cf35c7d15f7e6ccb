#include "tests/unit/unit.h"

#include <sys/resource.h>

#include "storage/records.h"
#include "tests/unit/storage/rig.h"

enum { PAGE_BYTES = 4096 };

static void the_log_is_appended_truncated_and_trimmed(void **state)
{
    (void)state;
    expect_after_restart("at 0:; log; vote 0 in 0");
    perform((struct disk_write){WRITE_VOTE, .vote = {2, 3}});
    append(1, 1, "a");
    append(2, 1, "odd length");
    append(3, 1, "c");
    append(4, 1, "d");
    append(3, 2, "e");
    expect_after_restart("at 0:; log 1^1:a 2^1:odd length 3^2:e; vote 3 in 2");
    write_record((struct disk_write){WRITE_CHECKPOINT, .index = 2, .checkpoint = {2, 1, {0}}}, "k",
                 "v");
    expect_after_restart("at 2: k=v; log 2^1:odd length 3^2:e; vote 3 in 2");
}

static void queued_writes_land_in_order_and_closing_finishes_them(void **state)
{
    (void)state;
    static struct disk_write writes[500];
    for (size_t i = 0; i < COUNT_OF(writes); i++) {
        writes[i] = (struct disk_write){WRITE_VOTE, .vote = {(int64_t)i + 1, 1}};
        disk->submit(disk, &writes[i]);
        int64_t durable = 0;
        while (durable <= (int64_t)i && writes[durable].is_durable)
            durable++;
        assert_true(disk->load(disk, describe_entry, NULL).term >= durable);
    }
    expect_after_restart("at 0:; log; vote 1 in 500");
}

static void the_spare_set_shows_only_once_installed(void **state)
{
    (void)state;
    append(1, 1, "a");
    write_record((struct disk_write){WRITE_CHECKPOINT, .checkpoint = {1, 1, {0}}}, "old", "1");
    write_record((struct disk_write){.kind = WRITE_SPARE}, "abandoned", "2");
    expect_after_restart("at 1: old=1; log 1^1:a; vote 0 in 0");

    struct disk_view *before = disk->open_view(disk);
    perform((struct disk_write){.kind = WRITE_CLEAR_SPARE});
    write_record((struct disk_write){.kind = WRITE_SPARE}, "new", "3");
    perform((struct disk_write){WRITE_INSTALL, .checkpoint = {9, 2, bytes_of_text("who")}});
    perform((struct disk_write){.kind = WRITE_CLEAR_SPARE});
    struct bytes value;
    assert_true(before->get(before, bytes_of_text("old"), &value));
    assert_false(before->get(before, bytes_of_text("new"), &value));
    before->close(before);
    expect_after_restart("at 9: new=3; log; vote 0 in 0");
}

static void the_file_grows_past_the_default_map_under_a_reader(void **state)
{
    (void)state;
    enum { SIZE = 12 << 20 };
    char *large = memset(must_alloc(SIZE + 1), 'x', SIZE);
    struct disk_view *reader = disk->open_view(disk);
    write_record((struct disk_write){.kind = WRITE_CHECKPOINT}, "large", large);
    reader->close(reader);
    reopen();
    struct bytes value;
    reader = disk->open_view(disk);
    assert_true(reader->get(reader, bytes_of_text("large"), &value));
    assert_false(bytes_compare(value, bytes_of_text(large)));
    reader->close(reader);
    free(large);
}

static void expect_refusal(const char *cluster, int64_t member, const char *why)
{
    assert_false(try_open(cluster, member));
    assert_int_equal(error.code, ERROR_REFUSED);
    assert_contains(error.message, why);
}

static void a_directory_in_use_or_of_another_is_refused(void **state)
{
    (void)state;
    struct store *first = store;
    expect_refusal("test", 1, "in use");
    store_close(first);
    expect_refusal("other", 1, "another cluster");
    expect_refusal("test", 2, "another replica");

    struct scratch_path owner = scratch_join(&directory, "owner");
    assert_true(file_replace(owner.text, bytes_of_text("format 2\nwho knows\n"), 0600, &error));
    expect_refusal("test", 1, "newer");
    assert_int_equal(unlink(owner.text), 0);
    expect_refusal("other", 1, "another cluster");
    reopen();
}

static void remove_all_but_the_log(void)
{
    close_store();
    assert_int_equal(unlink(data_file.text), 0);
    assert_int_equal(unlink(scratch_join(&directory, "owner").text), 0);
}

static void a_new_store_replaces_only_an_unused_log(void **state)
{
    (void)state;
    remove_all_but_the_log();
    reopen();
    append(1, 1, "a");
    remove_all_but_the_log();
    expect_refusal("test", 1, "in the way");
}

static void damage_is_never_served(void **state)
{
    (void)state;
    struct changes *changes = changes_new();
    for (int i = 0; i < 300; i++) {
        char key[16], value[64];
        snprintf(key, sizeof key, "key-%03d", i);
        snprintf(value, sizeof value, "the value of record %03d, at some length", i);
        changes_set(changes, bytes_of_text(key), bytes_of_text(value));
    }
    perform((struct disk_write){WRITE_CHECKPOINT, .changes = changes});
    changes_free(changes);
    append(1, 1, "the only entry");
    struct buffer sound = {0}, output = {0}, file = {0};
    assert_int_equal(run_apart(print_contents, &sound), 0);
    assert_true(file_read(data_file.text, 1 << 20, &file, &error));

    const char *const targets[] = {"record 150", "key-299"};
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        uint8_t *place = memmem(file.data, file.size, targets[i], strlen(targets[i]));
        assert_non_null(place);
        *place ^= 1;
        expect_damaged(buffer_bytes(&file));
        *place ^= 1;
    }
    expect_damaged((struct bytes){file.data, file.size / 2});
    expect_damaged((struct bytes){file.data, 0});

    /* A page that is not in use may be lost without harm. */
    for (size_t at = 0; at < file.size; at += PAGE_BYTES) {
        uint8_t *copy = must_copy(file.data, file.size);
        memset(copy + at, 0, PAGE_BYTES);
        put_data_file((struct bytes){copy, file.size});
        free(copy);
        if (run_apart(print_contents, &output) == 0)
            assert_string_equal(buffer_text(&output), buffer_text(&sound));
        else
            assert_contains(buffer_text(&output), "is damaged");
    }
    buffer_close(&sound);
    buffer_close(&output);
    buffer_close(&file);
}

static void rewrite_records(void)
{
    for (int round = 0; round < 3; round++) {
        struct changes *changes = changes_new();
        for (int i = round; i < 150; i += 1 + round) {
            char key[16], value[3 * PAGE_BYTES];
            snprintf(key, sizeof key, "key-%03d", i);
            snprintf(value, sizeof value, "%0*d", i == 70 ? 2 * PAGE_BYTES : 40, i);
            changes_set(changes, bytes_of_text(key), bytes_of_text(value));
        }
        perform((struct disk_write){WRITE_CHECKPOINT, .changes = changes});
        changes_free(changes);
    }
}

static void write_and_print_contents(void)
{
    (void)write_all(STDERR_FILENO, bytes_of_text("opened\n"));
    rewrite_records();
    append(2, 1, "the second entry");
    reopen();
    print_contents();
}

static struct buffer log_file;

/* Once a replica has started it makes promises, and no copy of its file can be put back. */
static void expect_refused_or_harmless(struct buffer *file, size_t at, uint8_t bits,
                                       const char *sound)
{
    struct buffer output = {0};
    file->data[at] ^= bits;
    put_data_file(buffer_bytes(file));
    file->data[at] ^= bits;
    assert_true(
        file_replace(scratch_join(&directory, "log").text, buffer_bytes(&log_file), 0600, &error));
    int status = run_apart(write_and_print_contents, &output);
    const char *text = buffer_text(&output);
    if (status ? strstr(text, "opened") || !strstr(text, "is damaged") : strcmp(text, sound) != 0)
        fail_msg("after a change to byte %zu: %.300s", at, text);
    buffer_close(&output);
}

static void damage_to_the_structure_is_found_before_any_write(void **state)
{
    (void)state;
    enum { TRANSACTION_AT = 144 }; /* In each of the first two pages. */
    rewrite_records();
    append(1, 1, "the first entry");
    struct buffer sound = {0}, file = {0};
    assert_true(file_read(data_file.text, 1 << 20, &file, &error));
    assert_true(file_read(scratch_join(&directory, "log").text, 1 << 20, &log_file, &error));
    assert_int_equal(run_apart(write_and_print_contents, &sound), 0);

    /* A page's number, the start of its nodes, and the end of a key or of a list of free pages. */
    static const size_t places[] = {0, 4, 15, PAGE_BYTES - 8, PAGE_BYTES - 2};
    for (size_t page = 0; page < file.size; page += PAGE_BYTES)
        for (size_t i = 0; i < COUNT_OF(places); i++)
            expect_refused_or_harmless(&file, page + places[i], 1, buffer_text(&sound));
    for (size_t page = 0; page < 2; page++)
        expect_refused_or_harmless(&file, page * PAGE_BYTES + TRANSACTION_AT, 4,
                                   buffer_text(&sound));
    for (size_t at = 0; at + 3 < file.size; at++)
        if (memcmp(file.data + at, "meta", 4) == 0)
            expect_refused_or_harmless(&file, at + 2, 1, buffer_text(&sound));
    buffer_close(&sound);
    buffer_close(&file);
    buffer_close(&log_file);
}

/* The inspector ends the process long before this does. */
static void write_for_a_while(void)
{
    for (int round = 0; round < 3000; round++) {
        write_record((struct disk_write){.kind = WRITE_CHECKPOINT}, "a", "1");
        usleep(10000);
    }
}

static void a_large_file_is_checked_beside_the_writes(void **state)
{
    (void)state;
    inspection = INSPECT_BESIDE;
    for (int round = 0; round < 10; round++) {
        reopen();
        rewrite_records();
    }
    write_record((struct disk_write){.kind = WRITE_CHECKPOINT}, "z", "seldom read");
    struct buffer file = {0}, output = {0};
    close_store();
    assert_true(file_read(data_file.text, 8 << 20, &file, &error));
    uint8_t *place = memmem(file.data, file.size, "seldom", 6);
    assert_non_null(place);
    *place ^= 1;
    put_data_file(buffer_bytes(&file));
    assert_int_equal(run_apart(write_for_a_while, &output), 1);
    assert_contains(buffer_text(&output), "does not match its checksum");
    buffer_close(&file);
    buffer_close(&output);
}

static bool take_one(void *keys, struct bytes key, struct bytes value)
{
    (void)value;
    struct bytes *taken = keys, *next = taken + 1;
    *(taken->size ? next : taken) = key;
    return !next->size;
}

/* As a copy to a follower does: each slice begins with the key that the last one left. */
static void copy_in_slices(void)
{
    struct disk_view *view = disk->open_view(disk);
    struct bytes from = {0};
    do {
        struct bytes keys[2] = {0};
        view->scan(view, from, take_one, keys);
        from = keys[1];
    } while (from.size);
    view->close(view);
}

/* As a backup does: through the changes in memory, and each slice begins with the last key taken.
 */
static void back_up_in_slices(void)
{
    struct records *records = records_open(disk);
    records_put(records, bytes_of_text("job-0"), bytes_of_text("fresh"));
    struct bytes keys[2] = {0};
    records_scan(records, (struct bytes){0}, 0, take_one, keys);
    struct buffer rest = {0};
    records_scan(records, keys[0], 0, describe_record, &rest);
    buffer_close(&rest);
    records_close(records);
}

static void a_scan_misses_no_record_of_a_file_that_is_yet_to_be_checked(void **state)
{
    (void)state;
    enum { OFFSETS_END_AT = sizeof(size_t) + 4 };
    write_record((struct disk_write){.kind = WRITE_CHECKPOINT}, "job-1", "kept");
    write_record((struct disk_write){.kind = WRITE_CHECKPOINT}, "job-2", "kept");
    write_record((struct disk_write){.kind = WRITE_CHECKPOINT}, "job-3", "dropped");
    copy_in_slices();
    back_up_in_slices();
    struct buffer file = {0}, output = {0};
    close_store();
    assert_true(file_read(data_file.text, 1 << 20, &file, &error));
    const uint8_t *place = memmem(file.data, file.size, "dropped", 7);
    assert_non_null(place);
    size_t page = (size_t)(place - file.data) / PAGE_BYTES * PAGE_BYTES;
    *(uint16_t *)(file.data + page + OFFSETS_END_AT) -= 2;
    put_data_file(buffer_bytes(&file));
    assert_int_equal(truncate(data_file.text, 257 << 20), 0);
    assert_int_equal(run_apart(print_contents, &output), 1);
    assert_contains(buffer_text(&output), "keys are missing");
    assert_int_equal(run_apart(copy_in_slices, &output), 1);
    assert_contains(buffer_text(&output), "not those of the last checkpoint");
    assert_int_equal(run_apart(back_up_in_slices, &output), 1);
    assert_contains(buffer_text(&output), "not those of the last checkpoint");
    buffer_close(&file);
    buffer_close(&output);
}

static void append_until_full(void)
{
    static char text[10 * 1000];
    memset(text, 'x', sizeof text - 1);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){256 * 1024, 256 * 1024});
    for (int64_t index = 1; index < 1000; index++) {
        append(index, 1, text);
        fputs("+", stderr);
    }
}

static void count_entry(void *count, int64_t index, const struct disk_entry *entry)
{
    (void)index, (void)entry;
    ++*(size_t *)count;
}

static void a_full_disk_ends_the_process_and_keeps_what_was_durable(void **state)
{
    (void)state;
    struct buffer output = {0};
    assert_int_equal(run_apart(append_until_full, &output), 1);
    assert_contains(buffer_text(&output), "cannot write the data in");
    size_t acknowledged = strspn(buffer_text(&output), "+"), kept = 0;
    reopen();
    disk->load(disk, count_entry, &kept);
    assert_true(acknowledged > 0);
    assert_int_equal(kept, acknowledged);
    buffer_close(&output);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_log_is_appended_truncated_and_trimmed),
        TEST(queued_writes_land_in_order_and_closing_finishes_them),
        TEST(the_spare_set_shows_only_once_installed),
        TEST(the_file_grows_past_the_default_map_under_a_reader),
        TEST(a_directory_in_use_or_of_another_is_refused),
        TEST(a_new_store_replaces_only_an_unused_log),
        TEST(damage_is_never_served),
        TEST(damage_to_the_structure_is_found_before_any_write),
        TEST(a_large_file_is_checked_beside_the_writes),
        TEST(a_scan_misses_no_record_of_a_file_that_is_yet_to_be_checked),
        TEST(a_full_disk_ends_the_process_and_keeps_what_was_durable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
