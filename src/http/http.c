#include "http/http_private.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <microhttpd.h>

#include "base/log.h"
#include "http/events.h"
#include "http/exchange.h"
#include "http/intake.h"
#include "http/ledger_routes.h"
#include "http/uplink.h"

#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

enum {
    TICK_MS = 250,
    GATHER_MS = 25, /* A busy log wakes the streams of events no more often. */
};

static void on_timer(uv_timer_t *timer);
static void on_tick(uv_timer_t *tick);

static void run_daemon(struct http *http)
{
    MHD_UNSIGNED_LONG_LONG timeout_ms;
    uv_idle_stop(&http->kick);
    MHD_run(http->daemon);
    if (MHD_get_timeout(http->daemon, &timeout_ms) != MHD_YES)
        uv_timer_stop(&http->timer);
    else if (timeout_ms)
        uv_timer_start(&http->timer, on_timer, timeout_ms, 0);
    else
        http_kick(http);
    if (!uv_is_active((uv_handle_t *)&http->tick))
        uv_timer_start(&http->tick, on_tick, TICK_MS, TICK_MS);
}

static void on_timer(uv_timer_t *timer)
{
    run_daemon(timer->loop->data);
}

static void on_kick(uv_idle_t *kick)
{
    run_daemon(kick->loop->data);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    run_daemon(poll->loop->data);
}

void http_kick(struct http *http)
{
    if (!uv_is_closing((uv_handle_t *)&http->kick))
        uv_idle_start(&http->kick, on_kick);
}

static void on_tick(uv_timer_t *tick)
{
    struct http *http = tick->loop->data;
    intake_sweep(http);
    exchanges_sweep(http);
    uplinks_sweep(http);
    if (!http->n_visitors && !http->uplinks)
        uv_timer_stop(tick);
}

static void on_gathered(uv_timer_t *timer)
{
    events_wake(timer->loop->data);
}

static void on_news(uv_async_t *news)
{
    struct http *http = news->loop->data;
    if (!uv_is_active((uv_handle_t *)&http->gather))
        uv_timer_start(&http->gather, on_gathered, GATHER_MS, 0);
}

static void stop_serving(struct http *http)
{
    uv_handle_t *handles[] = {(uv_handle_t *)&http->stop,           (uv_handle_t *)&http->news,
                              (uv_handle_t *)&http->timer,          (uv_handle_t *)&http->tick,
                              (uv_handle_t *)&http->gather,         (uv_handle_t *)&http->kick,
                              (uv_handle_t *)&http->errands.on_http};
    for (size_t i = 0; i < COUNT_OF(handles); i++)
        uv_close(handles[i], NULL);
    if (http->daemon) {
        uv_close((uv_handle_t *)&http->poll, NULL);
        /* libmicrohttpd cannot stop while a connection is suspended. */
        exchanges_abort(http);
        MHD_stop_daemon(http->daemon);
    }
    uplinks_close(http);
    network_close(http->network);
    inspection_close(http->inspection);
}

static void on_stop(uv_async_t *stop)
{
    stop_serving(stop->loop->data);
}

static void serve(void *context)
{
    struct http *http = context;
    uv_run(&http->loop, UV_RUN_DEFAULT);
}

static bool start_daemon(struct http *http, struct error *error)
{
    struct endpoint *endpoint = &http->endpoint;
    int listener = endpoint_listen(http->config, endpoint, &http->arena, error);
    if (listener < 0)
        return false;
    struct MHD_OptionItem tls[] = {
        {endpoint->certificate ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0,
         (void *)endpoint->certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)endpoint->key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_END, 0, NULL},
    };
    /* clang-format off */
    http->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (endpoint->certificate ? MHD_USE_TLS : 0), 0,
        NULL, NULL, intake_request, http,
        MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)CONNECTIONS_MAX,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)HEADERS_BYTES_MAX,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)divide_up(endpoint->timeout_ms, SECOND_MS),
        MHD_OPTION_NOTIFY_CONNECTION, intake_connection, http,
        MHD_OPTION_NOTIFY_COMPLETED, intake_completed, http,
        MHD_OPTION_UNESCAPE_CALLBACK, intake_unescape, http,
        MHD_OPTION_ARRAY, tls,
        MHD_OPTION_END);
    /* clang-format on */
    if (!http->daemon)
        return FAIL(error, ERROR_SYSTEM, "cannot start the HTTP server%s",
                    endpoint->certificate ? ": GnuTLS may not take this kind of http_key" : "");
    int epoll = MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    ALLOT_ASSERT(uv_poll_init(&http->loop, &http->poll, epoll) == 0);
    uv_poll_start(&http->poll, UV_READABLE, on_readable);
    http_kick(http);
    return true;
}

/* Signals are for the replica's thread. */
static bool start_thread(struct http *http, struct error *error)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = uv_thread_create(&http->thread, serve, http);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return !failure ||
           FAIL(error, ERROR_SYSTEM, "cannot start the HTTP thread: %s", uv_strerror(failure));
}

/* Cookies ignore ports, so two clusters on one host need two names. */
static const char *name_cookie(struct http *http)
{
    struct digest digest = digest_of(bytes_of_text(http->config->cluster));
    char hex[9];
    hex_encode(digest.bytes, sizeof hex / 2, hex);
    return arena_printf(&http->arena, "%sallot-%s", http->endpoint.is_secure ? "__Host-" : "", hex);
}

static void free_http(struct http *http)
{
    buffer_close(&http->openapi);
    arena_close(&http->arena);
    free(http);
}

static void on_closed(uv_handle_t *handle)
{
    free_http(CONTAINER_OF(handle, struct http, errands.on_replica));
}

static void finish(struct http *http)
{
    ALLOT_ASSERT(uv_loop_close(&http->loop) == 0);
    errands_close(&http->errands, on_closed);
}

bool http_check(const struct server_config *config, struct error *error)
{
    struct arena arena = {0};
    bool ok = endpoint_read(config, &(struct endpoint){0}, &arena, error);
    arena_close(&arena);
    return ok;
}

bool http_open(struct http **opened, uv_loop_t *loop, const struct server_config *config,
               struct http_host host, struct error *error)
{
    struct http *http = must_alloc(sizeof *http);
    *opened = NULL;
    http->config = config;
    bool ok = endpoint_read(config, &http->endpoint, &http->arena, error);
    if (!ok || http->endpoint.is_off) {
        free_http(http);
        return ok;
    }
    int failure = uv_loop_init(&http->loop);
    if (failure) {
        free_http(http);
        return FAIL(error, ERROR_SYSTEM, "cannot start the HTTP loop: %s", uv_strerror(failure));
    }
    http->loop.data = http;
    http->cookie_name = name_cookie(http);
    errands_open(&http->errands, host, loop, &http->loop);
    uv_async_init(&http->loop, &http->stop, on_stop);
    uv_async_init(&http->loop, &http->news, on_news);
    uv_timer_init(&http->loop, &http->timer);
    uv_timer_init(&http->loop, &http->tick);
    uv_timer_init(&http->loop, &http->gather);
    uv_idle_init(&http->loop, &http->kick);
    http->network = network_open(&http->loop, NULL, error);
    if (!http->network || !start_daemon(http, error) || !start_thread(http, error)) {
        stop_serving(http);
        serve(http);
        finish(http);
        return false;
    }
    log_info("serving HTTP at %s", http->endpoint.url);
    *opened = http;
    return true;
}

void http_close(struct http *http)
{
    if (!http)
        return;
    uv_async_send(&http->stop);
    uv_thread_join(&http->thread);
    finish(http);
}

const char *http_url(const struct http *http)
{
    return http ? http->endpoint.url : "";
}

void http_notify(struct http *http)
{
    if (http && http->listeners)
        uv_async_send(&http->news);
}

int64_t http_replies(const struct http *http, int hundreds)
{
    return http ? http->replies[hundreds] : 0;
}

int64_t http_streams(const struct http *http)
{
    return http ? http->streams : 0;
}
