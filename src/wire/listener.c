#include <poll.h>
#include <stdlib.h>

#include <openssl/ssl.h>

#include "wire/address.h"
#include "wire/channel_private.h"

enum { LISTEN_BACKLOG = 16384 /* The kernel lowers it to net.core.somaxconn. */ };

struct listener {
    struct network *network;
    uv_tcp_t socket;
    void (*accepted)(void *context, struct channel *channel);
    void *context;
    struct link handshakes; /* The oldest first. */
    size_t n_handshakes;
    bool has_waiting; /* libuv holds one connection, and takes no more until it is accepted. */
    bool has_queue;   /* One has had to wait since the last turn that had room to spare. */
    size_t admitted;  /* In this turn. */
    uv_idle_t next_turn;
};

struct handshake {
    struct link link;
    struct listener *listener;
    struct channel *channel;
    int64_t started_ms;
    bool is_hurried;
};

static void admit(struct listener *listener);

static void end_handshake(struct handshake *handshake)
{
    struct listener *listener = handshake->listener;
    link_remove(&handshake->link);
    listener->n_handshakes--;
    free(handshake);
    if (listener->has_waiting)
        admit(listener);
}

static void on_opened(void *context, struct channel *channel)
{
    struct listener *listener = ((struct handshake *)context)->listener;
    channel_adopt(channel, NULL, NULL, 0);
    end_handshake(context);
    listener->accepted(listener->context, channel);
}

static void on_closed(void *context, struct channel *channel, const struct error *why)
{
    (void)channel, (void)why;
    end_handshake(context);
}

/* OpenSSL says so only once it has checked the hello against the key. */
static bool has_shown_key(const struct handshake *handshake)
{
    return SSL_session_reused(handshake->channel->session);
}

static int64_t time_left_ms(const struct handshake *handshake, int64_t allowed_ms)
{
    int64_t now_ms = (int64_t)uv_now(handshake->listener->network->loop);
    return max_i64(handshake->started_ms + allowed_ms - now_ms, 0);
}

/* One that has only just been let in is hurried before its hello has been read. */
static void on_arrived(void *context, struct channel *channel, size_t size)
{
    (void)size;
    struct handshake *handshake = context;
    if (!handshake->is_hurried || !has_shown_key(handshake))
        return;
    handshake->is_hurried = false;
    channel_set_deadline(channel, time_left_ms(handshake, HANDSHAKE_MS_MAX));
    if (handshake->listener->has_waiting)
        admit(handshake->listener);
}

static const struct channel_hooks handshake_hooks = {
    .opened = on_opened, .closed = on_closed, .arrived = on_arrived};

static void on_next_turn(uv_idle_t *next_turn)
{
    struct listener *listener = next_turn->data;
    uv_idle_stop(next_turn);
    listener->admitted = 0;
    listener->has_queue = listener->has_waiting;
    if (listener->has_waiting)
        admit(listener);
}

/* Its first message would still be answered, at the cost of a key exchange. */
static bool has_given_up(const struct channel *channel)
{
    struct pollfd watched = {.fd = -1, .events = POLLRDHUP};
    (void)uv_fileno((const uv_handle_t *)channel->socket, &watched.fd);
    return poll(&watched, 1, 0) > 0;
}

/* Silent connections must not keep others out. One that has shown a key gets longer, since it would
 * only come back for another key exchange. */
static void hurry_oldest(struct listener *listener)
{
    for (struct link *at = listener->handshakes.next; at != &listener->handshakes; at = at->next) {
        struct handshake *handshake = CONTAINER_OF(at, struct handshake, link);
        if (!has_shown_key(handshake)) {
            handshake->is_hurried = true;
            channel_hurry(handshake->channel, time_left_ms(handshake, CROWDED_HANDSHAKE_MS_MAX));
            return;
        }
    }
}

static void admit(struct listener *listener)
{
    int64_t now_ms = (int64_t)uv_now(listener->network->loop);
    bool is_full = listener->n_handshakes >= HANDSHAKES_MAX;
    listener->has_waiting = is_full || listener->admitted >= ADMISSIONS_PER_TURN;
    listener->has_queue |= listener->has_waiting;
    if (is_full)
        hurry_oldest(listener);
    if (listener->has_waiting)
        return;
    listener->admitted++;
    uv_idle_start(&listener->next_turn, on_next_turn);
    struct channel *channel =
        channel_new(listener->network, tls_accept(listener->network->tls), HANDSHAKE_MS_MAX);
    channel_new_socket(channel);
    if (uv_accept((uv_stream_t *)&listener->socket, (uv_stream_t *)channel->socket) < 0 ||
        (listener->has_queue && has_given_up(channel))) {
        channel_close(channel);
        return;
    }
    struct handshake *handshake = must_alloc(sizeof *handshake);
    *handshake = (struct handshake){.listener = listener, .channel = channel, .started_ms = now_ms};
    link_init(&handshake->link);
    link_append(&listener->handshakes, &handshake->link);
    listener->n_handshakes++;
    channel_adopt(channel, &handshake_hooks, handshake, 0);
    channel_start(channel);
}

static void on_connection(uv_stream_t *socket, int status)
{
    if (status == 0)
        admit(socket->data);
}

struct listener *listener_open(struct network *network, const char *address,
                               void (*accepted)(void *context, struct channel *channel),
                               void *context, struct error *error)
{
    struct address parsed;
    if (!address_parse(address, &parsed, error))
        return NULL;
    struct listener *listener = must_alloc(sizeof *listener);
    *listener = (struct listener){.network = network, .accepted = accepted, .context = context};
    link_init(&listener->handshakes);
    ALLOT_ASSERT(uv_tcp_init(network->loop, &listener->socket) == 0);
    uv_idle_init(network->loop, &listener->next_turn);
    listener->socket.data = listener->next_turn.data = listener;

    /* libuv sets SO_REUSEADDR, and lets [::] take IPv4 as well. */
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV | AI_PASSIVE};
    uv_getaddrinfo_t lookup;
    int status = uv_getaddrinfo(network->loop, &lookup, NULL, parsed.host, parsed.port, &hints);
    if (status == 0) {
        status = uv_tcp_bind(&listener->socket, lookup.addrinfo->ai_addr, 0);
        uv_freeaddrinfo(lookup.addrinfo);
    }
    if (status == 0)
        status = uv_listen((uv_stream_t *)&listener->socket, LISTEN_BACKLOG, on_connection);
    if (status < 0) {
        error_set(error, ERROR_SYSTEM, "cannot listen on %s: %s", address, uv_strerror(status));
        listener_close(listener);
        return NULL;
    }
    return listener;
}

static void free_listener(uv_handle_t *next_turn)
{
    free(next_turn->data);
}

static void close_last_handle(uv_handle_t *socket)
{
    uv_close((uv_handle_t *)&((struct listener *)socket->data)->next_turn, free_listener);
}

void listener_close(struct listener *listener)
{
    if (!listener)
        return;
    for (struct link *at = listener->handshakes.next; at != &listener->handshakes;) {
        struct handshake *handshake = CONTAINER_OF(at, struct handshake, link);
        at = at->next;
        channel_close(handshake->channel);
        free(handshake);
    }
    uv_idle_stop(&listener->next_turn);
    uv_close((uv_handle_t *)&listener->socket, close_last_handle);
}
