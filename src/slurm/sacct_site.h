/* The nodes and the budgets of a site, which an export of its jobs only implies. */
#ifndef ALLOT_SLURM_SACCT_SITE_H
#define ALLOT_SLURM_SACCT_SITE_H

#include "slurm/sacct_runs.h"

/* Each node that the runs name gets the most GPUs that they ever used on it at once. */
bool sacct_find_nodes(const struct sacct_run *runs, size_t count,
                      const struct sacct_choices *choices, struct scenario *scenario,
                      struct error *error);

/* Adds the scenario's budgets, and gives each run's in `paths`. Without a file, an account's weight
 * is its GPU-hours, and its users are equal. */
bool sacct_find_budgets(const struct sacct_run *runs, size_t count, const char *file,
                        struct scenario *scenario, const char **paths, struct error *error);

#endif
