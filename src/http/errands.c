#include "http/errands.h"

#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#define TURN_NS UINT64_C(1000000)

static void errand_free(struct errand *errand)
{
    buffer_close(&errand->metrics);
    arena_close(&errand->arena);
    explicit_bzero(&errand->bearer, sizeof errand->bearer);
    free(errand);
}

static struct errand *take(struct errands *errands, struct errand **queue)
{
    uv_mutex_lock(&errands->lock);
    struct errand *errand = *queue;
    if (errand)
        DL_DELETE(*queue, errand);
    uv_mutex_unlock(&errands->lock);
    return errand;
}

static void put(struct errands *errands, struct errand **queue, struct errand *errand)
{
    uv_mutex_lock(&errands->lock);
    DL_APPEND(*queue, errand);
    uv_mutex_unlock(&errands->lock);
}

static void run(const struct http_host *host, struct errand *errand)
{
    if (errand->parts & ERRAND_BEARER) {
        host->identify(host->context, &errand->claim, &errand->bearer);
        if (errand->bearer.standing == TOKEN_IS_BAD)
            return;
    }
    if (errand->parts & ERRAND_SITE)
        host->describe(host->context, &errand->site, &errand->arena);
    if (errand->parts & ERRAND_EVENTS)
        host->read_events(host->context, errand->from, &errand->batch, &errand->arena);
    if (errand->parts & ERRAND_METRICS)
        host->write_metrics(host->context, &errand->metrics);
}

static void on_replica(uv_async_t *async)
{
    struct errands *errands = CONTAINER_OF(async, struct errands, on_replica);
    uint64_t until_ns = uv_hrtime() + TURN_NS;
    for (struct errand *errand; (errand = take(errands, &errands->asked));) {
        run(&errands->host, errand);
        put(errands, &errands->answered, errand);
        if (uv_hrtime() >= until_ns) {
            uv_async_send(async);
            break;
        }
    }
    uv_async_send(&errands->on_http);
}

static void on_http(uv_async_t *async)
{
    struct errands *errands = CONTAINER_OF(async, struct errands, on_http);
    /* No more than there are now, since each may send another. */
    for (size_t left = errands->count; left; left--) {
        struct errand *errand = take(errands, &errands->answered);
        if (!errand)
            return;
        errands->count--;
        if (errand->owner)
            errand->done(errand->owner, errand);
        errand_free(errand);
    }
}

void errands_open(struct errands *errands, struct http_host host, uv_loop_t *replica_loop,
                  uv_loop_t *http_loop)
{
    errands->host = host;
    ALLOT_ASSERT(uv_mutex_init(&errands->lock) == 0 &&
                 uv_async_init(replica_loop, &errands->on_replica, on_replica) == 0 &&
                 uv_async_init(http_loop, &errands->on_http, on_http) == 0);
}

void errands_close(struct errands *errands, uv_close_cb closed)
{
    for (struct errand *errand;
         (errand = take(errands, &errands->asked)) || (errand = take(errands, &errands->answered));)
        errand_free(errand);
    uv_mutex_destroy(&errands->lock);
    uv_close((uv_handle_t *)&errands->on_replica, closed);
}

struct errand *errand_send(struct errands *errands, const struct errand *errand)
{
    if (errands->count == ERRANDS_MAX)
        return NULL;
    errands->count++;
    struct errand *copy = must_copy(errand, sizeof *errand);
    put(errands, &errands->asked, copy);
    uv_async_send(&errands->on_replica);
    return copy;
}
