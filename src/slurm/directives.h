/* Finds a script's #SBATCH lines as sbatch does. */
#ifndef ALLOT_SLURM_DIRECTIVES_H
#define ALLOT_SLURM_DIRECTIVES_H

#include "slurm/options.h"

/* The script's lines end in LF. `found` says whether a directive comes before its first command. */
bool slurm_read_directives(const char *path, const char *script, struct slurm_options *options,
                           bool *found, struct error *error);

#endif
