#include "executor/shim.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system.h"
#include "executor/capture.h"
#include "executor/control.h"
#include "executor/lifespan.h"
#include "executor/sweep.h"
#include "wire/codec.h"

enum { EVENTS_MAX = 8, SOCKET_LOOK_MS = 250 };

static const struct field shim_task_fields[] = {
    FIELD(1, shim_task, root),
    FIELD(2, shim_task, allow_root),
    FIELD(3, shim_task, sweep),
    FIELD(4, shim_task, assignment, .schema = &assignment_schema),
    FIELD(5, shim_task, enclosure, .schema = &enclosure_schema),
    LIST(6, shim_task, gpus, .schema = &gpu_schema),
};
SCHEMA(shim_task);

static void obey(struct shim *shim, enum order order)
{
    if (order == ORDER_NOTICE) {
        lifespan_notice(shim);
    } else if (order == ORDER_END_GRACE) {
        lifespan_end_grace(shim);
    } else if (order == ORDER_KILL) {
        shim->dismissed = true;
        lifespan_kill(shim, "the node killed it");
    } else if (order == ORDER_FINISH) {
        lifespan_finish(shim);
    } else if (order == ORDER_WATCH) {
        shim->output_is_watched = true;
        capture_announce(shim);
    }
}

static void take_orders(struct shim *shim)
{
    enum order order;
    enum control_result result;
    for (struct parcel parcel;
         (result = control_receive_order(shim->executor, &order, &parcel)) == CONTROL_RECEIVED;) {
        if (parcel.socket >= 0)
            consoles_accept(&shim->consoles, parcel.socket);
        obey(shim, order);
    }
    if (result == CONTROL_CLOSED)
        shim_unwatch(shim, &shim->executor);
}

static void accept_executor(struct shim *shim)
{
    int executor = control_accept(shim->listener);
    if (executor < 0)
        return;
    shim_unwatch(shim, &shim->executor);
    shim->executor = executor;
    shim->is_spent = true;
    if (shim->record.started && shim->record.ending == ENDING_NONE)
        enclosure_limit(&shim->task.enclosure, &(struct error){0});
    shim->output_is_news = true;
    shim_watch(shim, executor);
    shim_tell_executor(shim);
}

static void handle(struct shim *shim, int descriptor)
{
    if (descriptor == shim->signals)
        lifespan_take_signals(shim);
    else if (descriptor == shim->listener)
        accept_executor(shim);
    else if (descriptor == shim->executor)
        take_orders(shim);
    else if (descriptor == shim->program.failure)
        lifespan_check_exec(shim);
    else if (descriptor == shim->program.out)
        capture_pipe(shim, &shim->program.out);
    else if (descriptor == shim->program.err)
        capture_pipe(shim, &shim->program.err);
    else if (shim->consoles.is_open && descriptor == shim->consoles.epoll)
        consoles_serve(&shim->consoles);
    else if (!desk_serve(shim, descriptor))
        capture_serve_scribe(shim, descriptor);
}

/* Once its socket has been removed, no executor can find this shim. The next one reports the
 * attempt lost, and its GPUs go to another job. Returns when to look again. */
static int64_t look_at_socket(struct shim *shim)
{
    if (shim->executor >= 0 || shim->dismissed)
        return NEVER;
    if (monotonic_ms() < shim->socket_look_at_ms)
        return shim->socket_look_at_ms;
    if (access(spool_live_path(shim->task.root, shim->id, LIVE_SOCKET).text, F_OK) != 0 &&
        errno == ENOENT) {
        shim->dismissed = true;
        lifespan_kill(shim, "its files in the spool were removed");
    }
    return shim->socket_look_at_ms = monotonic_ms() + SOCKET_LOOK_MS;
}

/* An end that the disk would not take is kept here until an executor has no more use for it. */
static void serve(struct shim *shim)
{
    while (shim->record.ending == ENDING_NONE || !(shim->saved || shim->dismissed)) {
        int64_t due_ms = look_at_socket(shim);
        due_ms = min_i64(due_ms, lifespan_due_ms(shim));
        int64_t wait_ms = due_ms == NEVER ? -1 : max_i64(due_ms - monotonic_ms(), 0);
        /* epoll lists descriptors in the order they became ready, which orders the two pipes. */
        struct epoll_event events[EVENTS_MAX];
        int count = epoll_wait(shim->epoll, events, EVENTS_MAX, (int)min_i64(wait_ms, INT32_MAX));
        for (int i = 0; i < count; i++)
            handle(shim, events[i].data.fd);
        lifespan_meet_deadlines(shim);
    }
}

static bool read_task(struct shim *shim, int file, struct error *error)
{
    struct stat status = {0};
    bool ok = fstat(file, &status) == 0;
    size_t size = (size_t)status.st_size;
    uint8_t *task = arena_alloc(&shim->arena, size);
    ok = (ok && pread(file, task, size, 0) == status.st_size) ||
         FAIL(error, ERROR_SYSTEM, "cannot read the task: %s", strerror(errno));
    close(file);
    if (!ok || !codec_decode((struct bytes){task, size}, &shim_task_schema, CODEC_STRICT,
                             &shim->task, &shim->arena, error))
        return false;
    shim->id = (struct attempt_id){shim->task.assignment.job, shim->task.assignment.attempt};
    return record_load(shim->task.root, shim->id, &shim->record, &shim->arena, error);
}

/* Every signal is blocked, so all but these two stay unheard. */
static bool prepare(struct shim *shim, struct error *error)
{
    sigset_t heard;
    sigemptyset(&heard);
    sigaddset(&heard, SIGCHLD);
    sigaddset(&heard, SIGTERM);
    shim->signals = signalfd(-1, &heard, SFD_NONBLOCK | SFD_CLOEXEC);
    shim->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (shim->signals < 0 || shim->epoll < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
        return FAIL(error, ERROR_SYSTEM, "cannot watch for events: %s", strerror(errno));
    shim_watch(shim, shim->signals);
    shim_watch(shim, shim->listener);
    shim_watch(shim, shim->executor);
    output_writer_init(&shim->output, shim->task.root, shim->id, OUTPUT_SEGMENT_BYTES);
    shim->scribes = (struct scribes){.output = &shim->output, .epoll = shim->epoll};
    shim->consoles = (struct consoles){shim->epoll,    &shim->record,    &shim->program,
                                       &shim->killing, capture_terminal, .context = shim};
    return true;
}

static bool see_through(struct shim *shim, int task_file)
{
    struct error error;
    if (!read_task(shim, task_file, &error) || !prepare(shim, &error)) {
        /* Nothing was launched, and the fault is the node's. */
        shim_set_ending(shim, ENDING_LOST, error.message);
        shim->record.ending = ENDING_LOST;
        shim->record.detail = shim->detail;
        if (shim->task.root && !shim->task.sweep)
            shim_tell_executor(shim);
        return false;
    }
    if (shim->task.sweep) {
        shim->killing = true;
        shim->record.kill_ms = monotonic_ms();
        shim_tell_executor(shim);
        sweep_attempt(shim->task.root, shim->id, &shim->record);
        shim_publish(shim);
    } else {
        lifespan_begin(shim);
    }
    serve(shim);
    /* Only a plain attempt that ran to its end leaves a shim that is as good as new. */
    shim->is_spent |= shim->record.ending != ENDING_EXITED || shim->dismissed ||
                      shim->executor < 0 || shim->desk.is_open || shim->consoles.is_open;
    consoles_close(&shim->consoles);
    scribes_close(&shim->scribes, shim->ending != ENDING_LOST);
    return true;
}

static bool is_told_to_terminate(const struct shim *shim)
{
    struct signalfd_siginfo signal;
    while (read(shim->signals, &signal, sizeof signal) > 0)
        if (signal.ssi_signo == SIGTERM)
            return true;
    return false;
}

/* Orders that were meant for the last attempt may come first. */
static bool await_task(struct shim *shim, struct parcel *task)
{
    struct pollfd watched[] = {{shim->executor, POLLIN, 0}, {shim->signals, POLLIN, 0}};
    shim_unwatch(shim, &shim->listener);
    shim_unwatch(shim, &shim->program.failure);
    close(shim->epoll);
    bool willing = !is_told_to_terminate(shim) && control_send_offer(shim->executor);
    for (enum order order = 0; willing && order != ORDER_TASK;) {
        poll(watched, COUNT_OF(watched), -1);
        willing = !(watched[1].revents && is_told_to_terminate(shim)) &&
                  control_receive_order(shim->executor, &order, task) != CONTROL_CLOSED;
        if (willing && order != ORDER_TASK)
            parcel_close(*task);
    }
    close(shim->signals);
    return willing;
}

int shim_main(struct parcel task)
{
    /* The executor connected before it asked for a shim. */
    int executor = control_accept(task.socket);
    for (;;) {
        struct shim shim = {.listener = task.socket,
                            .executor = executor,
                            .program = {.failure = -1, .out = -1, .err = -1},
                            .output_is_news = true,
                            .ending = ENDING_EXITED,
                            .kill_at_ms = NEVER,
                            .memory_look_at_ms = NEVER};
        bool ok = see_through(&shim, task.file);
        arena_close(&shim.arena);
        if (!ok || shim.is_spent || !await_task(&shim, &task))
            return ok ? 0 : 1;
    }
}
