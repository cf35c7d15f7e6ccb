#include "storage/store.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "storage/layout.h"
#include "storage/ownership.h"

enum { TIMINGS_KEPT = 32 };

struct store {
    struct disk disk;
    int lock;
    struct tables tables;
    void (*progressed)(void *context);
    void *context;
    pthread_t writer;
    bool has_writer;

    pthread_mutex_t mutex; /* For all that follows. `durable` may be read without it. */
    pthread_cond_t queued, written;
    struct disk_write *queue, **queue_end;
    int64_t submitted;
    _Atomic int64_t durable;
    bool closing;
    int64_t began_us; /* Of the present transaction, or 0. */
    int64_t transactions, took_us[TIMINGS_KEPT];
};

static struct store *store_of(struct disk *disk)
{
    return CONTAINER_OF(disk, struct store, disk);
}

static int64_t now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* NULL when the store is closing and nothing is left. */
static struct disk_write *take_queue(struct store *store)
{
    pthread_mutex_lock(&store->mutex);
    while (!store->queue && !store->closing)
        pthread_cond_wait(&store->queued, &store->mutex);
    struct disk_write *writes = store->queue;
    store->began_us = now_us();
    store->queue = NULL;
    store->queue_end = &store->queue;
    pthread_mutex_unlock(&store->mutex);
    return writes;
}

static void *run_writer(void *context)
{
    struct store *store = context;
    for (struct disk_write *write; (write = take_queue(store));) {
        int64_t count = 0;
        struct transaction transaction = transaction_write(&store->tables);
        for (; write; write = write->next, count++)
            layout_write(&transaction, write);
        transaction_commit(&transaction);

        pthread_mutex_lock(&store->mutex);
        store->durable += count;
        store->took_us[store->transactions++ % TIMINGS_KEPT] = now_us() - store->began_us;
        store->began_us = 0;
        pthread_mutex_unlock(&store->mutex);
        pthread_cond_signal(&store->written);
        if (store->progressed)
            store->progressed(store->context);
    }
    return NULL;
}

/* Signals are the loop's business, apart from those that a fault raises. */
static bool start_writer(struct store *store, struct error *error)
{
    sigset_t blocked, saved;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &blocked, &saved);
    int status = pthread_create(&store->writer, NULL, run_writer, store);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    if (status != 0)
        return FAIL(error, ERROR_SYSTEM, "cannot start a thread: %s", strerror(status));
    pthread_setname_np(store->writer, "allot-writer");
    store->has_writer = true;
    return true;
}

static void submit(struct disk *disk, struct disk_write *write)
{
    struct store *store = store_of(disk);
    write->next = NULL;
    if (write->changes)
        changes_sort(write->changes);
    pthread_mutex_lock(&store->mutex);
    *store->queue_end = write;
    store->queue_end = &write->next;
    store->submitted++;
    pthread_mutex_unlock(&store->mutex);
    pthread_cond_signal(&store->queued);
}

static int64_t count_durable(struct disk *disk)
{
    return store_of(disk)->durable;
}

static void wait_until_durable(struct disk *disk)
{
    struct store *store = store_of(disk);
    pthread_mutex_lock(&store->mutex);
    while (store->durable < store->submitted)
        pthread_cond_wait(&store->written, &store->mutex);
    pthread_mutex_unlock(&store->mutex);
}

static struct disk_vote load(struct disk *disk, entry_visitor *visit, void *context)
{
    return layout_load(&store_of(disk)->tables, visit, context);
}

static struct disk_view *open_view(struct disk *disk)
{
    return layout_open_view(&store_of(disk)->tables);
}

static bool open_tables(struct store *store, const struct store_options *options,
                        struct error *error)
{
    tables_suspect(options->directory, true);
    bool ok = ownership_open_tables(options, &store->tables, error);
    if (ok)
        layout_verify(&store->tables);
    tables_suspect(options->directory, false);
    return ok;
}

struct store *store_open(const struct store_options *options, struct error *error)
{
    struct store *store = must_alloc(sizeof *store);
    store->disk = (struct disk){submit, count_durable, wait_until_durable, load, open_view};
    store->progressed = options->progressed;
    store->context = options->context;
    store->queue_end = &store->queue;
    pthread_mutex_init(&store->mutex, NULL);
    pthread_cond_init(&store->queued, NULL);
    pthread_cond_init(&store->written, NULL);
    store->lock = ownership_lock(options->directory, error);
    if (store->lock < 0 || !open_tables(store, options, error) || !start_writer(store, error)) {
        store_close(store);
        return NULL;
    }
    return store;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    if (store->has_writer) {
        pthread_mutex_lock(&store->mutex);
        store->closing = true;
        pthread_mutex_unlock(&store->mutex);
        pthread_cond_signal(&store->queued);
        pthread_join(store->writer, NULL);
    }
    tables_close(&store->tables);
    if (store->lock >= 0)
        close(store->lock);
    pthread_cond_destroy(&store->written);
    pthread_cond_destroy(&store->queued);
    pthread_mutex_destroy(&store->mutex);
    free(store);
}

struct disk *store_disk(struct store *store)
{
    return &store->disk;
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

struct store_timing store_timing(struct store *store)
{
    int64_t took_us[TIMINGS_KEPT];
    pthread_mutex_lock(&store->mutex);
    size_t count = (size_t)min_i64(store->transactions, TIMINGS_KEPT);
    int64_t busy_ms = store->began_us ? (now_us() - store->began_us) / 1000 : 0;
    memcpy(took_us, store->took_us, sizeof took_us);
    pthread_mutex_unlock(&store->mutex);
    qsort(took_us, count, sizeof *took_us, compare_times);
    return (struct store_timing){took_us[count / 2], took_us[count ? count - 1 : 0], busy_ms};
}
