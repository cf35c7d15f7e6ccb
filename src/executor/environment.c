#include "executor/environment.h"

#include <stdlib.h>
#include <string.h>

#include "core/launch_options.h"
#include "core/sharing.h"
#include "executor/program.h"
#include "executor/spool.h"
#include "wire/kit.h"

#define JAX_FRACTION "XLA_PYTHON_CLIENT_MEM_FRACTION"
#define JAX_OTHER_FRACTION "XLA_CLIENT_MEM_FRACTION"

struct builder {
    VECTOR(char *) variables;
    struct arena *arena;
};

static void set_text(struct builder *builder, const char *name, const char *value)
{
    VECTOR_PUSH(&builder->variables, arena_printf(builder->arena, "%s=%s", name, value));
}

static void set_number(struct builder *builder, const char *name, int64_t value)
{
    VECTOR_PUSH(&builder->variables, arena_printf(builder->arena, "%s=%" PRId64, name, value));
}

/* Set even when it is empty, because an unset one means every GPU. CUDA numbers only the GPUs that
 * it can open, so where the others are denied a job's own count from 0. */
static void set_devices(struct builder *builder, const struct shim_task *task)
{
    const struct cgroups *cgroups = &task->enclosure.cgroups;
    bool sees_only_its_own = cgroups->version && *cgroups->devices;
    struct buffer list = {0};
    for (size_t i = 0; i < task->assignment.n_devices; i++) {
        int64_t number = task->assignment.devices[i];
        if (i)
            buffer_add_byte(&list, ',');
        if ((size_t)number < task->n_gpus && *task->gpus[number].uuid)
            buffer_add_text(&list, task->gpus[number].uuid);
        else
            buffer_add_int(&list, sees_only_its_own ? (int64_t)i : number);
    }
    set_text(builder, "CUDA_VISIBLE_DEVICES", buffer_text(&list));
    buffer_close(&list);
}

/* Left alone, JAX takes three quarters of a GPU as it starts. Its share leaves a tenth of the
 * allowance for what CUDA holds outside JAX's own pool. */
static void set_allowance(struct builder *builder, const struct assignment *assignment)
{
    int64_t part = min_i64(assignment->milli_gpus, WHOLE_GPU);
    if (part)
        set_text(builder, "ALLOT_GPU_FRACTION", show_decimal(part, WHOLE_GPU).text);
    if (assignment->gpu_memory_mib)
        set_number(builder, "ALLOT_GPU_MEMORY_MIB", assignment->gpu_memory_mib);
    if (is_fraction(part))
        set_text(builder, JAX_FRACTION, show_decimal(9 * part, 10 * WHOLE_GPU).text);
}

/* JAX refuses to start if it is given both spellings of its fraction. And one that Allot set for a
 * shared GPU must not pass on to the jobs that are submitted from there. */
static bool is_spoilt(const char *variable, const struct assignment *assignment)
{
    static const char inherited[] = "\0ALLOT_GPU_FRACTION=0.";
    struct bytes all = assignment->environment;
    if (strncmp(variable, JAX_FRACTION "=", sizeof JAX_FRACTION) == 0)
        return memmem(all.data, all.size, inherited, sizeof inherited - 1) ||
               strncmp((const char *)all.data, inherited + 1, sizeof inherited - 2) == 0;
    return is_fraction(assignment->milli_gpus) &&
           strncmp(variable, JAX_OTHER_FRACTION "=", sizeof JAX_OTHER_FRACTION) == 0;
}

/* A job on one node gets these too, so that two on a node do not meet on a default port. */
static void set_rendezvous(struct builder *builder, const struct assignment *assignment)
{
    const char *host = assignment->master_host;
    int64_t port = assignment->master_port;

    set_number(builder, "PET_NNODES", assignment->nodes);
    set_number(builder, "PET_NPROC_PER_NODE", max_i64((int64_t)assignment->n_devices, 1));
    set_number(builder, "PET_NODE_RANK", assignment->rank);
    set_text(builder, "PET_MASTER_ADDR", host);
    set_number(builder, "PET_MASTER_PORT", port);

    set_text(builder, "MASTER_ADDR", host);
    set_number(builder, "MASTER_PORT", port);
    set_number(builder, "NODE_RANK", assignment->rank);

    set_text(builder, "JAX_COORDINATOR_ADDRESS",
             strchr(host, ':') ? arena_printf(builder->arena, "[%s]:%" PRId64, host, port)
                               : arena_printf(builder->arena, "%s:%" PRId64, host, port));
}

/* By default torchrun kills its workers 30 s after the notice, whatever the grace, and dies of any
 * but the first four signals. */
static void set_torchrun_notice(struct builder *builder, const struct assignment *assignment)
{
    static const char usual[] = "SIGTERM,SIGINT,SIGHUP,SIGQUIT";
    const char *name = label_of(stop_signal_labels, assignment->launch.stop_signal);
    int64_t allowed_ms = assignment->grace_ms + assignment->launch.warning_ms;
    set_number(builder, "PET_SHUTDOWN_TIMEOUT", divide_up(allowed_ms, SECOND_MS));
    if (!strstr(usual, name))
        set_text(builder, "PET_SIGNALS_TO_HANDLE",
                 arena_printf(builder->arena, "%s,SIG%s", usual, name));
}

static void set_kit(struct builder *builder, const struct shim_task *task)
{
    const struct assignment *assignment = &task->assignment;
    struct spool_path kit = spool_live_path(
        task->root, (struct attempt_id){assignment->job, assignment->attempt}, LIVE_KIT);
    const char *submitted = (const char *)assignment->environment.data,
               *path = PROGRAM_PATH_DEFAULT;
    for (size_t at = 0; at < assignment->environment.size; at += strlen(submitted + at) + 1)
        if (strncmp(submitted + at, "PATH=", strlen("PATH=")) == 0)
            path = submitted + at + strlen("PATH=");
    set_text(builder, KIT_VARIABLE, kit.text);
    set_text(builder, "PATH", arena_printf(builder->arena, "%s:%s", kit.text, path));
}

static bool is_among(const char *variable, char *const *others, size_t count)
{
    size_t through_equals = strcspn(variable, "=") + 1;
    for (size_t i = 0; i < count; i++)
        if (strncmp(variable, others[i], through_equals) == 0)
            return true;
    return false;
}

char **environment_build(const struct shim_task *task, const char *stop_file, int64_t now_wall_ms,
                         struct arena *arena)
{
    const struct assignment *assignment = &task->assignment;
    struct builder builder = {.arena = arena};
    set_number(&builder, "ALLOT_JOB_ID", assignment->job);
    set_number(&builder, "ALLOT_ATTEMPT", assignment->attempt);
    if (assignment->array) {
        set_number(&builder, "ALLOT_ARRAY_ID", assignment->array);
        set_number(&builder, "ALLOT_ARRAY_INDEX", assignment->array_index);
    }
    set_text(&builder, "ALLOT_POOL", assignment->pool ? assignment->pool : "");
    set_text(&builder, "ALLOT_GPUS", show_decimal(assignment->job_milli_gpus, WHOLE_GPU).text);
    set_number(&builder, "ALLOT_OPTION", assignment->option + 1);
    set_number(&builder, "ALLOT_NODE_RANK", assignment->rank);
    set_number(&builder, "ALLOT_NODE_COUNT", assignment->nodes);
    set_number(&builder, "ALLOT_PROTECTED_UNTIL", now_wall_ms + assignment->min_runtime_ms);
    set_text(&builder, STOP_FILE_VARIABLE, stop_file);
    set_number(&builder, "ALLOT_CPUS", divide_up(assignment->milli_cpus, THOUSAND));
    set_number(&builder, "ALLOT_MEMORY_MIB", assignment->memory_mib);
    set_devices(&builder, task);
    set_allowance(&builder, assignment);
    set_rendezvous(&builder, assignment);
    set_torchrun_notice(&builder, assignment);
    if (assignment->launch.launcher == LAUNCHER_ONCE)
        set_kit(&builder, task);

    /* A job that was submitted from inside another must not take these for its own. */
    static char *const stale[] = {"ALLOT_ARRAY_ID=", "ALLOT_ARRAY_INDEX=", "ALLOT_GPU_FRACTION=",
                                  "ALLOT_GPU_MEMORY_MIB=", (KIT_VARIABLE "=")};
    size_t n_own = builder.variables.count, size = assignment->environment.size;
    char *submitted = arena_copy(arena, assignment->environment.data, size);
    for (size_t at = 0; at < size; at += strlen(submitted + at) + 1)
        if (submitted[at] && !is_among(submitted + at, builder.variables.items, n_own) &&
            !is_among(submitted + at, stale, COUNT_OF(stale)) &&
            !is_spoilt(submitted + at, assignment))
            VECTOR_PUSH(&builder.variables, submitted + at);

    char **environment = ARENA_NEW(arena, char *, builder.variables.count + 1);
    for (size_t i = 0; i < builder.variables.count; i++)
        environment[i] = builder.variables.items[i];
    free(builder.variables.items);
    return environment;
}

const char *environment_get(char *const *environment, const char *name)
{
    size_t size = strlen(name);
    for (; *environment; environment++)
        if (strncmp(*environment, name, size) == 0 && (*environment)[size] == '=')
            return *environment + size + 1;
    return NULL;
}
