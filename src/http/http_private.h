/* What the parts of the HTTP server share. All of it belongs to the HTTP thread, unless marked. */
#ifndef ALLOT_HTTP_HTTP_PRIVATE_H
#define ALLOT_HTTP_HTTP_PRIVATE_H

#include <stdatomic.h>

#include "http/endpoint.h"
#include "http/errands.h"

enum {
    CONNECTIONS_MAX = 1024,
    HEADERS_BYTES_MAX = 32 << 10,
    BODY_BYTES_MAX = 2 << 20,
    /* Of all requests together: their bodies, and the replies that have not been taken. */
    BODIES_BYTES_MAX = 64 << 20,
    REPLIES_BYTES_MAX = 256 << 20,
    STREAMS_MAX = 512,
    USER_STREAMS_MAX = 64,
};

struct http {
    const struct server_config *config; /* These three never change. */
    struct endpoint endpoint;
    const char *cookie_name;
    struct arena arena;

    struct errands errands;
    uv_thread_t thread;
    uv_async_t stop, news; /* Sent from the replica's loop. */
    atomic_int_fast64_t replies[6], streams, listeners;

    uv_loop_t loop;
    struct MHD_Daemon *daemon;
    uv_poll_t poll;
    uv_timer_t timer, tick, gather;
    uv_idle_t kick;
    struct network *network;
    struct visitor *awaited; /* Connections that owe a request, longest waiting first. */
    size_t n_visitors;
    struct exchange *exchanges;
    struct uplink *uplinks; /* Those that are shared, by identity. */
    size_t bodies_bytes, replies_bytes;
    struct inspection *inspection; /* Of the ledger. */
    struct buffer openapi;
};

/* Has libmicrohttpd run soon. */
void http_kick(struct http *http);

#endif
