/* The calls that a replica has yet to answer, and when to ping it or give it up. Times are
 * monotonic. */
#ifndef ALLOT_EXECUTOR_VIGIL_H
#define ALLOT_EXECUTOR_VIGIL_H

#include "base/buffer.h"
#include "base/error.h"

struct open_call {
    int64_t number, kind, sent_ms;
};

/* Zero it to begin. */
struct vigil {
    VECTOR(struct open_call) calls; /* Oldest first, without pings. */
    int64_t heard_ms;
    bool pinged; /* And nothing has been heard since. */
    int64_t pinged_ms;
    /* For the network: four of the shortest round trips seen. A handshake is two, but it may also
     * have waited in a long queue. */
    int64_t allowance_ms;
    int64_t spread_ms; /* From the last welcome: the nodes of a large cluster ping less often. */
};

void vigil_close(struct vigil *vigil);

/* A new connection is open. */
void vigil_begin(struct vigil *vigil, int64_t dialled_ms, int64_t now_ms);

void vigil_sent(struct vigil *vigil, struct open_call call);
void vigil_heard(struct vigil *vigil, int64_t now_ms);

/* After vigil_heard: forgets the call and gives its kind. False if it was not awaited. */
bool vigil_answered(struct vigil *vigil, int64_t number, int64_t *kind);

/* When a ping is due; or if one is out, when its `patience_ms` and the allowance are over. */
int64_t vigil_due_ms(const struct vigil *vigil, int64_t patience_ms);

/* Fails if the replica should be left. */
bool vigil_check(const struct vigil *vigil, int64_t patience_ms, int64_t now_ms,
                 struct error *error);

#endif
