/* One task of a step, on its node: its process, and the lines that it writes. */
#ifndef ALLOT_SLURM_TASK_H
#define ALLOT_SLURM_TASK_H

#include <sys/types.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "slurm/step.h"

struct outlet {
    int file; /* -1 sends it to srun. */
    struct buffer line;
    bool mid_line; /* Part of this line has gone already, with the label. */
};

struct task {
    const struct step_part *part;
    const struct step_task *plan;
    volatile pid_t pid; /* Also its group's. 0 unless it is running. */
    int pipes[3];       /* Our ends, which do not block, or -1. */
    struct outlet outlets[3];
    size_t input_taken; /* Of the piece that is being handed out. */
};

/* Makes this process's environment and directory those that the node's tasks share. */
void tasks_enter(const struct step_part *part, struct arena *arena);

/* All of a node's tasks are opened before any starts, since they may share a file. */
bool task_open(struct task *task, const struct step_part *part, size_t local, struct error *error);
bool task_start(struct task *task, const char *devices, struct error *error);

/* Passes on one piece from that pipe. False if there was none. */
bool task_read(struct task *task, int stream);

/* Passes on the last of its output, and then this status of waitpid's. */
void task_end(struct task *task, int status);

/* Passes on what its descendants wrote since. */
void task_close(struct task *task);

#endif
