/* A store in a scratch directory, and ways to write to it, describe it and damage it. */
#ifndef ALLOT_TESTS_STORAGE_RIG_H
#define ALLOT_TESTS_STORAGE_RIG_H

#include "tests/unit/unit.h"

#include <fcntl.h>
#include <sys/wait.h>

#include "base/system.h"
#include "storage/store.h"
#include "tests/unit/scratch.h"

static struct scratch_path directory, data_file;
static struct store *store;
static struct disk *disk;
static struct error error;
static enum store_inspection inspection;

static inline bool try_open(const char *cluster, int64_t member)
{
    store = store_open(&(struct store_options){directory.text, cluster, .member = member,
                                               .inspection = inspection},
                       &error);
    disk = store ? store_disk(store) : NULL;
    return store != NULL;
}

static inline void close_store(void)
{
    store_close(store);
    store = NULL;
}

static inline void reopen(void)
{
    close_store();
    ALLOT_ASSERT(try_open("test", 1));
}

static inline int set_up(void **state)
{
    (void)state;
    inspection = INSPECT_BY_SIZE;
    directory = scratch_make();
    data_file = scratch_join(&directory, "data.mdb");
    return try_open("test", 1) ? 0 : -1;
}

static inline int tear_down(void **state)
{
    (void)state;
    close_store();
    scratch_remove(&directory);
    return 0;
}

static inline void perform(struct disk_write write)
{
    disk->submit(disk, &write);
    disk->wait(disk);
}

static inline void append(int64_t index, int64_t term, const char *text)
{
    struct disk_entry entry = {term, 1, bytes_of_text(text)};
    perform((struct disk_write){WRITE_ENTRIES, .index = index, .entries = &entry, .n_entries = 1});
}

static inline void write_record(struct disk_write write, const char *key, const char *value)
{
    struct changes *changes = changes_new();
    changes_set(changes, bytes_of_text(key), bytes_of_text(value));
    write.changes = changes;
    perform(write);
    changes_free(changes);
}

static inline void describe_entry(void *out, int64_t index, const struct disk_entry *entry)
{
    buffer_printf(out, " %" PRId64 "^%" PRId64 ":%.*s", index, entry->term, (int)entry->data.size,
                  entry->data.data);
}

static inline bool describe_record(void *out, struct bytes key, struct bytes value)
{
    buffer_printf(out, " %.*s=%.*s", (int)key.size, key.data, (int)value.size, value.data);
    return true;
}

static inline void describe(struct buffer *out)
{
    struct disk_view *view = disk->open_view(disk);
    buffer_printf(out, "at %" PRId64 ":", view->checkpoint.index);
    view->scan(view, (struct bytes){0}, describe_record, out);
    view->close(view);
    buffer_add_text(out, "; log");
    struct disk_vote vote = disk->load(disk, describe_entry, out);
    buffer_printf(out, "; vote %" PRId64 " in %" PRId64, vote.candidate, vote.term);
}

static inline void expect_after_restart(const char *wanted)
{
    struct buffer found = {0};
    reopen();
    describe(&found);
    assert_string_equal(buffer_text(&found), wanted);
    buffer_close(&found);
}

/* Runs `body` on the directory in a child, and returns its exit status and what it printed. */
static inline int run_apart(void (*body)(void), struct buffer *output)
{
    int ends[2], status;
    close_store();
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDERR_FILENO);
        if (!try_open("test", 1))
            _exit(2);
        body();
        _exit(0);
    }
    close(ends[1]);
    output->size = 0;
    for (ssize_t got; (got = read(ends[0], buffer_reserve(output, 4096), 4096)) > 0;)
        output->size += (size_t)got;
    close(ends[0]);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static inline void print_contents(void)
{
    struct buffer out = {0};
    describe(&out);
    (void)write_all(STDERR_FILENO, buffer_bytes(&out));
}

static inline void put_data_file(struct bytes contents)
{
    int file = open(data_file.text, O_WRONLY | O_TRUNC);
    assert_true(file >= 0 && write_all(file, contents));
    close(file);
}

static inline void expect_damaged(struct bytes contents)
{
    struct buffer output = {0};
    put_data_file(contents);
    assert_int_equal(run_apart(print_contents, &output), 1);
    assert_contains(buffer_text(&output), "is damaged");
    buffer_close(&output);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

#endif
