/* Just enough HTTP/2 and gRPC for one put at a time, avoiding the cost of etcd's JSON gateway. */
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/system.h"
#include "bench/load.h"
#include "wire/address.h"

enum frame_type {
    DATA = 0,
    HEADERS = 1,
    RST_STREAM = 3,
    SETTINGS = 4,
    PING = 6,
    GOAWAY = 7,
    WINDOW_UPDATE = 8,
};
enum { END_STREAM = 1, ACK = 1, END_HEADERS = 4 };
enum { FRAME_HEADER_BYTES = 9, FRAME_BYTES_MAX = 16384 };

struct etcd {
    int socket;
    uint32_t stream;
    int64_t timeout_ms, deadline_ms;
    bool answered;
    struct buffer in, out, headers, request;
};

static void add_big_endian(struct buffer *out, size_t value, int bytes)
{
    while (bytes--)
        buffer_add_byte(out, (uint8_t)(value >> (8 * bytes)));
}

static void add_frame(struct etcd *etcd, enum frame_type type, uint8_t flags, uint32_t stream,
                      struct bytes payload)
{
    add_big_endian(&etcd->out, payload.size, 3);
    buffer_add_byte(&etcd->out, type);
    buffer_add_byte(&etcd->out, flags);
    add_big_endian(&etcd->out, stream, 4);
    buffer_add(&etcd->out, payload.data, payload.size);
}

/* For text below 128 bytes, HPACK and protobuf spell a length alike. */
static void add_short_text(struct buffer *out, const char *text)
{
    buffer_add_byte(out, (uint8_t)strlen(text));
    buffer_add_text(out, text);
}

static void add_put_headers(struct buffer *out)
{
    static const char *const headers[][2] = {
        {":method", "POST"},
        {":scheme", "http"},
        {":path", "/etcdserverpb.KV/Put"},
        {":authority", "localhost"},
        {"content-type", "application/grpc"},
        {"te", "trailers"},
    };
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        buffer_add_byte(out, 0); /* A literal, not indexed. */
        add_short_text(out, headers[i][0]);
        add_short_text(out, headers[i][1]);
    }
}

static int dial(const char *text, struct error *error)
{
    struct address address;
    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM};
    if (!address_parse(text, &address, error))
        return -1;
    if (getaddrinfo(address.host, address.port, &hints, &found)) {
        error_set(error, ERROR_UNAVAILABLE, "cannot resolve %s", text);
        return -1;
    }
    int on = 1, descriptor = socket(found->ai_family, SOCK_STREAM, 0);
    if (descriptor < 0 || setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) ||
        connect(descriptor, found->ai_addr, found->ai_addrlen)) {
        error_set(error, ERROR_UNAVAILABLE, "cannot connect to %s: %s", text, strerror(errno));
        close(descriptor);
        descriptor = -1;
    }
    freeaddrinfo(found);
    return descriptor;
}

static void *etcd_open(const char *address, int64_t timeout_ms, struct error *error)
{
    int descriptor = dial(address, error);
    if (descriptor < 0)
        return NULL;
    struct etcd *etcd = must_alloc(sizeof *etcd);
    etcd->socket = descriptor;
    etcd->timeout_ms = timeout_ms;
    etcd->stream = 1;
    add_put_headers(&etcd->headers);

    /* A window so large that it never needs renewing. */
    static const uint8_t one_gib[] = {0x40, 0, 0, 0};
    buffer_add_text(&etcd->out, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
    add_frame(etcd, SETTINGS, 0, 0, (struct bytes){0});
    add_frame(etcd, WINDOW_UPDATE, 0, 0, (struct bytes){one_gib, sizeof one_gib});
    return etcd;
}

static enum load_step fail(struct error *error)
{
    error_set(error, ERROR_UNAVAILABLE, "the put was not accepted");
    return LOAD_FAILED;
}

/* The socket's buffer always has room for one put. */
static enum load_step flush(struct etcd *etcd, struct error *error)
{
    bool sent = write_all(etcd->socket, buffer_bytes(&etcd->out));
    etcd->out.size = 0;
    return sent ? LOAD_PENDING : fail(error);
}

/* A failed call has trailers, but no response message. */
static enum load_step take_frames(struct etcd *etcd, struct error *error)
{
    while (etcd->in.size >= FRAME_HEADER_BYTES) {
        const uint8_t *header = etcd->in.data;
        size_t size = (size_t)header[0] << 16 | (size_t)header[1] << 8 | header[2];
        uint8_t type = header[3], flags = header[4];
        if (size > etcd->in.size - FRAME_HEADER_BYTES)
            break;
        if ((type == SETTINGS || type == PING) && !(flags & ACK))
            add_frame(etcd, type, ACK, 0,
                      (struct bytes){header + FRAME_HEADER_BYTES, type == PING ? size : 0});
        buffer_consume(&etcd->in, FRAME_HEADER_BYTES + size);
        etcd->answered |= type == DATA;
        if (type == HEADERS && (flags & END_STREAM))
            return etcd->answered ? LOAD_ACKNOWLEDGED : fail(error);
        if (type == GOAWAY || type == RST_STREAM)
            return fail(error);
    }
    return monotonic_ms() < etcd->deadline_ms ? flush(etcd, error) : fail(error);
}

static enum load_step etcd_resume(void *connection, struct error *error)
{
    struct etcd *etcd = connection;
    ssize_t got = recv(etcd->socket, buffer_reserve(&etcd->in, FRAME_BYTES_MAX), FRAME_BYTES_MAX,
                       MSG_DONTWAIT);
    if (!got || (got < 0 && errno != EAGAIN))
        return fail(error);
    etcd->in.size += (size_t)max_i64(got, 0);
    return take_frames(etcd, error);
}

static size_t etcd_watch(void *connection, struct pollfd *watched, int *timeout_ms)
{
    const struct etcd *etcd = connection;
    *watched = (struct pollfd){.fd = etcd->socket, .events = POLLIN};
    *timeout_ms = (int)max_i64(etcd->deadline_ms - monotonic_ms(), 0);
    return 1;
}

static enum load_step etcd_put(void *connection, const char *name, const char *payload,
                               struct error *error)
{
    _Static_assert(LOAD_PAYLOAD_BYTES == 200, "value_tag spells out the length");
    static const uint8_t key_tag[] = {0x0a}, value_tag[] = {0x12, 0xc8, 0x01};
    struct etcd *etcd = connection;
    struct buffer *request = &etcd->request;

    request->size = 0;
    buffer_add_byte(request, 0); /* Not compressed. */
    add_big_endian(request, sizeof key_tag + 1 + strlen(name) + sizeof value_tag + strlen(payload),
                   4);
    buffer_add(request, key_tag, sizeof key_tag);
    add_short_text(request, name);
    buffer_add(request, value_tag, sizeof value_tag);
    buffer_add_text(request, payload);

    add_frame(etcd, HEADERS, END_HEADERS, etcd->stream, buffer_bytes(&etcd->headers));
    add_frame(etcd, DATA, END_STREAM, etcd->stream, buffer_bytes(request));
    etcd->stream += 2;
    etcd->answered = false;
    etcd->deadline_ms = monotonic_ms() + etcd->timeout_ms;
    return flush(etcd, error);
}

static void etcd_close(void *connection)
{
    struct etcd *etcd = connection;
    close(etcd->socket);
    buffer_close(&etcd->in);
    buffer_close(&etcd->out);
    buffer_close(&etcd->headers);
    buffer_close(&etcd->request);
    free(etcd);
}

const struct driver etcd_driver = {"etcd",     etcd_open,   etcd_put,
                                   etcd_watch, etcd_resume, etcd_close};
