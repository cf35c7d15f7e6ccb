#include "http/exchange.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "base/json.h"
#include "base/system.h"
#include "http/uplink.h"

#define STRICTEST_POLICY "default-src 'none'; frame-ancestors 'none'; sandbox"

enum { ERRAND_MS = 3000, STREAM_BLOCK_BYTES = 16 << 10 };

struct failure {
    struct problem error;
};

static const struct field problem_fields[] = {
    FIELD(1, problem, code),
    FIELD(2, problem, message),
};
SCHEMA(problem);

static const struct field failure_fields[] = {
    FIELD(1, failure, error, .schema = &problem_schema),
};
SCHEMA(failure);

/* The first row with an error's code gives its status. */
static const struct {
    unsigned status;
    const char *code;
    enum error_code error;
} troubles[] = {
    {MHD_HTTP_INTERNAL_SERVER_ERROR, "internal", ERROR_SYSTEM},
    {MHD_HTTP_BAD_REQUEST, "malformed", ERROR_MALFORMED},
    {MHD_HTTP_BAD_REQUEST, "malformed", ERROR_USAGE},
    {MHD_HTTP_UNAUTHORIZED, "unauthenticated", ERROR_SIGNED_OUT},
    {MHD_HTTP_FORBIDDEN, "denied", ERROR_DENIED},
    {MHD_HTTP_NOT_FOUND, "not_found", ERROR_NOT_FOUND},
    {MHD_HTTP_METHOD_NOT_ALLOWED, "wrong_method", ERROR_NONE},
    {MHD_HTTP_CONFLICT, "refused", ERROR_REFUSED},
    {MHD_HTTP_CONTENT_TOO_LARGE, "too_large", ERROR_NONE},
    {MHD_HTTP_UNSUPPORTED_MEDIA_TYPE, "not_json", ERROR_NONE},
    {MHD_HTTP_TOO_MANY_REQUESTS, "busy", ERROR_BUSY},
    {MHD_HTTP_SERVICE_UNAVAILABLE, "unavailable", ERROR_UNAVAILABLE},
};

struct exchange *exchange_open(struct http *http, struct MHD_Connection *connection,
                               const char *method, const char *path)
{
    struct exchange *exchange = must_alloc(sizeof *exchange);
    exchange->http = http;
    exchange->connection = connection;
    exchange->began_ms = monotonic_ms();
    exchange->method = arena_copy_text(&exchange->arena, method);
    exchange->path = arena_copy_text(&exchange->arena, path);
    uv_timer_init(&http->loop, &exchange->timer);
    exchange->timer.data = exchange;
    DL_APPEND(http->exchanges, exchange);
    return exchange;
}

static void stop_waiting(struct exchange *exchange)
{
    if (exchange->errand)
        exchange->errand->owner = NULL;
    exchange->errand = NULL;
    exchange->drained = NULL;
    uv_timer_stop(&exchange->timer);
    uplink_hang_up(exchange);
}

static void on_timer_closed(uv_handle_t *timer)
{
    struct exchange *exchange = timer->data;
    buffer_close(&exchange->body);
    buffer_close(&exchange->out);
    arena_close(&exchange->arena);
    free(exchange->given.items);
    explicit_bzero(&exchange->bearer, sizeof exchange->bearer);
    free(exchange);
}

void exchange_close(struct exchange *exchange)
{
    struct http *http = exchange->http;
    stop_waiting(exchange);
    if (exchange->release)
        exchange->release(exchange);
    http->bodies_bytes -= exchange->body.size;
    http->replies_bytes -= exchange->counted_bytes;
    http->streams -= exchange->holds_stream;
    DL_DELETE(http->exchanges, exchange);
    uv_close((uv_handle_t *)&exchange->timer, on_timer_closed);
}

const char *exchange_header(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

const char *exchange_argument(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_GET_ARGUMENT_KIND, name);
}

bool exchange_gave(const struct exchange *exchange, const char *input)
{
    for (size_t i = 0; i < exchange->given.count; i++)
        if (strcmp(exchange->given.items[i], input) == 0)
            return true;
    return false;
}

void exchange_add_header(struct exchange *exchange, const char *name, const char *value)
{
    ALLOT_ASSERT(exchange->n_headers < REPLY_HEADERS_MAX);
    exchange->headers[exchange->n_headers][0] = name;
    exchange->headers[exchange->n_headers++][1] = value;
}

void exchange_flush(struct exchange *exchange)
{
    if (!exchange->is_suspended)
        return;
    exchange->is_suspended = false;
    MHD_resume_connection(exchange->connection);
    http_kick(exchange->http);
}

static void suspend(struct exchange *exchange)
{
    if (!exchange->is_suspended)
        MHD_suspend_connection(exchange->connection);
    exchange->is_suspended = true;
}

void exchange_end(struct exchange *exchange)
{
    exchange->is_ended = true;
    stop_waiting(exchange);
    exchange_flush(exchange);
}

static void settle(struct exchange *exchange, unsigned status, const char *type)
{
    exchange->status = status;
    exchange->type = type;
    exchange_end(exchange);
}

void exchange_reply(struct exchange *exchange, unsigned status, const char *type)
{
    struct http *http = exchange->http;
    ALLOT_ASSERT(!exchange->status);
    if (exchange->out.size > STREAM_BACKLOG_MAX &&
        http->replies_bytes + exchange->out.size > REPLIES_BYTES_MAX) {
        exchange_refuse(exchange, MHD_HTTP_TOO_MANY_REQUESTS,
                        "this replica holds as many unread replies as it can; retry");
        return;
    }
    exchange->counted_bytes = exchange->out.size;
    http->replies_bytes += exchange->counted_bytes;
    settle(exchange, status, type);
}

void exchange_reply_json(struct exchange *exchange, unsigned status, const struct schema *schema,
                         const void *object)
{
    json_write_object(&exchange->out, schema, object);
    buffer_add_byte(&exchange->out, '\n');
    exchange_reply(exchange, status, TYPE_JSON);
}

void exchange_send_event(struct exchange *exchange, const char *name, const char *id,
                         const struct schema *schema, const void *object)
{
    if (id)
        buffer_printf(&exchange->out, "id: %s\n", id);
    buffer_printf(&exchange->out, "event: %s\ndata: ", name);
    json_write_object(&exchange->out, schema, object);
    buffer_add_text(&exchange->out, "\n\n");
    exchange_flush(exchange);
}

void exchange_refuse(struct exchange *exchange, unsigned status, const char *format, ...)
{
    char message[2 * ERROR_MESSAGE_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    struct failure failure = {{troubles[0].code, message}};
    for (size_t i = 0; i < COUNT_OF(troubles); i++)
        if (troubles[i].status == status)
            failure.error.code = troubles[i].code;
    if (exchange->is_stream) {
        exchange->is_broken = strcmp(exchange->type, TYPE_EVENTS) != 0;
        if (!exchange->is_broken)
            exchange_send_event(exchange, "failure", NULL, &problem_schema, &failure.error);
        exchange_end(exchange);
        return;
    }
    if (status == MHD_HTTP_UNAUTHORIZED)
        exchange_add_header(exchange, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (status == MHD_HTTP_TOO_MANY_REQUESTS || status == MHD_HTTP_SERVICE_UNAVAILABLE)
        exchange_add_header(exchange, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    buffer_close(&exchange->out);
    json_write_object(&exchange->out, &failure_schema, &failure);
    buffer_add_byte(&exchange->out, '\n');
    settle(exchange, status, TYPE_JSON);
}

void exchange_fail(struct exchange *exchange, const struct error *error)
{
    size_t i = COUNT_OF(troubles) - 1;
    while (i && troubles[i].error != error->code)
        i--;
    exchange_refuse(exchange, troubles[i].status, "%s", error->message);
}

bool exchange_hold(struct exchange *exchange)
{
    struct http *http = exchange->http;
    size_t own = 0;
    for (const struct exchange *other = http->exchanges; other; other = other->next)
        own += other->holds_stream && strcmp(other->claim.user, exchange->claim.user) == 0;
    if (own >= USER_STREAMS_MAX || http->streams >= STREAMS_MAX) {
        exchange_refuse(exchange, MHD_HTTP_TOO_MANY_REQUESTS,
                        "a replica keeps %d streams and waits open, and %d for one user: end some, "
                        "or use another replica",
                        STREAMS_MAX, USER_STREAMS_MAX);
        return false;
    }
    exchange->holds_stream = true;
    http->streams++;
    return true;
}

void exchange_stream(struct exchange *exchange, const char *type)
{
    exchange->is_stream = true;
    exchange->status = MHD_HTTP_OK;
    exchange->type = type;
    exchange_add_header(exchange, "X-Accel-Buffering", "no"); /* Or nginx holds it back. */
    exchange_flush(exchange);
}

static ssize_t read_stream(void *context, uint64_t position, char *room, size_t room_size)
{
    (void)position;
    struct exchange *exchange = context;
    if (!exchange->out.size && exchange->drained)
        exchange->drained(exchange);
    size_t size = exchange->out.size < room_size ? exchange->out.size : room_size;
    if (size) {
        memcpy(room, exchange->out.data, size);
        buffer_consume(&exchange->out, size);
    } else if (exchange->is_ended) {
        return exchange->is_broken ? MHD_CONTENT_READER_END_WITH_ERROR
                                   : MHD_CONTENT_READER_END_OF_STREAM;
    } else {
        suspend(exchange);
    }
    return (ssize_t)size;
}

static void add_headers(const struct exchange *exchange, struct MHD_Response *response)
{
    const char *const usual[][2] = {
        {MHD_HTTP_HEADER_CONTENT_TYPE, exchange->type},
        /* Only the dashboard's files have a policy of their own, and they have an ETag too. */
        {MHD_HTTP_HEADER_CACHE_CONTROL, exchange->policy ? "private, no-cache" : "no-store"},
        {"Content-Security-Policy", exchange->policy ? exchange->policy : STRICTEST_POLICY},
        {"X-Content-Type-Options", "nosniff"},
        {"Referrer-Policy", "same-origin"},
    };
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        MHD_add_response_header(response, usual[i][0], usual[i][1]);
    for (size_t i = 0; i < exchange->n_headers; i++)
        MHD_add_response_header(response, exchange->headers[i][0], exchange->headers[i][1]);
}

enum MHD_Result exchange_respond(struct exchange *exchange)
{
    if (!exchange->status && exchange->is_broken)
        return MHD_NO;
    if (!exchange->status) {
        suspend(exchange);
        return MHD_YES;
    }
    /* The exchange, and so its buffer, is freed only after the reply has been sent. */
    struct MHD_Response *response =
        exchange->is_stream
            ? MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK_BYTES, read_stream,
                                                exchange, NULL)
            : MHD_create_response_from_buffer(exchange->out.size, exchange->out.data,
                                              MHD_RESPMEM_PERSISTENT);
    if (!response)
        return MHD_NO;
    add_headers(exchange, response);
    exchange->http->replies[exchange->status / 100]++;
    enum MHD_Result result = MHD_queue_response(exchange->connection, exchange->status, response);
    MHD_destroy_response(response);
    return result;
}

static void on_errand(void *owner, const struct errand *errand)
{
    struct exchange *exchange = owner;
    exchange->errand = NULL;
    exchange->errand_done(exchange, errand);
}

static void refuse_stalled(struct exchange *exchange)
{
    exchange_refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "%s is stalled: try another replica",
                    exchange->http->config->name);
}

void exchange_ask(struct exchange *exchange, struct errand errand, errand_done *done)
{
    ALLOT_ASSERT(!exchange->errand);
    errand.claim = exchange->claim;
    errand.done = on_errand;
    errand.owner = exchange;
    exchange->errand_done = done;
    exchange->errand_until_ms = monotonic_ms() + ERRAND_MS;
    exchange->errand = errand_send(&exchange->http->errands, &errand);
    if (!exchange->errand)
        refuse_stalled(exchange);
}

static void on_paused(uv_timer_t *timer)
{
    struct exchange *exchange = timer->data;
    exchange->after_pause(exchange);
}

void exchange_pause(struct exchange *exchange, int64_t ms, exchange_step *then)
{
    exchange->after_pause = then;
    uv_timer_start(&exchange->timer, on_paused, (uint64_t)ms, 0);
}

static void abort_exchange(struct exchange *exchange)
{
    exchange->is_broken = true;
    exchange_end(exchange);
}

/* libmicrohttpd does not watch a connection that is suspended. */
bool exchange_is_abandoned(const struct exchange *exchange)
{
    struct pollfd socket = {
        MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
            ->connect_fd,
        .events = POLLRDHUP};
    return poll(&socket, 1, 0) > 0;
}

void exchanges_sweep(struct http *http)
{
    int64_t now_ms = monotonic_ms();
    for (struct exchange *exchange = http->exchanges; exchange; exchange = exchange->next) {
        if (exchange->errand && now_ms >= exchange->errand_until_ms)
            refuse_stalled(exchange);
        else if (exchange->holds_stream && exchange->is_suspended &&
                 exchange_is_abandoned(exchange))
            abort_exchange(exchange);
        else
            uplink_check_deadline(exchange, now_ms);
    }
}

void exchanges_abort(struct http *http)
{
    for (struct exchange *exchange = http->exchanges; exchange; exchange = exchange->next)
        abort_exchange(exchange);
}
