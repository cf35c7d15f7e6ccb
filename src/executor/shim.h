/* The shim: one small process for each attempt, which owns the job's processes, output, time limit
 * and exit status, and needs no executor to finish. It is the executor's binary, executed afresh so
 * that it holds no key. executor/control.h has what the two say to each other. */
#ifndef ALLOT_EXECUTOR_SHIM_H
#define ALLOT_EXECUTOR_SHIM_H

#include "executor/spool.h"
#include "wire/messages.h"

#define SHIM_NAME "allot-shim"
#define SHIM_FLAG "--shim"

/* What a shim starts with, beside /dev/null as its standard descriptors. */
enum { SHIM_LISTENER_FD = 3, SHIM_TASK_FD = 4 };

/* Passed in memory, so a job's environment is never on the node's disk. */
struct shim_task {
    const char *root; /* Of the spool, where the attempt's record must exist. */
    bool allow_root;
    bool sweep; /* Launch nothing, but clear up after a shim that died. */
    struct assignment assignment;
};

extern const struct schema shim_task_schema;

/* Starts a shim in a session of its own, and returns a control connection to it, or -1. The caller
 * reaps it. */
int shim_spawn(const struct shim_task *task, struct error *error);

/* The shim's whole life. Returns its exit status. */
int shim_main(void);

#endif
