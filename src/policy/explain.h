/* `allot why`: a job's situation in a few sentences, with the numbers that the policy used. */
#ifndef ALLOT_POLICY_EXPLAIN_H
#define ALLOT_POLICY_EXPLAIN_H

#include "policy/policy.h"

struct explanation {
    const char *cause; /* One word, from docs/policy.md. */
    const char *answer;
    int64_t promised_start_ms, estimated_start_ms; /* 0 for none. */
    const char *obstacle; /* Of a job in the queue that does not fit: the clause that says why. */
};

/* `job` is live, ended, or the record from submit_resolve. The text is put in the arena. */
struct explanation policy_explain(const struct state *state, const struct outlook *outlook,
                                  const struct job *job, struct arena *arena);

#endif
