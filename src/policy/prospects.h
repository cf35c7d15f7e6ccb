/* What the policy makes of each option of one waiting job. A job that was given none has one. */
#ifndef ALLOT_POLICY_PROSPECTS_H
#define ALLOT_POLICY_PROSPECTS_H

#include "core/options.h"
#include "policy/inquiry.h"

struct prospects {
    struct {
        const struct job *job; /* Under that option. */
        struct finding finding;
        struct plan plan;
    } items[OPTIONS_MAX];
    size_t count;
    size_t best; /* The one that is expected to start first. */
    struct arena arena;
};

/* `job` is as for policy_inquire. */
void prospects_inquire(struct prospects *prospects, const struct state *state,
                       const struct outlook *outlook, const struct job *job);
void prospects_close(struct prospects *prospects);

#endif
