/* A state machine whose whole history can be compared: it hashes every entry into a running value,
 * and spreads entries over a few records. */
#ifndef ALLOT_TESTS_MACHINE_H
#define ALLOT_TESTS_MACHINE_H

#include "raft/types.h"

struct machine {
    struct records *records;
    struct {
        int64_t index, count;
        uint64_t hash;
    } head;                       /* Also a record. */
    struct replica_status status; /* As last announced. */
    int restores;
    void (*applied)(struct machine *machine); /* Optional. */
};

/* Their context is a struct machine. */
extern const struct replica_hooks machine_hooks;

/* Of all its records. */
uint32_t machine_checksum(const struct machine *machine);

#endif
