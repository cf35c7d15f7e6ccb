/* Who may reach a job's output or a console in it, and through which executor. */
#ifndef ALLOT_SERVER_STREAM_CALL_H
#define ALLOT_SERVER_STREAM_CALL_H

#include "server/leader.h"

/* Tells the node's executor to dial the replica where the caller waits. */
bool stream_call(struct leader *leader, const struct identity *actor,
                 const struct stream_dial *dial, struct error *error);

#endif
