#include "http/router.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "http/access.h"
#include "http/form.h"
#include "http/pages.h"
#include "http/routes.h"
#include "wire/codec.h"
#include "wire/role_views.h"

struct reading {
    struct exchange *exchange;
    struct filling filling;
    struct error error;
    bool has_failed;
};

/* With a `reading`, also takes the inputs that the path holds. */
static bool path_fits(const char *pattern, const char *path, struct reading *reading)
{
    while (*pattern) {
        if (*pattern != '{') {
            if (*pattern++ != *path++)
                return false;
            continue;
        }
        size_t name_size = strcspn(++pattern, "}"), size = strcspn(path, "/");
        if (!size)
            return false;
        struct arena *arena = reading ? &reading->exchange->arena : NULL;
        if (arena && !filling_take_text(&reading->filling, arena_copy(arena, pattern, name_size),
                                        arena_copy(arena, path, size), &reading->error))
            return false;
        pattern += name_size + 1;
        path += size;
    }
    return !*path;
}

static bool method_fits(const struct route *route, const char *method)
{
    /* A HEAD of a stream would hold it open for nothing. */
    return strcmp(route->method, method) == 0 ||
           (strcmp(method, "HEAD") == 0 && strcmp(route->method, "GET") == 0 &&
            (route->reply || route->is_public) && !route->is_sessions);
}

static void refuse_unknown(struct exchange *exchange)
{
    struct buffer allowed = {0};
    struct nearest nearest = {.word = exchange->path};
    for (const struct route *route = routes; route->method; route++) {
        if (path_fits(route->path, exchange->path, NULL) &&
            !strstr(buffer_text(&allowed), route->method))
            buffer_printf(&allowed, "%s%s", allowed.size ? ", " : "", route->method);
        if (strlen(exchange->path) <= NAME_BYTES_MAX)
            nearest_offer(&nearest, route->path);
    }
    const char *methods = arena_copy_text(&exchange->arena, buffer_text(&allowed));
    buffer_close(&allowed);
    if (*methods) {
        exchange_add_header(exchange, MHD_HTTP_HEADER_ALLOW, methods);
        exchange_refuse(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, "%.200s takes %s, and not %.16s",
                        exchange->path, methods, exchange->method);
    } else if (nearest.best) {
        exchange_refuse(exchange, MHD_HTTP_NOT_FOUND, "there is no %s: did you mean %s?",
                        exchange->path, nearest.best);
    } else {
        exchange_refuse(exchange, MHD_HTTP_NOT_FOUND,
                        "there is no %.200s: /v1/openapi.json lists the paths", exchange->path);
    }
}

static bool take_stale(struct reading *reading, const char *value)
{
    bool is_on = !value || !*value || strcmp(value, "true") == 0 || strcmp(value, "1") == 0;
    reading->exchange->stale = is_on;
    return is_on || strcmp(value, "false") == 0 || strcmp(value, "0") == 0 ||
           FAIL(&reading->error, ERROR_MALFORMED, "stale: give true or false");
}

static enum MHD_Result take_argument(void *context, enum MHD_ValueKind kind, const char *name,
                                     const char *value)
{
    (void)kind;
    struct reading *reading = context;
    const struct route *route = reading->exchange->route;
    bool ok = true;
    if (strcmp(name, "stale") == 0 && (route_may_be_stale(route) || !strcmp(route->method, "GET")))
        ok = take_stale(reading, value);
    else if (*name && route_has_body(route))
        ok = FAIL(&reading->error, ERROR_MALFORMED,
                  "\"%.64s\" is in the query, and a %s takes its inputs as JSON in the body", name,
                  route->method);
    else if (*name)
        ok = filling_take_text(&reading->filling, name, value, &reading->error);
    reading->has_failed = !ok;
    return ok ? MHD_YES : MHD_NO;
}

static bool is_json(const char *type)
{
    return type && strncasecmp(type, TYPE_JSON, strlen(TYPE_JSON)) == 0 &&
           strchr("; \t", type[strlen(TYPE_JSON)]);
}

static bool read_inputs(struct exchange *exchange)
{
    const struct route *route = exchange->route;
    struct reading reading = {.exchange = exchange};
    struct filling *filling = &reading.filling;
    if (exchange->body.size && !route_has_body(route)) {
        exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST, "a %s takes its inputs in the query",
                        route->method);
        return false;
    }
    if (exchange->body.size && !is_json(exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE))) {
        exchange_refuse(exchange, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE,
                        "send the body with Content-Type: " TYPE_JSON);
        return false;
    }
    filling_begin(filling, route->schema, &exchange->arena);
    reading.has_failed = !path_fits(route->path, exchange->path, &reading);
    if (!reading.has_failed)
        MHD_get_connection_values(exchange->connection, MHD_GET_ARGUMENT_KIND, take_argument,
                                  &reading);
    if (reading.has_failed ||
        (exchange->body.size &&
         !filling_take_json(filling, buffer_bytes(&exchange->body), &reading.error)) ||
        !filling_finish(filling, &reading.error)) {
        exchange_fail(exchange, &reading.error);
        return false;
    }
    exchange->stale &= route_may_be_stale(route);
    exchange->input = filling->object;
    for (size_t i = 0; i < filling->form->count; i++)
        if (filling->given[i])
            VECTOR_PUSH(&exchange->given, filling->form->inputs[i].name);
    return true;
}

void route_show(struct exchange *exchange, const void *reply, const struct error *error)
{
    const struct route *route = exchange->route;
    if (error)
        exchange_fail(exchange, error);
    else
        exchange_reply_json(exchange, route->status ? route->status : MHD_HTTP_OK, route->reply,
                            reply);
}

void route_send(struct exchange *exchange, const struct schema *schema, const void *body,
                const struct schema *reply_schema, call_done *done)
{
    const struct route *route = exchange->route;
    const char *key = route_is_command(route) ? exchange_header(exchange, "Idempotency-Key") : NULL;
    size_t size = key ? strlen(key) : 0;
    /* The header's specification quotes the key, and most clients do not. */
    bool is_quoted = size >= 2 && key[0] == '"' && key[size - 1] == '"';
    if (key)
        key = arena_copy(&exchange->arena, key + is_quoted, size - (is_quoted ? 2 : 0));
    if (key && (!*key || strlen(key) > REQUEST_ID_BYTES_MAX || !text_is_printable(key)))
        exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST,
                        "Idempotency-Key: give from 1 to %d bytes of printable text",
                        REQUEST_ID_BYTES_MAX);
    else
        uplink_call(exchange,
                    (struct call_request){route->kind, schema, body, reply_schema, key,
                                          .timeout_ms = route->timeout_ms},
                    done);
}

static void rehearse(struct exchange *exchange)
{
    const struct route *route = exchange->route;
    struct buffer encoded = {0};
    codec_encode(&encoded, route->schema, exchange->input);
    route_send(exchange, &rehearsal_query_schema,
               &(struct rehearsal_query){route->rehearsed, buffer_bytes(&encoded)}, route->reply,
               route_show);
    buffer_close(&encoded);
}

static void run_route(struct exchange *exchange)
{
    const struct route *route = exchange->route;
    if (!route)
        refuse_unknown(exchange);
    else if (!access_check_write(exchange) || (route->schema && !read_inputs(exchange)))
        return;
    else if (route->handle)
        route->handle(exchange);
    else if (route->rehearsed)
        rehearse(exchange);
    else
        route_send(exchange, route->schema, exchange->input, route->reply, route_show);
}

void router_take(struct exchange *exchange)
{
    for (const struct route *route = routes; route->method && !exchange->route; route++)
        if (method_fits(route, exchange->method) && path_fits(route->path, exchange->path, NULL))
            exchange->route = route;
    if (exchange->route && exchange->route->is_public)
        run_route(exchange);
    else if (exchange->route || !pages_take(exchange))
        access_admit(exchange, run_route);
}
