/* Forms number the terms of the waiting jobs, whoever's they are, so that what the policy finds out
 * about one user's job can stand for all the others like it. */
#ifndef ALLOT_CORE_FORM_H
#define ALLOT_CORE_FORM_H

#include "core/state.h"

struct form {
    struct form_key {
        struct terms terms; /* With a priority of 0. */
        int64_t resuming;   /* As in a queue's key. */
    } key;
    uint32_t number; /* From 1. It differs between replicas, so it must decide nothing. */
    uint8_t tag;     /* Of an outline: core/lane_summary.h. It too differs. */
    int64_t uses;
    /* The same with no memory or CPUs asked for beside its GPUs or cores, which may be itself. */
    struct form *outline;
    UT_hash_handle hh; /* By key. */
};

/* Finds or makes the form, and holds it until form_release. */
struct form *form_acquire(struct state *state, const struct terms *terms, bool resuming);
void form_release(struct state *state, struct form *form);

/* More than any form's number. */
static inline size_t forms_numbered(const struct state *state)
{
    return HASH_COUNT(state->forms) + state->spare_forms.count + 1;
}

void forms_close(struct state *state);

#endif
