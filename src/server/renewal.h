/* During a rotation of the secret, the leader hands a new key to whoever uses an old one, and notes
 * who has come back with theirs. */
#ifndef ALLOT_SERVER_RENEWAL_H
#define ALLOT_SERVER_RENEWAL_H

#include "server/leader.h"

/* On each request from a valid identity. */
void renewal_offer(struct leader *leader, struct session *session, const struct identity *actor);

#endif
