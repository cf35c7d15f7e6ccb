#include "executor/uplink.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/system.h"
#include "executor/rota.h"
#include "executor/vigil.h"
#include "wire/codec.h"

#define NEVER INT64_MAX

enum {
    BUSY_PAUSE_MS = 50,
    REFUSED_PAUSE_MS = 1000,
    /* A connection that fails sooner than this after its welcome does not end the back-off. */
    SETTLED_MS = 1000,
    HEARTBEAT_MIN_MS = 10,
    SPREAD_MAX_MS = 20000,
    TIMER_SLACK_MS = 10,           /* The loop's clock is coarser than monotonic_ms. */
    FAULTY_HEARTBEAT_MAX_MS = 500, /* Orders come in the replies. */
};

enum phase {
    PHASE_RESTING, /* No connection; dials at `retry_at_ms`. */
    PHASE_DIALLING,
    PHASE_REFUSED, /* Says hello at `retry_at_ms`. */
    PHASE_GREETING,
    PHASE_WELCOME, /* Asks for the reports again at `retry_at_ms`. */
};

struct uplink {
    struct uplink_options options;
    uv_timer_t timer;
    struct arena arena;
    struct buffer frame;

    enum phase phase;
    struct channel *channel;
    struct rota rota;
    int64_t retry_at_ms, dialled_ms, welcomed_ms, heartbeat_at_ms;
    int64_t heartbeat_ms;
    bool has_doubt; /* The replica's time is up, unless its answer is waiting to be read. */

    int64_t last_call;
    struct vigil vigil;
};

static void on_timer(uv_timer_t *timer);

/* Timers count from when this turn of the loop began. */
static int64_t lag_ms(const struct uplink *uplink)
{
    return max_i64((int64_t)(uv_hrtime() / 1000000 - uv_now(uplink->options.loop)), 0);
}

static void set_timer(struct uplink *uplink)
{
    int64_t due_ms = uplink->retry_at_ms;
    if (uplink->phase >= PHASE_REFUSED)
        due_ms = min_i64(due_ms, vigil_due_ms(&uplink->vigil, rota_patience_ms(&uplink->rota)));
    if (uplink->phase == PHASE_WELCOME)
        due_ms = min_i64(due_ms, uplink->heartbeat_at_ms);
    if (due_ms == NEVER) {
        uv_timer_stop(&uplink->timer);
        return;
    }
    int64_t wait_ms = uplink->has_doubt ? 1 : max_i64(due_ms - monotonic_ms(), 0);
    uv_timer_start(&uplink->timer, on_timer, (uint64_t)(wait_ms + lag_ms(uplink)), 0);
}

static void send_call(struct uplink *uplink, int64_t kind, const struct schema *schema,
                      const void *body)
{
    struct open_call call = {++uplink->last_call, kind, monotonic_ms()};
    uplink->frame.size = 0;
    message_encode(&uplink->frame,
                   (struct message){.kind = kind,
                                    .call = call.number,
                                    .replicas_ms = address_book_age(&uplink->rota.book)},
                   schema, body);
    channel_send(uplink->channel, buffer_bytes(&uplink->frame));
    vigil_sent(&uplink->vigil, call);
}

static void settle_if_due(struct uplink *uplink)
{
    if (uplink->phase == PHASE_WELCOME && monotonic_ms() - uplink->welcomed_ms >= SETTLED_MS)
        rota_settle(&uplink->rota);
}

/* Replies to the calls of the phase before are ignored from here on. */
static void enter(struct uplink *uplink, enum phase phase, int64_t retry_at_ms)
{
    settle_if_due(uplink);
    uplink->has_doubt = false;
    uplink->phase = phase;
    uplink->retry_at_ms = retry_at_ms;
    uplink->vigil.calls.count = 0;
}

static void say_hello(struct uplink *uplink)
{
    enter(uplink, PHASE_GREETING, NEVER);
    send_call(uplink, MESSAGE_HELLO, &node_join_schema, uplink->options.join);
    uplink->options.hooks->greeting(uplink->options.context);
}

static void send_heartbeat(struct uplink *uplink, const struct heartbeat *heartbeat)
{
    int64_t pause_ms = uplink->heartbeat_ms;
    if (*heartbeat->checkup.ailment.fault)
        pause_ms = min_i64(pause_ms, FAULTY_HEARTBEAT_MAX_MS);
    uplink->heartbeat_at_ms = monotonic_ms() + pause_ms;
    send_call(uplink, MESSAGE_HEARTBEAT, &heartbeat_schema, heartbeat);
}

static void part(struct uplink *uplink, const struct error *why, enum parting parting)
{
    if (uplink->channel)
        channel_close(uplink->channel);
    uplink->channel = NULL;
    enter(uplink, PHASE_RESTING, monotonic_ms());
    uplink->retry_at_ms += rota_advance(&uplink->rota, why, parting);
}

static void move_on(struct uplink *uplink, const struct error *why)
{
    part(uplink, why, PARTING_ABRUPT);
}

static void take_welcome(struct uplink *uplink, struct bytes body)
{
    struct welcome welcome;
    struct error error;
    if (!codec_decode(body, &welcome_schema, CODEC_LENIENT, &welcome, &uplink->arena, &error)) {
        move_on(uplink, &error);
        return;
    }
    enter(uplink, PHASE_WELCOME, NEVER);
    uplink->welcomed_ms = monotonic_ms();
    uplink->heartbeat_ms = min_i64(max_i64(welcome.heartbeat_ms, HEARTBEAT_MIN_MS), HOUR_MS);
    uplink->rota.spread_ms = uplink->vigil.spread_ms =
        min_i64(max_i64(welcome.spread_ms, 0), SPREAD_MAX_MS);
    uplink->heartbeat_at_ms =
        uplink->welcomed_ms + rota_jitter(&uplink->rota, uplink->heartbeat_ms);
    if (!uplink->options.hooks->welcomed(uplink->options.context, &welcome, &error)) {
        move_on(uplink, &error);
        return;
    }
    struct heartbeat heartbeat = uplink->options.hooks->heartbeat(uplink->options.context);
    if (*heartbeat.checkup.ailment.fault)
        send_heartbeat(uplink, &heartbeat);
    uplink->rota.complaint = ERROR_NONE;
    uplink->rota.leaderless_ms = 0;
    log_info("joined the cluster through %s", uplink->rota.address);
}

static void take_refusal(struct uplink *uplink, int64_t kind, const struct message *reply)
{
    struct error why;
    int64_t now_ms = monotonic_ms();
    error_set(&why, (enum error_code)reply->code, "%s", reply->text);
    int64_t stay_ms = why.code == ERROR_UNAVAILABLE ? rota_stay_ms(&uplink->rota, now_ms) : 0;
    if (stay_ms) {
        enter(uplink, PHASE_REFUSED, now_ms + stay_ms);
    } else if (why.code == ERROR_UNAVAILABLE || why.code == ERROR_DENIED) {
        move_on(uplink, &why);
    } else if (why.code == ERROR_BUSY && kind == COMMAND_NODE_REPORT) {
        uplink->retry_at_ms =
            min_i64(uplink->retry_at_ms, now_ms + rota_jitter(&uplink->rota, BUSY_PAUSE_MS));
    } else if (why.code == ERROR_BUSY) {
        enter(uplink, PHASE_REFUSED, now_ms + rota_jitter(&uplink->rota, BUSY_PAUSE_MS));
    } else if (kind == MESSAGE_HEARTBEAT) {
        say_hello(uplink);
    } else {
        error_wrap(&why, "the cluster refused this node's %s",
                   kind == MESSAGE_HELLO ? "hello" : "report");
        rota_complain(&uplink->rota, &why);
        enter(uplink, PHASE_REFUSED, now_ms + rota_jitter(&uplink->rota, REFUSED_PAUSE_MS));
    }
}

static void take_reply(struct uplink *uplink, const struct message *reply)
{
    if (!reply->call && reply->code) {
        struct error why;
        error_set(&why, (enum error_code)reply->code, "%s", reply->text);
        move_on(uplink, &why);
        return;
    }
    int64_t kind;
    if (!vigil_answered(&uplink->vigil, reply->call, &kind))
        return;
    struct care_order order;
    struct error error;
    if (reply->code)
        take_refusal(uplink, kind, reply);
    else if (kind == MESSAGE_HELLO)
        take_welcome(uplink, reply->body);
    else if (kind == MESSAGE_HEARTBEAT &&
             codec_decode(reply->body, &care_order_schema, CODEC_LENIENT, &order, &uplink->arena,
                          &error))
        uplink->options.hooks->ordered(uplink->options.context, &order);
}

static bool take_message(struct uplink *uplink, const struct message *message, struct error *error)
{
    const struct uplink_hooks *hooks = uplink->options.hooks;
    void *context = uplink->options.context;
    if (message->kind == MESSAGE_REPLY) {
        take_reply(uplink, message);
    } else if (message->kind == MESSAGE_RESET) {
        say_hello(uplink);
    } else if (message->kind == MESSAGE_ASSIGN || message->kind == MESSAGE_RELEASE) {
        struct assignment assignment;
        if (!codec_decode(message->body, &assignment_schema, CODEC_LENIENT, &assignment,
                          &uplink->arena, error))
            return false;
        if (assignment.job <= 0 || assignment.attempt <= 0)
            return FAIL(error, ERROR_MALFORMED, "an assignment names no attempt");
        (message->kind == MESSAGE_ASSIGN ? hooks->assigned : hooks->released)(context, &assignment);
    } else if (message->kind == MESSAGE_REPLICAS) {
        if (address_book_learn(&uplink->rota.book, message->body))
            log_info("the replicas have changed, and there are now %zu",
                     uplink->rota.book.n_current);
    } else if (message->kind == MESSAGE_STREAM_DIAL) {
        struct stream_dial dial;
        if (!codec_decode(message->body, &stream_dial_schema, CODEC_LENIENT, &dial, &uplink->arena,
                          error))
            return false;
        hooks->stream_wanted(context, &dial);
    } else {
        return hooks->told(context, message, error);
    }
    return true;
}

static void on_frame(void *context, struct channel *channel, struct bytes frame)
{
    (void)channel;
    struct uplink *uplink = context;
    struct message message;
    struct error error;
    vigil_heard(&uplink->vigil, monotonic_ms());
    uplink->has_doubt = false;
    if (!codec_decode(frame, &message_schema, CODEC_LENIENT, &message, &uplink->arena, &error) ||
        !take_message(uplink, &message, &error))
        move_on(uplink, &error);
    arena_close(&uplink->arena);
    set_timer(uplink);
}

static void on_opened(void *context, struct channel *channel)
{
    (void)channel;
    struct uplink *uplink = context;
    vigil_begin(&uplink->vigil, uplink->dialled_ms, monotonic_ms());
    say_hello(uplink);
    set_timer(uplink);
}

static void on_closed(void *context, struct channel *channel, const struct error *why)
{
    (void)channel;
    struct uplink *uplink = context;
    uplink->channel = NULL;
    bool is_slow =
        uplink->phase == PHASE_DIALLING &&
        monotonic_ms() - uplink->dialled_ms >= rota_dial_ms(&uplink->rota) - TIMER_SLACK_MS;
    part(uplink, why, is_slow ? PARTING_SLOW_DIAL : PARTING_ABRUPT);
    set_timer(uplink);
}

static void dial(struct uplink *uplink)
{
    static const struct channel_hooks hooks = {
        .opened = on_opened, .frame = on_frame, .closed = on_closed};
    enter(uplink, PHASE_DIALLING, NEVER);
    uplink->dialled_ms = monotonic_ms();
    uplink->channel =
        channel_dial(uplink->options.network, uplink->rota.address, uplink->options.credential,
                     PROTOCOL_CLIENT, rota_dial_ms(&uplink->rota) + lag_ms(uplink));
    channel_adopt(uplink->channel, &hooks, uplink, REPLY_BYTES_MAX);
}

static bool check_replica(struct uplink *uplink, int64_t now_ms, struct error *error)
{
    bool had_doubt = uplink->has_doubt;
    settle_if_due(uplink);
    /* Timers run before sockets are read, and it may be this process that was held up. */
    uplink->has_doubt =
        !vigil_check(&uplink->vigil, rota_patience_ms(&uplink->rota), now_ms, error);
    if (uplink->has_doubt)
        return !had_doubt;
    if (now_ms >= vigil_due_ms(&uplink->vigil, rota_patience_ms(&uplink->rota)))
        send_call(uplink, MESSAGE_PING, NULL, NULL);
    return true;
}

static void on_timer(uv_timer_t *timer)
{
    struct uplink *uplink = timer->data;
    int64_t now_ms = monotonic_ms();
    struct error error;
    if (uplink->phase >= PHASE_REFUSED && !check_replica(uplink, now_ms, &error))
        part(uplink, &error, PARTING_SILENT);
    if (now_ms >= uplink->heartbeat_at_ms)
        uplink_beat(uplink);
    if (now_ms >= uplink->retry_at_ms) {
        uplink->retry_at_ms = NEVER;
        if (uplink->phase == PHASE_RESTING)
            dial(uplink);
        else if (uplink->phase == PHASE_REFUSED)
            say_hello(uplink);
        else
            uplink->options.hooks->reports_dropped(uplink->options.context);
    }
    set_timer(uplink);
}

struct uplink *uplink_open(const struct uplink_options *options)
{
    struct uplink *uplink = must_alloc(sizeof *uplink);
    uplink->options = *options;
    rota_init(&uplink->rota, options->replicas, options->n_replicas, options->book_path,
              &options->credential->principal);
    if (options->first_replica)
        rota_turn_to(&uplink->rota, options->first_replica);
    uv_timer_init(options->loop, &uplink->timer);
    uplink->timer.data = uplink;
    return uplink;
}

void uplink_introduce(struct uplink *uplink)
{
    if (uplink->phase >= PHASE_REFUSED)
        say_hello(uplink);
    set_timer(uplink);
}

void uplink_beat(struct uplink *uplink)
{
    if (!uplink_is_welcome(uplink))
        return;
    struct heartbeat heartbeat = uplink->options.hooks->heartbeat(uplink->options.context);
    send_heartbeat(uplink, &heartbeat);
    set_timer(uplink);
}

static void free_uplink(uv_handle_t *timer)
{
    struct uplink *uplink = timer->data;
    buffer_close(&uplink->frame);
    rota_close(&uplink->rota);
    vigil_close(&uplink->vigil);
    free(uplink);
}

void uplink_close(struct uplink *uplink)
{
    if (uplink->channel)
        channel_close(uplink->channel);
    uv_close((uv_handle_t *)&uplink->timer, free_uplink);
}

bool uplink_is_welcome(const struct uplink *uplink)
{
    return uplink->phase == PHASE_WELCOME;
}

void uplink_tell(struct uplink *uplink, int64_t kind, const struct schema *schema, const void *body)
{
    uplink->frame.size = 0;
    message_encode(&uplink->frame, (struct message){.kind = kind, .call = ++uplink->last_call},
                   schema, body);
    channel_send(uplink->channel, buffer_bytes(&uplink->frame));
}

void uplink_report(struct uplink *uplink, const struct node_report *reports)
{
    ALLOT_ASSERT(uplink_is_welcome(uplink));
    send_call(uplink, COMMAND_NODE_REPORT, &node_report_schema, reports);
    set_timer(uplink);
}

const char *uplink_address(const struct uplink *uplink)
{
    return uplink_is_welcome(uplink) ? uplink->rota.address : NULL;
}
