/* One attempt's cgroups. The executor makes them, and notes them in the spool, since the next
 * executor may be in other cgroups than this one. The shim stays outside, and removes them. On a
 * node without cgroups an enclosure has none, and all of this does nothing. */
#ifndef ALLOT_EXECUTOR_ENCLOSURE_H
#define ALLOT_EXECUTOR_ENCLOSURE_H

#include <sys/types.h>

#include "executor/cgroups.h"
#include "executor/gpu.h"
#include "executor/spool.h"
#include "wire/messages.h"

struct enclosure {
    struct cgroups cgroups;
    int64_t milli_cpus, memory_mib; /* 0 is no limit. */
    /* When the kernel kills a process for want of memory, the others carry on. Otherwise they go
     * too, since what is left of a training run would only hold its GPUs. */
    bool spares_survivors;
};

extern const struct schema enclosure_schema;

/* Makes them below `parents`, with the assignment's limits, and denies each of `gpus` that is not
 * the assignment's. A failure leaves nothing. */
bool enclosure_create(struct enclosure *enclosure, const char *root,
                      const struct assignment *assignment, const struct cgroups *parents,
                      const struct gpu *gpus, size_t n_gpus, struct arena *arena,
                      struct error *error);

/* Gives one without cgroups if the spool has no readable note. */
struct enclosure enclosure_load(const char *root, struct attempt_id id, struct arena *arena);

/* Sets the limits again. A service manager may have taken the controllers away for a while. */
bool enclosure_limit(const struct enclosure *enclosure, struct error *error);

/* As fork. The child must call enclosure_enter before it gives up its privileges. */
pid_t enclosure_fork(const struct enclosure *enclosure);
bool enclosure_enter(const struct enclosure *enclosure, struct error *error);

/* Sends SIGKILL to every process in it, and says whether there were any. */
bool enclosure_kill(const struct enclosure *enclosure);

/* Whether the kernel has killed one of its processes for want of memory; if so, says it in words.
 */
bool enclosure_ran_out_of_memory(const struct enclosure *enclosure, struct error *account);

/* Whether the caller must ask that from time to time, and kill the survivors itself. */
bool enclosure_needs_watching(const struct enclosure *enclosure);

/* Removes the cgroups, if they are empty, and then the note. The second does not need the note. */
void enclosure_remove(const char *root, struct attempt_id id);
void enclosure_remove_known(const struct enclosure *enclosure, const char *root,
                            struct attempt_id id);

/* One try, for all of them, that waits for nothing. The freezer goes last, so that whatever it
 * fails on can still be killed. */
bool enclosure_remove_if_empty(const struct enclosure *enclosure, const char *root,
                               struct attempt_id id);

#endif
