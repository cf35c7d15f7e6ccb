#include "tests/support/memory_disk.h"

#include <stdlib.h>

static struct memory_disk *memory_of(struct disk *disk)
{
    return CONTAINER_OF(disk, struct memory_disk, disk);
}

static struct bytes copy_of(struct bytes bytes)
{
    return (struct bytes){must_copy(bytes.data, bytes.size), bytes.size};
}

static void add_changes(struct changes *set, struct changes *changes)
{
    changes_sort(changes);
    for (const struct change *at = changes_from(changes, (struct bytes){0}); at; at = at->next)
        changes_set(set, at->key, at->value);
}

/* A set of records, which the disk shares with its open views. */
struct record_set {
    struct changes *records;
    size_t holders;
};

static struct record_set *set_new(void)
{
    return must_copy(&(struct record_set){changes_new(), 1}, sizeof(struct record_set));
}

static void set_release(struct record_set *set)
{
    if (--set->holders)
        return;
    changes_free(set->records);
    free(set);
}

static void set_change(struct record_set **set, struct changes *changes)
{
    if ((*set)->holders > 1) {
        struct record_set *own = set_new();
        add_changes(own->records, (*set)->records);
        set_release(*set);
        *set = own;
    }
    add_changes((*set)->records, changes);
}

static void keep_entries(struct memory_disk *disk, int64_t from, int64_t until)
{
    size_t kept = 0;
    for (size_t i = 0; i < disk->log.count; i++) {
        int64_t index = disk->first_index + (int64_t)i;
        if (index >= from && index < until)
            disk->log.items[kept++] = disk->log.items[i];
        else
            free((void *)disk->log.items[i].data.data);
    }
    disk->log.count = kept;
    disk->first_index = max_i64(disk->first_index, from);
}

static void set_checkpoint(struct memory_disk *disk, struct checkpoint checkpoint)
{
    ALLOT_ASSERT(checkpoint.index >= disk->checkpoint.index);
    free((void *)disk->checkpoint.membership.data);
    disk->checkpoint = checkpoint;
    disk->checkpoint.membership = copy_of(checkpoint.membership);
}

static void write_entries(struct memory_disk *disk, const struct disk_write *write)
{
    keep_entries(disk, 0, write->index);
    if (!disk->log.count)
        disk->first_index = write->index;
    ALLOT_ASSERT(write->index == disk->first_index + (int64_t)disk->log.count &&
                 write->index > disk->checkpoint.index &&
                 disk->first_index <= disk->checkpoint.index + 1);
    for (size_t i = 0; i < write->n_entries; i++) {
        struct disk_entry entry = write->entries[i];
        ALLOT_ASSERT(entry.term <= disk->vote.term);
        entry.data = copy_of(entry.data);
        VECTOR_PUSH(&disk->log, entry);
    }
}

static void perform(struct memory_disk *disk, const struct disk_write *write)
{
    struct record_set *spare = disk->spare;
    switch (write->kind) {
    case WRITE_VOTE:
        ALLOT_ASSERT(write->vote.term > disk->vote.term ||
                     (write->vote.term == disk->vote.term &&
                      (!disk->vote.candidate || disk->vote.candidate == write->vote.candidate)));
        disk->vote = write->vote;
        break;
    case WRITE_ENTRIES:
        write_entries(disk, write);
        break;
    case WRITE_CHECKPOINT:
        set_change(&disk->live, write->changes);
        set_checkpoint(disk, write->checkpoint);
        keep_entries(disk, write->index, INT64_MAX);
        break;
    case WRITE_CLEAR_SPARE:
        set_release(spare);
        disk->spare = set_new();
        break;
    case WRITE_SPARE:
        set_change(&disk->spare, write->changes);
        break;
    case WRITE_INSTALL:
        disk->spare = disk->live;
        disk->live = spare;
        set_checkpoint(disk, write->checkpoint);
        keep_entries(disk, 0, 0);
        break;
    }
}

/* Entries overtake a checkpoint whenever they can, unless everything is synced. */
void memory_disk_sync(struct memory_disk *disk, size_t count)
{
    struct disk_write **queue = disk->queue.items;
    for (size_t i = 0; count < disk->queue.count && i + 1 < disk->queue.count; i++) {
        struct disk_write *write = queue[i];
        if (write->kind == WRITE_CHECKPOINT && queue[i + 1]->kind == WRITE_ENTRIES) {
            queue[i] = queue[i + 1];
            queue[i + 1] = write;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < disk->queue.count; i++) {
        if (i >= count) {
            queue[kept++] = queue[i];
            continue;
        }
        if (!disk->is_cut_off)
            perform(disk, queue[i]);
        queue[i]->is_durable = true;
    }
    disk->queue.count = kept;
}

static void submit(struct disk *disk, struct disk_write *write)
{
    VECTOR_PUSH(&memory_of(disk)->queue, write);
}

static void sync_all(struct disk *disk)
{
    memory_disk_sync(memory_of(disk), SIZE_MAX);
}

static struct disk_vote load(struct disk *face, entry_visitor *visit, void *context)
{
    struct memory_disk *disk = memory_of(face);
    for (size_t i = 0; i < disk->log.count; i++)
        visit(context, disk->first_index + (int64_t)i, &disk->log.items[i]);
    return disk->vote;
}

struct view {
    struct disk_view face;
    struct record_set *set;
};

static bool view_get(struct disk_view *face, struct bytes key, struct bytes *value)
{
    const struct change *found =
        changes_find(CONTAINER_OF(face, struct view, face)->set->records, key);
    *value = found ? found->value : (struct bytes){0};
    return value->size > 0;
}

static void view_scan(struct disk_view *face, struct bytes from, record_visitor *visit,
                      void *context)
{
    struct changes *records = CONTAINER_OF(face, struct view, face)->set->records;
    changes_sort(records);
    const struct change *at = changes_from(records, from);
    while (at && (!at->value.size || visit(context, at->key, at->value)))
        at = at->next;
}

static void view_close(struct disk_view *face)
{
    struct view *view = CONTAINER_OF(face, struct view, face);
    set_release(view->set);
    free((void *)face->checkpoint.membership.data);
    free(view);
}

static struct disk_view *open_view(struct disk *face)
{
    struct memory_disk *disk = memory_of(face);
    struct view *view = must_alloc(sizeof *view);
    view->face = (struct disk_view){disk->checkpoint, view_get, view_scan, view_close, .count = 0};
    view->face.checkpoint.membership = copy_of(disk->checkpoint.membership);
    view->set = disk->live;
    view->set->holders++;
    return &view->face;
}

void memory_disk_init(struct memory_disk *disk)
{
    *disk = (struct memory_disk){
        .disk = {submit, sync_all, load, open_view}, .live = set_new(), .spare = set_new()};
}

void memory_disk_reopen(struct memory_disk *disk)
{
    ALLOT_ASSERT(!disk->queue.count);
    disk->is_cut_off = false;
}

void memory_disk_close(struct memory_disk *disk)
{
    keep_entries(disk, 0, 0);
    free(disk->log.items);
    free(disk->queue.items);
    free((void *)disk->checkpoint.membership.data);
    set_release(disk->live);
    set_release(disk->spare);
}
