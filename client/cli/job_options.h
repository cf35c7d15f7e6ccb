/* A job's options, for people. */
#ifndef ALLOT_CLI_JOB_OPTIONS_H
#define ALLOT_CLI_JOB_OPTIONS_H

#include "base/arena.h"
#include "client/cli/grid.h"
#include "wire/views.h"

/* As "8 in east, [4 in west]", where it has the second. `taken` counts from 1. */
const char *job_options_text(const struct option_view *options, size_t count, int64_t taken,
                             struct arena *arena);

/* The pools, and then the sizes, as their flags would give them. */
void job_options_add_cells(struct grid *grid, const struct option_view *options, size_t count);

#endif
