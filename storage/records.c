#include "storage/records.h"

#include <stdlib.h>
#include <string.h>

/* Three layers, each hiding the next: `fresh`, `frozen` and the disk. */
struct records {
    struct changes *fresh, *frozen;
    struct disk *disk;
    struct disk_view *view;
    int scans;
};

struct records *records_open(struct disk *disk)
{
    struct records *records = must_alloc(sizeof *records);
    records->disk = disk;
    records->fresh = changes_new();
    return records;
}

void records_close(struct records *records)
{
    if (!records)
        return;
    records_thaw(records);
    changes_free(records->fresh);
    free(records);
}

void records_release(struct records *records)
{
    ALLOT_ASSERT(!records->scans);
    if (records->view)
        records->view->close(records->view);
    records->view = NULL;
}

size_t records_changed_bytes(const struct records *records)
{
    return changes_bytes(records->fresh);
}

struct changes *records_freeze(struct records *records)
{
    ALLOT_ASSERT(!records->frozen && !records->scans);
    changes_sort(records->fresh);
    records->frozen = records->fresh;
    records->fresh = changes_new();
    return records->frozen;
}

void records_thaw(struct records *records)
{
    /* The view may be from before the checkpoint. */
    records_release(records);
    changes_free(records->frozen);
    records->frozen = NULL;
}

void records_forget(struct records *records)
{
    records_freeze(records);
    records_thaw(records);
}

static void change(struct records *records, struct bytes key, struct bytes value)
{
    ALLOT_ASSERT(key.size && key.size <= RECORD_KEY_BYTES_MAX && !records->scans);
    changes_set(records->fresh, key, value);
}

void records_put(struct records *records, struct bytes key, struct bytes value)
{
    ALLOT_ASSERT(value.size && value.size <= RECORD_VALUE_BYTES_MAX);
    change(records, key, value);
}

void records_remove(struct records *records, struct bytes key)
{
    change(records, key, (struct bytes){0});
}

static struct disk_view *view_of(struct records *records)
{
    if (!records->view && records->disk)
        records->view = records->disk->open_view(records->disk);
    return records->view;
}

static void copy_changes(struct changes *into, const struct changes *from)
{
    for (const struct change *change = changes_from(from, (struct bytes){0}); change;
         change = change->next)
        changes_set(into, change->key, change->value);
}

struct records *records_snapshot(const struct records *records)
{
    struct records *snapshot = records_open(records->disk);
    /* The view may or may not have the frozen changes yet; either way they hide it alike. */
    view_of(snapshot);
    if (records->frozen)
        copy_changes(snapshot->fresh, records->frozen);
    changes_sort(records->fresh);
    copy_changes(snapshot->fresh, records->fresh);
    return snapshot;
}

int64_t records_estimate(struct records *records)
{
    return (view_of(records) ? records->view->count : 0) + (int64_t)changes_count(records->fresh);
}

bool records_get(struct records *records, struct bytes key, struct bytes *value)
{
    if (!key.size || key.size > RECORD_KEY_BYTES_MAX)
        return false;
    const struct change *found = changes_find(records->fresh, key);
    if (!found && records->frozen)
        found = changes_find(records->frozen, key);
    if (found) {
        *value = found->value;
        return value->size > 0;
    }
    struct disk_view *view = view_of(records);
    return view && view->get(view, key, value);
}

struct scan {
    struct bytes prefix;
    const struct change *fresh, *frozen;
    record_visitor *visit;
    void *context;
    bool done;
};

static void offer(struct scan *scan, struct bytes key, struct bytes value)
{
    if (key.size < scan->prefix.size ||
        bytes_compare((struct bytes){key.data, scan->prefix.size}, scan->prefix) != 0)
        scan->done = true;
    else if (value.size)
        scan->done = !scan->visit(scan->context, key, value);
}

static const struct change *next_change(const struct scan *scan)
{
    if (!scan->fresh || !scan->frozen)
        return scan->fresh ? scan->fresh : scan->frozen;
    return bytes_compare(scan->fresh->key, scan->frozen->key) <= 0 ? scan->fresh : scan->frozen;
}

static void offer_change(struct scan *scan, const struct change *next)
{
    if (scan->frozen && bytes_compare(scan->frozen->key, next->key) == 0)
        scan->frozen = scan->frozen->next;
    if (scan->fresh == next)
        scan->fresh = next->next;
    offer(scan, next->key, next->value);
}

static bool merge_stored(void *context, struct bytes key, struct bytes value)
{
    struct scan *scan = context;
    for (int order = -1; order < 0 && !scan->done;) {
        const struct change *next = next_change(scan);
        order = next ? bytes_compare(next->key, key) : 1;
        if (order <= 0)
            offer_change(scan, next);
        else
            offer(scan, key, value);
    }
    return !scan->done;
}

void records_scan(struct records *records, struct bytes from, size_t prefix_size,
                  bool (*visit)(void *context, struct bytes key, struct bytes value), void *context)
{
    ALLOT_ASSERT(prefix_size <= from.size && from.size <= RECORD_KEY_BYTES_MAX + 1);
    changes_sort(records->fresh);
    struct scan scan = {
        .prefix = {from.data, prefix_size},
        .fresh = changes_from(records->fresh, from),
        .frozen = records->frozen ? changes_from(records->frozen, from) : NULL,
        .visit = visit,
        .context = context,
    };
    records->scans++;
    struct disk_view *view = view_of(records);
    if (view)
        view->scan(view, from, merge_stored, &scan);
    for (const struct change *next; !scan.done && (next = next_change(&scan));)
        offer_change(&scan, next);
    records->scans--;
}
