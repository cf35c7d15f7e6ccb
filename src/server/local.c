#include "server/local.h"

#include "base/system.h"
#include "server/bedside.h"
#include "server/callers.h"
#include "server/directory.h"
#include "server/fence.h"
#include "server/queries.h"
#include "server/relay.h"
#include "server/roster.h"
#include "wire/codec.h"

static bool answer_stale(struct caller *caller, const struct message *message, struct error *error)
{
    struct server *server = caller->callers->server;
    const struct state *state = &server->machine.state;
    const struct query_rule *rule = query_rule(message->kind);
    void *query = arena_alloc(&server->scratch, rule->schema->size);
    if (!codec_decode(message->body, rule->schema, CODEC_STRICT, query, &server->scratch, error))
        return false;
    if (!rule->answer) {
        /* A replica that has applied nothing can still say how it is. The key was this cluster's.
         */
        const struct identity *asker = session_identity(caller->session, state, error);
        if (state_is_founded(state) &&
            !(asker && sender_check(rule->sender, asker, rule->name, error)))
            return false;
        roster_answer_stale(server->roster, caller->session, message->call);
        return true;
    }
    if (!state_is_founded(state))
        return FAIL(error, ERROR_UNAVAILABLE, "%s has applied nothing since it started",
                    server->self->name);
    struct throttle *throttle = &caller->callers->stale_reads;
    const struct identity *user = session_identity(caller->session, state, error);
    int64_t began_ms = monotonic_ms();
    if (!user || !throttle_admit(throttle, state, user, began_ms, error) ||
        !throttle_has_time(throttle, user, began_ms, error))
        return false;
    if (throttle_is_crowded(throttle, began_ms))
        return FAIL(error, ERROR_BUSY, "%s is answering as many queries as it can; retry",
                    server->self->name);
    struct asking asking = {.machine = &server->machine,
                            .outlook.now_ms = state->cluster.now_ms,
                            .arena = &server->scratch,
                            .chores = server->chores,
                            .upkeep = server->upkeep};
    query_answer(&asking, (struct pending){caller->session, message->call}, message->kind, query);
    throttle_spend_time(throttle, user, monotonic_ms() - began_ms);
    return true;
}

/* A reply to call 0 tells the asker that its connection is closing, so no request may use it. */
static bool read_request(struct bytes frame, struct message *message, struct arena *arena,
                         struct error *error)
{
    return codec_decode(frame, &message_schema, CODEC_STRICT, message, arena, error) &&
           (message->call > 0 || message->kind == MESSAGE_STREAM_ATTACH ||
            FAIL(error, ERROR_MALFORMED, "a request needs a call number above 0"));
}

static void hang_up(struct caller *caller, const struct error *why)
{
    session_refuse(caller->session, 0, why);
    if (unread_may_outlive(caller))
        channel_finish(caller_detach(caller));
    else
        caller_expel(caller);
}

static void on_frame(void *context, struct channel *channel, struct bytes frame)
{
    (void)channel;
    struct caller *caller = context;
    struct arena *scratch = &caller->callers->server->scratch;
    struct message message;
    struct error error;
    bool ok = true;
    intake_count_frame(caller);
    arena_reset(scratch);
    bool is_readable = read_request(frame, &message, scratch, &error);
    if (is_readable)
        directory_hear(caller, message.replicas_ms);
    if (!is_readable) {
        error_wrap(&error, "malformed frame");
        hang_up(caller, &error);
    } else if (message.kind == MESSAGE_PING) {
        session_reply(caller->session, message.call, NULL, NULL);
    } else if (message.kind == MESSAGE_STREAM_OPEN) {
        ok = relay_open(caller, &message, &error);
    } else if (message.kind == MESSAGE_STREAM_ATTACH) {
        relay_attach(caller, &message);
    } else if (message.kind == MESSAGE_VITALS) {
        ok = bedside_vitals(caller->callers->server, caller->session, &message, &error);
    } else if (message.kind == MESSAGE_SILENCE) {
        ok = bedside_silence(caller->callers->server, caller->session, &message, &error);
    } else if (message.kind == MESSAGE_EPOCH) {
        ok = fence_take_notice(caller, &message, &error);
    } else if (message.stale && query_rule(message.kind)) {
        ok = answer_stale(caller, &message, &error);
    } else {
        caller_route(caller, &message, frame);
    }
    if (!ok)
        session_refuse(caller->session, message.call, &error);
}

static void on_oversized(void *context, struct channel *channel, size_t size)
{
    (void)channel;
    struct error error;
    error_set(&error, ERROR_MALFORMED,
              "oversized frame: it is %zu bytes, and the limit is 4 MiB (%d)", size,
              REQUEST_BYTES_MAX);
    hang_up(context, &error);
}

static void on_closed(void *context, struct channel *channel, const struct error *why)
{
    (void)channel, (void)why;
    caller_detach(context);
}

static void on_arrived(void *context, struct channel *channel, size_t size)
{
    (void)channel;
    intake_count_bytes(context, size);
}

static bool on_announced(void *context, struct channel *channel, struct bytes head, size_t size)
{
    (void)channel;
    return intake_make_room(context, head, size);
}

const struct channel_hooks local_hooks = {.frame = on_frame,
                                          .oversized = on_oversized,
                                          .closed = on_closed,
                                          .arrived = on_arrived,
                                          .announced = on_announced};
