#include "executor/machine.h"

#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

static int64_t count_cpus(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                               : sysconf(_SC_NPROCESSORS_ONLN);
}

bool machine_describe(const struct executor_config *config, struct node_join *join,
                      struct arena *arena, struct error *error)
{
    *join = (struct node_join){
        .gpus = config->gpus,
        .milli_cpus = (config->cpus ? config->cpus : count_cpus()) * THOUSAND,
        .memory_mib = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) >> 20,
        .host = config->host,
        .labels = config->labels,
        .n_labels = config->n_labels,
        .interruptible = config->interruptible,
    };
    if (!*join->host) {
        char name[HOST_NAME_MAX + 1];
        if (gethostname(name, sizeof name) != 0)
            return FAIL(error, ERROR_SYSTEM, "cannot read the host name: %s", strerror(errno));
        join->host = arena_copy_text(arena, name);
    }
    return (!*config->memory || parse_memory(config->memory, &join->memory_mib, error)) &&
           (!config->gpu_memory || !*config->gpu_memory ||
            parse_memory(config->gpu_memory, &join->gpu_memory_mib, error));
}
