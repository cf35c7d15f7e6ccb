#include "storage/store.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "storage/inspection.h"
#include "storage/layout.h"
#include "storage/ownership.h"
#include "storage/writer.h"

enum {
    CHECKED_AT_ONCE_BYTES = 256 << 20,
    INSPECTION_DELAY_MS = 5000, /* Starting needs the processor and the disk first. */
};

struct store {
    struct disk disk;
    int lock; /* The directory. */
    struct tables tables;
    struct inspection inspection;
    struct journal *journal;
    struct writer *writer;
};

static struct store *store_of(struct disk *disk)
{
    return CONTAINER_OF(disk, struct store, disk);
}

static void submit(struct disk *disk, struct disk_write *write)
{
    writer_submit(store_of(disk)->writer, write);
}

static void wait_until_durable(struct disk *disk)
{
    writer_wait(store_of(disk)->writer);
}

static struct disk_vote load(struct disk *disk, entry_visitor *visit, void *context)
{
    return writer_load(store_of(disk)->writer, visit, context);
}

static struct disk_view *open_view(struct disk *disk)
{
    return layout_open_view(&store_of(disk)->tables);
}

static bool open_files(struct store *store, const struct store_options *options,
                       struct error *error)
{
    uint32_t seal;
    struct disk_vote vote;
    tables_suspect(options->directory, true);
    bool is_beside = options->inspection == INSPECT_BESIDE;
    if (!is_beside)
        store->tables.checked_at_once_bytes =
            options->inspection == INSPECT_FIRST ? SIZE_MAX : CHECKED_AT_ONCE_BYTES;
    bool ok = ownership_open_tables(options, &store->tables, &seal, error) &&
              inspection_begin(&store->inspection, &store->tables,
                               is_beside ? 0 : INSPECTION_DELAY_MS, error);
    if (ok)
        store->journal =
            journal_open(options->directory, seal, layout_load(&store->tables, &vote), error);
    tables_suspect(options->directory, false);
    return store->journal;
}

struct store *store_open(const struct store_options *options, struct error *error)
{
    struct store *store = must_alloc(sizeof *store);
    store->disk = (struct disk){submit, wait_until_durable, load, open_view};
    store->lock = ownership_lock(options->directory, error);
    if (store->lock >= 0 && open_files(store, options, error))
        store->writer = writer_open(&store->tables, store->journal, options, error);
    if (store->writer)
        return store;
    store_close(store);
    return NULL;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    inspection_end(&store->inspection);
    writer_close(store->writer);
    journal_close(store->journal);
    tables_close(&store->tables);
    if (store->lock >= 0)
        close(store->lock);
    free(store);
}

struct disk *store_disk(struct store *store)
{
    return &store->disk;
}

static int64_t size_of(const struct store *store, const char *name)
{
    struct stat file;
    return fstatat(store->lock, name, &file, 0) == 0 ? file.st_size : 0;
}

int64_t store_bytes(const struct store *store)
{
    return size_of(store, "data.mdb") + size_of(store, "log");
}

struct store_timing store_timing(struct store *store)
{
    return writer_timing(store->writer);
}
