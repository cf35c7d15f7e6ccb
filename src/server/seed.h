/* A disk taken out of its group, for a restore: reading all that it has, and starting another. */
#ifndef ALLOT_SERVER_SEED_H
#define ALLOT_SERVER_SEED_H

#include "base/error.h"
#include "raft/types.h"

struct seed_hooks {
    /* Each of the state machine's entries after the checkpoint, committed or not. */
    bool (*entry)(void *context, int64_t index, struct bytes entry, struct error *error);
    /* Of each member that the checkpoint or the log names; the same one may come again. */
    void (*address)(void *context, const char *address);
};

/* Of two replicas' logs, the one whose end has the higher term, or in one term the higher index,
 * has every committed entry of the other. */
struct log_end {
    int64_t term, index;
};

bool seed_replay(struct disk *disk, const struct seed_hooks *hooks, void *context,
                 struct log_end *end, struct error *error);

/* Makes the changes to a disk that has only records, and leaves it as the one voter of a group
 * whose log begins after `index`. Durable on return. */
void seed_write(struct disk *disk, struct replica_member self, int64_t index,
                struct changes *changes);

#endif
