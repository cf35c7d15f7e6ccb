#include "client/cli/attend.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/system.h"
#include "client/cli/countdown.h"
#include "client/cli/signals.h"
#include "client/cli/terminal.h"
#include "client/remote.h"

enum {
    TRY_MS_MAX = 5000,
    FIRST_CONTACT_MS_MAX = 15000, /* Enough for an executor to restart. */
    PAUSE_MIN_MS = 5,
    PAUSE_MAX_MS = 500,
    OUTAGE_NOTED_MS = 2000,
    FAREWELL_MS_MAX = 1000,
};

static const int heard[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,  SIGUSR2,
                            SIGALRM, SIGPIPE, SIGTSTP, SIGCONT, SIGWINCH, 0};

struct attendance {
    struct cli *cli;
    struct visit *visit;
    const struct attempt_view *attempt;
    struct remote remote;
    struct countdown countdown;
    bool on_terminal, done;
    int signals, interrupts; /* The second is an epoll set: signals, and a terminal's keys. */
    int64_t tries, retry_ms, pause_ms;
    int64_t lost_ms; /* When the shim was last in touch. */
    bool loss_noted;
};

static void finish(struct attendance *at, enum visit_end end, int signal)
{
    at->done = true;
    at->visit->end = end;
    at->visit->signal = signal;
}

static bool take_signal(struct attendance *at, int number)
{
    struct remote *remote = &at->remote;
    if (number == SIGTSTP) {
        terminal_restore();
        raise(SIGSTOP);
    }
    if (number == SIGTSTP || number == SIGCONT || number == SIGWINCH) {
        if (at->on_terminal)
            terminal_size(&remote->rows, &remote->columns);
        return !at->on_terminal || number == SIGWINCH || terminal_make_raw(&at->cli->error);
    }
    /* A second signal that cannot be delivered is the way out of an outage. */
    if (!remote->start || !remote->join.resume || remote->state.ended || number == SIGPIPE ||
        (number == SIGHUP && at->on_terminal) ||
        (!remote->greeted && remote_has_signals_waiting(remote)))
        finish(at, VISIT_LEFT, number);
    else
        remote_signal(remote, number);
    return true;
}

static size_t input_room(const struct attendance *at)
{
    const struct remote *remote = &at->remote;
    return remote->in.closed || remote->state.ended || at->visit->converse
               ? 0
               : outbox_room(&remote->in, CONSOLE_WINDOW_BYTES);
}

static void take_input(struct attendance *at)
{
    static uint8_t piece[CONSOLE_PIECE_BYTES_MAX];
    struct outbox *in = &at->remote.in;
    ssize_t got = read(STDIN_FILENO, piece, input_room(at));
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (got <= 0 && at->on_terminal)
        finish(at, VISIT_LEFT, SIGHUP);
    else if (got <= 0)
        in->closed = true;
    else if (!at->on_terminal)
        buffer_add(&in->data, piece, (size_t)got);
    else if (terminal_take_keys((struct bytes){piece, (size_t)got}, &in->data))
        finish(at, VISIT_LEFT, 0);
}

/* A pipe that polls as ready takes PIPE_BUF bytes without blocking. */
static bool give_output(struct attendance *at, enum console_lane lane)
{
    struct buffer *data = &at->remote.out[lane].data;
    struct pollfd room = {.fd = lane, .events = POLLOUT};
    size_t done = 0;
    ssize_t put;
    do {
        put =
            write(lane, data->data + done, (size_t)min_i64((int64_t)(data->size - done), PIPE_BUF));
        done += (size_t)max_i64(put, 0);
    } while (put == PIPE_BUF && done < data->size && poll(&room, 1, 0) > 0);
    int cause = put < 0 ? errno : 0;
    if (at->on_terminal)
        terminal_observe((struct bytes){data->data, done});
    buffer_consume(data, done);
    if (cause == EPIPE || (cause == EIO && at->on_terminal))
        finish(at, VISIT_LEFT, cause == EPIPE ? SIGPIPE : SIGHUP);
    else if (cause && cause != EAGAIN && cause != EINTR)
        return FAIL(&at->cli->error, ERROR_SYSTEM, "cannot write the output: %s", strerror(cause));
    return true;
}

static bool serve_local(struct attendance *at, int64_t until_ms)
{
    const struct remote *remote = &at->remote;
    struct pollfd watched[] = {
        [LANE_IN] = {input_room(at) ? STDIN_FILENO : -1, POLLIN, 0},
        [LANE_OUT] = {remote->out[LANE_OUT].data.size ? STDOUT_FILENO : -1, POLLOUT, 0},
        [LANE_ERR] = {remote->out[LANE_ERR].data.size ? STDERR_FILENO : -1, POLLOUT, 0},
        {at->signals, POLLIN, 0},
        remote->link ? link_poll(remote->link) : (struct pollfd){.fd = -1},
    };
    poll(watched, COUNT_OF(watched), (int)min_i64(max_i64(until_ms - monotonic_ms(), 0), INT_MAX));
    for (int number; !at->done && (number = signals_take());)
        if (!take_signal(at, number))
            return false;
    if (watched[LANE_IN].revents && !at->done)
        take_input(at);
    for (enum console_lane lane = LANE_OUT; lane < LANES; lane++)
        if (watched[lane].revents && !at->done && !give_output(at, lane))
            return false;
    return true;
}

static bool is_passing(const struct error *error)
{
    return error->code == ERROR_UNAVAILABLE || error->code == ERROR_BUSY;
}

static bool ask(struct attendance *at, struct request request, struct arena *arena)
{
    request.deadline_ms = min_i64(cli_deadline(at->cli, NO_DEADLINE), monotonic_ms() + TRY_MS_MAX);
    return cli_call(at->cli, request, arena);
}

static bool check_job(struct attendance *at)
{
    struct job_query query = {.job = at->visit->job->id};
    struct job_view job;
    struct arena arena = {0};
    bool ok = ask(
        at, (struct request){QUERY_JOB, &job_query_schema, &query, &job_view_schema, .reply = &job},
        &arena);
    for (size_t i = 0; ok && i < job.n_attempts; i++)
        if (job.attempts[i].attempt == at->attempt->attempt && job.attempts[i].outcome)
            finish(at, VISIT_JOB_GONE, 0);
    arena_close(&arena);
    return ok;
}

/* One try, which a signal or a key cuts short. */
static bool connect_once(struct attendance *at)
{
    struct cli *cli = at->cli;
    struct stream_request wanted = {at->visit->job->id, at->attempt->attempt, at->visit->rank,
                                    .purpose = STREAM_CONSOLE};
    struct request request = {MESSAGE_STREAM_OPEN, &stream_request_schema, &wanted,
                              .impatient = true};
    client_interrupt_on(cli->client, input_room(at) ? at->interrupts : at->signals);
    bool ok = !at->tries++ || check_job(at);
    if (ok && !at->done && (ok = ask(at, request, &cli->arena)))
        remote_connect(&at->remote, client_detach(cli->client));
    client_interrupt_on(cli->client, -1);
    at->retry_ms = monotonic_ms() + at->pause_ms;
    at->pause_ms = min_i64(2 * at->pause_ms + PAUSE_MIN_MS, PAUSE_MAX_MS);
    return ok;
}

static bool ride_out(struct attendance *at)
{
    struct error *why = &at->cli->error;
    int64_t lost_for_ms = monotonic_ms() - at->lost_ms;
    if (at->remote.state.ended)
        return true;
    if (!is_passing(why) ||
        (at->remote.start && !at->remote.join.resume && lost_for_ms >= FIRST_CONTACT_MS_MAX))
        return false;
    if (at->on_terminal && !at->loss_noted && lost_for_ms >= OUTAGE_NOTED_MS) {
        terminal_note("out of touch (%s); trying on, and " TERMINAL_LEAVE_KEYS " leaves",
                      why->message);
        at->loss_noted = true;
    }
    return true;
}

static void keep_informed(struct attendance *at)
{
    struct remote *remote = &at->remote;
    at->lost_ms = monotonic_ms();
    at->pause_ms = 0;
    if (at->loss_noted)
        terminal_note("in touch again");
    at->loss_noted = false;
    if (remote->out[LANE_OUT].missed)
        terminal_note("%" PRId64 " bytes went by unseen; `allot logs %" PRId64 "` has them",
                      remote->out[LANE_OUT].missed, at->visit->job->id);
    remote->out[LANE_OUT].missed = 0;
    for (const char *warning; at->on_terminal && !remote->start &&
                              (warning = countdown_next(&at->countdown, at->visit->job,
                                                        &remote->state, &at->cli->arena));)
        terminal_note("%s", warning);
}

/* What it takes or adds must be told to the shim at once. */
static bool converse_itself(struct attendance *at)
{
    struct remote *remote = &at->remote;
    struct error *error = &at->cli->error;
    int64_t taken;
    do {
        taken = remote->in.taken;
        if (!at->visit->converse(at->visit->context, remote, error) ||
            (remote->link && !remote_exchange(remote, error) && !ride_out(at)))
            return false;
    } while (remote->out[LANE_OUT].data.size || remote->out[LANE_ERR].data.size ||
             remote->in.taken != taken);
    return true;
}

static bool converse(struct attendance *at)
{
    struct cli *cli = at->cli;
    struct remote *remote = &at->remote;
    int64_t deadline_ms = cli_deadline(cli, NO_DEADLINE);
    while (!at->done) {
        bool seeks = !remote->link && !remote->state.ended;
        if (seeks && monotonic_ms() >= at->retry_ms && !connect_once(at) && !ride_out(at))
            return false;
        if (remote->link && !remote_exchange(remote, &cli->error) && !ride_out(at))
            return false;
        if (at->visit->converse && !converse_itself(at))
            return false;
        if (remote->greeted)
            keep_informed(at);
        if (remote->state.ended && !remote->out[LANE_OUT].data.size &&
            !remote->out[LANE_ERR].data.size)
            finish(at, VISIT_EXITED, 0);
        if (at->done)
            break;
        if (monotonic_ms() >= deadline_ms)
            return FAIL(&cli->error, ERROR_UNAVAILABLE, "it had not ended within %s",
                        show_duration(cli->shared.timeout_ms.value).text);
        int64_t due_ms = remote->link          ? remote_due_ms(remote)
                         : remote->state.ended ? NO_DEADLINE
                                               : at->retry_ms;
        if (!serve_local(at, min_i64(due_ms, deadline_ms)))
            return false;
    }
    return true;
}

/* Closing first could lose the word that we are leaving. */
static void take_leave(struct remote *remote)
{
    int64_t deadline_ms = monotonic_ms() + FAREWELL_MS_MAX, left_ms;
    remote_leave(remote);
    while (remote->link && remote_exchange(remote, &(struct error){0}) &&
           (left_ms = deadline_ms - monotonic_ms()) > 0) {
        struct pollfd ready = link_poll(remote->link);
        poll(&ready, 1, (int)left_ms);
    }
}

static bool prepare(struct attendance *at)
{
    struct error *error = &at->cli->error;
    at->signals = signals_catch(heard, error);
    if (at->signals < 0)
        return false;
    struct epoll_event readable = {.events = EPOLLIN};
    at->interrupts = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_ctl(at->interrupts, EPOLL_CTL_ADD, at->signals, &readable) != 0 ||
        (at->on_terminal && epoll_ctl(at->interrupts, EPOLL_CTL_ADD, STDIN_FILENO, &readable) != 0))
        return FAIL(error, ERROR_SYSTEM, "cannot watch the keyboard: %s", strerror(errno));
    at->remote.in.closed = at->visit->no_input;
    return take_signal(at, SIGCONT);
}

bool attend(struct cli *cli, struct visit *visit)
{
    const struct job_view *job = visit->job;
    struct attendance at = {.cli = cli,
                            .visit = visit,
                            .attempt = &job->attempts[job->n_attempts - 1],
                            .on_terminal = !visit->start || visit->start->terminal,
                            .interrupts = -1,
                            .lost_ms = monotonic_ms()};
    const char *node = at.attempt->nodes[visit->rank];
    const struct console_state *state = &at.remote.state;
    remote_init(&at.remote, visit->start);
    bool ok = prepare(&at) && converse(&at);
    terminal_restore();
    visit->exit_code = (int)(state->exit_code & UINT8_MAX);
    visit->shown_bytes = inbox_taken(&at.remote.out[LANE_OUT]);
    take_leave(&at.remote);
    signals_release(heard);

    if (!ok)
        error_wrap(&cli->error, "job %" PRId64 " on %s", job->id, node);
    else if (*state->failure)
        terminal_note("on %s: %s", node, state->failure);
    else if (state->with_job && visit->start)
        terminal_note("job %" PRId64 " ended on %s, and the command with it", job->id, node);
    remote_close(&at.remote);
    close(at.interrupts);
    return ok;
}
