#include "http/uplink.h"

#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "base/system.h"
#include "wire/codec.h"

enum { IDLE_MS = 30000, DIAL_MS = 3000, RETRY_MS = 50, DATINGS_MAX = 8 };

struct uplink_call {
    struct exchange *exchange;
    struct call_request request; /* Its body is `encoded`. */
    struct buffer encoded;
    call_done *done;
    int64_t until_ms;
    enum copies copies;
    struct error trouble;  /* The last reason to try again. */
    struct uplink *uplink; /* While it waits there. */
    int64_t number;
    int64_t refusal; /* The last under its key, if that came before the request did. */
    int64_t sent_ms, datings;
    struct uplink_call *prev, *next;
};

struct uplink {
    struct http *http;
    struct principal_text identity;
    struct channel *channel;
    struct exchange *owner; /* NULL if it is shared. */
    void (*hear)(struct exchange *exchange, const struct message *message);
    struct uplink_call *calls;
    int64_t last_number, used_ms;
    struct error parting; /* What the replica said as it hung up. */
    UT_hash_handle hh;
};

static void send_call(struct exchange *exchange);

static bool is_command(const struct uplink_call *call)
{
    return call->request.kind < QUERY_JOBS;
}

static void detach(struct uplink_call *call)
{
    if (call->uplink)
        DL_DELETE(call->uplink->calls, call);
    call->uplink = NULL;
}

static void drop_call(struct uplink_call *call)
{
    detach(call);
    call->exchange->call = NULL;
    buffer_close(&call->encoded);
    free(call);
}

static void forget(struct uplink *uplink)
{
    if (uplink->owner)
        uplink->owner->uplink = NULL;
    else
        HASH_DEL(uplink->http->uplinks, uplink);
    free(uplink);
}

static void close_uplink(struct uplink *uplink)
{
    ALLOT_ASSERT(!uplink->calls);
    channel_close(uplink->channel);
    forget(uplink);
}

void uplink_hang_up(struct exchange *exchange)
{
    if (exchange->call)
        drop_call(exchange->call);
    if (exchange->uplink)
        close_uplink(exchange->uplink);
}

static void finish(struct uplink_call *call, const void *reply, const struct error *error)
{
    struct exchange *exchange = call->exchange;
    call_done *done = call->done;
    if (exchange->uplink && !error)
        exchange->uplink->hear = call->request.hear;
    uv_timer_stop(&exchange->timer);
    drop_call(call);
    done(exchange, reply, error);
}

static void give_up(struct uplink_call *call)
{
    struct error error = call->trouble;
    if (!error.code)
        error_set(&error, ERROR_UNAVAILABLE, "the cluster did not answer in time");
    if (is_command(call))
        error_set(&error, ERROR_UNAVAILABLE,
                  "%s, so the outcome is unknown: repeat the request with Idempotency-Key: %s",
                  arena_copy_text(&call->exchange->arena, error.message), call->request.request_id);
    finish(call, NULL, &error);
}

static void try_again(struct uplink_call *call, int64_t pause_ms)
{
    detach(call);
    if (is_command(call))
        call->copies = COPIES_UNANSWERED;
    exchange_pause(call->exchange, pause_ms, send_call);
}

/* Goes on only if the refusal is known to be older than the request. Its age was measured at some
 * time since the sending, so a slow answer may leave that open. A client that has hung up may have
 * sent the request elsewhere before it was read here. */
static void take_outdated(struct uplink_call *call, const struct message *message)
{
    struct exchange *exchange = call->exchange;
    bool is_older = monotonic_ms() - message->refused_ago_ms <= exchange->began_ms;
    bool is_newer = call->sent_ms - message->refused_ago_ms > exchange->began_ms;
    if (exchange_is_abandoned(exchange) ||
        (!is_older && (is_newer || ++call->datings == DATINGS_MAX))) {
        struct error error;
        error_set(&error, ERROR_BUSY, "%s", message->text);
        finish(call, NULL, &error);
        return;
    }
    if (is_older)
        call->refusal = message->refusal;
    detach(call);
    exchange_pause(exchange, is_older ? 0 : RETRY_MS, send_call);
}

static void take_reply(struct uplink_call *call, const struct message *message, struct arena *arena)
{
    const struct schema *schema = call->request.reply_schema;
    void *reply = arena_alloc(arena, schema->size);
    struct error error;
    if (!message->code) {
        if (codec_decode(message->body, schema, CODEC_LENIENT, reply, arena, &error)) {
            finish(call, reply, NULL);
            return;
        }
        error.code = ERROR_SYSTEM;
    } else {
        error_set(&error, (enum error_code)message->code, "%s", message->text);
    }
    /* "Busy" tells the client that nothing was done. */
    if (error.code == ERROR_UNAVAILABLE ||
        (error.code == ERROR_BUSY && call->copies == COPIES_UNANSWERED)) {
        call->trouble = error;
        try_again(call, RETRY_MS);
    } else {
        finish(call, NULL, &error);
    }
}

static void take_message(struct uplink *uplink, const struct message *message, struct arena *arena)
{
    struct uplink_call *call;
    if (uplink->hear) {
        uplink->hear(uplink->owner, message);
    } else if (message->kind == MESSAGE_RESET) {
        while (uplink->calls)
            try_again(uplink->calls, 0);
    } else if (message->kind == MESSAGE_REPLY && !message->call) {
        error_set(&uplink->parting, (enum error_code)message->code, "%s", message->text);
    } else if (message->kind == MESSAGE_REPLY) {
        DL_SEARCH_SCALAR(uplink->calls, call, number, message->call);
        if (call && message->code == ERROR_OUTDATED)
            take_outdated(call, message);
        else if (call)
            take_reply(call, message, arena);
    }
}

static void on_frame(void *context, struct channel *channel, struct bytes frame)
{
    (void)channel;
    struct arena arena = {0};
    struct message message;
    if (codec_decode(frame, &message_schema, CODEC_LENIENT, &message, &arena, &(struct error){0}))
        take_message(context, &message, &arena);
    arena_close(&arena);
}

static void on_opened(void *context, struct channel *channel)
{
    (void)context, (void)channel;
}

static void on_closed(void *context, struct channel *channel, const struct error *why)
{
    (void)channel;
    struct uplink *uplink = context, was = *uplink;
    for (struct uplink_call *call = was.calls; call; call = call->next)
        call->uplink = NULL;
    forget(uplink);
    if (was.hear)
        was.hear(was.owner, NULL);
    for (struct uplink_call *call = was.calls, *next; call; call = next) {
        next = call->next;
        /* The user has too many connections, and nothing on this one was read. */
        if (was.parting.code == ERROR_UNAVAILABLE && call->copies != COPIES_UNANSWERED) {
            was.parting.code = ERROR_BUSY;
            finish(call, NULL, &was.parting);
            was.parting.code = ERROR_UNAVAILABLE;
            continue;
        }
        error_set(&call->trouble, ERROR_UNAVAILABLE, "%s", why->message);
        try_again(call, RETRY_MS);
    }
}

static struct uplink *find_uplink(struct exchange *exchange, bool is_alone)
{
    static const struct channel_hooks hooks = {on_opened, on_frame, .closed = on_closed};
    struct http *http = exchange->http;
    const struct credential *credential = &exchange->bearer.credential;
    struct principal_text identity = principal_format(&credential->principal);
    struct uplink *uplink = NULL;
    if (exchange->uplink)
        close_uplink(exchange->uplink);
    if (!is_alone)
        HASH_FIND_STR(http->uplinks, identity.text, uplink);
    if (uplink)
        return uplink;
    uplink = must_alloc(sizeof *uplink);
    *uplink = (struct uplink){http, identity, .owner = is_alone ? exchange : NULL};
    uplink->channel = channel_dial(http->network, http->endpoint.replica_address, credential,
                                   PROTOCOL_CLIENT, DIAL_MS);
    channel_adopt(uplink->channel, &hooks, uplink, REPLY_BYTES_MAX);
    if (is_alone)
        exchange->uplink = uplink;
    else
        HASH_ADD_STR(http->uplinks, identity.text, uplink);
    return uplink;
}

static void send_call(struct exchange *exchange)
{
    struct uplink_call *call = exchange->call;
    struct uplink *uplink = find_uplink(exchange, call->request.is_alone);
    struct buffer frame = {0};
    call->uplink = uplink;
    call->number = ++uplink->last_number;
    DL_APPEND(uplink->calls, call);
    uplink->used_ms = call->sent_ms = monotonic_ms();
    message_encode(&frame,
                   (struct message){call->request.kind, call->number, buffer_bytes(&call->encoded),
                                    call->request.request_id, exchange->stale,
                                    .token = exchange->bearer.token, .copies = call->copies,
                                    .refusal = call->refusal},
                   NULL, NULL);
    channel_send(uplink->channel, buffer_bytes(&frame));
    buffer_close(&frame);
}

void uplink_call(struct exchange *exchange, struct call_request request, call_done *done)
{
    ALLOT_ASSERT(!exchange->call);
    struct uplink_call *call = must_alloc(sizeof *call);
    *call = (struct uplink_call){
        exchange, request, .done = done,
        .copies = request.request_id ? COPIES_POSSIBLE : COPIES_NONE,
        .until_ms = monotonic_ms() + (request.timeout_ms ? request.timeout_ms : CALL_DEFAULT_MS)};
    if (is_command(call) && !request.request_id)
        call->request.request_id =
            arena_printf(&exchange->arena, "%011" PRIx64 "-%016" PRIx64, wall_ms(), random_id());
    codec_encode(&call->encoded, request.schema, request.body);
    exchange->call = call;
    /* A frame over the limit would cost the user's other requests their connection. */
    if (call->encoded.size > REQUEST_BYTES_MAX - HEADERS_BYTES_MAX)
        exchange_refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE, "the request is too large");
    else
        send_call(exchange);
}

void uplink_pause(struct exchange *exchange, bool paused)
{
    if (exchange->uplink)
        channel_pause(exchange->uplink->channel, paused);
}

void uplink_check_deadline(struct exchange *exchange, int64_t now_ms)
{
    if (exchange->call && now_ms >= exchange->call->until_ms)
        give_up(exchange->call);
}

static void close_unused_since(struct http *http, int64_t since_ms)
{
    struct uplink *uplink, *next;
    HASH_ITER (hh, http->uplinks, uplink, next)
        if (!uplink->calls && uplink->used_ms < since_ms)
            close_uplink(uplink);
}

void uplinks_sweep(struct http *http)
{
    close_unused_since(http, monotonic_ms() - IDLE_MS);
}

void uplinks_close(struct http *http)
{
    close_unused_since(http, INT64_MAX);
}
