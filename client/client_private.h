/* Shared by client.c, which holds a connection, and exchange.c, which sees one request through. */
#ifndef ALLOT_CLIENT_CLIENT_PRIVATE_H
#define ALLOT_CLIENT_CLIENT_PRIVATE_H

#include "client/client.h"
#include "client/dialer.h"
#include "wire/views.h"

struct client {
    struct dialer dialer;
    struct route *current; /* Open, or NULL. */
    int64_t last_call;
    int interrupt;
    bool was_waiting;
    struct buffer body, frame;
    struct key_notice new_key;
    struct arena key_arena;
    char *unsettled_id; /* Of the last command that it gave up on, or NULL. */
};

#endif
