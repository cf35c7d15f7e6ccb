/* The part of `allot why` for a job that names a booking. */
#ifndef ALLOT_POLICY_BOOKED_WHY_H
#define ALLOT_POLICY_BOOKED_WHY_H

#include "policy/explain.h"

/* Completes "is waiting for 8 GPUs on 1 node: ", less its full stop, and sets the cause and the
 * times. For a job that has an attempt, it completes "is running on n1", and `explanation` is not
 * used. */
void booked_job_explain(struct buffer *text, const struct state *state, const struct job *job,
                        int64_t now_ms, struct explanation *explanation);

#endif
