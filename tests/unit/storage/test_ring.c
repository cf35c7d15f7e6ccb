/* The power fails at any of the ring's syncs: of an append, of growth, or of a recovery. */
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/dice.h"
#include "base/system.h"
#include "storage/ring.h"
#include "storage/sector.h"
#include "tests/unit/scratch.h"

enum { STEPS = 40, BATCH_BYTES_MAX = 300 * 1000, FILE_BYTES_MAX = 64 << 20 };

struct batch {
    int64_t position, number, size;
};

static struct scratch_path directory, path;
static struct dice dice;
static struct error error;
static struct buffer synced, survivor; /* The file at the last sync, and when the power failed. */
static int64_t syncs_left;             /* The power fails in the one that makes this 0. */
static VECTOR(struct batch) batches;
static struct batch unsure; /* It was being written when the power failed, or its number is 0. */
static size_t visited;

static void lose_sectors(const struct buffer *written)
{
    int64_t kept_percent = (int64_t[]){5, 50, 80, 99}[dice_between(&dice, 0, 3)];
    survivor.size = 0;
    buffer_add(&survivor, written->data,
               (size_t)dice_between(&dice, (int64_t)synced.size, (int64_t)written->size));
    for (size_t at = 0; at + SECTOR_BYTES <= survivor.size; at += SECTOR_BYTES) {
        static const uint8_t zeros[SECTOR_BYTES];
        if (dice_between(&dice, 0, 99) >= kept_percent)
            memcpy(survivor.data + at, at + SECTOR_BYTES <= synced.size ? synced.data + at : zeros,
                   SECTOR_BYTES);
    }
}

/* Takes the place of the C library's. The ring runs on after the failure, to no effect. */
int fdatasync(int file) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
    (void)file;
    struct buffer written = {0};
    if (syncs_left <= 0)
        return 0;
    assert_true(file_read(path.text, FILE_BYTES_MAX, &written, &error));
    if (--syncs_left == 0)
        lose_sectors(&written);
    buffer_close(&synced);
    synced = written;
    return 0;
}

/* Batches differ only at the start, as do those of like jobs. */
static struct bytes bytes_of(struct batch batch)
{
    static uint8_t data[BATCH_BYTES_MAX];
    memcpy(data, &batch.number, sizeof batch.number);
    return (struct bytes){data, (size_t)batch.size};
}

static void check_batch(void *context, int64_t position, struct bytes found)
{
    (void)context;
    if (visited == batches.count && unsure.number) {
        VECTOR_PUSH(&batches, unsure);
        unsure.number = 0;
    }
    assert_true(visited < batches.count);
    assert_int_equal(position, batches.items[visited].position);
    assert_false(bytes_compare(found, bytes_of(batches.items[visited++])));
}

static void release_some(struct ring *ring, int64_t *start)
{
    size_t count = (size_t)dice_between(&dice, 1, (int64_t)batches.count);
    *start = count < batches.count ? batches.items[count].position : ring_end(ring);
    batches.count -= count;
    memmove(batches.items, batches.items + count, batches.count * sizeof *batches.items);
    ring_release(ring, *start);
}

static void run_until_the_power_fails(int64_t *start)
{
    static int64_t last_number;
    syncs_left = dice_between(&dice, 1, dice_between(&dice, 0, 1) ? 2 : 6);
    visited = 0;
    struct ring *ring = ring_open(directory.text, 7, *start, check_batch, NULL, &error);
    assert_non_null(ring);
    assert_int_equal(visited, batches.count);
    while (syncs_left) {
        if (batches.count && dice_between(&dice, 0, 1))
            release_some(ring, start);
        /* The largest but one fills an extent. */
        static const int64_t sizes[] = {8, 900, 900, 1400, 5000, 126900, BATCH_BYTES_MAX};
        unsure = (struct batch){ring_end(ring), ++last_number,
                                sizes[dice_between(&dice, 0, COUNT_OF(sizes) - 1)]};
        ring_append(ring, bytes_of(unsure));
        if (syncs_left)
            VECTOR_PUSH(&batches, unsure);
    }
    ring_close(ring);
    int file = open(path.text, O_WRONLY | O_TRUNC);
    assert_true(file >= 0 && write_all(file, buffer_bytes(&survivor)));
    close(file);
    synced.size = 0;
    buffer_add(&synced, survivor.data, survivor.size);
}

static void what_was_synced_stays_and_what_was_dropped_stays_away(void **state)
{
    (void)state;
    const char *wanted = getenv("ALLOT_SCHEDULES");
    directory = scratch_make();
    path = scratch_join(&directory, "log");
    for (int64_t seed = 1; seed <= (wanted ? strtoll(wanted, NULL, 10) : 3); seed++) {
        int64_t start = RING_FIRST_POSITION;
        dice = (struct dice){(uint64_t)seed};
        batches.count = synced.size = 0;
        unsure.number = syncs_left = 0;
        unlink(path.text);
        assert_true(ring_create(directory.text, 7, &error));
        assert_true(file_read(path.text, FILE_BYTES_MAX, &synced, &error));
        for (int step = 0; step < STEPS; step++)
            run_until_the_power_fails(&start);
    }
    scratch_remove(&directory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_was_synced_stays_and_what_was_dropped_stays_away),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
