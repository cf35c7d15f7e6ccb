/* For `allot why`: what autoscaling is doing for a waiting job, or why it cannot. */
#ifndef ALLOT_POLICY_GROWTH_STORY_H
#define ALLOT_POLICY_GROWTH_STORY_H

#include "policy/inquiry.h"

struct growth_story {
    const char *cause;  /* NULL if there is nothing to say. */
    const char *clause; /* Completes "is waiting for 8 GPUs on 1 node: ". */
    bool is_all;        /* Nothing else that holds it up is worth telling. */
    int64_t start_ms;   /* If the next nodes take as long as the last; or 0. */
};

/* `job` is as for policy_inquire. The text is put in the arena. */
struct growth_story growth_explain(const struct state *state, const struct outlook *outlook,
                                   const struct job *job, const struct finding *finding,
                                   struct arena *arena);

#endif
