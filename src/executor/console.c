#include "executor/console.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/system.h"
#include "executor/environment.h"
#include "wire/codec.h"

enum { PROMPT_BYTES_MAX = 1024 };

/* False if there was no room for it. A peer that has gone shows at the next receive. */
static bool send_message(struct console *console, struct message message,
                         const struct schema *schema, const void *body)
{
    struct buffer frame = {0};
    message_encode(&frame, message, schema, body);
    console->peer_is_full =
        send(console->peer.descriptor, frame.data, frame.size, MSG_NOSIGNAL) < 0 && errno == EAGAIN;
    buffer_close(&frame);
    return !console->peer_is_full;
}

void console_dismiss(struct console *console, const struct error *why)
{
    if (why && console->peer.descriptor >= 0)
        send_message(
            console,
            (struct message){.kind = MESSAGE_STREAM_END, .code = why->code, .text = why->message},
            NULL, NULL);
    watched_close(&console->peer, console->consoles->epoll);
    console->gone |= !console->joined;
}

void console_signal(const struct console *console, int number)
{
    /* Before its exec it may not lead a group yet. */
    if (console->pid && kill(-console->pid, number) != 0)
        kill(console->pid, number);
}

void console_close(struct console *console)
{
    console_dismiss(console, NULL);
    watched_close(&console->failure, console->consoles->epoll);
    tether_close(&console->tether);
    console_signal(console, SIGHUP);
    console_signal(console, SIGCONT);
}

/* A newcomer's screen is empty, so it is sent the unfinished line again, which is usually a prompt,
 * and a program that fills the screen is asked to draw it. */
static void welcome(struct console *console)
{
    struct tether *tether = &console->tether;
    struct outbox *out = &tether->out[LANE_OUT];
    int64_t earliest = max_i64(out->start, out->taken - PROMPT_BYTES_MAX);
    while (out->taken > earliest && out->data.data[out->taken - 1 - out->start] != '\n')
        out->taken--;
    buffer_close(&tether->in.data);
    tether->in = (struct inbox){0};
    console->state.signals = 0;
    pid_t foreground = tether_foreground(tether);
    if (foreground && console->visitor)
        processes_signal_group(console_is_jobs(console) ? console->consoles->program->pid
                                                        : console->pid,
                               foreground, false, SIGWINCH);
}

void console_connect(struct console *console, int socket, int64_t visitor)
{
    static const struct error displaced = {ERROR_REFUSED, "it was attached elsewhere"};
    bool is_newcomer = visitor != console->visitor;
    console_dismiss(console, is_newcomer ? &displaced : NULL);
    if (is_newcomer)
        welcome(console);
    console->visitor = visitor;
    console->peer.descriptor = socket;
    console->heard_ms = monotonic_ms();
    console->state_due = true;
    console->unattended = false;
    console->full_ms = 0;
    for (enum console_lane lane = LANE_OUT; lane < LANES; lane++)
        outbox_rewind(&console->tether.out[lane]);
}

static char **merge_environment(char **base, const struct console_start *start, struct arena *arena)
{
    size_t count = 0;
    while (base[count])
        count++;
    char **merged = ARENA_NEW(arena, char *, count + start->n_environment + 1);
    memcpy(merged, base, count * sizeof *base);
    for (size_t i = 0; i < start->n_environment; i++) {
        const char *variable = start->environment[i];
        size_t at = 0, through_equals = strcspn(variable, "=") + 1;
        while (at < count && strncmp(merged[at], variable, through_equals) != 0)
            at++;
        merged[at] = (char *)variable;
        count += at == count;
    }
    return merged;
}

static bool spawn(struct console *console, const struct console_start *start, struct arena *arena,
                  struct error *error)
{
    struct program_setting setting = console->consoles->program->setting;
    setting.launcher = 0;
    setting.environment = merge_environment(setting.environment, start, arena);
    if (*start->directory)
        setting.directory = *start->directory == '/'
                                ? start->directory
                                : arena_printf(arena, "%s/%s", setting.directory, start->directory);
    const char *shell = environment_get(setting.environment, "SHELL");
    char **arguments = ARENA_NEW(arena, char *, start->n_arguments + 2);
    arguments[0] = (char *)(shell && *shell ? shell : "/bin/sh");
    for (size_t i = 0; i < start->n_arguments; i++)
        arguments[i] = (char *)start->arguments[i];

    int streams[LANES];
    bool ok = tether_open(&console->tether, start->terminal, streams, error);
    tether_resize(&console->tether, start->rows, start->columns);
    ok = ok && program_spawn(&setting, arguments, streams, &console->pid,
                             &console->failure.descriptor, arena, error);
    program_close_streams(streams);
    return ok;
}

static bool begin(struct console *console, const struct console_start *start, struct arena *arena,
                  struct error *error)
{
    const struct consoles *consoles = console->consoles;
    if (console->state.started)
        return true;
    if (!consoles->record->started || *consoles->killing)
        return FAIL(error, ERROR_UNAVAILABLE, "the job is not running there");
    console->state.started = console->state_due = true;
    console->patience_ms = start->patience_ms;
    console->takes_notice = start->takes_notice;
    if (!spawn(console, start, arena, error)) {
        snprintf(console->reason, sizeof console->reason, "%.500s", error->message);
        console->state.ended = true;
        console->state.exit_code = EXIT_CANNOT_RUN;
    }
    return true;
}

static void grant(struct console *console, const struct console_wish *wish)
{
    struct tether *tether = &console->tether;
    int64_t taken = tether->out[LANE_OUT].taken;
    outbox_acknowledge(&tether->out[LANE_OUT], wish->out_taken, PROMPT_BYTES_MAX);
    outbox_acknowledge(&tether->out[LANE_ERR], wish->err_taken, 0);
    if (tether->out[LANE_OUT].taken != taken)
        console->full_ms = 0;
    tether_resize(tether, wish->rows, wish->columns);
    console->state_due |= wish->ping;
    if (wish->signals > console->state.signals && console->state.started) {
        if (wish->signal > 0 && wish->signal < NSIG)
            console_signal(console, (int)wish->signal);
        console->state.signals = wish->signals;
        console->state_due = true;
    }
    if (wish->leave) {
        console_dismiss(console, NULL);
        console->unattended = true;
        console->gone = !console_is_jobs(console);
    }
}

bool console_obey(struct console *console, const struct message *message, struct arena *arena,
                  struct error *error)
{
    struct console_start start;
    struct console_data piece;
    struct console_wish wish;
    console->heard_ms = monotonic_ms();
    switch (message->kind) {
    case MESSAGE_CONSOLE_START:
        return codec_decode(message->body, &console_start_schema, CODEC_STRICT, &start, arena,
                            error) &&
               begin(console, &start, arena, error);
    case MESSAGE_CONSOLE_DATA:
        return codec_decode(message->body, &console_data_schema, CODEC_LENIENT, &piece, arena,
                            error) &&
               ((piece.lane == LANE_IN && inbox_add(&console->tether.in, &piece)) ||
                FAIL(error, ERROR_MALFORMED, "the input is outside its window"));
    case MESSAGE_CONSOLE_WISH:
        if (!codec_decode(message->body, &console_wish_schema, CODEC_LENIENT, &wish, arena, error))
            return false;
        grant(console, &wish);
        return true;
    default:
        return true;
    }
}

static void check_exec(struct console *console)
{
    int descriptor = console->failure.descriptor;
    if (descriptor >= 0 && read(descriptor, console->reason, sizeof console->reason - 1) >= 0)
        watched_close(&console->failure, console->consoles->epoll);
}

static void take_output(struct console *console, enum console_lane lane)
{
    const struct consoles *consoles = console->consoles;
    struct outbox *out = &console->tether.out[lane];
    struct bytes piece;
    do {
        piece = tether_read(&console->tether, lane, console->state.ended);
        if (piece.size && console_is_jobs(console))
            consoles->transcribe(consoles->context, piece);
    } while (piece.size && console->state.ended);
    if (console->unattended && console_is_jobs(console))
        outbox_acknowledge(out, outbox_end(out) - CONSOLE_TERMINAL_WINDOW_BYTES / 2,
                           PROMPT_BYTES_MAX);
}

static void send_news(struct console *console)
{
    const struct record *record = console->consoles->record;
    struct console_state *state = &console->state;
    struct console_data piece;
    console->peer_is_full = false;
    for (enum console_lane lane = LANE_OUT; lane < LANES; lane++) {
        struct outbox *out = &console->tether.out[lane];
        while (outbox_peek(out, lane, &piece)) {
            if (!send_message(console, (struct message){.kind = MESSAGE_CONSOLE_DATA},
                              &console_data_schema, &piece))
                return;
            outbox_advance(out, &piece);
        }
    }
    if (!console->state_due && state->in_taken == inbox_taken(&console->tether.in))
        return;
    state->in_taken = inbox_taken(&console->tether.in);
    state->failure = console->reason;
    state->age_ms = record_age_ms(record, monotonic_ms());
    state->noticed = record->noticed;
    state->notice_ms = record->notice_ms;
    console->state_due = !send_message(console, (struct message){.kind = MESSAGE_CONSOLE_STATE},
                                       &console_state_schema, state);
}

void console_step(struct console *console)
{
    int epoll = console->consoles->epoll;
    if (console->gone)
        return;
    if (console->state.started) {
        check_exec(console);
        tether_write(&console->tether);
        take_output(console, LANE_OUT);
        take_output(console, LANE_ERR);
    }
    if (!console->full_ms && tether_is_full(&console->tether, LANE_OUT))
        console->full_ms = monotonic_ms();
    if (console->peer.descriptor >= 0)
        send_news(console);
    tether_watch(&console->tether, console);
    watched_set(&console->failure, epoll, EPOLLIN, console);
    watched_set(&console->peer, epoll, console->peer_is_full ? EPOLLIN | EPOLLOUT : EPOLLIN,
                console);
}
