/* What an operator asks of one replica, which answers for itself and needs no quorum. */
#ifndef ALLOT_SERVER_BEDSIDE_H
#define ALLOT_SERVER_BEDSIDE_H

#include "server/server.h"

/* Each replies, or fails and leaves the refusal to its caller. */
bool bedside_vitals(struct server *server, struct session *session, const struct message *message,
                    struct error *error);

/* If the drill in the log names this replica, it replies and then does nothing at all, as a frozen
 * machine would, until the drill's silence has passed. */
bool bedside_silence(struct server *server, struct session *session, const struct message *message,
                     struct error *error);

/* The replica's vitals, which borrow from `unheard` and the server's scratch. */
struct vitals bedside_examine(struct server *server, const char *unheard[REPLICAS_MAX]);

#endif
