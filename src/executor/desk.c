#include "executor/desk.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system.h"
#include "core/launch_options.h"
#include "executor/control.h"
#include "executor/shim_state.h"
#include "wire/codec.h"
#include "wire/kit.h"

enum { REQUEST_PACKET_BYTES_MAX = 256 };

/* Hard links where possible: those outlast an upgrade, and need no way through to the original. */
static bool add_aliases(int kit, const struct launch *launch, struct arena *arena,
                        struct error *error)
{
    char self[PATH_MAX] = "";
    if (!launch->n_aliases)
        return true;
    char *slash = readlink("/proc/self/exe", self, sizeof self - 1) > 0 ? strrchr(self, '/') : NULL;
    const char *allot = arena_printf(arena, "%.*s/allot", slash ? (int)(slash - self) : 0, self);
    if (access(allot, X_OK) != 0)
        return FAIL(error, ERROR_SYSTEM, "it needs %.300s, beside the executor: %s", allot,
                    strerror(errno));
    for (size_t i = 0; i < launch->n_aliases; i++)
        if (!launch_is_alias(launch->aliases[i]) ||
            (linkat(AT_FDCWD, allot, kit, launch->aliases[i], AT_SYMLINK_FOLLOW) != 0 &&
             symlinkat(allot, kit, launch->aliases[i]) != 0))
            return FAIL(error, ERROR_SYSTEM, "cannot give it the command \"%.64s\"",
                        launch->aliases[i]);
    return true;
}

static bool add_assignment(int kit, struct assignment assignment, const struct account *account,
                           struct error *error)
{
    struct buffer encoded = {0};
    assignment.environment = assignment.script = (struct bytes){0};
    codec_encode(&encoded, &assignment_schema, &assignment);
    int file = openat(kit, KIT_ASSIGNMENT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0500);
    bool ok = (file >= 0 && write_all(file, buffer_bytes(&encoded)) &&
               account_lend_file(account, file)) ||
              FAIL(error, ERROR_SYSTEM, "cannot store the list of its nodes: %s", strerror(errno));
    if (file >= 0)
        close(file);
    buffer_close(&encoded);
    return ok;
}

bool desk_open(struct shim *shim, const struct account *account, struct error *error)
{
    const struct assignment *assignment = &shim->task.assignment;
    struct desk *desk = &shim->desk;
    if (assignment->launch.launcher != LAUNCHER_ONCE)
        return true;
    struct spool_path path = spool_live_path(shim->task.root, shim->id, LIVE_KIT);
    int kit = mkdir(path.text, 0755) == 0 && chmod(path.text, 0755) == 0
                  ? open(path.text, O_PATH | O_DIRECTORY | O_CLOEXEC)
                  : -1;
    if (kit < 0)
        return FAIL(error, ERROR_SYSTEM, "cannot create %.300s: %s", path.text, strerror(errno));
    bool ok = add_aliases(kit, &assignment->launch, &shim->arena, error) &&
              add_assignment(kit, *assignment, account, error);
    close(kit);
    desk->listener = ok ? kit_listen(path.text, error) : -1;
    desk->is_open = desk->listener >= 0;
    for (size_t i = 0; i < DESK_CALLERS_MAX; i++)
        desk->callers[i] = -1;
    shim_watch(shim, desk->listener);
    return desk->is_open;
}

/* Another job of the same Unix user is not to get at this one's GPUs. */
static bool is_of_the_job(const struct shim *shim, int socket)
{
    struct ucred who;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &who, &(socklen_t){sizeof who}) == 0 &&
           who.uid == shim->record.uid && process_descends_from(who.pid, getpid());
}

static void admit(struct shim *shim)
{
    struct desk *desk = &shim->desk;
    int socket = accept4(desk->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0)
        return;
    if (!is_of_the_job(shim, socket)) {
        kit_answer(socket, &(struct error){ERROR_DENIED, "only the job's own processes may ask"});
        return;
    }
    int *place = &desk->callers[desk->next++ % DESK_CALLERS_MAX];
    shim_unwatch(shim, place);
    *place = socket;
    shim_watch(shim, socket);
}

static void connect_console(struct shim *shim, int socket, int64_t rank)
{
    if (rank == shim->task.assignment.rank)
        consoles_accept(&shim->consoles, socket);
    else if (rank < 0 || rank >= shim->task.assignment.nodes)
        kit_answer(socket, &(struct error){ERROR_NOT_FOUND, "the job has no such rank"});
    else if (shim->executor >= 0 && control_send_caller(shim->executor, socket, rank))
        close(socket);
    else
        kit_answer(socket, &(struct error){ERROR_BUSY, "this node's executor is not answering"});
}

static void hear(struct shim *shim, int *place)
{
    uint8_t packet[REQUEST_PACKET_BYTES_MAX];
    int socket = *place;
    ssize_t got = recv(socket, packet, sizeof packet, 0);
    if (got < 0 && errno == EAGAIN)
        return;
    epoll_ctl(shim->epoll, EPOLL_CTL_DEL, socket, NULL);
    *place = -1;

    struct arena arena = {0};
    struct message message;
    struct stream_request request;
    struct error error;
    if (!codec_decode((struct bytes){packet, (size_t)max_i64(got, 0)}, &message_schema,
                      CODEC_LENIENT, &message, &arena, &error) ||
        !codec_decode(message.body, &stream_request_schema, CODEC_LENIENT, &request, &arena,
                      &error)) {
        kit_answer(socket, &error);
    } else if (message.kind == MESSAGE_STREAM_OPEN) {
        connect_console(shim, socket, request.rank);
    } else if (message.kind == COMMAND_REQUEUE) {
        if (!shim->record.requeue) {
            shim->record.requeue = true;
            shim_publish(shim);
        }
        kit_answer(socket, NULL);
    } else {
        kit_answer(socket, &(struct error){ERROR_MALFORMED, "a job cannot ask for that"});
    }
    arena_close(&arena);
}

bool desk_serve(struct shim *shim, int descriptor)
{
    struct desk *desk = &shim->desk;
    if (desk->is_open && descriptor == desk->listener) {
        admit(shim);
        return true;
    }
    for (size_t i = 0; desk->is_open && i < DESK_CALLERS_MAX; i++) {
        if (desk->callers[i] == descriptor) {
            hear(shim, &desk->callers[i]);
            return true;
        }
    }
    return false;
}
