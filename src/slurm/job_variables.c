#include "slurm/job_variables.h"

#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

#include "slurm/hostlist.h"

static void set_tasks(const struct allocation *allocation, struct arena *arena)
{
    size_t nodes = allocation->hosts.count;
    int64_t *cpus = ARENA_NEW(arena, int64_t, nodes), *tasks = ARENA_NEW(arena, int64_t, nodes);
    int64_t gpus = 0, total = variable_number("SLURM_NTASKS");
    for (size_t rank = 0; rank < nodes; rank++)
        gpus += allocation_gpus(allocation, rank);
    if (!total)
        total = variable_number("SLURM_NTASKS_PER_NODE") * (int64_t)nodes;
    if (!total)
        total = variable_number("SLURM_NTASKS_PER_GPU") * gpus;
    if (total) {
        variable_set_number("SLURM_NTASKS", total);
        variable_set_number("SLURM_NPROCS", total);
    }
    /* Where the script counts no tasks, Slurm says how many its CPUs have room for. */
    int64_t each = max_i64(variable_number("SLURM_CPUS_PER_TASK"), 1);
    for (size_t rank = 0; rank < nodes; rank++) {
        cpus[rank] = allocation_cpus(allocation, rank);
        tasks[rank] = total                   ? spread(total, (int64_t)nodes, (int64_t)rank)
                      : getenv(CPUS_VARIABLE) ? max_i64(cpus[rank] / each, 1)
                                              : 1;
    }
    setenv("SLURM_TASKS_PER_NODE", hostlist_counts(tasks, nodes, arena), true);
    setenv("SLURM_JOB_CPUS_PER_NODE", hostlist_counts(cpus, nodes, arena), true);
    variable_set_number("SLURM_CPUS_ON_NODE", cpus[0]);
}

static void set_gpus(const struct assignment *job)
{
    struct buffer list = {0};
    for (size_t i = 0; i < job->n_devices; i++)
        buffer_printf(&list, "%s%" PRId64, i ? "," : "", job->devices[i]);
    if (job->n_devices) {
        setenv("SLURM_JOB_GPUS", buffer_text(&list), true);
        variable_set_number("SLURM_GPUS_ON_NODE", (int64_t)job->n_devices);
    }
    buffer_close(&list);
}

/* After --export=NONE, Slurm gives what a login would. */
static void set_user(void)
{
    const struct passwd *user = getpwuid(getuid());
    variable_set_number("SLURM_JOB_UID", getuid());
    variable_set_number("SLURM_JOB_GID", getgid());
    if (!user)
        return;
    setenv("SLURM_JOB_USER", user->pw_name, true);
    setenv("USER", user->pw_name, false);
    setenv("LOGNAME", user->pw_name, false);
    setenv("HOME", user->pw_dir, false);
    setenv("SHELL", user->pw_shell, false);
}

void job_variables_set(const struct allocation *allocation, struct arena *arena)
{
    /* These tell torchrun and Lightning of one process on each node, which the script may not
     * start. Under Slurm it says such things itself. */
    static const char *const misleading[] = {"PET_NNODES",      "PET_NPROC_PER_NODE",
                                             "PET_NODE_RANK",   "PET_MASTER_ADDR",
                                             "PET_MASTER_PORT", "NODE_RANK"};
    const struct assignment *job = &allocation->assignment;
    const char *id = arena_printf(arena, "%" PRId64, job->job),
               *nodes = arena_printf(arena, "%zu", allocation->hosts.count),
               *list = hostlist_compress(allocation->hosts, arena);
    const char *const variables[][2] = {
        {"SLURM_JOB_ID", id},
        {"SLURM_JOBID", id},
        {"SLURM_JOB_NAME", job->name},
        {"SLURM_JOB_PARTITION", job->pool},
        {"SLURM_JOB_NODELIST", list},
        {"SLURM_NODELIST", list},
        {"SLURM_JOB_NUM_NODES", nodes},
        {"SLURM_NNODES", nodes},
        {"SLURMD_NODENAME", allocation->hosts.items[0]},
        {"SLURM_NODEID", "0"},
        {"SLURM_PROCID", "0"},
        {"SLURM_LOCALID", "0"},
        {"SLURM_GTIDS", "0"},
        {"SLURM_CLUSTER_NAME", "allot"},
        {"ENVIRONMENT", "BATCH"},
        {"HOSTNAME", allocation->hosts.items[0]},
    };
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        setenv(variables[i][0], variables[i][1], true);
    for (size_t i = 0; i < COUNT_OF(misleading); i++)
        unsetenv(misleading[i]);
    setenv("SLURM_JOB_ACCOUNT", job->budget, false);
    setenv("TMPDIR", "/tmp", false);
    if (job->attempt > 1)
        variable_set_number("SLURM_RESTART_COUNT", job->attempt - 1);
    if (job->array) {
        variable_set_number("SLURM_ARRAY_JOB_ID", job->array);
        variable_set_number("SLURM_ARRAY_TASK_ID", job->array_index);
    }
    set_tasks(allocation, arena);
    set_gpus(job);
    set_user();
}
