/* The one way between the HTTP thread and the replica's loop: an errand runs on the second, and
 * then is handed back to the first. The replica spends about a millisecond of each turn on them. */
#ifndef ALLOT_HTTP_ERRANDS_H
#define ALLOT_HTTP_ERRANDS_H

#include "http/http.h"

enum { ERRANDS_MAX = 4096 };

enum errand_part {
    ERRAND_BEARER = 1 << 0,
    ERRAND_SITE = 1 << 1,
    ERRAND_EVENTS = 1 << 2,
    ERRAND_METRICS = 1 << 3,
};

struct errand {
    unsigned parts;
    struct token_claim claim;
    struct event_cursor from;

    /* The answers. */
    struct bearer bearer;
    struct site site;
    struct event_batch batch;
    struct buffer metrics;
    struct arena arena;

    /* Only the HTTP thread uses these two. With no owner, nobody hears of it. */
    void (*done)(void *owner, const struct errand *errand);
    void *owner;
    struct errand *prev, *next;
};

struct errands {
    struct http_host host;
    uv_mutex_t lock;
    struct errand *asked, *answered; /* Under the lock. */
    uv_async_t on_replica, on_http;
    size_t count; /* For the HTTP thread. */
};

/* Before the thread starts. */
void errands_open(struct errands *errands, struct http_host host, uv_loop_t *replica_loop,
                  uv_loop_t *http_loop);

/* Once the thread has closed `on_http` and ended. `closed` gets `on_replica`. */
void errands_close(struct errands *errands, uv_close_cb closed);

/* Returns a copy, which lasts until its `done` has returned; or NULL if too many are waiting. */
struct errand *errand_send(struct errands *errands, const struct errand *errand);

#endif
