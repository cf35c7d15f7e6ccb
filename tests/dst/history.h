/* What the replicas have applied. The first to apply an index says what is there, and every other
 * must agree. */
#ifndef ALLOT_DST_HISTORY_H
#define ALLOT_DST_HISTORY_H

#include "tests/dst/host.h"

struct applied {
    bool is_known; /* Raft's own entries are never seen. */
    int64_t previous;
    uint32_t entry, records; /* Checksums; the second just after the entry, of only some. */
};

/* Zero is an empty history. */
struct history {
    VECTOR(struct applied) entries; /* By index. */
    VECTOR(int64_t) leaders;        /* By term. */
    int64_t last_index;
    int64_t advanced_ms; /* When that was first applied. */
};

void history_close(struct history *history);

void history_announced(const struct host *host, const struct replica_status *status);
void history_restored(const struct host *host);

/* `previous` is the index that it applied before, or 0 if it has been restored since. */
void history_applied(const struct host *host, int64_t previous, struct bytes entry);

/* Requires the same records of two replicas that have both applied, or copied, the last entry. */
void history_compare(const struct host *host, const struct host *other);

#endif
