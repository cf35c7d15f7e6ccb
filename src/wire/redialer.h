/* A channel that is kept dialled. After a partition TCP's retries are seconds apart, so while the
 * channel or its dial is going unanswered, fresh dials race it. No hook runs from inside a call. */
#ifndef ALLOT_WIRE_REDIALER_H
#define ALLOT_WIRE_REDIALER_H

#include "wire/channel.h"

enum { UNANSWERED_MS_MIN = 1500 };

struct redialer;

struct redialer_options {
    const char *address;
    const struct credential *credential;
    enum protocol protocol;
    size_t frame_bytes_max;
    /* `opened`, `frame` and `closed`, which also reports a dial that failed. */
    const struct channel_hooks *hooks;
    void *context;
};

/* Borrows only the hooks. */
struct redialer *redialer_open(struct network *network, const struct redialer_options *options);

/* Not from one of its own hooks. Run the loop afterwards. */
void redialer_close(struct redialer *redialer);

/* NULL unless one is open. */
struct channel *redialer_channel(const struct redialer *redialer);

/* The other end is evidently back, so it dials now if it was resting. */
void redialer_hurry(struct redialer *redialer);

/* Closes the channel with no hook, and dials again soon. */
void redialer_hang_up(struct redialer *redialer);

/* How long what is sent may go unanswered, and what a round trip takes. */
void redialer_set_patience(struct redialer *redialer, int64_t unanswered_ms, int64_t round_trip_ms);

#endif
