/* Accepting a job: what it asks for is checked, and turned into a pool and a shape. */
#ifndef ALLOT_CORE_SUBMIT_H
#define ALLOT_CORE_SUBMIT_H

#include "core/apply.h"

bool submit_check(const void *body, struct error *error);

/* The part of that which concerns what `allot update` can change. */
bool submit_check_terms(const struct submit *submit, struct error *error);

/* Fills in the record of the first job that the submission would make, borrowing from it and from
 * the arena, or says why it is refused. It has passed submit_check. */
bool submit_resolve(const struct state *state, const struct identity *user,
                    const struct submit *submit, struct job *job, struct arena *arena,
                    struct error *error);

bool submit_apply(struct call *call, const void *body);

#endif
