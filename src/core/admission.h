/* Whether a job may have some nodes, apart from their size. Each rule is a row in admission.c,
 * which holds the leader's placements and promises to it; policy/filters.h is how the leader obeys.
 */
#ifndef ALLOT_CORE_ADMISSION_H
#define ALLOT_CORE_ADMISSION_H

#include "core/state.h"

/* A job, and the nodes that it would have from `room_by_ms`: a promise's due time, or when a
 * placement's victims will have gone. The nodes exist, and are in the job's pool. */
struct admission {
    const struct job *job;
    const int64_t *nodes;
    size_t n_nodes;
    int64_t room_by_ms;
    bool is_promise; /* Which takes its nodes whole. */
};

typedef bool admission_rule(const struct state *state, const struct admission *admission,
                            struct error *error);

admission_rule admission_check;

#endif
