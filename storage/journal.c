#include "storage/journal.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "storage/fault.h"
#include "storage/ring.h"

enum {
    LANDMARK_POSITIONS = 64, /* At least this far apart. */
    BATCH_BYTES_KEPT = 1 << 20,
};

/* Before each entry's bytes, big-endian. */
struct entry_head {
    uint64_t index, term;
    uint32_t type, size;
};

/* A batch, and the index of its first entry. What came before it matters only below that index. */
struct landmark {
    int64_t position, index;
};

struct journal {
    char *directory;
    struct ring *ring;
    struct buffer batch;
    struct journal_bounds bounds;
    VECTOR(struct landmark) landmarks; /* From the start on. */
};

struct replay {
    struct journal *journal;
    bool keeps_bytes; /* Otherwise it is the first, which finds the landmarks. */
    int64_t first_index;
    VECTOR(struct disk_entry) entries;
    struct arena arena;
};

static void note_batch(struct journal *journal, int64_t position, struct bytes batch)
{
    struct entry_head head;
    size_t count = journal->landmarks.count;
    if (count && position < journal->landmarks.items[count - 1].position + LANDMARK_POSITIONS)
        return;
    memcpy(&head, batch.data, sizeof head);
    VECTOR_PUSH(&journal->landmarks, (struct landmark){position, (int64_t)be64toh(head.index)});
}

static void replay_batch(void *context, int64_t position, struct bytes batch)
{
    struct replay *replay = context;
    for (size_t at = 0; at < batch.size;) {
        struct entry_head head = {0};
        if (batch.size - at >= sizeof head)
            memcpy(&head, batch.data + at, sizeof head);
        int64_t index = (int64_t)be64toh(head.index);
        struct bytes data = {NULL, be32toh(head.size)};
        at += sizeof head;
        if (index <= 0 || data.size > batch.size - at)
            fault_damage(replay->journal->directory, "an entry of the log is malformed");
        if (replay->keeps_bytes)
            data.data = arena_copy(&replay->arena, batch.data + at, data.size);
        at += data.size;
        if (index < replay->first_index ||
            index - replay->first_index > (int64_t)replay->entries.count)
            replay->first_index = index;
        replay->entries.count = (size_t)(index - replay->first_index);
        VECTOR_PUSH(&replay->entries,
                    (struct disk_entry){(int64_t)be64toh(head.term), be32toh(head.type), data});
    }
    if (!replay->keeps_bytes)
        note_batch(replay->journal, position, batch);
}

static void end_replay(struct replay *replay, struct journal_bounds bounds, entry_visitor *visit,
                       void *context)
{
    int64_t first = max_i64(replay->first_index, bounds.first_index);
    int64_t end = replay->first_index + (int64_t)replay->entries.count;
    if (ring_end(replay->journal->ring) < bounds.end ||
        (first < end && (first > bounds.checkpoint + 1 || end <= bounds.checkpoint)))
        fault_damage(replay->journal->directory, "part of the log is missing");
    for (int64_t index = first; visit && index < end; index++)
        visit(context, index, &replay->entries.items[index - replay->first_index]);
    free(replay->entries.items);
    arena_close(&replay->arena);
}

struct journal *journal_open(const char *directory, uint32_t seal, struct journal_bounds bounds,
                             struct error *error)
{
    struct journal *journal = must_alloc(sizeof *journal);
    struct replay replay = {.journal = journal};
    bounds.start = max_i64(bounds.start, RING_FIRST_POSITION);
    journal->directory = must_copy_text(directory);
    journal->bounds = bounds;
    journal->ring = ring_open(directory, seal, bounds.start, replay_batch, &replay, error);
    if (!journal->ring) {
        journal_close(journal);
        return NULL;
    }
    end_replay(&replay, bounds, NULL, NULL);
    return journal;
}

void journal_close(struct journal *journal)
{
    if (!journal)
        return;
    ring_close(journal->ring);
    buffer_close(&journal->batch);
    free(journal->landmarks.items);
    free(journal->directory);
    free(journal);
}

void journal_load(struct journal *journal, struct journal_bounds bounds, entry_visitor *visit,
                  void *context)
{
    struct replay replay = {.journal = journal, .keeps_bytes = true};
    ring_read(journal->ring, max_i64(bounds.start, RING_FIRST_POSITION), replay_batch, &replay);
    end_replay(&replay, bounds, visit, context);
}

size_t journal_add(struct journal *journal, const struct disk_write *write)
{
    size_t before = journal->batch.size;
    ALLOT_ASSERT(write->n_entries);
    for (size_t i = 0; i < write->n_entries; i++) {
        const struct disk_entry *entry = &write->entries[i];
        struct entry_head head = {htobe64((uint64_t)write->index + i),
                                  htobe64((uint64_t)entry->term), htobe32((uint32_t)entry->type),
                                  htobe32((uint32_t)entry->data.size)};
        buffer_add(&journal->batch, &head, sizeof head);
        buffer_add(&journal->batch, entry->data.data, entry->data.size);
    }
    return journal->batch.size - before;
}

void journal_sync(struct journal *journal)
{
    note_batch(journal, ring_end(journal->ring), buffer_bytes(&journal->batch));
    ring_append(journal->ring, buffer_bytes(&journal->batch));
    journal->batch.size = 0;
    if (journal->batch.capacity > BATCH_BYTES_KEPT)
        buffer_close(&journal->batch);
}

static void trim(struct journal *journal, int64_t index)
{
    struct landmark *landmarks = journal->landmarks.items;
    size_t count = journal->landmarks.count, after = count;
    journal->bounds.first_index = max_i64(journal->bounds.first_index, index);
    while (after && landmarks[after - 1].index > index)
        after--;
    if (!after)
        return;
    journal->bounds.start = landmarks[after - 1].position;
    journal->landmarks.count = count - after;
    memmove(landmarks, landmarks + after, (count - after) * sizeof *landmarks);
}

struct journal_bounds journal_follow(struct journal *journal, const struct disk_write *write)
{
    ALLOT_ASSERT(!journal->batch.size);
    journal->bounds.end = ring_end(journal->ring);
    if (write->kind == WRITE_CHECKPOINT)
        trim(journal, write->index);
    if (write->kind == WRITE_INSTALL) {
        journal->bounds.start = journal->bounds.end;
        journal->bounds.first_index = 0;
        journal->landmarks.count = 0;
    }
    return journal->bounds;
}

void journal_release(struct journal *journal, int64_t start)
{
    ring_release(journal->ring, start);
}
