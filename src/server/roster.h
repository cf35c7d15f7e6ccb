/* Answers QUERY_CLUSTER: who the replicas are, and how far each has got. */
#ifndef ALLOT_SERVER_ROSTER_H
#define ALLOT_SERVER_ROSTER_H

#include "server/server.h"

struct roster *roster_open(struct server *server);
void roster_close(struct roster *roster);

/* Answers now, with what was last heard. */
void roster_answer_stale(struct roster *roster, struct session *session, int64_t call);

/* Asks the others first, so that a replica that keeps up shows no lag. Closes `pending`. */
void roster_ask(struct roster *roster, struct pending pending);

/* Another replica has been heard from. */
void roster_review(struct roster *roster);

#endif
