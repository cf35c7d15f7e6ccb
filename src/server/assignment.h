/* Tells an executor all about one member of a live attempt. */
#ifndef ALLOT_SERVER_ASSIGNMENT_H
#define ALLOT_SERVER_ASSIGNMENT_H

#include "server/machine.h"
#include "server/session.h"

void assignment_send(struct session *session, const struct machine *machine, const struct job *job,
                     size_t rank, struct arena *arena);

#endif
