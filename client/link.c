#include "client/link.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "client/resolve.h"
#include "wire/codec.h"
#include "wire/console.h"
#include "wire/frame.h"

enum { READ_BYTES = 16 * 1024 }; /* The largest TLS record. */

enum stage { STAGE_NEW, STAGE_RESOLVING, STAGE_CONNECTING, STAGE_HANDSHAKING, STAGE_OPEN };

struct link {
    enum stage stage;
    const char *address;
    struct resolved resolved;
    size_t turn, tried;
    int socket;            /* While resolving, the lookup's. */
    SSL *session;          /* NULL on a Unix socket. */
    struct buffer in, out; /* Decrypted, and encrypted. */
    size_t taken, sent, received;
    struct arena arena; /* Of the last message. */
};

struct link *link_open(struct tls *tls, const struct credential *credential, const char *address,
                       size_t turn)
{
    struct link *link = must_alloc(sizeof *link);
    link->address = address;
    link->turn = turn;
    link->socket = -1;
    link->session = tls_dial(tls, credential, PROTOCOL_CLIENT);
    return link;
}

struct link *link_adopt(int socket)
{
    struct link *link = must_alloc(sizeof *link);
    link->stage = STAGE_OPEN;
    link->socket = socket;
    return link;
}

static void close_socket(struct link *link)
{
    if (link->socket >= 0)
        close(link->socket);
    link->socket = -1;
}

void link_close(struct link *link)
{
    if (!link)
        return;
    SSL_free(link->session);
    close_socket(link);
    buffer_close(&link->in);
    buffer_close(&link->out);
    arena_close(&link->arena);
    free(link);
}

bool link_is_open(const struct link *link)
{
    return link->stage == STAGE_OPEN;
}

size_t link_received(const struct link *link)
{
    return link->received;
}

struct pollfd link_poll(const struct link *link)
{
    bool writing =
        link->stage == STAGE_CONNECTING || link->out.size ||
        (link->stage == STAGE_OPEN && link->session && BIO_pending(SSL_get_wbio(link->session)));
    return (struct pollfd){.fd = link->socket, .events = writing ? POLLIN | POLLOUT : POLLIN};
}

/* Tries the name's next address. `cause` is why the last one failed. */
static bool connect_next(struct link *link, int cause, struct error *error)
{
    link->stage = STAGE_CONNECTING;
    while (link->tried < link->resolved.count) {
        size_t index = (link->turn + link->tried++) % link->resolved.count;
        const struct sockaddr *address = (const struct sockaddr *)&link->resolved.addresses[index];
        close_socket(link);
        link->socket = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (link->socket >= 0 &&
            (connect(link->socket, address, link->resolved.sizes[index]) == 0 ||
             errno == EINPROGRESS))
            return true;
        cause = errno;
    }
    return FAIL(error, ERROR_UNAVAILABLE, "%s", strerror(cause));
}

static bool start(struct link *link, struct error *error)
{
    struct address address;
    if (!address_parse(link->address, &address, error))
        return FAIL(error, ERROR_UNAVAILABLE, "%s", error->message);
    if (resolve_number(&address, &link->resolved))
        return connect_next(link, 0, error);
    link->stage = STAGE_RESOLVING;
    link->socket = resolve_name(&address);
    return link->socket >= 0 ||
           FAIL(error, ERROR_UNAVAILABLE, "cannot look it up: %s", strerror(errno));
}

static bool finish_resolving(struct link *link, struct error *error)
{
    ssize_t got = recv(link->socket, &link->resolved, sizeof link->resolved, 0);
    if (got < 0 && errno == EAGAIN)
        return true;
    int failure = got == sizeof link->resolved ? link->resolved.failure : EAI_SYSTEM;
    if (failure)
        return FAIL(error, ERROR_UNAVAILABLE, "cannot look it up: %s", gai_strerror(failure));
    return connect_next(link, 0, error);
}

static bool finish_connecting(struct link *link, struct error *error)
{
    struct pollfd ready = {.fd = link->socket, .events = POLLOUT};
    if (poll(&ready, 1, 0) <= 0)
        return true;
    int cause = 0, on = 1;
    getsockopt(link->socket, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause});
    if (cause)
        return connect_next(link, cause, error);
    setsockopt(link->socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);

    /* OpenSSL's own socket writes would raise SIGPIPE, so it writes to memory. */
    BIO *reader = BIO_new_socket(link->socket, BIO_NOCLOSE), *writer = BIO_new(BIO_s_mem());
    ALLOT_ASSERT(reader && writer);
    SSL_set_bio(link->session, reader, writer);
    SSL_set_read_ahead(link->session, 1);
    link->stage = STAGE_HANDSHAKING;
    return true;
}

/* A failed write is not reported: the read that follows says more, as it may bring a last reply. */
static void flush(struct link *link)
{
    BIO *writer = SSL_get_wbio(link->session);
    int pending = BIO_pending(writer);
    if (pending > 0)
        link->out.size +=
            (size_t)BIO_read(writer, buffer_reserve(&link->out, (size_t)pending), pending);
    while (link->sent < link->out.size) {
        ssize_t put = send(link->socket, link->out.data + link->sent, link->out.size - link->sent,
                           MSG_NOSIGNAL);
        if (put < 0 && errno == EAGAIN)
            return;
        if (put < 0)
            break;
        link->sent += (size_t)put;
    }
    link->sent = link->out.size = 0;
}

static bool would_block(struct link *link, int result, struct error *error)
{
    if (SSL_get_error(link->session, result) == SSL_ERROR_WANT_READ)
        return true;
    tls_explain(link->session, result, error);
    return false;
}

static bool shake_hands(struct link *link, struct error *error)
{
    ERR_clear_error();
    int result = SSL_do_handshake(link->session);
    if (result == 1) {
        /* The handshake's last bytes wait, to share a packet with the first request. */
        link->stage = STAGE_OPEN;
        return true;
    }
    if (!would_block(link, result, error))
        return false;
    flush(link);
    return true;
}

static bool establish(struct link *link, struct error *error)
{
    return (link->stage != STAGE_NEW || start(link, error)) &&
           (link->stage != STAGE_RESOLVING || finish_resolving(link, error)) &&
           (link->stage != STAGE_CONNECTING || finish_connecting(link, error)) &&
           (link->stage != STAGE_HANDSHAKING || shake_hands(link, error));
}

void link_send(struct link *link, struct bytes frame)
{
    ALLOT_ASSERT(link->stage == STAGE_OPEN && frame.size <= REQUEST_BYTES_MAX);
    struct buffer whole = {0};
    uint32_t header = htonl((uint32_t)frame.size);
    buffer_add(&whole, &header, FRAME_HEADER_BYTES);
    buffer_add(&whole, frame.data, frame.size);
    /* Writing to memory fails only if the session has, which the next read reports. */
    if (link->session)
        SSL_write(link->session, whole.data, (int)whole.size);
    else
        buffer_add(&link->out, whole.data, whole.size);
    buffer_close(&whole);
}

static enum link_event take_message(struct link *link, struct message *message, struct error *error)
{
    struct bytes frame;
    enum frame_status status =
        frame_next(buffer_bytes(&link->in), &link->taken, REPLY_BYTES_MAX, &frame);
    if (status == FRAME_OVERSIZED) {
        error_set(error, ERROR_UNAVAILABLE, "it announced %zu bytes, over the limit of %d",
                  frame.size, REPLY_BYTES_MAX);
        return LINK_FAILED;
    }
    if (status == FRAME_INCOMPLETE)
        return LINK_WAITING;
    arena_reset(&link->arena);
    if (codec_decode(frame, &message_schema, CODEC_LENIENT, message, &link->arena, error))
        return LINK_MESSAGE;
    error_set(error, ERROR_UNAVAILABLE, "it sent an unreadable message: %s", error->message);
    return LINK_FAILED;
}

static enum link_event next_packet(struct link *link, struct message *message, struct error *error)
{
    struct bytes frame;
    for (size_t end = 0;
         frame_next(buffer_bytes(&link->out), &end, REQUEST_BYTES_MAX, &frame) !=
             FRAME_INCOMPLETE &&
         (send(link->socket, frame.data, frame.size, MSG_NOSIGNAL | MSG_DONTWAIT) >= 0 ||
          errno != EAGAIN);
         end = 0)
        buffer_consume(&link->out, end);
    uint8_t *packet = buffer_reserve(&link->in, CONSOLE_FRAME_BYTES_MAX);
    ssize_t got = recv(link->socket, packet, CONSOLE_FRAME_BYTES_MAX, MSG_DONTWAIT);
    /* A peer that closes with packets unread causes one ECONNRESET, ahead of what it had sent. */
    if (got < 0 && (errno == EAGAIN || errno == ECONNRESET))
        return LINK_WAITING;
    link->received += (size_t)max_i64(got, 0);
    arena_reset(&link->arena);
    if (got > 0 && codec_decode((struct bytes){packet, (size_t)got}, &message_schema, CODEC_LENIENT,
                                message, &link->arena, error))
        return LINK_MESSAGE;
    error_set(error, ERROR_UNAVAILABLE, "the connection was closed");
    return LINK_FAILED;
}

bool link_flush(struct link *link)
{
    if (!link->session)
        return true;
    flush(link);
    return link->taken < link->in.size || SSL_has_pending(link->session);
}

enum link_event link_next(struct link *link, struct message *message, struct error *error)
{
    if (!link->session)
        return next_packet(link, message, error);
    if (link->stage != STAGE_OPEN)
        return establish(link, error) ? LINK_WAITING : LINK_FAILED;
    flush(link);
    for (;;) {
        enum link_event event = take_message(link, message, error);
        if (event != LINK_WAITING)
            return event;
        if (link->taken)
            buffer_consume(&link->in, link->taken);
        link->taken = 0;
        ERR_clear_error();
        int got = SSL_read(link->session, buffer_reserve(&link->in, READ_BYTES), READ_BYTES);
        if (got <= 0)
            return would_block(link, got, error) ? LINK_WAITING : LINK_FAILED;
        link->in.size += (size_t)got;
        link->received += (size_t)got;
    }
}
