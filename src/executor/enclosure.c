#include "executor/enclosure.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/system.h"
#include "executor/cgroup_files.h"
#include "executor/device_filter.h"
#include "wire/codec.h"

enum {
    PURPOSES = 4,
    NOTE_BYTES_MAX = 64 << 10,
    CPU_PERIOD_US = 100000,
    CPU_QUOTA_MIN_US = 1000, /* The kernel's. */
    MIB_SHIFT = 20,
    /* A process that has been reaped may count as a member for a moment longer. */
    REMOVAL_TRIES_MAX = 20,
    REMOVAL_PAUSE_MS = 1,
};

static const struct field enclosure_fields[] = {
    FIELD(1, enclosure, cgroups, .schema = &cgroups_schema),
    FIELD(2, enclosure, milli_cpus),
    FIELD(3, enclosure, memory_mib),
    FIELD(4, enclosure, spares_survivors),
};
SCHEMA(enclosure);

/* Each of its directories once. */
struct directories {
    const char *paths[PURPOSES];
    size_t count;
};

static struct directories directories_of(const struct enclosure *enclosure)
{
    const struct cgroups *own = &enclosure->cgroups;
    const char *all[PURPOSES] = {own->freezer, own->memory, own->cpu, own->devices};
    struct directories unique = {0};
    for (size_t i = 0; own->version && i < PURPOSES; i++) {
        bool is_new = *all[i];
        for (size_t j = 0; j < i; j++)
            is_new &= strcmp(all[i], all[j]) != 0;
        if (is_new)
            unique.paths[unique.count++] = all[i];
    }
    return unique;
}

static bool fail_in(const char *doing, const char *directory, struct error *error)
{
    return FAIL(error, ERROR_SYSTEM, "cannot %s the cgroup %s: %s", doing, directory,
                strerror(errno));
}

/* With swap a job would crawl on past its limit. A kernel that does not count swap lacks the file.
 */
static bool limit_memory(const struct enclosure *enclosure)
{
    const char *directory = enclosure->cgroups.memory;
    int64_t bytes = enclosure->memory_mib << MIB_SHIFT;
    if (enclosure->cgroups.version == 1)
        return cgroup_write(directory, "memory.limit_in_bytes", "%" PRId64, bytes) &&
               (cgroup_write(directory, "memory.memsw.limit_in_bytes", "%" PRId64, bytes) ||
                cgroup_write(directory, "memory.swappiness", "0"));
    return cgroup_write(directory, "memory.max", "%" PRId64, bytes) &&
           (cgroup_write(directory, "memory.swap.max", "0") || errno == ENOENT) &&
           cgroup_write(directory, "memory.oom.group", "%d", !enclosure->spares_survivors);
}

static bool limit_cpu(const struct enclosure *enclosure)
{
    const char *directory = enclosure->cgroups.cpu;
    int64_t quota_us = max_i64(enclosure->milli_cpus * CPU_PERIOD_US / THOUSAND, CPU_QUOTA_MIN_US);
    if (enclosure->cgroups.version == 2)
        return cgroup_write(directory, "cpu.max", "%" PRId64 " %d", quota_us, CPU_PERIOD_US);
    /* v1 refuses a quota above an ancestor's, which then is the tighter limit. */
    return cgroup_write(directory, "cpu.cfs_period_us", "%d", CPU_PERIOD_US) &&
           (cgroup_write(directory, "cpu.cfs_quota_us", "%" PRId64, quota_us) || errno == EINVAL);
}

static bool limits_memory(const struct enclosure *enclosure)
{
    return enclosure->cgroups.version && *enclosure->cgroups.memory && enclosure->memory_mib;
}

bool enclosure_limit(const struct enclosure *enclosure, struct error *error)
{
    const struct cgroups *own = &enclosure->cgroups;
    if (limits_memory(enclosure) && !limit_memory(enclosure))
        return fail_in("limit the memory of", own->memory, error);
    if (own->version && *own->cpu && enclosure->milli_cpus && !limit_cpu(enclosure))
        return fail_in("limit the CPU time of", own->cpu, error);
    return true;
}

static const char *child_of(const char *parent, const char *name, struct arena *arena)
{
    return *parent ? arena_printf(arena, "%s/%s", parent, name) : "";
}

static bool is_assigned(const struct assignment *assignment, size_t gpu)
{
    for (size_t i = 0; i < assignment->n_devices; i++)
        if (assignment->devices[i] == (int64_t)gpu)
            return true;
    return false;
}

static bool write_note(const struct enclosure *enclosure, const char *path, struct error *error)
{
    struct buffer encoded = {0};
    codec_encode(&encoded, &enclosure_schema, enclosure);
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool ok = (file >= 0 && write_all(file, buffer_bytes(&encoded))) ||
              FAIL(error, ERROR_SYSTEM, "cannot write %s: %s", path, strerror(errno));
    if (file >= 0)
        close(file);
    buffer_close(&encoded);
    return ok;
}

bool enclosure_create(struct enclosure *enclosure, const char *root,
                      const struct assignment *assignment, const struct cgroups *parents,
                      const struct gpu *gpus, size_t n_gpus, struct arena *arena,
                      struct error *error)
{
    struct attempt_id id = {assignment->job, assignment->attempt};
    struct gpu *denied = ARENA_NEW(arena, struct gpu, n_gpus);
    size_t n_denied = 0;
    for (size_t i = 0; i < n_gpus; i++)
        if (gpus[i].major && !is_assigned(assignment, i))
            denied[n_denied++] = gpus[i];

    /* The random part keeps apart the executors that share a machine. */
    const char *name = arena_printf(arena, CGROUP_PREFIX "%" PRId64 ".%" PRId64 "-%08" PRIx32,
                                    id.job, id.attempt, (uint32_t)random_id());
    *enclosure = (struct enclosure){
        .cgroups = {.version = parents->version,
                    .memory = child_of(parents->memory, name, arena),
                    .cpu = child_of(parents->cpu, name, arena),
                    .devices = child_of(n_denied ? parents->devices : "", name, arena),
                    .freezer = child_of(parents->freezer, name, arena)},
        .milli_cpus = assignment->milli_cpus,
        .memory_mib = assignment->memory_mib,
        .spares_survivors = assignment->launch.terminal,
    };
    if (!parents->version)
        return true;

    const struct cgroups *own = &enclosure->cgroups;
    struct directories directories = directories_of(enclosure);
    bool ok = write_note(enclosure, spool_live_path(root, id, LIVE_CGROUPS).text, error);
    /* A job may read its limits, whatever the executor's umask. */
    mode_t mask = umask(0);
    for (size_t i = 0; ok && i < directories.count; i++)
        ok = mkdir(directories.paths[i], 0755) == 0 || fail_in("make", directories.paths[i], error);
    umask(mask);
    ok = ok && enclosure_limit(enclosure, error) &&
         (!*own->devices || device_filter_deny(own->version, own->devices, denied, n_denied) ||
          fail_in("deny devices to", own->devices, error));
    if (!ok)
        enclosure_remove(root, id);
    return ok;
}

/* Whatever is in these directories gets killed, so a damaged note must not name any other. */
static bool is_named_for(const struct enclosure *enclosure, struct attempt_id id,
                         struct arena *arena)
{
    const char *start =
        arena_printf(arena, "/" CGROUP_PREFIX "%" PRId64 ".%" PRId64 "-", id.job, id.attempt);
    struct directories directories = directories_of(enclosure);
    for (size_t i = 0; i < directories.count; i++) {
        const char *name = strrchr(directories.paths[i], '/');
        if (!name || strncmp(name, start, strlen(start)) != 0)
            return false;
    }
    return true;
}

struct enclosure enclosure_load(const char *root, struct attempt_id id, struct arena *arena)
{
    struct buffer note = {0};
    struct enclosure enclosure;
    struct error ignored;
    bool ok =
        file_read(spool_live_path(root, id, LIVE_CGROUPS).text, NOTE_BYTES_MAX, &note, &ignored) &&
        codec_decode(buffer_bytes(&note), &enclosure_schema, CODEC_LENIENT, &enclosure, arena,
                     &ignored) &&
        is_named_for(&enclosure, id, arena);
    buffer_close(&note);
    return ok ? enclosure : (struct enclosure){0};
}

/* Moving a whole process waits for an RCU grace period, which would double the time of a launch.
 * Being born in a v2 cgroup does not, and nor does a thread that moves itself in v1. */
static bool born_inside;

/* An executor may be shielded from the out-of-memory killer, and a job must not inherit that. */
static bool is_shielded;

pid_t enclosure_fork(const struct enclosure *enclosure)
{
    /* Here, since the child pays for each page of code and heap that it touches. */
    is_shielded = cgroup_number("/proc/self", "oom_score_adj", "") < 0;
    int cgroup = enclosure->cgroups.version == 2
                     ? cgroup_open(enclosure->cgroups.freezer, ".", O_RDONLY | O_DIRECTORY)
                     : -1;
    if (cgroup < 0)
        return fork();
    struct clone_args how = {
        .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = (uint64_t)cgroup};
    pid_t pid = (pid_t)syscall(SYS_clone3, &how, sizeof how);
    close(cgroup);
    born_inside = pid == 0;
    return pid < 0 ? fork() : pid;
}

bool enclosure_enter(const struct enclosure *enclosure, struct error *error)
{
    if (is_shielded)
        cgroup_write("/proc/self", "oom_score_adj", "0");
    const char *members = enclosure->cgroups.version == 1 ? "tasks" : "cgroup.procs";
    struct directories directories = directories_of(enclosure);
    for (size_t i = 0; !born_inside && i < directories.count; i++)
        if (!cgroup_write(directories.paths[i], members, "0"))
            return fail_in("enter", directories.paths[i], error);
    return true;
}

static void set_frozen(const struct cgroups *own, bool frozen)
{
    if (own->version == 1)
        cgroup_write(own->freezer, "freezer.state", "%s", frozen ? "FROZEN" : "THAWED");
    else
        cgroup_write(own->freezer, "cgroup.freeze", "%d", frozen);
}

static void list_members(const struct enclosure *enclosure, pid_list *pids)
{
    struct directories directories = directories_of(enclosure);
    pids->count = 0;
    for (size_t i = 0; i < directories.count; i++)
        cgroup_list_tree(directories.paths[i], pids);
}

bool enclosure_kill(const struct enclosure *enclosure)
{
    const struct cgroups *own = &enclosure->cgroups;
    pid_list pids = {0};
    list_members(enclosure, &pids);
    bool any = pids.count > 0;
    if (any && !(own->version == 2 && cgroup_write(own->freezer, "cgroup.kill", "1"))) {
        /* Frozen, they can neither outrun the list by forking nor free a pid for a stranger. */
        set_frozen(own, true);
        list_members(enclosure, &pids);
        for (size_t i = 0; i < pids.count; i++)
            kill(pids.items[i], SIGKILL);
        set_frozen(own, false);
    }
    free(pids.items);
    return any;
}

bool enclosure_ran_out_of_memory(const struct enclosure *enclosure, struct error *account)
{
    const char *directory = enclosure->cgroups.memory;
    bool is_v1 = enclosure->cgroups.version == 1;
    if (!limits_memory(enclosure) ||
        !cgroup_number(directory, is_v1 ? "memory.oom_control" : "memory.events", "oom_kill"))
        return false;
    /* v1 does not say whose limit it was. The peak may fall a large page short of it. */
    int64_t limit_bytes = enclosure->memory_mib << MIB_SHIFT;
    bool by_own_limit = is_v1 ? cgroup_number(directory, "memory.max_usage_in_bytes", "") >=
                                    limit_bytes - limit_bytes / 8
                              : cgroup_number(directory, "memory.events", "oom") > 0;
    error_set(account, ERROR_REFUSED,
              by_own_limit ? "killed, out of memory at its limit of %s; ask for more with --mem"
                           : "killed when the node ran out of memory, below its own limit of %s",
              show_memory(enclosure->memory_mib).text);
    return true;
}

bool enclosure_needs_watching(const struct enclosure *enclosure)
{
    return limits_memory(enclosure) && enclosure->cgroups.version == 1 &&
           !enclosure->spares_survivors;
}

void enclosure_remove_known(const struct enclosure *enclosure, const char *root,
                            struct attempt_id id)
{
    struct directories directories = directories_of(enclosure);
    size_t removed = 0;
    for (int tries = 0; removed < directories.count && tries < REMOVAL_TRIES_MAX;) {
        if (cgroup_remove_tree(directories.paths[removed])) {
            removed++;
        } else {
            tries++;
            poll(NULL, 0, REMOVAL_PAUSE_MS);
        }
    }
    if (removed == directories.count)
        unlink(spool_live_path(root, id, LIVE_CGROUPS).text);
}

bool enclosure_remove_if_empty(const struct enclosure *enclosure, const char *root,
                               struct attempt_id id)
{
    struct directories directories = directories_of(enclosure);
    for (size_t i = directories.count; i-- > 0;)
        if (rmdir(directories.paths[i]) != 0 && errno != ENOENT)
            return false;
    if (directories.count)
        unlink(spool_live_path(root, id, LIVE_CGROUPS).text);
    return true;
}

void enclosure_remove(const char *root, struct attempt_id id)
{
    struct arena arena = {0};
    struct enclosure enclosure = enclosure_load(root, id, &arena);
    enclosure_remove_known(&enclosure, root, id);
    arena_close(&arena);
}
