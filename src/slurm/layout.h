/* Which of a job's nodes a step runs on, and with which tasks and GPUs, by srun's rules. */
#ifndef ALLOT_SLURM_LAYOUT_H
#define ALLOT_SLURM_LAYOUT_H

#include "slurm/allocation.h"
#include "slurm/options.h"

struct layout_node {
    size_t rank;
    int64_t tasks, cpus;
    int64_t *gpus; /* Counted among the job's there. */
    int64_t n_gpus;
};

struct layout {
    int64_t tasks, n_nodes;
    struct layout_node *nodes; /* By rank, once it is placed. */
    bool cyclic;

    /* Private. */
    const struct allocation *allocation;
    struct arena *arena;
    enum { NODE_ALLOWED, NODE_REQUIRED, NODE_EXCLUDED } * wishes; /* By rank. */
    int64_t cpus_per_task;
    bool exact, overlaps, overcommits;
    bool counts_gpus; /* Otherwise it sees all of the job's, and keeps no other step from them. */
    int64_t gpus, gpus_per_node, gpus_per_task, tasks_per_gpu;
    int64_t bound_gpus, bound_tasks; /* That many tasks get that many GPUs; 0 is no binding. */
    int64_t *gpu_map;
    size_t n_gpu_map;
};

/* Reads srun's options, and the variables that stand in for those not given. Fails for a step that
 * could never run. */
bool layout_plan(struct layout *layout, const struct allocation *allocation,
                 struct slurm_options *options, struct error *error);

/* Chooses the nodes and claims them on the board. False if other steps are in the way. */
bool layout_place(struct layout *layout, int board);

int64_t layout_task_id(const struct layout *layout, int64_t node, int64_t local);

/* The GPUs that a task sees: some of its node's. */
const int64_t *layout_task_gpus(const struct layout *layout, int64_t node, int64_t local,
                                size_t *count);

#endif
