/* Shared by client.c, which holds a connection, and exchange.c, which sees one request through. */
#ifndef ALLOT_CLIENT_CLIENT_PRIVATE_H
#define ALLOT_CLIENT_CLIENT_PRIVATE_H

#include "client/client.h"
#include "client/dialer.h"
#include "wire/views.h"

/* The request under way. */
struct exchange {
    struct client *client;
    struct request request;
    struct request_id made_id;
    struct message message; /* Its `call` is 0 until it is sent on the current link. */
    struct arena *arena;
    struct error *error;
    bool done, seeking;
    int64_t started_ms, now_ms, wake_ms;
    int64_t send_at_ms, busy_pause_ms;
    int64_t heard_ms, pinged_ms; /* The ping is 0 unless nothing has been heard since. */
    int64_t patience_ms;
    int64_t troubled_until_ms; /* A replica turned the request away shortly before this. */
    int64_t unanswered;        /* Copies of the command that may yet take effect, or have. */
};

struct client {
    struct dialer dialer;
    struct route *current; /* Open, or NULL. */
    struct exchange exchange;
    int64_t last_call;
    int interrupt;
    bool was_waiting;
    struct buffer body, frame;
    struct key_notice new_key;
    struct arena key_arena;
    char *unsettled_id; /* Of the last command that it gave up on, or NULL. */
};

#endif
