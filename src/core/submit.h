/* Accepting a job: what it asks for is checked, and turned into a pool and a shape. */
#ifndef ALLOT_CORE_SUBMIT_H
#define ALLOT_CORE_SUBMIT_H

#include "core/apply.h"

bool submit_check(const void *body, struct error *error);

/* Fills in the record that the submission would make, borrowing its name, or says why it is
 * refused. It has passed submit_check. */
bool submit_resolve(const struct state *state, const struct identity *user,
                    const struct submit *submit, struct job *job, struct error *error);

bool submit_apply(struct call *call, const void *body);

#endif
