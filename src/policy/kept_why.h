/* The words for a job that guarantees keep out of a room: policy/keep.h. */
#ifndef ALLOT_POLICY_KEPT_WHY_H
#define ALLOT_POLICY_KEPT_WHY_H

#include "policy/rooms.h"

/* A filter's `say`. */
void kept_why_say(struct buffer *text, const struct state *state, const struct room *room,
                  const struct job *job);

#endif
