/* The options of sbatch and srun, spelled as Slurm 22.05 takes them, and what becomes of each. */
#ifndef ALLOT_SLURM_OPTIONS_H
#define ALLOT_SLURM_OPTIONS_H

#include "client/option.h"

/* Those that Allot acts on. */
enum slurm_option {
    SLURM_UNUSED,
    SLURM_ACCOUNT,
    SLURM_ARRAY,
    SLURM_BEGIN,
    SLURM_CHDIR,
    SLURM_CONSTRAINT,
    SLURM_CPUS_PER_GPU,
    SLURM_CPUS_PER_TASK,
    SLURM_DEADLINE,
    SLURM_DEPENDENCY,
    SLURM_DISTRIBUTION,
    SLURM_ERROR,
    SLURM_EXACT,
    SLURM_EXCLUDE,
    SLURM_EXCLUSIVE,
    SLURM_EXPORT,
    SLURM_GPU_BIND,
    SLURM_GPUS,
    SLURM_GPUS_PER_NODE,
    SLURM_GPUS_PER_TASK,
    SLURM_GRES,
    SLURM_HELP,
    SLURM_HOLD,
    SLURM_INPUT,
    SLURM_JOB_NAME,
    SLURM_JOBID,
    SLURM_KILL_ON_BAD_EXIT,
    SLURM_LABEL,
    SLURM_MEM,
    SLURM_MEM_PER_CPU,
    SLURM_MEM_PER_GPU,
    SLURM_MINCPUS,
    SLURM_MPI,
    SLURM_NICE,
    SLURM_NO_REQUEUE,
    SLURM_NODELIST,
    SLURM_NODES,
    SLURM_NTASKS,
    SLURM_NTASKS_PER_GPU,
    SLURM_NTASKS_PER_NODE,
    SLURM_OPEN_MODE,
    SLURM_OUTPUT,
    SLURM_OVERCOMMIT,
    SLURM_OVERLAP,
    SLURM_PARTITION,
    SLURM_QUIET,
    SLURM_RELATIVE,
    SLURM_REQUEUE,
    SLURM_RESERVATION,
    SLURM_SIGNAL,
    SLURM_TIME,
    SLURM_TIME_MIN,
    SLURM_UNBUFFERED,
    SLURM_VERSION,
    SLURM_WAIT,
    SLURM_OPTIONS,
};

enum slurm_command { COMMAND_SBATCH, COMMAND_SRUN };

struct slurm_setting {
    const char *value; /* NULL unless given, and "" if given with none. */
    const char *place; /* "job.sbatch:3: --time", to put before an error about it. */
};

/* Set the first two, and zero the rest. */
struct slurm_options {
    enum slurm_command command;
    struct arena *arena;
    struct slurm_setting given[SLURM_OPTIONS];
    struct words warnings; /* Whole sentences, each with its place. */
};

/* Reads options as getopt_long does, the later over the earlier, and leaves in `words` what follows
 * the last. `line` is "FILE:N: " or "". Fails with ERROR_USAGE. */
bool slurm_options_read(struct slurm_options *options, struct words *words, const char *line,
                        struct error *error);

/* If the variable is set and the option is not, or `overrides`, takes the one for the other. */
void slurm_options_inherit(struct slurm_options *options, enum slurm_option option,
                           const char *variable, bool overrides);

void slurm_warn(struct slurm_options *options, enum slurm_option option, const char *warning);

/* Puts the option's place before the error. Returns false. */
bool slurm_blame(const struct slurm_options *options, enum slurm_option option,
                 struct error *error);

static inline const char *slurm_value(const struct slurm_options *options, enum slurm_option option)
{
    return options->given[option].value;
}

#endif
