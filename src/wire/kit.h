/* A job with the launcher `once` finds a directory first in its PATH, and in $ALLOT_KIT, that its
 * shim made for it. Beside the aliases of `allot` that its launch asked for, it holds these two.
 * docs/protocol.md tells the conversation on the socket. */
#ifndef ALLOT_WIRE_KIT_H
#define ALLOT_WIRE_KIT_H

#include "base/arena.h"
#include "wire/messages.h"

#define KIT_VARIABLE "ALLOT_KIT"
#define KIT_ASSIGNMENT ".assignment" /* Encoded, less the environment and the script. */
#define KIT_SOCKET ".socket"

/* Returns a descriptor that does not block, or -1. */
int kit_listen(const char *kit, struct error *error);

/* Connects and sends the request: MESSAGE_STREAM_OPEN for a console, or COMMAND_REQUEUE. Returns a
 * descriptor that blocks, or -1. */
int kit_ask(const char *kit, int64_t kind, int64_t rank, struct error *error);

bool kit_read_assignment(const char *kit, struct assignment *assignment, struct arena *arena,
                         struct error *error);

/* The shim's or the executor's last word on a connection, which this closes. NULL is success. */
void kit_answer(int socket, const struct error *refusal);

#endif
