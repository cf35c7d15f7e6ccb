#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "wire/channel_private.h"
#include "wire/frame.h"

enum {
    RECORD_BYTES = 16 * 1024, /* The most that one TLS record holds. */
    WRITE_BYTES_MAX = 256 * 1024,
    FINISH_MS_MAX = 30 * 1000,
    KEEPALIVE_IDLE_S = 30,
    KEEPALIVE_INTERVAL_S = 10,
    KEEPALIVE_PROBES = 3,
};

struct write {
    uv_write_t request;
    char data[];
};

void channel_release(struct channel *channel)
{
    if (--channel->holds)
        return;
    SSL_free(channel->session);
    buffer_close(&channel->input);
    buffer_close(&channel->output);
    free(channel->failure);
    network_release(channel->network);
    free(channel);
}

static void free_socket(uv_handle_t *socket)
{
    channel_release(socket->data);
    free(socket);
}

static void release_timer(uv_handle_t *timer)
{
    channel_release(timer->data);
}

void channel_close(struct channel *channel)
{
    if (!channel || channel->state == CHANNEL_DEAD)
        return;
    channel->state = CHANNEL_DEAD;
    channel->hooks = NULL;
    link_remove(&channel->unsent);
    link_remove(&channel->noticed);
    link_remove(&channel->leaving);
    if (channel->socket)
        uv_close((uv_handle_t *)channel->socket, free_socket);
    channel->socket = NULL;
    uv_close((uv_handle_t *)&channel->deadline, release_timer);
}

void channel_fail(struct channel *channel, const struct error *why)
{
    if (channel->state == CHANNEL_DEAD || channel->failure)
        return;
    channel->failure = must_copy(why, sizeof *why);
    if (channel->socket)
        uv_read_stop((uv_stream_t *)channel->socket);
    network_notify_soon(channel);
}

static void fail_with_status(struct channel *channel, int status)
{
    struct error why;
    if (status == UV_EOF)
        error_set(&why, ERROR_UNAVAILABLE, "the other end closed the connection");
    else
        error_set(&why, ERROR_UNAVAILABLE, "the connection failed: %s", uv_strerror(status));
    channel_fail(channel, &why);
}

static void fail_unless_waiting(struct channel *channel, int result)
{
    if (SSL_get_error(channel->session, result) == SSL_ERROR_WANT_READ)
        return;
    struct error why;
    tls_explain(channel->session, result, &why);
    channel_fail(channel, &why);
}

static void on_deadline(uv_timer_t *timer)
{
    fail_with_status(timer->data, UV_ETIMEDOUT);
}

void channel_set_deadline(struct channel *channel, int64_t within_ms)
{
    uv_timer_start(&channel->deadline, on_deadline, (uint64_t)within_ms, 0);
}

void channel_hurry(struct channel *channel, int64_t within_ms)
{
    if (uv_timer_get_due_in(&channel->deadline) > (uint64_t)within_ms)
        channel_set_deadline(channel, within_ms);
}

struct channel *channel_new(struct network *network, SSL *session, int64_t timeout_ms)
{
    struct channel *channel = must_alloc(sizeof *channel);
    channel->network = network;
    network->holds++;
    channel->holds = 1;
    channel->read_bytes = NETWORK_READ_BYTES;
    channel->session = session;
    BIO *bio = network_new_bio(network);
    SSL_set_bio(session, bio, bio);
    SSL_set_mode(session, SSL_MODE_RELEASE_BUFFERS);
    link_init(&channel->unsent);
    link_init(&channel->noticed);
    link_init(&channel->leaving);
    uv_timer_init(network->loop, &channel->deadline);
    channel->deadline.data = channel;
    uv_timer_start(&channel->deadline, on_deadline, (uint64_t)max_i64(timeout_ms, 0), 0);
    return channel;
}

void channel_new_socket(struct channel *channel)
{
    if (channel->socket)
        uv_close((uv_handle_t *)channel->socket, free_socket);
    channel->socket = must_alloc(sizeof *channel->socket);
    ALLOT_ASSERT(uv_tcp_init(channel->network->loop, channel->socket) == 0);
    channel->socket->data = channel;
    channel->holds++;
}

static int descriptor_of(const struct channel *channel)
{
    int descriptor = -1;
    (void)uv_fileno((const uv_handle_t *)channel->socket, &descriptor);
    return descriptor;
}

/* The connection works without these, so a refusal is not an error. */
static void set_tcp_option(const struct channel *channel, int option, unsigned value)
{
    (void)setsockopt(descriptor_of(channel), IPPROTO_TCP, option, &value, sizeof value);
}

/* The other end's last frames may still be unread, so leave it to the reader to report the end. */
static void give_up_writing(struct channel *channel)
{
    channel->unwritable = true;
    shutdown(descriptor_of(channel), SHUT_RDWR);
}

static void on_written(uv_write_t *request, int status)
{
    struct channel *channel = request->handle->data;
    free(CONTAINER_OF(request, struct write, request));
    if (channel->state == CHANNEL_DEAD)
        return;
    if (status < 0)
        give_up_writing(channel);
    network_write_soon(channel);
}

/* Hands the network's ciphertext to the kernel, and keeps a copy of what it does not take. */
static void transmit(struct channel *channel)
{
    struct buffer *sealed = &channel->network->sealed;
    uv_stream_t *stream = (uv_stream_t *)channel->socket;
    uv_buf_t rest = {.base = (char *)sealed->data, .len = sealed->size};
    sealed->size = 0;
    if (!rest.len || channel->unwritable)
        return;
    int taken = uv_try_write(stream, &rest, 1);
    if (taken < 0 && taken != UV_EAGAIN) {
        give_up_writing(channel);
        return;
    }
    size_t skip = taken > 0 ? (size_t)taken : 0;
    if (skip == rest.len)
        return;
    struct write *write = must_resize(NULL, sizeof *write + rest.len - skip);
    memcpy(write->data, rest.base + skip, rest.len - skip);
    rest = (uv_buf_t){.base = write->data, .len = rest.len - skip};
    if (uv_write(&write->request, stream, &rest, 1, on_written) < 0) {
        free(write);
        give_up_writing(channel);
    }
}

static size_t unwritten_bytes(const struct channel *channel)
{
    return channel->socket ? uv_stream_get_write_queue_size((uv_stream_t *)channel->socket) : 0;
}

size_t channel_backlog(const struct channel *channel)
{
    return channel->output.size - channel->output_sealed + unwritten_bytes(channel);
}

void channel_write(struct channel *channel)
{
    struct buffer *output = &channel->output;
    if (channel->state != CHANNEL_OPEN || channel->failure)
        return;
    while (channel->output_sealed < output->size && !unwritten_bytes(channel) &&
           !channel->unwritable) {
        int size = (int)min_i64((int64_t)(output->size - channel->output_sealed), WRITE_BYTES_MAX);
        if (SSL_write(channel->session, output->data + channel->output_sealed, size) != size) {
            ERR_clear_error();
            give_up_writing(channel);
        }
        channel->output_sealed += (size_t)size;
        transmit(channel);
    }
    if (channel->output_sealed == output->size) {
        buffer_close(output);
        channel->output_sealed = 0;
    } else if (channel->output_sealed > output->size / 2) {
        buffer_consume(output, channel->output_sealed);
        channel->output_sealed = 0;
    }

    if (channel->unwritable) {
        /* A paused reader would never find out. */
        if (channel->paused)
            fail_with_status(channel, UV_EPIPE);
    } else if (channel->finishing && !channel_backlog(channel)) {
        /* Closing with unread input resets the connection, which can destroy the last frame. */
        shutdown(descriptor_of(channel), SHUT_WR);
        channel->state = CHANNEL_SHUT;
    } else if (channel->owes_drained && channel->hooks && channel->hooks->drained &&
               !channel_backlog(channel)) {
        network_notify_soon(channel);
    }
}

void channel_send(struct channel *channel, struct bytes frame)
{
    ALLOT_ASSERT(frame.size <= UINT32_MAX);
    if (channel->state >= CHANNEL_SHUT || channel->unwritable)
        return;
    uint32_t header = htonl((uint32_t)frame.size);
    buffer_reserve(&channel->output, sizeof header + frame.size);
    buffer_add(&channel->output, &header, sizeof header);
    buffer_add(&channel->output, frame.data, frame.size);
    channel->owes_drained = true;
    network_write_soon(channel);
}

static void refuse_frame(struct channel *channel, size_t size)
{
    if (channel->hooks->oversized)
        channel->hooks->oversized(channel->context, channel, size);
    const struct channel_hooks *hooks = channel->hooks;
    if (!hooks)
        return;
    struct error why;
    error_set(&why, ERROR_MALFORMED, "a frame of %zu bytes is over the limit of %zu", size,
              channel->frame_bytes_max);
    channel_finish(channel);
    channel_write(channel);
    hooks->closed(channel->context, channel, &why);
}

static size_t announce_frame(struct channel *channel, struct bytes bytes, size_t at, size_t size)
{
    struct bytes head = {bytes.data + at + FRAME_HEADER_BYTES,
                         bytes.size - at - FRAME_HEADER_BYTES};
    if (channel->hooks->announced(channel->context, channel, head, size))
        return at;
    channel->unwanted = size - head.size;
    return bytes.size;
}

/* Returns how many of the bytes are dealt with. */
static size_t deliver_frames(struct channel *channel, struct bytes bytes)
{
    size_t at = channel->unwanted < bytes.size ? channel->unwanted : bytes.size;
    channel->unwanted -= at;
    while (channel->hooks && !channel->paused) {
        struct bytes frame;
        enum frame_status status = frame_next(bytes, &at, channel->frame_bytes_max, &frame);
        if (status == FRAME_OVERSIZED)
            refuse_frame(channel, frame.size);
        else if (status == FRAME_INCOMPLETE && frame.size && channel->hooks->announced)
            at = announce_frame(channel, bytes, at, frame.size);
        if (status != FRAME_WHOLE)
            break;
        channel->hooks->frame(channel->context, channel, frame);
    }
    return channel->finishing ? bytes.size : at;
}

static void deliver_input(struct channel *channel)
{
    struct buffer *input = &channel->input, rest = {0};
    size_t used = deliver_frames(channel, buffer_bytes(input));
    /* The start of the next frame must not keep the memory of a large one. */
    if (used >= input->size - used) {
        buffer_add(&rest, input->size ? input->data + used : NULL, input->size - used);
        buffer_close(input);
        *input = rest;
    } else {
        buffer_consume(input, used);
    }
}

void channel_notify(struct channel *channel)
{
    deliver_input(channel);
    const struct channel_hooks *hooks = channel->hooks;
    if (channel->failure) {
        if (channel->paused && channel->input.size && !channel->unwritable)
            return;
        channel_close(channel);
        if (hooks)
            hooks->closed(channel->context, channel, channel->failure);
    } else if (hooks && hooks->drained && channel->owes_drained && !channel_backlog(channel)) {
        channel->owes_drained = false;
        hooks->drained(channel->context, channel);
    }
}

/* Uses up everything that arrived, and returns whether that completed the handshake. */
static bool decrypt(struct channel *channel, struct bytes arrived, struct buffer *plain)
{
    bool completed = false;
    int result = 1;
    channel->network->arrived = arrived;
    ERR_clear_error();
    if (channel->state == CHANNEL_HANDSHAKING) {
        result = SSL_do_handshake(channel->session);
        completed = result == 1;
    }
    /* Asking OpenSSL once more, only to hear that it has nothing, costs half as much as a record.
     */
    while (result > 0 && (channel->network->arrived.size || SSL_has_pending(channel->session))) {
        result = SSL_read(channel->session, buffer_reserve(plain, RECORD_BYTES), RECORD_BYTES);
        plain->size += result > 0 ? (size_t)result : 0;
    }
    channel->network->arrived = (struct bytes){0};
    if (result <= 0)
        fail_unless_waiting(channel, result);
    transmit(channel);
    return completed;
}

static void receive(struct channel *channel, struct bytes arrived)
{
    /* Whole frames are delivered from the shared buffer; only a remainder is kept here. */
    struct buffer *shared = &channel->network->opened;
    bool has_remainder = channel->input.size > 0;
    shared->size = 0;
    if (decrypt(channel, arrived, has_remainder ? &channel->input : shared)) {
        channel->state = CHANNEL_OPEN;
        if (!channel->finishing)
            uv_timer_stop(&channel->deadline);
        network_write_soon(channel);
        if (channel->hooks && channel->hooks->opened)
            channel->hooks->opened(channel->context, channel);
    }
    if (has_remainder) {
        deliver_input(channel);
    } else if (shared->size) {
        size_t used = deliver_frames(channel, buffer_bytes(shared));
        buffer_add(&channel->input, shared->data + used, shared->size - used);
    }
    if (channel->hooks && channel->hooks->arrived)
        channel->hooks->arrived(channel->context, channel, arrived.size);
}

static void lend_buffer(uv_handle_t *socket, size_t suggested, uv_buf_t *buffer)
{
    (void)suggested;
    struct channel *channel = socket->data;
    *buffer = uv_buf_init(channel->network->read_buffer, (unsigned)channel->read_bytes);
}

static void on_read(uv_stream_t *socket, ssize_t size, const uv_buf_t *buffer)
{
    struct channel *channel = socket->data;
    if (size < 0)
        fail_with_status(channel, (int)size);
    else if (size > 0 && channel->state != CHANNEL_SHUT)
        receive(channel, (struct bytes){(const uint8_t *)buffer->base, (size_t)size});
}

static void update_reading(struct channel *channel)
{
    if (channel->state == CHANNEL_CONNECTING || channel->state == CHANNEL_DEAD || channel->failure)
        return;
    uv_stream_t *stream = (uv_stream_t *)channel->socket;
    int status =
        channel->paused ? uv_read_stop(stream) : uv_read_start(stream, lend_buffer, on_read);
    if (status < 0 && status != UV_EALREADY)
        fail_with_status(channel, status);
}

void channel_start(struct channel *channel)
{
    channel->state = CHANNEL_HANDSHAKING;
    uv_tcp_nodelay(channel->socket, 1);
    uv_tcp_keepalive(channel->socket, 1, KEEPALIVE_IDLE_S);
    set_tcp_option(channel, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_S);
    set_tcp_option(channel, TCP_KEEPCNT, KEEPALIVE_PROBES);
    channel_limit_unanswered(channel, channel->unanswered_ms_max);
    update_reading(channel);
    if (!SSL_is_server(channel->session))
        receive(channel, (struct bytes){0});
}

void channel_limit_unanswered(struct channel *channel, int64_t limit_ms)
{
    channel->unanswered_ms_max = (unsigned)limit_ms;
    if (limit_ms && channel->state != CHANNEL_CONNECTING && channel->socket)
        set_tcp_option(channel, TCP_USER_TIMEOUT, channel->unanswered_ms_max);
}

void channel_limit_reads(struct channel *channel, size_t size)
{
    channel->read_bytes = size && size < NETWORK_READ_BYTES ? size : NETWORK_READ_BYTES;
}

void channel_pause(struct channel *channel, bool paused)
{
    if (channel->paused == paused || channel->state == CHANNEL_DEAD)
        return;
    channel->paused = paused;
    update_reading(channel);
    if (!paused && (channel->input.size || channel->failure))
        network_notify_soon(channel);
}

void channel_finish(struct channel *channel)
{
    if (!channel || channel->state == CHANNEL_DEAD || channel->finishing)
        return;
    channel->hooks = NULL;
    channel->finishing = true;
    channel_pause(channel, false);
    link_append(&channel->network->leaving, &channel->leaving);
    if (channel->state == CHANNEL_OPEN)
        uv_timer_start(&channel->deadline, on_deadline, FINISH_MS_MAX, 0);
    network_write_soon(channel);
}

void channel_adopt(struct channel *channel, const struct channel_hooks *hooks, void *context,
                   size_t frame_bytes_max)
{
    channel->hooks = hooks;
    channel->context = context;
    channel->frame_bytes_max = frame_bytes_max;
}

const struct principal *channel_principal(const struct channel *channel)
{
    return tls_principal(channel->session);
}

enum protocol channel_protocol(const struct channel *channel)
{
    return tls_protocol(channel->session);
}
