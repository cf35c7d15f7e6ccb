/* When a waiting job could have its room, if nothing else took it first and no job ended early. */
#ifndef ALLOT_POLICY_FORECAST_H
#define ALLOT_POLICY_FORECAST_H

#include "policy/pass.h"

struct forecast {
    int64_t
        start_ms; /* 0 if that depends on jobs that it cannot stop, and that have no time limit. */
    int64_t
        soonest_ms; /* When enough protections and graces have ended, whoever holds them; or 0. */
};

struct forecast forecast_start(struct pass *pass, const struct job *job);

#endif
