/* Runs a step: starts its part on each node, merges what the tasks write, and passes on input and
 * signals. A broken stream is opened again, and loses and repeats nothing. */
#ifndef ALLOT_SLURM_CONDUCT_H
#define ALLOT_SLURM_CONDUCT_H

#include "slurm/layout.h"
#include "slurm/step.h"

struct conduct {
    const struct allocation *allocation;
    const struct layout *layout;
    const struct step_part *parts; /* One for each of the layout's nodes. */
    int board;
    int64_t step;
    int streams[3]; /* The input is -1 if there is none. */
    bool kills_on_bad_exit;
    int64_t wait_ms;  /* From the first task's exit to the end of the others; 0 is no limit. */
    int64_t limit_ms; /* Likewise from the start. */
};

/* `status` gets the highest of the tasks'. */
bool conduct_step(const struct conduct *conduct, int *status, struct arena *arena,
                  struct error *error);

#endif
