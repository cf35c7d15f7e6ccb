#include "client/remote.h"

#include <stdio.h>

#include "base/system.h"
#include "wire/codec.h"

enum { PING_EVERY_MS = 1000, ANSWER_MS_MAX = 4000 };

void remote_init(struct remote *remote, const struct console_start *start)
{
    *remote = (struct remote){
        .start = start,
        .join = {.console = start ? random_id() : CONSOLE_OF_JOB, .visitor = random_id()},
        .state.failure = ""};
}

static void disconnect(struct remote *remote)
{
    link_close(remote->link);
    remote->link = NULL;
    remote->greeted = false;
}

void remote_close(struct remote *remote)
{
    disconnect(remote);
    buffer_close(&remote->in.data);
    for (enum console_lane lane = LANE_OUT; lane < LANES; lane++)
        buffer_close(&remote->out[lane].data);
}

bool remote_check_start(const struct console_start *start, struct error *error)
{
    struct buffer frame = {0};
    message_encode(&frame, (struct message){.kind = MESSAGE_CONSOLE_START}, &console_start_schema,
                   start);
    size_t size = frame.size;
    buffer_close(&frame);
    return size <= CONSOLE_FRAME_BYTES_MAX ||
           REFUSE(error, "the command and its variables take %zu bytes; the limit is 128 KiB (%d)",
                  size, CONSOLE_FRAME_BYTES_MAX);
}

static void say(struct remote *remote, enum message_kind kind, const struct schema *schema,
                const void *body)
{
    struct buffer frame = {0};
    message_encode(&frame, (struct message){.kind = kind}, schema, body);
    link_send(remote->link, buffer_bytes(&frame));
    buffer_close(&frame);
}

void remote_connect(struct remote *remote, struct link *link)
{
    remote->link = link;
    remote->start_sent = false;
    remote->told = (struct console_wish){0};
    remote->pinged_ms = remote->unanswered_ms = monotonic_ms();
    outbox_rewind(&remote->in);
    say(remote, MESSAGE_CONSOLE_JOIN, &console_join_schema, &remote->join);
}

void remote_signal(struct remote *remote, int number)
{
    if (remote->n_signals - remote->state.signals < REMOTE_SIGNALS_MAX)
        remote->signals[remote->n_signals++ % REMOTE_SIGNALS_MAX] = number;
}

bool remote_has_signals_waiting(const struct remote *remote)
{
    return remote->n_signals > remote->state.signals;
}

void remote_leave(struct remote *remote)
{
    remote->leaving = true;
}

static void send_wish(struct remote *remote, int64_t now_ms)
{
    const struct console_wish *told = &remote->told;
    bool signals = remote_has_signals_waiting(remote);
    struct console_wish wish = {
        .out_taken = inbox_taken(&remote->out[LANE_OUT]),
        .err_taken = inbox_taken(&remote->out[LANE_ERR]),
        .rows = remote->rows,
        .columns = remote->columns,
        .signals = signals ? remote->state.signals + 1 : told->signals,
        .signal = signals ? remote->signals[remote->state.signals % REMOTE_SIGNALS_MAX] : 0,
        .ping = now_ms >= remote->pinged_ms + PING_EVERY_MS,
        .leave = remote->leaving,
    };
    /* The echo of a key can wait for the next ping to be acknowledged. */
    int64_t taken = wish.out_taken - told->out_taken + wish.err_taken - told->err_taken;
    if (!wish.ping && taken < CONSOLE_TERMINAL_WINDOW_BYTES / 4 && wish.rows == told->rows &&
        wish.columns == told->columns && wish.signals == told->signals && wish.leave == told->leave)
        return;
    if (wish.ping) {
        remote->pinged_ms = now_ms;
        remote->unanswered_ms = remote->unanswered_ms ? remote->unanswered_ms : now_ms;
    }
    remote->told = wish;
    say(remote, MESSAGE_CONSOLE_WISH, &console_wish_schema, &wish);
}

static void speak(struct remote *remote)
{
    if (!remote->greeted)
        return;
    if (remote->start && !remote->state.started && !remote->start_sent && !remote->leaving) {
        say(remote, MESSAGE_CONSOLE_START, &console_start_schema, remote->start);
        remote->start_sent = true;
    }
    for (struct console_data piece; outbox_peek(&remote->in, LANE_IN, &piece);) {
        say(remote, MESSAGE_CONSOLE_DATA, &console_data_schema, &piece);
        outbox_advance(&remote->in, &piece);
    }
    send_wish(remote, monotonic_ms());
}

static bool take_state(struct remote *remote, struct bytes body, struct arena *arena,
                       struct error *error)
{
    struct console_state state;
    if (!codec_decode(body, &console_state_schema, CODEC_LENIENT, &state, arena, error))
        return false;
    snprintf(remote->failure, sizeof remote->failure, "%s", state.failure);
    state.failure = remote->failure;
    state.signals = min_i64(max_i64(state.signals, 0), remote->n_signals);
    state.age_ms = min_i64(max_i64(state.age_ms, 0), CLUSTER_TIME_MAX_MS);
    state.notice_ms = min_i64(max_i64(state.notice_ms, 0), CLUSTER_TIME_MAX_MS);
    outbox_acknowledge(&remote->in, state.in_taken, 0);
    remote->state = state;
    /* What a terminal showed before we came is no loss. */
    if (!remote->join.resume)
        remote->out[LANE_OUT].missed = 0;
    remote->greeted = remote->join.resume = true;
    remote->leaving |= state.ended;
    return true;
}

static bool hear(struct remote *remote, const struct message *message, struct error *error)
{
    struct arena arena = {0};
    struct console_data piece;
    bool ok = true;
    if (message->kind == MESSAGE_STREAM_END)
        ok = FAIL(error, message->code ? (enum error_code)message->code : ERROR_REFUSED, "%s",
                  message->text);
    else if (message->kind == MESSAGE_CONSOLE_STATE)
        ok = take_state(remote, message->body, &arena, error);
    else if (message->kind == MESSAGE_CONSOLE_DATA)
        ok = codec_decode(message->body, &console_data_schema, CODEC_LENIENT, &piece, &arena,
                          error) &&
             (((piece.lane == LANE_OUT || piece.lane == LANE_ERR) &&
               inbox_add(&remote->out[piece.lane], &piece)) ||
              FAIL(error, ERROR_MALFORMED, "the node sent output outside its window"));
    arena_close(&arena);
    return ok;
}

/* The windows bound how much can be waiting. */
static bool converse(struct remote *remote, struct error *error)
{
    size_t received = link_received(remote->link);
    for (;;) {
        struct message message;
        speak(remote);
        enum link_event event = link_next(remote->link, &message, error);
        if (event == LINK_WAITING)
            break;
        if (event == LINK_FAILED || !hear(remote, &message, error))
            return false;
    }
    if (link_received(remote->link) != received)
        remote->unanswered_ms = remote->greeted ? 0 : monotonic_ms();
    return !remote->unanswered_ms || monotonic_ms() < remote->unanswered_ms + ANSWER_MS_MAX ||
           FAIL(error, ERROR_UNAVAILABLE, "the stream went silent");
}

bool remote_exchange(struct remote *remote, struct error *error)
{
    if (converse(remote, error))
        return true;
    disconnect(remote);
    return false;
}

int64_t remote_due_ms(const struct remote *remote)
{
    int64_t ping_ms = remote->greeted ? remote->pinged_ms + PING_EVERY_MS : INT64_MAX;
    return remote->unanswered_ms ? min_i64(ping_ms, remote->unanswered_ms + ANSWER_MS_MAX)
                                 : ping_ms;
}
