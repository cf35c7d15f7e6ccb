#include "http/intake.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "base/system.h"
#include "http/exchange.h"
#include "http/router.h"

enum {
    /* Beyond this, each new connection displaces the one that has owed a request for longest. */
    CONNECTIONS_CROWDED = CONNECTIONS_MAX - 64,
    /* No reply can be sent in the middle of a body, so this much of one is read to get to its end.
     */
    DISCARDED_BYTES_MAX = 4 * BODY_BYTES_MAX,
    SMALL_BODY_BYTES = 64 << 10,  /* Always has room, so that strangers cannot stop every write. */
    UNSENT_BYTES_MAX = 128 << 10, /* In the kernel, which would otherwise hide a stalled reader. */
};

struct visitor {
    int socket;
    int64_t awaited_ms; /* Since when it has owed a request; 0 while it owes none. */
    struct visitor *prev, *next;
};

static void stop_awaiting(struct http *http, struct visitor *visitor)
{
    if (visitor->awaited_ms)
        DL_DELETE(http->awaited, visitor);
    visitor->awaited_ms = 0;
}

static void await(struct http *http, struct visitor *visitor)
{
    stop_awaiting(http, visitor);
    visitor->awaited_ms = max_i64(monotonic_ms(), 1);
    DL_APPEND(http->awaited, visitor);
}

/* libmicrohttpd sees the end of the connection, and closes it. */
static void dismiss(struct http *http, struct visitor *visitor)
{
    shutdown(visitor->socket, SHUT_RDWR);
    stop_awaiting(http, visitor);
}

void intake_sweep(struct http *http)
{
    int64_t latest_ms = monotonic_ms() - http->endpoint.timeout_ms;
    while (http->awaited && http->awaited->awaited_ms <= latest_ms)
        dismiss(http, http->awaited);
}

void intake_connection(void *context, struct MHD_Connection *connection, void **slot,
                       enum MHD_ConnectionNotificationCode code)
{
    struct http *http = context;
    struct visitor *visitor = *slot;
    if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
        stop_awaiting(http, visitor);
        http->n_visitors--;
        free(visitor);
        *slot = NULL;
        return;
    }
    if (++http->n_visitors > CONNECTIONS_CROWDED && http->awaited)
        dismiss(http, http->awaited);
    *slot = visitor = must_alloc(sizeof *visitor);
    *visitor = (struct visitor){
        .socket =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd};
    (void)setsockopt(visitor->socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){UNSENT_BYTES_MAX},
                     sizeof(int));
    await(http, visitor);
}

static struct visitor *visitor_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

/* A NUL would cut the text short, and so make it another path or name. Its stand-in is not UTF-8,
 * which nothing accepts. */
size_t intake_unescape(void *context, struct MHD_Connection *connection, char *text)
{
    (void)context, (void)connection;
    size_t size = MHD_http_unescape(text);
    for (size_t i = 0; i < size; i++)
        if (!text[i])
            text[i] = '\xff';
    return size;
}

static void refuse_size(struct exchange *exchange)
{
    exchange_refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE,
                    "the request's body is over the limit of 2 MiB (%d)", BODY_BYTES_MAX);
}

static enum MHD_Result take_body(struct exchange *exchange, const char *data, size_t size)
{
    struct http *http = exchange->http;
    exchange->received += size;
    if (exchange->status)
        return exchange->received <= DISCARDED_BYTES_MAX ? MHD_YES : MHD_NO;
    if (exchange->received > BODY_BYTES_MAX) {
        refuse_size(exchange);
    } else if (exchange->received > SMALL_BODY_BYTES &&
               http->bodies_bytes + size > BODIES_BYTES_MAX) {
        exchange_refuse(exchange, MHD_HTTP_TOO_MANY_REQUESTS,
                        "this replica is taking in as many requests as it can; retry");
    } else {
        buffer_add(&exchange->body, data, size);
        http->bodies_bytes += size;
    }
    return MHD_YES;
}

enum MHD_Result intake_request(void *context, struct MHD_Connection *connection, const char *path,
                               const char *method, const char *version, const char *data,
                               size_t *size, void **slot)
{
    (void)version;
    struct http *http = context;
    struct exchange *exchange = *slot;
    if (!exchange) {
        *slot = exchange = exchange_open(http, connection, method, path);
        const char *length = exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);
        unsigned long long declared = length ? strtoull(length, NULL, 10) : 0;
        if (declared <= BODY_BYTES_MAX)
            return MHD_YES;
        refuse_size(exchange);
        /* A client that is still sending would see a reset, and not the reason. */
        if (declared <= DISCARDED_BYTES_MAX && !exchange_header(exchange, MHD_HTTP_HEADER_EXPECT))
            return MHD_YES;
        return exchange_respond(exchange);
    }
    if (*size) {
        enum MHD_Result result = take_body(exchange, data, *size);
        *size = 0;
        return result;
    }
    if (!exchange->is_whole) {
        exchange->is_whole = true;
        stop_awaiting(http, visitor_of(connection));
        if (!exchange->status)
            router_take(exchange);
    }
    return exchange_respond(exchange);
}

void intake_completed(void *context, struct MHD_Connection *connection, void **slot,
                      enum MHD_RequestTerminationCode code)
{
    if (*slot)
        exchange_close(*slot);
    *slot = NULL;
    if (code == MHD_REQUEST_TERMINATED_COMPLETED_OK)
        await(context, visitor_of(connection));
}
