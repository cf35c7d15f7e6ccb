/* Records on LMDB with no Raft and no loop, for testing what is kept in them. For records that need
 * no disk at all, use records_open(NULL). */
#ifndef ALLOT_STORAGE_SOLO_H
#define ALLOT_STORAGE_SOLO_H

#include "base/error.h"
#include "storage/records.h"

struct solo {
    struct store *store;
    struct records *records; /* As of the directory's last checkpoint, when just opened. */
};

bool solo_open(struct solo *solo, const char *directory, struct error *error);

/* Changes since the last checkpoint are lost, as in a crash. The directory stays. */
void solo_close(struct solo *solo);

/* Returns once every change is durable. Ends all borrowing from the records. */
void solo_checkpoint(struct solo *solo);

#endif
