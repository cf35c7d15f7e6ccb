/* Requests to this replica, on a connection that proves the user's identity as their own client's
 * would. A user's short requests share one. Whatever a failover leaves unanswered is sent again. */
#ifndef ALLOT_HTTP_UPLINK_H
#define ALLOT_HTTP_UPLINK_H

#include "http/exchange.h"
#include "wire/channel.h"
#include "wire/messages.h"

enum { CALL_DEFAULT_MS = 5000 };

/* One of `reply` and `error` is NULL. Both last only for the call. */
typedef void call_done(struct exchange *exchange, const void *reply, const struct error *error);

struct call_request {
    int64_t kind;
    const struct schema *schema;
    const void *body;
    const struct schema *reply_schema;
    const char *request_id;
    int64_t timeout_ms; /* 0 is the default. */
    /* It takes a connection of its own, whose end also ends whatever the leader keeps for it. */
    bool is_alone;
    /* Of a MESSAGE_STREAM_OPEN: hears each frame after the reply, and NULL if the stream breaks. */
    void (*hear)(struct exchange *exchange, const struct message *message);
};

/* The request is copied. A query is stale if the exchange is. */
void uplink_call(struct exchange *exchange, struct call_request request, call_done *done);

/* Holds back, or lets through, the frames of the exchange's stream. */
void uplink_pause(struct exchange *exchange, bool paused);

/* Drops the exchange's call and its stream, with no callback. */
void uplink_hang_up(struct exchange *exchange);

void uplink_check_deadline(struct exchange *exchange, int64_t now_ms);

/* Closes the shared connections that are idle, or all of them. */
void uplinks_sweep(struct http *http);
void uplinks_close(struct http *http);

#endif
