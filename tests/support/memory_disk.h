/* storage/disk.h in memory. A write becomes durable only when the test says so, or on `wait`. */
#ifndef ALLOT_TESTS_MEMORY_DISK_H
#define ALLOT_TESTS_MEMORY_DISK_H

#include "base/buffer.h"
#include "storage/disk.h"

struct memory_disk {
    struct disk disk;
    VECTOR(struct disk_write *) queue;
    bool is_cut_off; /* Writes are counted but lost, so that a crashed replica can be closed. */

    struct disk_vote vote;
    struct checkpoint checkpoint;
    int64_t first_index;
    VECTOR(struct disk_entry) log;
    struct record_set *live, *spare;
};

void memory_disk_init(struct memory_disk *disk);
void memory_disk_close(struct memory_disk *disk);

/* Makes up to `count` of the queued writes durable. */
void memory_disk_sync(struct memory_disk *disk, size_t count);

/* For the next replica to use it. */
void memory_disk_reopen(struct memory_disk *disk);

#endif
