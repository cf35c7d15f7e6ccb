/* Passes a console's frames between a stream and the shim, unread, and only as fast as each end
 * takes them. It holds nothing that the two ends cannot send again. */
#ifndef ALLOT_EXECUTOR_BRIDGE_H
#define ALLOT_EXECUTOR_BRIDGE_H

#include "wire/channel.h"
#include "wire/messages.h"

enum { BRIDGES_MAX = 1024 };

/* Zero is none. */
struct bridges {
    struct bridge *list;
    size_t count;
};

/* Takes the channel and the socket, and closes each when the other has closed. */
void bridges_add(struct bridges *bridges, uv_loop_t *loop, struct channel *channel, int socket);

/* Opens a stream through the replica at `address`, for a process of a job here. It takes the
 * socket, on which any refusal is sent. With no address that is the answer at once. */
void bridges_dial(struct bridges *bridges, uv_loop_t *loop, struct network *network,
                  const struct credential *credential, const char *address,
                  const struct stream_request *request, int socket);

/* Their memory is freed as the loop runs. */
void bridges_close(struct bridges *bridges);

#endif
