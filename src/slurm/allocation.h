/* The job that a stand-in finds itself in, and Slurm's variables that describe it. */
#ifndef ALLOT_SLURM_ALLOCATION_H
#define ALLOT_SLURM_ALLOCATION_H

#include "base/pattern.h"
#include "client/option.h"
#include "wire/messages.h"

/* What the translation of a script tells the stand-ins, beyond Slurm's own variables. */
#define OWN_VARIABLES "ALLOT_SLURM_"
#define SIGNAL_VARIABLE OWN_VARIABLES "SIGNAL" /* Who gets --signal: "script" or "tasks". */
#define INPUT_VARIABLE OWN_VARIABLES "INPUT"
#define COMMAND_VARIABLE OWN_VARIABLES "COMMAND" /* Where the script was. */
#define NO_REQUEUE_VARIABLE OWN_VARIABLES "NO_REQUEUE"
#define CPUS_VARIABLE OWN_VARIABLES "CPUS"   /* Set if the job said how many it needs. */
#define BOARD_VARIABLE OWN_VARIABLES "BOARD" /* The path of slurm/claims.h's file. */

struct allocation {
    const char *kit;
    struct assignment assignment;
    struct words hosts; /* By rank, and all different. Only rank 0 knows any. */
};

bool allocation_load(struct allocation *allocation, struct arena *arena, struct error *error);

/* Fills in `hosts` from the assignment. */
void allocation_name_hosts(struct allocation *allocation, struct arena *arena);

int64_t allocation_gpus(const struct allocation *allocation, size_t rank);
int64_t allocation_cpus(const struct allocation *allocation, size_t rank);

/* For this process's job, on the node with that name and number. */
struct pattern_values allocation_pattern_values(const struct allocation *allocation,
                                                const char *host, int64_t node);

/* One place's share of an even spread, in which the first places get what is left over. */
static inline int64_t spread(int64_t total, int64_t places, int64_t place)
{
    return total / places + (place < total % places);
}

/* These two work on this process's environment. What is unset or no number reads as 0. */
int64_t variable_number(const char *name);
void variable_set_number(const char *name, int64_t value);

#endif
