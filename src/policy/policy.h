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
        struct rent rent;
        struct rental_step rental;
        struct expiry expiry;
        struct bookings_tend bookings;
    } body;
};

/* How soon a decision lets a job start, soonest first. */
enum prospect {
    PROSPECT_NOW,
    PROSPECT_AFTER_UNALLOCATED, /* Once those, and whatever is stopping already, have gone. */
    PROSPECT_AFTER_ALLOCATED,
    PROSPECT_NOTICE, /* A job is stopped ahead of its promise. */
    PROSPECT_PROMISE,
    PROSPECT_GATE, /* Jobs are stopped so that a gate will let it through. */
    PROSPECT_NONE,
};

/* A decision for a job that has several options. */
struct bid {
    const struct job *job;
    int64_t option;
    enum prospect prospect;
    int64_t due_ms;  /* Of a promise. */
    size_t decision; /* Its place in the plan. */
};

/* Zero is an empty plan. One can be used again and again. */
struct plan {
    VECTOR(struct decision) decisions; /* To be applied in order. */
    int64_t wake_ms; /* When time alone could next change a decision, or 0 for never. */
    struct arena arena;
    VECTOR(struct bid) bids;
    VECTOR(int64_t) ceded; /* Given by policy/round.h: the jobs that other pools have. */
    bool is_cut_short;     /* There may be more to decide once it has been applied. */
    bool is_exhaustive;    /* Given by tests: it takes no shortcut, and so checks them. */
};

void plan_close(struct plan *plan);

/* Replaces the plan with one for the pool. Plan again when the pool's revision changes, when a node
 * becomes reachable, and at `wake_ms`. To plan for several pools at once, use policy/round.h. */
void policy_plan(struct plan *plan, const struct state *state, const struct pool *pool,
                 const struct outlook *outlook);

#endif
