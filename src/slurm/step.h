/* What srun and its process on each node say to each other, through a console (wire/console.h).
 * That process's input is the size of an encoded `struct step_part`, the part, and then the tasks'
 * input. Its output is a series of `struct step_news`, each followed by its bytes. */
#ifndef ALLOT_SLURM_STEP_H
#define ALLOT_SLURM_STEP_H

#include <signal.h>

#include "base/schema.h"
#include "base/units.h"

#define KILL_WAIT_MS (30 * SECOND_MS) /* From SIGTERM to SIGKILL, as Slurm has it by default. */
#define STEP_KILL_SIGNAL SIGRTMIN     /* Has the node's process kill its tasks. */

enum { STEP_PART_BYTES_MAX = 3 << 19, STEP_NODE_TASKS_MAX = 512 };

struct step_task {
    int64_t id;
    const int64_t *gpus; /* Counted among the job's on that node. */
    size_t n_gpus;
    bool takes_input;                   /* From srun. */
    const char *input, *output, *error; /* Files on the node, or "". */
};

/* One node's part of a step. */
struct step_part {
    const char **arguments, **environment;
    size_t n_arguments, n_environment;
    const char *directory;
    int64_t umask;
    const char *host;
    int64_t node; /* Its number within the step. */
    int64_t cpus, gpus;
    const struct step_task *tasks;
    size_t n_tasks;
    int64_t label_width; /* 0 is no labels. */
    bool unbuffered, appends;
};

extern const struct schema step_part_schema;

enum news_kind { NEWS_OUTPUT = 1, NEWS_ERROR = 2, NEWS_EXIT, NEWS_SIGNAL };

/* In network byte order. `value` is the number of bytes that follow, an exit status or a signal. */
struct step_news {
    uint32_t kind, task, value;
};

/* Those that are passed on to tasks. */
sigset_t step_signals(void);

/* Whether this job's nodes give the stop notice to its tasks themselves. With --signal=B: they do
 * not, since the script decides. */
bool step_takes_notice(void);

/* As a shell would report this status of waitpid's. */
int step_exit_code(int status);

#endif
