/* The shim: a small process that has one attempt at a time. It owns the job's processes, output,
 * time limit and exit status, and needs no executor to finish. executor/control.h has what the two
 * say to each other. */
#ifndef ALLOT_EXECUTOR_SHIM_H
#define ALLOT_EXECUTOR_SHIM_H

#include "executor/control.h"
#include "executor/enclosure.h"
#include "executor/spool.h"
#include "wire/messages.h"

/* Passed in memory, so a job's environment is never on the node's disk. */
struct shim_task {
    const char *root; /* Of the spool, where the attempt's record must exist. */
    bool allow_root;
    bool sweep; /* Launch nothing, but clear up after a shim that died. */
    struct assignment assignment;
    struct enclosure enclosure;
    const struct gpu *gpus; /* The node's, by number. */
    size_t n_gpus;
};

extern const struct schema shim_task_schema;

/* The shim's whole life, given its first attempt's listener and a file that holds its task. Every
 * signal must be blocked. Returns its exit status. */
int shim_main(struct parcel task);

#endif
