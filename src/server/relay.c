#include "server/relay.h"

#include <stdlib.h>

#include <utlist.h>

#include "base/system.h"
#include "wire/codec.h"

enum { ATTACH_MS = 3000, RELAY_BACKLOG_MAX = 256 * 1024 };

struct stream {
    int64_t token;
    struct caller *client;
    int64_t call;
    uv_timer_t timer;
    UT_hash_handle hh;
};

struct splice {
    struct callers *callers;
    struct channel *client, *executor;
    struct splice *prev, *next;
};

static void on_stream_closed(uv_handle_t *timer)
{
    free(timer->data);
}

void relay_forget(struct caller *client)
{
    struct stream *stream = client->stream;
    if (!stream)
        return;
    client->stream = NULL;
    HASH_DEL(client->callers->streams, stream);
    uv_close((uv_handle_t *)&stream->timer, on_stream_closed);
}

static void on_late(uv_timer_t *timer)
{
    struct stream *stream = timer->data;
    struct error error;
    error_set(&error, ERROR_UNAVAILABLE, "the node did not reach %s",
              stream->client->callers->server->self->name);
    session_refuse(stream->client->session, stream->call, &error);
    relay_forget(stream->client);
}

bool relay_open(struct caller *client, const struct message *message, struct error *error)
{
    struct server *server = client->callers->server;
    struct stream_dial dial = {.token = random_id(), .address = server->self->address};
    if (!codec_decode(message->body, &stream_request_schema, CODEC_STRICT, &dial.request,
                      &server->scratch, error))
        return false;
    relay_forget(client);
    struct stream *stream = must_alloc(sizeof *stream);
    *stream = (struct stream){dial.token, client, .call = message->call};
    client->stream = stream;
    HASH_ADD(hh, client->callers->streams, token, sizeof stream->token, stream);
    uv_timer_init(server->loop, &stream->timer);
    stream->timer.data = stream;
    uv_timer_start(&stream->timer, on_late, ATTACH_MS, 0);

    struct buffer body = {0}, frame = {0};
    codec_encode(&body, &stream_dial_schema, &dial);
    struct message request = {MESSAGE_STREAM_OPEN, message->call, buffer_bytes(&body),
                              .request_id = "", .token = message->token};
    message_encode(&frame, request, NULL, NULL);
    caller_route(client, &request, buffer_bytes(&frame));
    buffer_close(&body);
    buffer_close(&frame);
    return true;
}

static struct channel *other_end(const struct splice *splice, const struct channel *channel)
{
    return channel == splice->client ? splice->executor : splice->client;
}

static void on_frame(void *context, struct channel *channel, struct bytes frame)
{
    struct channel *other = other_end(context, channel);
    channel_send(other, frame);
    if (channel_backlog(other) > RELAY_BACKLOG_MAX)
        channel_pause(channel, true);
}

static void on_drained(void *context, struct channel *channel)
{
    channel_pause(other_end(context, channel), false);
}

static void end_splice(struct splice *splice)
{
    DL_DELETE(splice->callers->splices, splice);
    free(splice);
}

static void on_closed(void *context, struct channel *channel, const struct error *why)
{
    (void)why;
    channel_finish(other_end(context, channel));
    end_splice(context);
}

void relay_attach(struct caller *executor, const struct message *message)
{
    static const struct channel_hooks hooks = {
        .frame = on_frame, .drained = on_drained, .closed = on_closed};
    struct callers *callers = executor->callers;
    struct stream_dial dial;
    struct stream *stream = NULL;
    struct error error;
    /* Only the node that the leader chose was told the token. */
    if (executor->session->principal.kind == IDENTITY_NODE &&
        codec_decode(message->body, &stream_dial_schema, CODEC_STRICT, &dial,
                     &callers->server->scratch, &error))
        HASH_FIND(hh, callers->streams, &dial.token, sizeof dial.token, stream);
    if (!stream || stream->client == executor) {
        channel_close(caller_detach(executor));
        return;
    }
    /* From here on, what the client sends and leaves unread counts towards no shared bound. */
    if (stream->client->intake.arriving_bytes > STREAM_FRAME_BYTES_MAX ||
        !unread_may_outlive(stream->client)) {
        caller_expel(stream->client);
        caller_expel(executor);
        return;
    }
    session_reply(stream->client->session, stream->call, NULL, NULL);
    struct splice *splice = must_alloc(sizeof *splice);
    splice->callers = callers;
    splice->client = caller_detach(stream->client);
    splice->executor = caller_detach(executor);
    DL_APPEND(callers->splices, splice);
    channel_adopt(splice->client, &hooks, splice, STREAM_FRAME_BYTES_MAX);
    channel_adopt(splice->executor, &hooks, splice, REQUEST_BYTES_MAX);
}

static void cut(struct splice *splice)
{
    channel_close(splice->client);
    channel_close(splice->executor);
    end_splice(splice);
}

void relay_end_if(struct callers *callers,
                  bool (*ends)(void *context, const struct principal *principal), void *context)
{
    struct splice *splice, *following;
    DL_FOREACH_SAFE (callers->splices, splice, following) {
        bool client_ends = ends(context, channel_principal(splice->client));
        if (ends(context, channel_principal(splice->executor)) || client_ends)
            cut(splice);
    }
}

void relay_close_all(struct callers *callers)
{
    struct splice *splice, *following;
    DL_FOREACH_SAFE (callers->splices, splice, following)
        cut(splice);
}
