#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/system.h"
#include "executor/control.h"
#include "executor/environment.h"
#include "executor/shim.h"
#include "wire/codec.h"

static const struct field shim_task_fields[] = {
    FIELD(1, shim_task, root),
    FIELD(2, shim_task, allow_root),
    FIELD(3, shim_task, sweep),
    FIELD(4, shim_task, assignment, .schema = &assignment_schema),
};
SCHEMA(shim_task);

/* All that a shim gets of the executor's environment: what the binary may need in order to run. */
static const char *const inherited[] = {"LD_LIBRARY_PATH", "ASAN_OPTIONS", "UBSAN_OPTIONS"};

static int store_task(const struct shim_task *task, struct error *error)
{
    struct buffer encoded = {0};
    codec_encode(&encoded, &shim_task_schema, task);
    int file = memfd_create("task", MFD_CLOEXEC);
    if (file < 0 || !write_all(file, buffer_bytes(&encoded))) {
        error_set(error, ERROR_SYSTEM, "cannot pass the job to a shim: %s", strerror(errno));
        if (file >= 0)
            close(file);
        file = -1;
    }
    buffer_close(&encoded);
    return file;
}

static bool spawn(const char *root, struct attempt_id id, int listener, int task,
                  struct error *error)
{
    struct arena arena = {0};
    /* The last is only for people, so that ps shows which attempt this is. */
    struct spool_path record = spool_live_path(root, id, LIVE_RECORD);
    char *arguments[] = {SHIM_NAME, SHIM_FLAG, record.text, NULL};
    char *environment[COUNT_OF(inherited) + 1] = {0};
    for (size_t i = 0, count = 0; i < COUNT_OF(inherited); i++) {
        const char *value = environment_get(environ, inherited[i]);
        if (value)
            environment[count++] = arena_printf(&arena, "%s=%s", inherited[i], value);
    }

    /* The spool's lock and the loop were opened first, so neither source is in the other's way. */
    ALLOT_ASSERT(listener > SHIM_TASK_FD && task > SHIM_TASK_FD);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all;
    sigfillset(&all);
    ALLOT_ASSERT(!posix_spawn_file_actions_init(&actions) &&
                 !posix_spawn_file_actions_adddup2(&actions, listener, SHIM_LISTENER_FD) &&
                 !posix_spawn_file_actions_adddup2(&actions, task, SHIM_TASK_FD) &&
                 !posix_spawn_file_actions_addclosefrom_np(&actions, SHIM_TASK_FD + 1) &&
                 !posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDWR, 0) &&
                 !posix_spawn_file_actions_adddup2(&actions, 0, STDOUT_FILENO) &&
                 !posix_spawn_file_actions_adddup2(&actions, 0, STDERR_FILENO) &&
                 !posix_spawn_file_actions_addchdir_np(&actions, "/"));
    ALLOT_ASSERT(
        !posix_spawnattr_init(&attributes) && !posix_spawnattr_setsigmask(&attributes, &all) &&
        !posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK));

    /* This path is the running version even after an upgrade has replaced the file. */
    pid_t pid;
    int reason = posix_spawn(&pid, "/proc/self/exe", &actions, &attributes, arguments, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    arena_close(&arena);
    return !reason || FAIL(error, ERROR_SYSTEM, "cannot start a shim: %s", strerror(reason));
}

int shim_spawn(const struct shim_task *task, struct error *error)
{
    struct attempt_id id = {task->assignment.job, task->assignment.attempt};
    int file = store_task(task, error);
    int listener = file < 0 ? -1 : control_listen(task->root, id, error);
    int control = listener < 0 ? -1 : control_connect(task->root, id, error);
    if (control >= 0 && !spawn(task->root, id, listener, file, error)) {
        close(control);
        control = -1;
    }
    if (listener >= 0)
        close(listener);
    if (file >= 0)
        close(file);
    return control;
}
