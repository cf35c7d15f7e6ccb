/* What the policy makes of one waiting job. This runs a real pass, and then offers the job a place
 * with the very functions that the pass uses, so it cannot disagree with them. It changes nothing.
 */
#ifndef ALLOT_POLICY_INQUIRY_H
#define ALLOT_POLICY_INQUIRY_H

#include "policy/forecast.h"
#include "policy/gates.h"
#include "policy/promises.h"

enum cause {
    CAUSE_FITS,       /* It is being placed. */
    CAUSE_GATE,       /* A gate holds it back. */
    CAUSE_NO_SHARE,   /* Its budget has a weight of 0. */
    CAUSE_NODES,      /* Too few nodes that could hold it are in service. */
    CAUSE_PROMISED,   /* It waits for its promise to fall due. */
    CAUSE_KEPT,       /* The room is kept for the debug lane, or as headroom. */
    CAUSE_FILTERED,   /* A rule of policy/filters.h keeps it out of the room that it could have. */
    CAUSE_PROTECTION, /* The GPUs that it needs are protected. */
    CAUSE_STANDING,   /* They are not, but it does not outrank their holders. */
    CAUSE_RESOURCES,  /* The GPUs are there, and the CPUs or memory beside them are not. */
    CAUSE_SHARED,     /* A node has that much idle, but not on one GPU, or not on whole ones. */
    CAUSE_NO_IDLE,    /* It is unallocated, and too few GPUs are idle. */
};

/* A change with which the policy would place the job now. */
enum remedy {
    REMEDY_NONE,
    REMEDY_SHORTER,
    REMEDY_ALLOCATED,
    REMEDY_PRIORITY,
    REMEDY_SMALLER,
    REMEDY_ANYWHERE
};

struct finding {
    enum cause cause;
    const struct place *place; /* With CAUSE_FITS. */
    const struct gate *gate;   /* With CAUSE_GATE, */
    const char *gate_reason;   /* and what it says. */
    int64_t promised_ms;
    struct forecast forecast;
    enum promise_verdict promise;

    int64_t usable_nodes; /* In service, large enough and not barred to it. */
    int64_t idle, protected, exposed, unallocated; /* Rates, in the pool. */
    int64_t idle_in_gaps, widest_gap;              /* On shared GPUs. */

    /* With CAUSE_FILTERED, a rule that keeps it out of a room. With CAUSE_NODES, one that always
     * will, if the nodes would otherwise be enough. */
    const struct filter *filter;
    const struct room *filtered;

    /* The holder of exposed GPUs that it comes closest to outranking, and its own side against
     * that. */
    const struct account *holder, *holder_side;
    int64_t holder_standing, holder_side_standing; /* The second counts its own protection. */

    int64_t ahead;     /* Waiting jobs that are served before it. */
    int64_t own_ahead; /* Those of them that are its owner's, in its budget. */
    const struct account *leader,
        *leader_side; /* The first sibling that is ahead, and its own side. */
    int64_t leader_standing, leader_side_standing;

    enum remedy remedy;
    struct terms remedy_terms;
};

/* A copy that the policy can take for a queued job, even if its user has had none in that budget.
 */
struct job *inquiry_stand_in(struct pass *pass, const struct job *job);

/* `job` is in the queue, or is the record from submit_resolve. The finding points into the plan. */
struct finding policy_inquire(struct plan *plan, const struct state *state,
                              const struct outlook *outlook, const struct job *job);

#endif
