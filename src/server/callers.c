#include "server/callers.h"

#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "base/system.h"
#include "server/admission.h"
#include "server/local.h"
#include "server/relay.h"
#include "wire/codec.h"

enum {
    /* Long enough for an election. After that the caller should try a replica that may know better.
     */
    HOLD_MS = 500,
    HOLD_MIN_MS = 100,
    HOLD_CHECK_MS = 20,
    HELD_BYTES_MAX = 2 * REQUEST_BYTES_MAX,
    ALL_HELD_BYTES_MAX = 32 << 20, /* Beyond it, only nodes' requests are held. */
    /* The leader says how much it has taken of what is forwarded, since the kernel's buffers would
     * hide a queue of tens of thousands. A request weighs its size, and this much more. */
    REQUEST_WEIGHT = 2 << 10,
    WEIGHT_TO_TELL = 256 << 10,
    BACKED_UP_WEIGHT = 2 << 20,
    FORWARDED_WEIGHT_MAX = 16 << 20, /* For users; and half of it for their large requests. */
    NODE_BACKLOG_MAX = 2 * UNREAD_BYTES_MAX,
};

struct held {
    int64_t until_ms;
    size_t size;
    struct held *prev, *next;
    uint8_t frame[];
};

struct callers *callers_open(struct server *server)
{
    struct callers *callers = must_alloc(sizeof *callers);
    callers->server = server;
    callers->leaderless_ms = monotonic_ms();
    uv_timer_init(server->loop, &callers->timer);
    callers->timer.data = callers;
    callers->admission = admission_open(callers);
    callers->intake = intake_open(callers);
    return callers;
}

static void on_timer(uv_timer_t *timer)
{
    callers_reroute(timer->data);
}

static void look_again_soon(struct callers *callers)
{
    if (!callers->holding)
        uv_timer_start(&callers->timer, on_timer, HOLD_CHECK_MS, 0);
    callers->holding = true;
}

void caller_overrun(struct caller *caller)
{
    caller->overrun = true;
    look_again_soon(caller->callers);
}

static bool is_node(const struct caller *caller)
{
    return caller->session->principal.kind == IDENTITY_NODE;
}

static void send_frame(void *owner, struct bytes frame)
{
    struct caller *caller = owner;
    struct channel *channel = caller->channel ? caller->channel : caller->peer->in;
    /* The leader may be in the middle of using the session, so it is dropped later. On a link to
     * another replica, users go long before nodes do. */
    if (channel_backlog(channel) > (is_node(caller) ? NODE_BACKLOG_MAX : UNREAD_BYTES_MAX))
        caller_overrun(caller);
    if (caller->channel && !is_node(caller) && !caller->overrun)
        unread_add(&caller->callers->unread, caller, frame.size);
    if (caller->overrun)
        return;
    if (caller->channel)
        channel_send(channel, frame);
    else
        mesh_send(caller->peer, channel,
                  &(struct peer_message){PEER_DELIVER, caller->number, .frame = frame});
}

static struct caller *add_caller(struct callers *callers, const struct principal *principal)
{
    struct caller *caller = must_alloc(sizeof *caller);
    caller->callers = callers;
    caller->session = session_open(principal, send_frame, caller);
    DL_APPEND(callers->all, caller);
    return caller;
}

static void stop_forwarding(struct caller *caller)
{
    struct peer *peer = caller->peer;
    if (peer->out_is_open)
        mesh_send(peer, peer->out, &(struct peer_message){PEER_HANG_UP, .caller = caller->number});
    HASH_DEL(caller->callers->forwarded, caller);
    caller->peer = NULL;
}

struct channel *caller_detach(struct caller *caller)
{
    struct callers *callers = caller->callers;
    struct channel *channel = caller->channel;
    if (callers->server->leader)
        leader_forget(callers->server->leader, caller->session);
    if (!channel)
        HASH_DEL(caller->peer->callers, caller);
    else if (caller->peer)
        stop_forwarding(caller);
    relay_forget(caller);
    admission_leave(callers->admission, caller);
    intake_leave(caller);
    unread_forget(&callers->unread, caller);
    callers->held_bytes -= caller->held_bytes;
    for (struct held *held = caller->held, *next; held; held = next) {
        next = held->next;
        free(held);
    }
    session_close(caller->session);
    DL_DELETE(callers->all, caller);
    free(caller);
    return channel;
}

static void drop(struct caller *caller)
{
    struct channel *channel = caller_detach(caller);
    if (channel)
        channel_close(channel);
}

void caller_expel(struct caller *caller)
{
    if (!caller->channel)
        mesh_send(caller->peer, caller->peer->in,
                  &(struct peer_message){PEER_HANG_UP, .caller = caller->number});
    drop(caller);
}

static void on_timer_closed(uv_handle_t *timer)
{
    free(timer->data);
}

void callers_close(struct callers *callers)
{
    for (struct caller *caller = callers->all, *next; caller; caller = next) {
        next = caller->next;
        drop(caller);
    }
    relay_close_all(callers);
    admission_close(callers->admission);
    intake_close(callers->intake);
    throttle_close(&callers->stale_reads);
    uv_close((uv_handle_t *)&callers->timer, on_timer_closed);
}

static void refuse(struct caller *caller, int64_t call, enum error_code code, const char *why)
{
    struct error error;
    error_set(&error, code, "%s %s", caller->callers->server->self->name, why);
    session_refuse(caller->session, call, &error);
}

static void forward(struct caller *caller, struct peer *leader, const struct message *message,
                    struct bytes frame)
{
    struct callers *callers = caller->callers;
    struct peer_message wrapped = {PEER_FORWARD, .frame = frame};
    struct principal_text principal;
    if (!is_node(caller) && leader->sent - leader->acknowledged >
                                FORWARDED_WEIGHT_MAX / (frame.size > LARGE_REQUEST_BYTES ? 2 : 1)) {
        refuse(caller, message->call, ERROR_BUSY, "has more requests than it can forward; retry");
        return;
    }
    leader->sent += (int64_t)frame.size + REQUEST_WEIGHT;
    if (!caller->peer) {
        caller->peer = leader;
        caller->number = ++callers->last_number;
        HASH_ADD(hh, callers->forwarded, number, sizeof caller->number, caller);
        principal = principal_format(&caller->session->principal);
        wrapped.principal = principal.text;
    }
    wrapped.caller = caller->number;
    mesh_send(leader, leader->out, &wrapped);
}

bool callers_are_backed_up(const struct callers *callers)
{
    const struct peer *leader = mesh_find(callers->server->mesh, callers->server->status.leader);
    return leader && leader->sent - leader->acknowledged > BACKED_UP_WEIGHT;
}

/* False if there is no way to the leader now. */
static bool pass_on(struct caller *caller, const struct message *message, struct bytes frame)
{
    struct server *server = caller->callers->server;
    if (server->ready) {
        leader_receive(server->leader, caller->session, message);
        return true;
    }
    struct peer *leader = caller->channel ? mesh_find(server->mesh, server->status.leader) : NULL;
    if (leader && leader->out_is_open)
        forward(caller, leader, message, frame);
    else if (leader)
        mesh_dial(leader);
    return leader && leader->out_is_open;
}

void caller_route(struct caller *caller, const struct message *message, struct bytes frame)
{
    struct callers *callers = caller->callers;
    if (!caller->held && pass_on(caller, message, frame))
        return;
    if (caller->held_bytes + frame.size > HELD_BYTES_MAX) {
        refuse(caller, message->call, ERROR_UNAVAILABLE, "has no leader");
        return;
    }
    if (!is_node(caller) && callers->held_bytes > ALL_HELD_BYTES_MAX) {
        refuse(caller, message->call, ERROR_BUSY, "is holding all that it can for a leader");
        return;
    }
    int64_t now_ms = monotonic_ms(),
            since_ms = callers->leaderless_ms ? callers->leaderless_ms : now_ms;
    struct held *held = must_alloc(sizeof *held + frame.size);
    held->until_ms = max_i64(since_ms + HOLD_MS, now_ms + HOLD_MIN_MS);
    held->size = frame.size;
    memcpy(held->frame, frame.data, frame.size);
    DL_APPEND(caller->held, held);
    caller->held_bytes += sizeof *held + frame.size;
    callers->held_bytes += sizeof *held + frame.size;
    look_again_soon(callers);
}

static void release_held(struct caller *caller, struct arena *arena, int64_t now_ms)
{
    while (caller->held) {
        struct held *held = caller->held;
        struct bytes frame = {held->frame, held->size};
        struct message message;
        struct error error;
        arena_reset(arena);
        ALLOT_ASSERT(codec_decode(frame, &message_schema, CODEC_STRICT, &message, arena, &error));
        if (!pass_on(caller, &message, frame)) {
            if (now_ms < held->until_ms)
                return;
            refuse(caller, message.call, ERROR_UNAVAILABLE, "cannot reach a leader or a quorum");
        }
        DL_DELETE(caller->held, held);
        caller->held_bytes -= sizeof *held + held->size;
        caller->callers->held_bytes -= sizeof *held + held->size;
        free(held);
    }
}

void callers_reroute(struct callers *callers)
{
    if (!callers->holding)
        return;
    struct arena arena = {0};
    int64_t now_ms = monotonic_ms();
    callers->holding = false;
    for (struct caller *caller = callers->all, *next; caller; caller = next) {
        next = caller->next;
        release_held(caller, &arena, now_ms);
        if (caller->overrun)
            caller_expel(caller);
        else if (caller->held)
            look_again_soon(callers);
    }
    arena_close(&arena);
}

/* Those forwarded to the peer, or with NULL to any. */
static void reset_forwarded(struct callers *callers, const struct peer *peer)
{
    for (struct caller *caller = callers->all; caller; caller = caller->next)
        if (caller->channel && caller->peer && (!peer || caller->peer == peer)) {
            stop_forwarding(caller);
            session_push(caller->session, MESSAGE_RESET, NULL, NULL);
        }
}

void callers_leader_changed(struct callers *callers)
{
    if (callers->server->status.leader)
        callers->leaderless_ms = 0;
    else if (!callers->leaderless_ms)
        callers->leaderless_ms = monotonic_ms();
    reset_forwarded(callers, NULL);
    callers_reroute(callers);
}

void callers_link_lost(struct callers *callers, struct peer *peer)
{
    peer->sent = peer->acknowledged = 0;
    reset_forwarded(callers, peer);
}

void callers_drop_remote(struct peer *peer)
{
    struct caller *caller, *next;
    peer->taken = peer->taken_told = 0;
    HASH_ITER (hh, peer->callers, caller, next)
        drop(caller);
}

static void acknowledge(struct peer *peer, struct bytes frame)
{
    peer->taken += (int64_t)frame.size + REQUEST_WEIGHT;
    if (peer->taken - peer->taken_told < WEIGHT_TO_TELL)
        return;
    peer->taken_told = peer->taken;
    mesh_send(peer, peer->in, &(struct peer_message){PEER_TAKEN, .index = peer->taken});
}

void callers_take_remote(struct callers *callers, struct peer *peer,
                         const struct peer_message *message)
{
    struct caller *caller;
    struct principal principal;
    struct message request;
    struct error error;
    HASH_FIND(hh, peer->callers, &message->caller, sizeof message->caller, caller);
    if (caller && message->kind == PEER_HANG_UP)
        drop(caller);
    if (message->kind != PEER_FORWARD)
        return;
    acknowledge(peer, message->frame);
    if (!caller && principal_parse(message->principal, &principal, &error)) {
        caller = add_caller(callers, &principal);
        caller->peer = peer;
        caller->number = message->caller;
        HASH_ADD(hh, peer->callers, number, sizeof caller->number, caller);
        admission_enter(callers->admission, caller, &error);
    }
    if (!caller)
        return;
    if (message->frame.size <= REQUEST_BYTES_MAX &&
        codec_decode(message->frame, &message_schema, CODEC_STRICT, &request,
                     &callers->server->scratch, &error))
        caller_route(caller, &request, message->frame);
    else
        refuse(caller, 0, ERROR_MALFORMED, "cannot read a request that was forwarded to it");
}

void callers_deliver(struct callers *callers, struct peer *peer, const struct peer_message *message)
{
    struct caller *caller;
    if (message->kind == PEER_TAKEN) {
        peer->acknowledged = min_i64(max_i64(message->index, 0), peer->sent);
        intake_count_taking(callers->intake);
    }
    HASH_FIND(hh, callers->forwarded, &message->caller, sizeof message->caller, caller);
    if (caller && message->kind == PEER_DELIVER)
        send_frame(caller, message->frame);
    else if (caller && message->kind == PEER_HANG_UP)
        drop(caller);
}

void callers_accept(struct callers *callers, struct channel *channel)
{
    struct caller *caller = add_caller(callers, channel_principal(channel));
    caller->channel = channel;
    channel_adopt(channel, &local_hooks, caller, REQUEST_BYTES_MAX);
    intake_enter(caller);
    struct error error;
    if (!admission_enter(callers->admission, caller, &error)) {
        session_refuse(caller->session, 0, &error);
        channel_finish(caller_detach(caller));
    }
}
