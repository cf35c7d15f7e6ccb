/* The programs that `allot` is inside a Slurm script's job, where its shim gives it these names. */
#ifndef ALLOT_SLURM_STAND_INS_H
#define ALLOT_SLURM_STAND_INS_H

#include "client/option.h"

#define ALIAS_SCRIPT "slurm-script" /* Runs the script, as the job's top process. */
#define ALIAS_TASKS "slurm-tasks"   /* Runs a step's tasks on one node, for srun. */

/* For a launch. */
const char **slurm_aliases(size_t *count, struct arena *arena);

/* If the program was run under one of those names, does that job and gives its exit status. */
bool slurm_stand_in(int argc, char **argv, int *status);

/* Each gets the arguments after its name, which end with NULL, and either sets the status or fails.
 */
bool script_main(struct words words, int *status, struct arena *arena, struct error *error);
bool tasks_main(struct words words, int *status, struct arena *arena, struct error *error);
bool srun_main(struct words words, int *status, struct arena *arena, struct error *error);
bool scontrol_main(struct words words, int *status, struct arena *arena, struct error *error);

#endif
