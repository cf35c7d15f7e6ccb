/* The values of Slurm's options, in its own spellings. Each function gives 0 for an option that was
 * not given, and fails with ERROR_USAGE and the option's place. */
#ifndef ALLOT_SLURM_VALUES_H
#define ALLOT_SLURM_VALUES_H

#include "slurm/options.h"

enum { SLURM_COUNT_MAX = 1 << 20 };

/* From `least` up to SLURM_COUNT_MAX. */
bool slurm_read_count(const struct slurm_options *options, enum slurm_option option, int64_t least,
                      int64_t *count, struct error *error);

/* MIN or MIN-MAX. */
bool slurm_read_nodes(const struct slurm_options *options, int64_t *least, int64_t *most,
                      struct error *error);

/* M, M:S, H:M:S, D-H, D-H:M or D-H:M:S, rounded up to minutes. Unlimited is 0. */
bool slurm_read_time(const struct slurm_options *options, enum slurm_option option, int64_t *ms,
                     struct error *error);

/* Megabytes, unless K, G or T follows. */
bool slurm_read_memory(const struct slurm_options *options, enum slurm_option option, int64_t *mib,
                       struct error *error);

/* [TYPE:]N, or for --gres gpu[:TYPE][:N] or none; or a list of those, which is added up. It warns
 * of a type. */
bool slurm_read_gpus(struct slurm_options *options, enum slurm_option option, int64_t *gpus,
                     struct error *error);

/* Whether tasks are dealt out to nodes in turn, as opposed to in blocks. */
bool slurm_read_distribution(const struct slurm_options *options, bool *cyclic,
                             struct error *error);

/* `mode` gets 'a' for append, 't' for truncate, or 0. */
bool slurm_read_open_mode(const struct slurm_options *options, char *mode, struct error *error);

/* --export. Adds NAME=VALUE for each variable that it lists and that has a value, and says whether
 * all the others go too. */
bool slurm_read_export(const struct slurm_options *options, struct words *settings, bool *all,
                       struct error *error);

#endif
