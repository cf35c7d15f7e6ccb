/* Serves output and consoles, each on a connection of its own to the replica that its client is on.
 */
#ifndef ALLOT_EXECUTOR_STREAMS_H
#define ALLOT_EXECUTOR_STREAMS_H

#include "executor/attempt.h"
#include "executor/bridge.h"
#include "wire/channel.h"

enum { STREAMS_MAX = 256 };

/* Fill in the first members, which are borrowed, and zero the rest. */
struct streams {
    uv_loop_t *loop;
    struct network *network;
    const struct credential *credential;
    const char *root;
    /* NULL for one that is not assigned yet, or has been released. */
    struct attempt *(*find_attempt)(void *context, struct attempt_id id);
    void *context;

    struct stream *list;
    size_t count;
    /* Apart, so that a job's own cannot keep people out of the node's jobs. */
    struct bridges bridges, dialled;
};

/* Cuts every stream off. Their memory is freed as the loop runs. */
void streams_close(struct streams *streams);

void streams_serve(struct streams *streams, const struct stream_dial *dial);

/* The attempt has been launched, has more output, or has ended. */
void streams_wake(struct streams *streams, struct attempt_id id);

#endif
