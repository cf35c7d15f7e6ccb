/* The SLURM_ variables that are known only once a job has its nodes. Those that repeat the script's
 * directives were submitted with it. */
#ifndef ALLOT_SLURM_JOB_VARIABLES_H
#define ALLOT_SLURM_JOB_VARIABLES_H

#include "slurm/allocation.h"

/* In this process's environment, on the first node. */
void job_variables_set(const struct allocation *allocation, struct arena *arena);

#endif
