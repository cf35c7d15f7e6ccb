/* The log's file through crashes and damage. */
#include <sys/stat.h>

#include "base/dice.h"
#include "tests/unit/storage/rig.h"

enum { SECTOR = 512, ENTRIES_MAX = 4096, ENTRY_BYTES_MAX = 400 * 1000, FILE_BYTES_MAX = 64 << 20 };

/* What the log should hold. An entry's bytes follow from its term, which no other has. */
static struct model {
    int64_t first, end, checkpoint;
    int64_t terms[ENTRIES_MAX];
    size_t sizes[ENTRIES_MAX];
} model;
static int64_t last_term;

static struct bytes text_of(int64_t term, size_t size)
{
    static uint8_t noise[ENTRY_BYTES_MAX + ENTRIES_MAX];
    struct dice dice = {1};
    for (size_t i = 0, count = noise[0] ? 0 : sizeof noise; i < count; i++)
        noise[i] = (uint8_t)dice_between(&dice, 1, 255);
    return (struct bytes){noise + term % ENTRIES_MAX, size};
}

static void add(int64_t index, size_t size)
{
    last_term++;
    struct disk_entry entry = {last_term, 1, text_of(last_term, size)};
    perform((struct disk_write){WRITE_ENTRIES, .index = index, .entries = &entry, .n_entries = 1});
    model.terms[index] = last_term;
    model.sizes[index] = size;
    model.end = index + 1;
}

static void checkpoint(int64_t index, int64_t keep_from)
{
    write_record(
        (struct disk_write){WRITE_CHECKPOINT, .index = keep_from, .checkpoint = {index, 1, {0}}},
        "k", "v");
    model.checkpoint = index;
    model.first = keep_from;
}

static void check_entry(void *context, int64_t index, const struct disk_entry *entry)
{
    int64_t *next = context;
    assert_int_equal(index, (*next)++);
    assert_int_equal(entry->term, model.terms[index]);
    assert_false(bytes_compare(entry->data, text_of(entry->term, model.sizes[index])));
}

static void expect_model(void)
{
    int64_t next = model.first;
    reopen();
    disk->load(disk, check_entry, &next);
    assert_int_equal(next, model.end);
}

static struct buffer read_log(void)
{
    struct buffer file = {0};
    assert_true(file_read(scratch_join(&directory, "log").text, FILE_BYTES_MAX, &file, &error));
    return file;
}

static void put_log(struct bytes contents)
{
    int file = open(scratch_join(&directory, "log").text, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    assert_true(file >= 0 && write_all(file, contents));
    close(file);
}

/* The power fails during an append: some of its sectors reach the disk, and at least one does not.
 */
static void tear(int64_t index, size_t size, struct dice *dice)
{
    struct model before = model;
    struct buffer old = read_log();
    add(index, size);
    close_store();
    struct buffer new = read_log();
    int64_t odds = dice_between(dice, 1, 200), lost = 0;
    size_t last = 0;
    /* An append that grew the file is left whole. */
    for (size_t at = 0; old.size == new.size &&at < old.size; at += SECTOR) {
        static const uint8_t blank[8];
        bool is_padding = memcmp(new.data + at + SECTOR - 16, blank, sizeof blank) == 0;
        if (is_padding || memcmp(old.data + at, new.data + at, SECTOR) == 0)
            continue;
        last = at;
        if (dice_between(dice, 0, odds) == 0) {
            memcpy(new.data + at, old.data + at, SECTOR);
            lost++;
        }
    }
    if (last && !lost)
        memcpy(new.data + last, old.data + last, SECTOR);
    if (last)
        model = before;
    put_log(buffer_bytes(&new));
    buffer_close(&old);
    buffer_close(&new);
    expect_model();
}

static void the_log_is_whole_after_any_crash(void **state)
{
    (void)state;
    struct dice dice = {7};
    model = (struct model){.first = 1, .end = 1};
    for (int step = 0; step < 500; step++) {
        int64_t kind = dice_between(&dice, 0, 9);
        int64_t index =
            max_i64(model.end - (dice_between(&dice, 0, 5) ? 0 : 3), model.checkpoint + 1);
        size_t size =
            (size_t)dice_between(&dice, 1, dice_between(&dice, 0, 5) ? 2000 : ENTRY_BYTES_MAX);
        if (kind < 6) {
            add(index, size);
        } else if (kind < 8) {
            tear(index, size, &dice);
        } else if (model.end - 1 > model.checkpoint) {
            int64_t at = dice_between(&dice, model.checkpoint + 1, model.end - 1);
            checkpoint(at, max_i64(model.first, at - 2));
        }
    }
    expect_model();
}

static void the_space_of_trimmed_entries_is_used_again(void **state)
{
    (void)state;
    model = (struct model){.first = 1, .end = 1};
    for (int64_t index = 1; index <= 200; index++) {
        add(index, 50 * 1000);
        if (index % 4 == 0)
            checkpoint(index, index);
    }
    struct stat status;
    assert_int_equal(stat(scratch_join(&directory, "log").text, &status), 0);
    assert_in_range(status.st_size, 1, 1 << 20);
    expect_model();

    perform((struct disk_write){WRITE_INSTALL, .checkpoint = {300, 1, {0}}});
    model = (struct model){.first = 301, .end = 301};
    expect_model();
    add(301, 10);
    expect_model();
}

static void do_nothing(void)
{
}

static void expect_refused(const char *why)
{
    struct buffer output = {0};
    assert_int_equal(run_apart(do_nothing, &output), 1);
    assert_contains(buffer_text(&output), "is damaged");
    assert_contains(buffer_text(&output), why);
    buffer_close(&output);
}

static size_t sector_with(struct buffer *file, const char *text)
{
    const uint8_t *place = memmem(file->data, file->size, text, strlen(text));
    assert_non_null(place);
    return (size_t)(place - file->data) / SECTOR * SECTOR;
}

static void damage_is_not_taken_for_a_crash(void **state)
{
    (void)state;
    struct buffer empty = read_log();
    append(1, 1, "the first");
    append(2, 1, "the last");
    close_store();
    struct buffer sound = read_log();
    size_t first = sector_with(&sound, "the first"), last = sector_with(&sound, "the last");
    uint8_t flipped[SECTOR], zeros[SECTOR] = {0};
    memcpy(flipped, sound.data + last, SECTOR);
    flipped[40] ^= 1;
    const struct {
        size_t at;
        const uint8_t *sector;
        const char *why;
    } harms[] = {{last, flipped, "checksum"},
                 {last, zeros, "checksum"},
                 {last, sound.data + last + SECTOR, "checksum"},
                 {0, zeros, "checksum"},
                 {first, empty.data + first, "missing"}};
    for (size_t i = 0; i < COUNT_OF(harms); i++) {
        uint8_t *copy = must_copy(sound.data, sound.size);
        memcpy(copy + harms[i].at, harms[i].sector, SECTOR);
        put_log((struct bytes){copy, sound.size});
        free(copy);
        expect_refused(harms[i].why);
    }
    put_log((struct bytes){sound.data, last});
    expect_refused("cut short");
    assert_int_equal(unlink(scratch_join(&directory, "log").text), 0);
    expect_refused("missing");

    put_log(buffer_bytes(&sound));
    reopen();
    perform((struct disk_write){WRITE_VOTE, .vote = {1, 1}});
    expect_after_restart("at 0:; log 1^1:the first 2^1:the last; vote 1 in 1");
    close_store();
    put_log(buffer_bytes(&empty));
    expect_refused("missing");
    buffer_close(&empty);
    buffer_close(&sound);
}

/* The power fails during an append, and only its first sector reaches the disk, or all but that. */
static void tear_head(int64_t index, int64_t term, const char *text, bool keeps_head)
{
    struct buffer old = read_log();
    append(index, term, text);
    close_store();
    struct buffer new = read_log(), *kept = keeps_head ? &old : &new;
    size_t head = 0;
    while (memcmp(old.data + head, new.data + head, SECTOR) == 0)
        head += SECTOR;
    memcpy(kept->data + head, (keeps_head ? new : old).data + head, SECTOR);
    put_log(buffer_bytes(kept));
    buffer_close(&old);
    buffer_close(&new);
}

static void a_dropped_batch_is_not_completed_by_the_next(void **state)
{
    (void)state;
    char text[2 * SECTOR] = {0};
    memset(text, 'x', sizeof text - 1);
    append(1, 1, "a");
    append(2, 1, "b");
    tear_head(2, 2, text, true);
    expect_after_restart("at 0:; log 1^1:a 2^1:b; vote 0 in 0");
    /* By now a leader may have been told that entry 2 is here, and have committed it. */
    tear_head(3, 3, text, false);
    expect_after_restart("at 0:; log 1^1:a 2^1:b; vote 0 in 0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_log_is_whole_after_any_crash),
        TEST(the_space_of_trimmed_entries_is_used_again),
        TEST(damage_is_not_taken_for_a_crash),
        TEST(a_dropped_batch_is_not_completed_by_the_next),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
