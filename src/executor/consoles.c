#include "executor/consoles.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <utlist.h>

#include "base/system.h"
#include "executor/console.h"
#include "executor/environment.h"
#include "wire/codec.h"

enum {
    EVENTS_MAX = 32,
    TURN_FRAMES_MAX = 16,
    /* A client that is silent or takes nothing for this long holds up the job's terminal no more.
     */
    ABSENCE_MS = 10000,
    START_WAIT_MS = 60000,
    LAST_WORDS_MS = 5000,
    /* Beyond the consoles, room for connections that have yet to name theirs. */
    GREETINGS_MAX = 2 * CONSOLES_MAX,
};

static bool open_once(struct consoles *consoles)
{
    if (consoles->is_open)
        return true;
    consoles->epoll = epoll_create1(EPOLL_CLOEXEC);
    consoles->timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    struct epoll_event tick = {.events = EPOLLIN}, any = {EPOLLIN, {.fd = consoles->epoll}};
    consoles->is_open = epoll_ctl(consoles->epoll, EPOLL_CTL_ADD, consoles->timer, &tick) == 0 &&
                        epoll_ctl(consoles->shim_epoll, EPOLL_CTL_ADD, consoles->epoll, &any) == 0;
    if (!consoles->is_open) {
        close(consoles->epoll);
        close(consoles->timer);
    }
    return consoles->is_open;
}

/* The timer ticks each second while there is any console. */
static void set_count(struct consoles *consoles, size_t count)
{
    struct timespec period = {.tv_sec = count > 0};
    if (!count || !consoles->count)
        timerfd_settime(consoles->timer, 0, &(struct itimerspec){period, period}, NULL);
    consoles->count = count;
}

static struct console *add(struct consoles *consoles)
{
    struct console *console = must_alloc(sizeof *console);
    *console = (struct console){.consoles = consoles,
                                .peer.descriptor = -1,
                                .failure.descriptor = -1,
                                .heard_ms = monotonic_ms(),
                                .patience_ms = START_WAIT_MS};
    tether_init(&console->tether, consoles->epoll);
    DL_APPEND(consoles->list, console);
    set_count(consoles, consoles->count + 1);
    return console;
}

static void free_the_gone(struct consoles *consoles, bool all)
{
    struct console *console, *following;
    DL_FOREACH_SAFE (consoles->list, console, following) {
        if (!console->gone && !all)
            continue;
        console_close(console);
        ALLOT_ASSERT(consoles->list);
        DL_DELETE(consoles->list, console);
        set_count(consoles, consoles->count - 1);
        free(console);
    }
}

static struct console *find(const struct consoles *consoles, int64_t id, size_t *count)
{
    struct console *console, *found = NULL;
    *count = 0;
    DL_FOREACH (consoles->list, console) {
        if (console->joined && !console->gone) {
            found = console->id == id ? console : found;
            *count += !console_is_jobs(console);
        }
    }
    return found;
}

bool consoles_open_terminal(struct consoles *consoles, const struct assignment *assignment,
                            int streams[3], struct error *error)
{
    const struct launch *launch = &assignment->launch;
    if (!open_once(consoles))
        return FAIL(error, ERROR_SYSTEM, "cannot watch a terminal: %s", strerror(errno));
    struct console *console = add(consoles);
    console->joined = console->state.started = true;
    console->id = CONSOLE_OF_JOB;
    console->patience_ms = 0;
    console->unattended = !launch->rows || assignment->rank;
    console->is_shell = launch->n_arguments == 1;
    if (!tether_open(&console->tether, true, streams, error))
        return false;
    tether_resize(&console->tether, launch->rows ? launch->rows : 24,
                  launch->columns ? launch->columns : 80);
    console_step(console);
    return true;
}

void consoles_accept(struct consoles *consoles, int socket)
{
    if (consoles->count >= CONSOLES_MAX + GREETINGS_MAX || !open_once(consoles)) {
        close(socket);
        return;
    }
    struct console *console = add(consoles);
    console->peer.descriptor = socket;
    console_step(console);
}

/* Hands the connection to the console that it names, which may be a new one. */
static bool join(struct console *greeting, const struct message *message, struct arena *arena,
                 struct error *error)
{
    struct consoles *consoles = greeting->consoles;
    struct console_join join;
    size_t count;
    if (message->kind != MESSAGE_CONSOLE_JOIN)
        return FAIL(error, ERROR_MALFORMED, "the stream did not begin by naming a console");
    if (!codec_decode(message->body, &console_join_schema, CODEC_STRICT, &join, arena, error))
        return false;
    struct console *console = find(consoles, join.console, &count);
    if (!console && join.console == CONSOLE_OF_JOB)
        return REFUSE(error, "the job has no terminal");
    if (!console && join.resume)
        return REFUSE(error, "the node hung up on the command, having long been out of touch");
    if (!console && count >= CONSOLES_MAX)
        return REFUSE(error, "the job already has its limit of %d such commands on this node",
                      CONSOLES_MAX);
    if (console && join.resume && join.visitor != console->visitor)
        return REFUSE(error, "it was attached elsewhere");
    if (!console) {
        console = add(consoles);
        console->joined = true;
        console->id = join.console;
    }
    int socket = greeting->peer.descriptor;
    watched_set(&greeting->peer, consoles->epoll, 0, NULL);
    greeting->peer.descriptor = -1;
    greeting->gone = true;
    console_connect(console, socket, join.visitor);
    console_step(console);
    return true;
}

static void listen_to(struct console *console)
{
    static uint8_t frame[CONSOLE_FRAME_BYTES_MAX];
    for (int i = 0; i < TURN_FRAMES_MAX && console->peer.descriptor >= 0; i++) {
        ssize_t got = recv(console->peer.descriptor, frame, sizeof frame, 0);
        if (got < 0 && (errno == EAGAIN || errno == ECONNRESET))
            return;
        struct arena arena = {0};
        struct message message;
        struct error error;
        if (got <= 0)
            console_dismiss(console, NULL);
        else if (!codec_decode((struct bytes){frame, (size_t)got}, &message_schema, CODEC_LENIENT,
                               &message, &arena, &error) ||
                 !(console->joined ? console_obey : join)(console, &message, &arena, &error))
            console_dismiss(console, &error);
        arena_close(&arena);
    }
}

/* Whether the top process is the user's shell, which ignores a stop notice. */
static bool is_shell(const struct console *console)
{
    const struct program *program = console->consoles->program;
    if (!console_is_jobs(console) || !console->is_shell || !program->pid)
        return false;
    const char *shell = environment_get(program->setting.environment, "SHELL");
    return shell && strcmp(shell, program->setting.task->assignment.launch.arguments[0]) == 0;
}

/* An idle shell with nobody at it has no use for its grace. */
static void end_if_idle(const struct console *console)
{
    pid_t top = console->consoles->program->pid;
    if (console->consoles->notice_signal && console->unattended && is_shell(console) &&
        tether_foreground(&console->tether) == top)
        kill(top, SIGHUP);
}

static void tick(struct console *console, int64_t now_ms)
{
    int64_t silent_ms = now_ms - console->heard_ms;
    if (console_is_jobs(console)) {
        if (silent_ms >= ABSENCE_MS ||
            (console->full_ms && now_ms - console->full_ms >= ABSENCE_MS)) {
            console_dismiss(console, NULL);
            console->unattended = true;
        }
        end_if_idle(console);
        console_step(console);
    } else if (console->peer.descriptor >= 0 && console->joined) {
        console->heard_ms = now_ms; /* A client that is only suspended keeps its command. */
    } else {
        console->gone |= console->patience_ms && silent_ms >= console->patience_ms;
    }
}

void consoles_serve(struct consoles *consoles)
{
    struct epoll_event events[EVENTS_MAX];
    int count = epoll_wait(consoles->epoll, events, EVENTS_MAX, 0);
    for (int i = 0; i < count; i++) {
        struct console *console = events[i].data.ptr;
        if (console) {
            listen_to(console);
            end_if_idle(console);
            console_step(console);
        } else if (read(consoles->timer, &(uint64_t){0}, sizeof(uint64_t)) > 0) {
            DL_FOREACH (consoles->list, console)
                tick(console, monotonic_ms());
        }
    }
    free_the_gone(consoles, false);
}

void consoles_reap(struct consoles *consoles, pid_t pid, int status)
{
    int exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    struct console *console;
    DL_FOREACH (consoles->list, console) {
        if (pid != (console_is_jobs(console) ? consoles->program->pid : console->pid))
            continue;
        console->pid = 0;
        console->state.ended = console->state_due = true;
        console->state.exit_code = exit_code;
        console->state.with_job = *consoles->killing && exit_code == 128 + SIGKILL;
        console_step(console);
    }
}

void consoles_warn(struct consoles *consoles, int signal)
{
    const struct console *console;
    DL_FOREACH (consoles->list, console)
        if (console->takes_notice)
            console_signal(console, signal);
}

void consoles_notice(struct consoles *consoles, int signal)
{
    struct console *console;
    consoles->notice_signal = signal;
    consoles_warn(consoles, signal);
    DL_FOREACH (consoles->list, console) {
        /* The command that the shell is running stands in for the top process. */
        pid_t foreground = is_shell(console) ? tether_foreground(&console->tether) : 0;
        if (foreground && foreground != consoles->program->pid)
            processes_signal_group(consoles->program->pid, foreground, true, signal);
        end_if_idle(console);
        console->state_due = console->joined;
        console_step(console);
    }
}

static bool has_listener(const struct consoles *consoles)
{
    const struct console *console;
    DL_FOREACH (consoles->list, console)
        if (console->peer.descriptor >= 0 && console->state.ended)
            return true;
    return false;
}

void consoles_close(struct consoles *consoles)
{
    if (!consoles->is_open)
        return;
    int64_t deadline_ms = monotonic_ms() + LAST_WORDS_MS;
    while (has_listener(consoles) && monotonic_ms() < deadline_ms) {
        poll(&(struct pollfd){.fd = consoles->epoll, .events = POLLIN}, 1, -1);
        consoles_serve(consoles);
    }
    free_the_gone(consoles, true);
    close(consoles->epoll);
    close(consoles->timer);
    consoles->is_open = false;
}
