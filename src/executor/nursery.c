#include "executor/nursery.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "executor/control.h"
#include "executor/environment.h"
#include "wire/codec.h"

#define PROCESS_NAME "allot-shim"

/* Beside this, the process starts with only /dev/null as its standard descriptors. */
enum { EXECUTOR_FD = 3 };

/* All that a shim gets of the executor's environment: what the binary may need in order to run. */
static const char *const inherited[] = {"LD_LIBRARY_PATH", "ASAN_OPTIONS", "UBSAN_OPTIONS"};

/* Returns 0 or the reason for failing. */
static int execute_self(struct nursery *nursery, int socket)
{
    struct arena arena = {0};
    /* The last is only for people, so that ps shows whose shims these are. */
    char *arguments[] = {PROCESS_NAME, NURSERY_FLAG, arena_printf(&arena, "%s/live", nursery->root),
                         NULL};
    char *environment[COUNT_OF(inherited) + 1] = {0};
    for (size_t i = 0, count = 0; i < COUNT_OF(inherited); i++) {
        const char *value = environment_get(environ, inherited[i]);
        if (value)
            environment[count++] = arena_printf(&arena, "%s=%s", inherited[i], value);
    }

    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all;
    sigfillset(&all);
    ALLOT_ASSERT(!posix_spawn_file_actions_init(&actions) &&
                 !posix_spawn_file_actions_adddup2(&actions, socket, EXECUTOR_FD) &&
                 !posix_spawn_file_actions_addclosefrom_np(&actions, EXECUTOR_FD + 1) &&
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
    nursery->pid = reason ? 0 : pid;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    arena_close(&arena);
    return reason;
}

bool nursery_init(struct nursery *nursery, const char *root, const struct cgroups *cgroups,
                  struct error *error)
{
    *nursery = (struct nursery){.root = root, .cgroups = cgroups, .socket = -1};
    int pair[2];
    int reason = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) == 0 ? 0 : errno;
    if (!reason) {
        reason = execute_self(nursery, pair[1]);
        close(pair[1]);
        if (reason)
            close(pair[0]);
        else
            nursery->socket = pair[0];
    }
    if (reason)
        return FAIL(error, ERROR_SYSTEM, "cannot start " PROCESS_NAME ": %s", strerror(reason));
    if (cgroups_admit_shim(cgroups, nursery->pid, error))
        return true;
    nursery_close(nursery);
    return false;
}

void nursery_close(struct nursery *nursery)
{
    if (!nursery->pid)
        return;
    close(nursery->socket);
    while (waitpid(nursery->pid, NULL, WUNTRACED) < 0 && errno == EINTR)
        continue;
    nursery->pid = 0;
}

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

static bool send_request(struct nursery *nursery, struct parcel task, struct error *error)
{
    for (bool is_fresh = false;; nursery_close(nursery)) {
        if (!nursery->pid) {
            if (!nursery_init(nursery, nursery->root, nursery->cgroups, error))
                return false;
            is_fresh = true;
        }
        if (control_send_task(nursery->socket, task))
            return true;
        if (is_fresh || (errno != EPIPE && errno != ECONNRESET))
            return FAIL(error, ERROR_SYSTEM, "cannot ask for a shim: %s", strerror(errno));
    }
}

/* A spare that fails to take it has died, and has not seen it. */
static int give_to_spare(struct spares *spares, const char *unix_user, struct parcel task)
{
    int control;
    while ((control = spares_take(spares, unix_user)) >= 0 && !control_send_task(control, task))
        close(control);
    return control;
}

int nursery_spawn(struct nursery *nursery, struct spares *spares, const struct shim_task *task,
                  struct error *error)
{
    struct attempt_id id = {task->assignment.job, task->assignment.attempt};
    struct parcel parcel = {.file = store_task(task, error)};
    parcel.socket = parcel.file < 0 ? -1 : control_listen(task->root, id, error);
    int control = parcel.socket < 0 || task->sweep
                      ? -1
                      : give_to_spare(spares, task->assignment.unix_user, parcel);
    if (parcel.socket >= 0 && control < 0) {
        control = control_connect(task->root, id, error);
        if (control >= 0 && !send_request(nursery, parcel, error)) {
            close(control);
            control = -1;
        }
    }
    parcel_close(parcel);
    return control;
}

/* Running the libraries' destructors would page in each of them. The leak check needs an exit. */
static _Noreturn void end_shim(int status)
{
#if defined(ALLOT_SANITIZE)
    exit(status);
#else
    _exit(status);
#endif
}

int nursery_main(void)
{
    prctl(PR_SET_NAME, PROCESS_NAME);
    /* The kernel reaps the shims: their statuses say nothing that their records do not. */
    signal(SIGCHLD, SIG_IGN);
    /* So that a shim does not grow and shrink its heap for each file that it reads. */
    heap_keep_spare();
    for (;;) {
        enum order order;
        struct parcel task;
        errno = 0;
        if (control_receive_order(EXECUTOR_FD, &order, &task) == CONTROL_CLOSED && !errno)
            return 0;
        if (order != ORDER_TASK || task.file < 0) {
            fputs("allot-executor: " NURSERY_FLAG " is only for the executor's own use\n", stderr);
            return 1;
        }
        if (fork() == 0) {
            close(EXECUTOR_FD);
            setsid();
            signal(SIGCHLD, SIG_DFL);
            end_shim(shim_main(task));
        }
        parcel_close(task);
    }
}
