/* What a replica keeps: its vote, its log, and the records as of a checkpoint. store.h provides
 * this on files; a simulation provides it in memory. No call fails: a disk error ends the process.
 */
#ifndef ALLOT_STORAGE_DISK_H
#define ALLOT_STORAGE_DISK_H

#include "storage/changes.h"

struct disk_vote {
    int64_t term, candidate;
};

struct disk_entry {
    int64_t term, type;
    struct bytes data;
};

/* The last entry that the records reflect. All zero on a new disk. */
struct checkpoint {
    int64_t index, term;
    struct bytes membership; /* Opaque. */
};

enum disk_write_kind {
    WRITE_VOTE,        /* Sets `vote`. */
    WRITE_ENTRIES,     /* Replaces the log from `index` on with `entries`. */
    WRITE_CHECKPOINT,  /* Makes `changes`, sets `checkpoint`, and drops the log before `index`. */
    WRITE_CLEAR_SPARE, /* Empties the spare set of records. */
    WRITE_SPARE,       /* Makes `changes` to the spare set. */
    WRITE_INSTALL,     /* Swaps the two sets, sets `checkpoint`, and drops the whole log. */
};

struct disk_write {
    enum disk_write_kind kind;
    struct disk_vote vote;
    int64_t index;
    const struct disk_entry *entries;
    size_t n_entries;
    struct checkpoint checkpoint;
    struct changes *changes; /* The disk sorts them. */
    _Atomic bool is_durable; /* Set by the disk. */
    struct disk_write *next; /* For the disk's own use. */
};

/* Returns whether to go on. */
typedef bool record_visitor(void *context, struct bytes key, struct bytes value);
typedef void entry_visitor(void *context, int64_t index, const struct disk_entry *entry);

/* The records as they were when it was opened. What it hands out is valid until it is closed. While
 * it is open the disk cannot reuse the space that later writes free. */
struct disk_view {
    struct checkpoint checkpoint;
    bool (*get)(struct disk_view *view, struct bytes key, struct bytes *value);
    /* In key order, from `from` on. Scans that go from an empty `from` to the end, each beginning
     * no later than the key at which the last one stopped, miss no record even of a damaged disk.
     */
    void (*scan)(struct disk_view *view, struct bytes from, record_visitor *visit, void *context);
    void (*close)(struct disk_view *view);
    int64_t count; /* Of the records; 0 if the disk does not keep one. */
};

struct disk {
    /* Each write is atomic, and they become durable in the order submitted, except that entries may
     * overtake a checkpoint. Until then the write and all that it points to are borrowed. */
    void (*submit)(struct disk *disk, struct disk_write *write);
    /* Blocks until all of them are. */
    void (*wait)(struct disk *disk);
    /* Visits the log in order. */
    struct disk_vote (*load)(struct disk *disk, entry_visitor *visit, void *context);
    struct disk_view *(*open_view)(struct disk *disk);
};

#endif
