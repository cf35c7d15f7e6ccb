#include "executor/bridge.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include <utlist.h>

#include "wire/codec.h"
#include "wire/console.h"
#include "wire/kit.h"

enum { TURN_FRAMES_MAX = 64, DIAL_MS_MAX = 5000 };

struct bridge {
    struct bridge *prev, *next;
    struct bridges *bridges;
    struct channel *channel;
    int socket;
    uv_poll_t poll;
    struct buffer held; /* A frame for which the socket had no room. */
    bool
        opening; /* The channel still leads to the replica, as this node: the job may not use it. */
};

static void free_bridge(uv_handle_t *poll)
{
    free(poll->data);
}

/* The channel is the caller's to deal with. */
static void discard(struct bridge *bridge)
{
    DL_DELETE(bridge->bridges->list, bridge);
    bridge->bridges->count--;
    buffer_close(&bridge->held);
    uv_close((uv_handle_t *)&bridge->poll, free_bridge);
    close(bridge->socket);
}

/* A shim that has gone shows at the next receive, after whatever it sent. */
static bool offer(const struct bridge *bridge, struct bytes frame)
{
    return send(bridge->socket, frame.data, frame.size, MSG_NOSIGNAL) >= 0 || errno != EAGAIN;
}

static bool has_room(const struct bridge *bridge)
{
    return channel_backlog(bridge->channel) < CONSOLE_WINDOW_BYTES;
}

static void on_ready(uv_poll_t *poll, int status, int events);

static void watch(struct bridge *bridge)
{
    uv_poll_start(&bridge->poll,
                  (has_room(bridge) ? UV_READABLE : 0) | (bridge->held.size ? UV_WRITABLE : 0),
                  on_ready);
    channel_pause(bridge->channel, bridge->held.size);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    static uint8_t frame[CONSOLE_FRAME_BYTES_MAX];
    struct bridge *bridge = poll->data;
    if (bridge->held.size && offer(bridge, buffer_bytes(&bridge->held)))
        buffer_close(&bridge->held);
    for (int i = 0; i < TURN_FRAMES_MAX && has_room(bridge); i++) {
        ssize_t got = recv(bridge->socket, frame, sizeof frame, 0);
        if (got < 0 && errno == EAGAIN)
            break;
        if (got > 0) {
            channel_send(bridge->channel, (struct bytes){frame, (size_t)got});
        } else if (got == 0 || errno != ECONNRESET) {
            channel_finish(bridge->channel);
            discard(bridge);
            return;
        }
    }
    watch(bridge);
}

static void on_hung_up(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct bridge *bridge = poll->data;
    channel_close(bridge->channel);
    discard(bridge);
}

static void take_reply(struct bridge *bridge, struct bytes frame)
{
    struct arena arena = {0};
    struct message message = {0};
    struct error refusal = {ERROR_UNAVAILABLE, "the leader changed"};
    bool is_reply =
        codec_decode(frame, &message_schema, CODEC_LENIENT, &message, &arena, &refusal) &&
        message.kind == MESSAGE_REPLY;
    if (is_reply && !message.code) {
        bridge->opening = false;
        watch(bridge);
    } else if (is_reply || message.kind == MESSAGE_RESET) {
        if (is_reply)
            error_set(&refusal, (enum error_code)message.code, "%s", message.text);
        kit_answer(dup(bridge->socket), &refusal);
        on_hung_up(&bridge->poll, 0, 0);
    }
    arena_close(&arena);
}

static void on_frame(void *context, struct channel *channel, struct bytes frame)
{
    (void)channel;
    struct bridge *bridge = context;
    if (bridge->opening) {
        take_reply(bridge, frame);
    } else if (frame.size && !offer(bridge, frame)) {
        buffer_add(&bridge->held, frame.data, frame.size);
        watch(bridge);
    }
}

static void on_drained(void *context, struct channel *channel)
{
    (void)channel;
    if (!((struct bridge *)context)->opening)
        watch(context);
}

static void on_closed(void *context, struct channel *channel, const struct error *why)
{
    (void)channel, (void)why;
    discard(context);
}

static struct bridge *add(struct bridges *bridges, uv_loop_t *loop, struct channel *channel,
                          int socket)
{
    static const struct channel_hooks hooks = {
        .frame = on_frame, .drained = on_drained, .closed = on_closed};
    struct bridge *bridge = must_alloc(sizeof *bridge);
    *bridge = (struct bridge){.bridges = bridges, .channel = channel, .socket = socket};
    ALLOT_ASSERT(uv_poll_init(loop, &bridge->poll, socket) == 0);
    bridge->poll.data = bridge;
    channel_adopt(channel, &hooks, bridge, CONSOLE_FRAME_BYTES_MAX);
    DL_APPEND(bridges->list, bridge);
    bridges->count++;
    return bridge;
}

void bridges_add(struct bridges *bridges, uv_loop_t *loop, struct channel *channel, int socket)
{
    watch(add(bridges, loop, channel, socket));
}

void bridges_dial(struct bridges *bridges, uv_loop_t *loop, struct network *network,
                  const struct credential *credential, const char *address,
                  const struct stream_request *request, int socket)
{
    static const struct error cut_off = {ERROR_UNAVAILABLE, "this node cannot reach a leader"},
                              full = {ERROR_BUSY, "this node has its limit of streams"};
    if (!address || bridges->count >= BRIDGES_MAX) {
        kit_answer(socket, address ? &full : &cut_off);
        return;
    }
    struct channel *channel =
        channel_dial(network, address, credential, PROTOCOL_CLIENT, DIAL_MS_MAX);
    struct bridge *bridge = add(bridges, loop, channel, socket);
    struct buffer frame = {0};
    message_encode(&frame, (struct message){.kind = MESSAGE_STREAM_OPEN, .call = 1},
                   &stream_request_schema, request);
    channel_send(channel, buffer_bytes(&frame));
    buffer_close(&frame);
    bridge->opening = true;
    uv_poll_start(&bridge->poll, UV_DISCONNECT, on_hung_up);
}

void bridges_close(struct bridges *bridges)
{
    while (bridges->list) {
        channel_close(bridges->list->channel);
        discard(bridges->list);
    }
}
