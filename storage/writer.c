#include "storage/writer.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/thread.h"
#include "storage/layout.h"

enum {
    TIMINGS_KEPT = 32,
    BATCH_BYTES = 16 << 20, /* A sync takes no more entries once it has this much. */
    /* Entries stop once they are this far ahead of a checkpoint, whose successor they feed. */
    LEAD_BYTES_MAX = 16 << 20,
};

struct writer {
    const struct tables *tables;
    void (*progressed)(void *context);
    void *context;
    struct thread appender, checkpointer;
    size_t lead_bytes;
    _Atomic int64_t durable_start; /* Of the journal, as the tables have it. */

    pthread_mutex_t journal_mutex;
    struct journal *journal;

    pthread_mutex_t mutex; /* For all that follows. */
    pthread_cond_t queued, handed, written;
    struct disk_write *queue, **queue_end;
    int64_t unfinished;
    bool closing;
    struct disk_write *checkpoint; /* Handed to the checkpointer. */
    struct journal_bounds checkpoint_bounds;
    int64_t began_us, checkpoint_began_us; /* Of what each thread is doing, or 0. */
    int64_t syncs, took_us[TIMINGS_KEPT];
};

static int64_t now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* The writes from `write` up to `until` are durable, and their owner may free them. */
static void finish(struct writer *writer, struct disk_write *write, const struct disk_write *until)
{
    pthread_mutex_lock(&writer->mutex);
    if (write == writer->checkpoint) {
        writer->checkpoint = NULL;
        writer->checkpoint_began_us = 0;
    } else {
        int64_t ended_us = now_us();
        writer->took_us[writer->syncs++ % TIMINGS_KEPT] = ended_us - writer->began_us;
        writer->began_us = ended_us;
    }
    for (struct disk_write *next; write != until; write = next, writer->unfinished--) {
        next = write->next;
        write->is_durable = true;
    }
    pthread_mutex_unlock(&writer->mutex);
    pthread_cond_broadcast(&writer->written);
    if (writer->progressed)
        writer->progressed(writer->context);
}

static void commit(struct writer *writer, struct disk_write *first, const struct disk_write *until,
                   struct journal_bounds bounds)
{
    struct transaction transaction = transaction_write(writer->tables);
    for (const struct disk_write *write = first; write != until; write = write->next)
        layout_write(&transaction, write);
    layout_put_bounds(&transaction, bounds);
    transaction_commit(&transaction);
    writer->durable_start = bounds.start;
    finish(writer, first, until);
}

static void *run_checkpointer(void *context)
{
    struct writer *writer = context;
    for (;;) {
        pthread_mutex_lock(&writer->mutex);
        while (!writer->checkpoint && !writer->closing)
            pthread_cond_wait(&writer->handed, &writer->mutex);
        struct disk_write *write = writer->checkpoint;
        struct journal_bounds bounds = writer->checkpoint_bounds;
        pthread_mutex_unlock(&writer->mutex);
        if (!write)
            return NULL;
        commit(writer, write, write->next, bounds);
    }
}

static void await_checkpointer(struct writer *writer)
{
    pthread_mutex_lock(&writer->mutex);
    while (writer->checkpoint)
        pthread_cond_wait(&writer->written, &writer->mutex);
    pthread_mutex_unlock(&writer->mutex);
    writer->lead_bytes = 0;
}

/* Each of these does the first write and perhaps more, and returns the next. */

static struct disk_write *write_entries(struct writer *writer, struct disk_write *first)
{
    if (writer->lead_bytes >= LEAD_BYTES_MAX)
        await_checkpointer(writer);
    struct disk_write *next = first;
    size_t bytes = 0;
    pthread_mutex_lock(&writer->journal_mutex);
    journal_release(writer->journal, writer->durable_start);
    for (; next && next->kind == WRITE_ENTRIES && bytes < BATCH_BYTES; next = next->next)
        bytes += journal_add(writer->journal, next);
    journal_sync(writer->journal);
    pthread_mutex_unlock(&writer->journal_mutex);
    writer->lead_bytes += bytes;
    finish(writer, first, next);
    return next;
}

static struct disk_write *write_tables(struct writer *writer, struct disk_write *first)
{
    await_checkpointer(writer);
    struct disk_write *next = first;
    struct journal_bounds bounds;
    pthread_mutex_lock(&writer->journal_mutex);
    do {
        bounds = journal_follow(writer->journal, next);
        next = next->next;
    } while (next && next->kind != WRITE_ENTRIES && first->kind != WRITE_CHECKPOINT);
    pthread_mutex_unlock(&writer->journal_mutex);
    if (first->kind != WRITE_CHECKPOINT) {
        commit(writer, first, next, bounds);
        return next;
    }
    pthread_mutex_lock(&writer->mutex);
    first->next = NULL;
    writer->checkpoint = first;
    writer->checkpoint_bounds = bounds;
    writer->checkpoint_began_us = now_us();
    pthread_mutex_unlock(&writer->mutex);
    pthread_cond_signal(&writer->handed);
    return next;
}

static void *run_appender(void *context)
{
    struct writer *writer = context;
    for (;;) {
        pthread_mutex_lock(&writer->mutex);
        writer->began_us = 0;
        while (!writer->queue && !writer->closing)
            pthread_cond_wait(&writer->queued, &writer->mutex);
        struct disk_write *write = writer->queue;
        writer->began_us = now_us();
        writer->queue = NULL;
        writer->queue_end = &writer->queue;
        pthread_mutex_unlock(&writer->mutex);
        if (!write)
            return NULL;
        while (write)
            write = (write->kind == WRITE_ENTRIES ? write_entries : write_tables)(writer, write);
    }
}

struct writer *writer_open(const struct tables *tables, struct journal *journal,
                           const struct store_options *options, struct error *error)
{
    struct writer *writer = must_alloc(sizeof *writer);
    writer->tables = tables;
    writer->journal = journal;
    writer->progressed = options->progressed;
    writer->context = options->context;
    writer->queue_end = &writer->queue;
    pthread_mutex_init(&writer->mutex, NULL);
    pthread_mutex_init(&writer->journal_mutex, NULL);
    pthread_cond_init(&writer->queued, NULL);
    pthread_cond_init(&writer->handed, NULL);
    pthread_cond_init(&writer->written, NULL);
    if (thread_start(&writer->appender, "allot-writer", run_appender, writer, error) &&
        thread_start(&writer->checkpointer, "allot-records", run_checkpointer, writer, error))
        return writer;
    writer_close(writer);
    return NULL;
}

void writer_close(struct writer *writer)
{
    if (!writer)
        return;
    writer_wait(writer);
    pthread_mutex_lock(&writer->mutex);
    writer->closing = true;
    pthread_mutex_unlock(&writer->mutex);
    pthread_cond_signal(&writer->queued);
    pthread_cond_signal(&writer->handed);
    thread_join(&writer->appender);
    thread_join(&writer->checkpointer);
    pthread_cond_destroy(&writer->written);
    pthread_cond_destroy(&writer->handed);
    pthread_cond_destroy(&writer->queued);
    pthread_mutex_destroy(&writer->journal_mutex);
    pthread_mutex_destroy(&writer->mutex);
    free(writer);
}

void writer_submit(struct writer *writer, struct disk_write *write)
{
    write->next = NULL;
    write->is_durable = false;
    if (write->changes)
        changes_sort(write->changes);
    pthread_mutex_lock(&writer->mutex);
    *writer->queue_end = write;
    writer->queue_end = &write->next;
    writer->unfinished++;
    pthread_mutex_unlock(&writer->mutex);
    pthread_cond_signal(&writer->queued);
}

void writer_wait(struct writer *writer)
{
    pthread_mutex_lock(&writer->mutex);
    while (writer->unfinished)
        pthread_cond_wait(&writer->written, &writer->mutex);
    pthread_mutex_unlock(&writer->mutex);
}

struct disk_vote writer_load(struct writer *writer, entry_visitor *visit, void *context)
{
    struct disk_vote vote;
    pthread_mutex_lock(&writer->journal_mutex);
    journal_load(writer->journal, layout_load(writer->tables, &vote), visit, context);
    pthread_mutex_unlock(&writer->journal_mutex);
    return vote;
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

struct store_timing writer_timing(struct writer *writer)
{
    int64_t took_us[TIMINGS_KEPT];
    pthread_mutex_lock(&writer->mutex);
    size_t count = (size_t)min_i64(writer->syncs, TIMINGS_KEPT);
    int64_t began_us = earlier_ms(writer->began_us, writer->checkpoint_began_us);
    memcpy(took_us, writer->took_us, sizeof took_us);
    pthread_mutex_unlock(&writer->mutex);
    qsort(took_us, count, sizeof *took_us, compare_times);
    return (struct store_timing){took_us[count / 2], took_us[count ? count - 1 : 0],
                                 began_us ? (now_us() - began_us) / 1000 : 0};
}
