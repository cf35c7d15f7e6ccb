/* What each row of sacct's says: one run of a job, or a reason to leave the row out. */
#ifndef ALLOT_SLURM_SACCT_RUNS_H
#define ALLOT_SLURM_SACCT_RUNS_H

#include "slurm/sacct.h"
#include "slurm/sacct_rows.h"

/* Times are seconds since the epoch. */
struct sacct_run {
    const char *cluster, *id, *account, *user, *nodes;
    int64_t submit_s, ready_s, start_s, duration_s, min_runtime_s, gpus;
    bool continues;  /* Its state says that the job ran again. */
    bool is_doubted; /* One of its times was in an hour that the clocks showed twice. */
    size_t file, line;
};

/* Fills in the run, with its text in the arena, and returns SACCT_USED; or says why not. Local
 * times are in the process's zone. */
enum sacct_verdict sacct_read_run(const struct sacct_row *row, const struct sacct_choices *choices,
                                  struct sacct_run *run, struct arena *arena);

#endif
