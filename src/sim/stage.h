/* The real state machine, set up as a scenario's cluster, with an archive that keeps nothing. */
#ifndef ALLOT_SIM_STAGE_H
#define ALLOT_SIM_STAGE_H

#include "core/apply.h"
#include "sim/scenario.h"

/* Identities: one user submits everything, and node N of the scenario, from 0, is STAGE_NODES + N.
 */
enum { STAGE_LEADER = 0, STAGE_USER = 1, STAGE_NODES = 2 };

/* The cluster time of a scenario's second 0, since the core takes a time of 0 for none. */
#define STAGE_EPOCH_MS (100 * DAY_MS)

struct stage {
    struct state state;
    struct archive archive;
};

/* Needs the scenario's nodes and budgets. Close it, or a zeroed one, whether this succeeds or not.
 */
bool stage_open(struct stage *stage, const struct scenario *scenario, int64_t window_ms,
                struct error *error);
void stage_close(struct stage *stage);

bool stage_apply(struct stage *stage, int64_t actor, enum command_type type, const void *body,
                 struct error *error);

struct submit stage_submission(const struct scenario_job *job, int64_t grace_s);

#endif
