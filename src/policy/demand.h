/* What a pool that scales would need for its waiting jobs. They are offered, in the policy's own
 * order and under its gates and filters, the room that is free, the nodes that are on their way,
 * and then new ones. It spoils the pass, so it comes last. */
#ifndef ALLOT_POLICY_DEMAND_H
#define ALLOT_POLICY_DEMAND_H

#include "core/scaling.h"
#include "policy/pass.h"

enum {
    DEMAND_ORDERS_MAX = 32, /* In one pass. */
    DEMAND_BATCH_MAX = 64,  /* Nodes in an order that is not for one gang. */
};

enum relief {
    RELIEF_NONE,    /* New nodes would not serve the job, or it needs none. */
    RELIEF_COMING,  /* It has room on nodes that are ordered, or about to be. */
    RELIEF_BACKOFF, /* The provider has just refused an order so large. */
    RELIEF_FULL,    /* The pool would pass its maximum. */
    RELIEF_UNPAID,  /* It is unallocated, and the pool grows only for allocated work. */
};

struct demand {
    struct pass *pass;
    struct headcount count;
    int64_t gangs[DEMAND_ORDERS_MAX]; /* The nodes that each lacks. */
    size_t n_gangs;
    int64_t batch;    /* Nodes for jobs that need only one. */
    int64_t headroom; /* Under the maximum, after those. */
    int64_t unclaimed_coming;
    bool *claimed;     /* By a node's index: a waiting job counts on it. */
    bool is_cut_short; /* The pass did not get through the queue. */

    /* Of the job that was asked about. */
    enum relief relief;
    int64_t lacking;    /* Nodes that it would need ordered. */
    int64_t awaited;    /* Nodes that it counts on, those included. */
    int64_t ordered_ms; /* When the last of them was. */
};

/* `asked` may be NULL, or a job that is not in the queue. */
struct demand *demand_survey(struct pass *pass, const struct job *asked);

/* Adds up to that many nodes to the batch, as the maximum and the provider allow. */
void demand_add_nodes(struct demand *demand, int64_t nodes);

/* Whether the node is in service, and has no work that would keep it once the pass is applied. */
bool room_is_spare(const struct pass *pass, const struct room *room);

#endif
