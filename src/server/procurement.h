/* The leader's dealings with providers. A command is run only once the decision behind it has been
 * committed, and only by the leader that proposed it. A later leader never repeats an order: its
 * nodes join, or are given up on at their deadline. */
#ifndef ALLOT_SERVER_PROCUREMENT_H
#define ALLOT_SERVER_PROCUREMENT_H

#include "core/apply.h"
#include "server/proposer.h"

/* One run of a provider's command. */
struct provider_task {
    bool grows;
    const struct pool *pool;
    int64_t order;
    const int64_t *nodes;
    size_t n_nodes;
    int64_t patience_ms; /* After this the cluster no longer waits for it, so it must be over. */
};

/* Refuses a provider that this replica could not run. */
bool procurement_check(struct leader *leader, const struct pool_scale *scale, struct error *error);

/* A decision of the policy's has been accepted. */
void procurement_follow_up(struct leader *leader, const struct waiter *waiter,
                           const struct receipt *receipt);

/* Puts a task's result on record. The step's `failure` is "" if there was none. */
void procurement_report(struct leader *leader, bool grows, struct rental_step step);

#endif
