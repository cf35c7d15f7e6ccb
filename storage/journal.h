/* The Raft log, as the entries that were written to a ring, each replacing those from its index on.
 * Private to this room, and for one thread at a time. Errors end the process. */
#ifndef ALLOT_STORAGE_JOURNAL_H
#define ALLOT_STORAGE_JOURNAL_H

#include "base/error.h"
#include "storage/disk.h"

struct journal;

/* What the tables know of the journal. All zero on a new disk. */
struct journal_bounds {
    int64_t start, first_index; /* The log is what follows that position, from that index on. */
    int64_t end;                /* The journal has reached at least this position. */
    int64_t checkpoint;         /* The log has no gap after this index. */
};

struct journal *journal_open(const char *directory, uint32_t seal, struct journal_bounds bounds,
                             struct error *error);
void journal_close(struct journal *journal);

/* `visit` may be NULL. */
void journal_load(struct journal *journal, struct journal_bounds bounds, entry_visitor *visit,
                  void *context);

/* The entries of a WRITE_ENTRIES are durable after the next journal_sync. Returns their bytes. */
size_t journal_add(struct journal *journal, const struct disk_write *write);
void journal_sync(struct journal *journal);

/* The bounds that a write to the tables must store with it. Call it for each, in order, with
 * everything synced. */
struct journal_bounds journal_follow(struct journal *journal, const struct disk_write *write);

/* Bounds with this start are durable, so what lies before may be written over. */
void journal_release(struct journal *journal, int64_t start);

#endif
