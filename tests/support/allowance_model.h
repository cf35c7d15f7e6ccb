/* Checks guarantees and limits after each entry, against sums that it makes from the jobs alone. */
#ifndef ALLOT_TESTS_SUPPORT_ALLOWANCE_MODEL_H
#define ALLOT_TESTS_SUPPORT_ALLOWANCE_MODEL_H

#include "core/state.h"

enum { MODELLED_JOBS_MAX = 4096 };

/* Zero at first. It is as of the last entry, and knows only the default pool's guarantees. */
struct allowance_model {
    int64_t now_ms, turn;
    int64_t lacking;
    enum { MODELLED_OTHER, MODELLED_PROMISED, MODELLED_FIRM } jobs[MODELLED_JOBS_MAX]; /* By id. */
};

/* False if a placement or a promise in the entry has broken either. */
bool allowance_model_check(struct allowance_model *model, const struct state *state,
                           struct error *error);

#endif
