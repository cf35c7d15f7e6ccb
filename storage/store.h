/* A data directory: the log in a file of its own, all else in one LMDB environment, and the threads
 * that write to them. docs/replication.md gives the format. */
#ifndef ALLOT_STORAGE_STORE_H
#define ALLOT_STORAGE_STORE_H

#include "base/error.h"
#include "storage/disk.h"

enum { STORE_FORMAT = 1 };

struct store;

/* When the records are checked. */
enum store_inspection {
    INSPECT_BY_SIZE, /* Before it opens, unless the file is large; then a little later. */
    INSPECT_FIRST,   /* Before it opens, however long that takes. */
    INSPECT_BESIDE,  /* As a large file's are, but with no delay. */
};

struct store_options {
    const char *directory; /* Made if it is missing. */
    const char *cluster;
    int64_t member;
    /* Optional. Runs on a writer's thread when more writes have become durable. */
    void (*progressed)(void *context);
    void *context;
    enum store_inspection inspection;
};

/* Refuses a directory that is in use, belongs to another cluster or member, or has a newer format.
 * Reads everything once, the records when `inspection` says, and ends the process if any of it is
 * damaged. From then on a SIGBUS, which is how a failed read of a mapped file
 * arrives, also ends it with a message. */
struct store *store_open(const struct store_options *options, struct error *error);

/* Finishes the queued writes. Close every view first. */
void store_close(struct store *store);

struct disk *store_disk(struct store *store);

/* The size of its files. */
int64_t store_bytes(const struct store *store);

/* How long the disk takes. Each is 0 if there is nothing to measure. */
struct store_timing {
    int64_t typical_us,
        slowest_us;  /* The median and the longest of the last 32 syncs of the log or votes. */
    int64_t busy_ms; /* How long the present write has been running. */
};

struct store_timing store_timing(struct store *store);

#endif
