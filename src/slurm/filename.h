/* Slurm's patterns for the names of files. */
#ifndef ALLOT_SLURM_FILENAME_H
#define ALLOT_SLURM_FILENAME_H

#include "base/arena.h"
#include "base/pattern.h"

enum { SLURM_BATCH_STEP = -1 };

/* As a pattern of base/pattern.h, with what Allot has no letter for filled in. */
const char *slurm_filename_translate(const char *pattern, bool is_array, int64_t step, int64_t task,
                                     struct arena *arena);

/* Whether tasks or nodes get different names. */
bool slurm_filename_varies(const char *pattern);

/* The name itself, or NULL on failure. */
const char *slurm_filename(const char *pattern, const struct pattern_values *values, int64_t step,
                           int64_t task, struct arena *arena, struct error *error);

#endif
