/* The scheduling policy: state in, decisions out. docs/policy.md gives the rules. It changes
 * nothing and remembers nothing between passes, so plan again only once the last plan has been
 * applied. */
#ifndef ALLOT_POLICY_POLICY_H
#define ALLOT_POLICY_POLICY_H

#include "core/state.h"

/* What the leader knows that is not in the replicated state. */
struct outlook {
    int64_t now_ms; /* No earlier than the state's time. */
    /* Whether the node's executor is connected. NULL if they all are. */
    bool (*reachable)(const void *context, const struct node *node);
    const void *context;
};

struct decision {
    enum command_type type;
    union {
        struct place place;
        struct stop stop;
        struct promise promise;
        struct node_tend tend;
        struct expiry expiry;
        struct bookings_tend bookings;
    } body;
};

/* Zero is an empty plan. One can be used again and again. */
struct plan {
    VECTOR(struct decision) decisions; /* To be applied in order. */
    int64_t wake_ms; /* When time alone could next change a decision, or 0 for never. */
    struct arena arena;
};

void plan_close(struct plan *plan);

/* Replaces the plan with one for the pool. Plan again when the pool's revision changes, when a node
 * becomes reachable, and at `wake_ms`. */
void policy_plan(struct plan *plan, const struct state *state, const struct pool *pool,
                 const struct outlook *outlook);

#endif
