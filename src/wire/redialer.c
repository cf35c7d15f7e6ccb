#include "wire/redialer.h"

#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

#include "wire/channel_private.h"

enum {
    REVIEW_MS = 100,
    REST_STEP_MS = 10,
    REST_MS_MAX = 250,
    STEADY_MS = 1000,        /* A channel that lasted this long is redialled without a long rest. */
    PATIENT_DIAL_MS = 10000, /* Enough for a slow name server, or a loaded machine. */
    HASTY_DIAL_MS = 200,     /* And some round trips. */
    ROUND_TRIPS_PER_DIAL = 4,
    RETRIES_OF_STUCK = 2, /* One is an ordinary loss. */
};

struct redialer {
    struct network *network;
    char *address;
    struct credential credential;
    struct redialer_options options;
    struct channel *open, *patient, *hasty;
    int64_t opened_ms, dialled_ms, failures;
    int64_t unanswered_ms, round_trip_ms;
    uv_timer_t timer;
};

static int64_t loop_ms(const struct redialer *redialer)
{
    return (int64_t)uv_now(redialer->network->loop);
}

/* A process that is merely slow or stopped is not stuck: its kernel still answers. */
static bool is_stuck(const struct channel *channel)
{
    struct tcp_info info;
    socklen_t size = sizeof info;
    int socket;
    if (!channel->socket || uv_fileno((const uv_handle_t *)channel->socket, &socket) != 0 ||
        getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) != 0)
        return false;
    return info.tcpi_state == TCP_SYN_SENT || info.tcpi_retransmits >= RETRIES_OF_STUCK;
}

static void review(uv_timer_t *timer);

static void rest(struct redialer *redialer)
{
    int64_t rest_ms = min_i64(++redialer->failures * REST_STEP_MS, REST_MS_MAX);
    uv_timer_start(&redialer->timer, review, (uint64_t)rest_ms, REVIEW_MS);
}

static void forget_open(struct redialer *redialer)
{
    if (loop_ms(redialer) - redialer->opened_ms >= STEADY_MS)
        redialer->failures = 0;
    redialer->open = NULL;
}

static void abandon_dials(struct redialer *redialer, const struct channel *but)
{
    if (redialer->patient != but)
        channel_close(redialer->patient);
    if (redialer->hasty != but)
        channel_close(redialer->hasty);
    redialer->patient = redialer->hasty = NULL;
}

static void on_opened(void *context, struct channel *channel)
{
    struct redialer *redialer = context;
    struct channel *old = redialer->open;
    abandon_dials(redialer, channel);
    if (old) {
        forget_open(redialer);
        redialer->options.hooks->closed(redialer->options.context, old,
                                        &(struct error){ERROR_UNAVAILABLE, "it went unanswered"});
        channel_close(old);
    }
    redialer->open = channel;
    redialer->opened_ms = loop_ms(redialer);
    channel_limit_unanswered(channel, redialer->unanswered_ms);
    redialer->options.hooks->opened(redialer->options.context, channel);
}

static void on_frame(void *context, struct channel *channel, struct bytes frame)
{
    struct redialer *redialer = context;
    redialer->options.hooks->frame(redialer->options.context, channel, frame);
}

static void on_closed(void *context, struct channel *channel, const struct error *why)
{
    struct redialer *redialer = context;
    if (channel == redialer->hasty) {
        redialer->hasty = NULL;
        return;
    }
    if (channel == redialer->open)
        forget_open(redialer);
    else
        redialer->patient = NULL;
    rest(redialer);
    if (!redialer->open)
        redialer->options.hooks->closed(redialer->options.context, channel, why);
}

static struct channel *dial(struct redialer *redialer, int64_t timeout_ms)
{
    static const struct channel_hooks hooks = {
        .opened = on_opened, .frame = on_frame, .closed = on_closed};
    struct channel *channel =
        channel_dial(redialer->network, redialer->address, &redialer->credential,
                     redialer->options.protocol, timeout_ms);
    channel_adopt(channel, &hooks, redialer, redialer->options.frame_bytes_max);
    return channel;
}

static void review(uv_timer_t *timer)
{
    struct redialer *redialer = timer->data;
    int64_t hasty_ms = HASTY_DIAL_MS + ROUND_TRIPS_PER_DIAL * redialer->round_trip_ms;
    if (redialer->open && !is_stuck(redialer->open)) {
        abandon_dials(redialer, NULL);
    } else if (!redialer->patient) {
        redialer->patient = dial(redialer, PATIENT_DIAL_MS);
        redialer->dialled_ms = loop_ms(redialer);
    } else if (!redialer->hasty && loop_ms(redialer) - redialer->dialled_ms >= hasty_ms &&
               is_stuck(redialer->patient)) {
        redialer->hasty = dial(redialer, hasty_ms);
    }
}

struct redialer *redialer_open(struct network *network, const struct redialer_options *options)
{
    struct redialer *redialer = must_alloc(sizeof *redialer);
    *redialer = (struct redialer){network, must_copy_text(options->address), *options->credential,
                                  *options, .unanswered_ms = UNANSWERED_MS_MIN};
    uv_timer_init(network->loop, &redialer->timer);
    redialer->timer.data = redialer;
    uv_timer_start(&redialer->timer, review, 0, REVIEW_MS);
    return redialer;
}

static void free_redialer(uv_handle_t *timer)
{
    struct redialer *redialer = timer->data;
    explicit_bzero(&redialer->credential, sizeof redialer->credential);
    free(redialer->address);
    free(redialer);
}

void redialer_close(struct redialer *redialer)
{
    if (!redialer)
        return;
    abandon_dials(redialer, NULL);
    channel_close(redialer->open);
    uv_close((uv_handle_t *)&redialer->timer, free_redialer);
}

struct channel *redialer_channel(const struct redialer *redialer)
{
    return redialer ? redialer->open : NULL;
}

void redialer_hurry(struct redialer *redialer)
{
    if (redialer->open)
        return;
    if (redialer->patient && !redialer->hasty && is_stuck(redialer->patient))
        redialer->hasty =
            dial(redialer, HASTY_DIAL_MS + ROUND_TRIPS_PER_DIAL * redialer->round_trip_ms);
    else
        review(&redialer->timer);
}

void redialer_hang_up(struct redialer *redialer)
{
    channel_close(redialer->open);
    forget_open(redialer);
    rest(redialer);
}

void redialer_set_patience(struct redialer *redialer, int64_t unanswered_ms, int64_t round_trip_ms)
{
    unanswered_ms = max_i64(unanswered_ms, UNANSWERED_MS_MIN);
    if (redialer->open && unanswered_ms != redialer->unanswered_ms)
        channel_limit_unanswered(redialer->open, unanswered_ms);
    redialer->unanswered_ms = unanswered_ms;
    redialer->round_trip_ms = max_i64(round_trip_ms, 0);
}
