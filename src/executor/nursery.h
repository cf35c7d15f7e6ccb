/* Where shims come from. Linking the executor's libraries costs more than all the rest of a launch,
 * so its binary is executed afresh only once, as a process that holds no key and forks a shim for
 * each task that no spare shim takes. That process exits with the executor, and the shims carry on.
 */
#ifndef ALLOT_EXECUTOR_NURSERY_H
#define ALLOT_EXECUTOR_NURSERY_H

#include <sys/types.h>

#include "executor/shim.h"
#include "executor/spares.h"

#define NURSERY_FLAG "--shim"

struct nursery {
    const char *root;              /* Of the spool; borrowed. */
    const struct cgroups *cgroups; /* Borrowed. */
    pid_t pid;                     /* 0 when it is not running. */
    int socket;
};

bool nursery_init(struct nursery *nursery, const char *root, const struct cgroups *cgroups,
                  struct error *error);
void nursery_close(struct nursery *nursery);

/* Gives the task to a spare, or else asks for a shim, first replacing the process if it has died.
 * Returns a control connection, or -1. Should the fork fail, that connection closes as if the shim
 * had died. */
int nursery_spawn(struct nursery *nursery, struct spares *spares, const struct shim_task *task,
                  struct error *error);

/* The whole life of the process that NURSERY_FLAG starts. The result is the exit status. */
int nursery_main(void);

#endif
