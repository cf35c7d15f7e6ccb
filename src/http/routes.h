/* Every path. The same row routes a request, reads it, answers it and describes it in OpenAPI. */
#ifndef ALLOT_HTTP_ROUTES_H
#define ALLOT_HTTP_ROUTES_H

#include "http/uplink.h"

/* A table ends with a row that has no method. A part of a path in braces names an input. The other
 * inputs are in the body of a POST, PUT or PATCH, and otherwise in the query. */
struct route {
    const char *method, *path;
    const char *name; /* OpenAPI's operationId. */
    const char *summary;
    int64_t kind; /* Of the command or query that it sends, if any. */
    const struct schema *schema;
    const struct schema *reply; /* NULL if that is not JSON. */

    exchange_step *handle; /* If sending `kind` and showing its reply is not all there is to do. */
    const char *type;      /* Of a reply that is not JSON. */
    unsigned status;       /* Of success, if not 200. */
    int64_t rehearsed;     /* Of a QUERY_REHEARSAL: the command. */
    int64_t timeout_ms;
    bool is_public;
    bool is_sessions; /* It concerns only the session, and so suits one that is read-only. */
};

extern const struct route routes[];

/* A receipt, without what is only for keys. */
extern const struct schema done_schema;

static inline bool route_has_body(const struct route *route)
{
    return route->method[0] == 'P';
}

static inline bool route_is_command(const struct route *route)
{
    return route->kind && route->kind < QUERY_JOBS;
}

static inline bool route_may_be_stale(const struct route *route)
{
    return route->kind >= QUERY_JOBS && route->kind < MESSAGE_PING;
}

/* In router.c. Sends the route's kind with this body, and the request's Idempotency-Key. */
void route_send(struct exchange *exchange, const struct schema *schema, const void *body,
                const struct schema *reply_schema, call_done *done);

/* In router.c. Answers with the route's `reply`, or with the error. */
void route_show(struct exchange *exchange, const void *reply, const struct error *error);

#endif
