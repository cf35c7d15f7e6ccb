/* How the leader takes each kind of request. What is wrong on its face is refused at once; whatever
 * depends on the state is answered only after a log entry, so that a deposed leader cannot answer
 * at all. */
#ifndef ALLOT_SERVER_REQUESTS_H
#define ALLOT_SERVER_REQUESTS_H

#include "server/session.h"

struct leader;

void requests_take(struct leader *leader, struct session *session, const struct message *message);

#endif
