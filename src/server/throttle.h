/* Keeps one user's requests from crowding out the others': by their rate, by how many wait for the
 * log, and by the time that their queries take. Each refusal is ERROR_BUSY, which clients retry. */
#ifndef ALLOT_SERVER_THROTTLE_H
#define ALLOT_SERVER_THROTTLE_H

#include "core/state.h"

/* Zero is one that has seen nobody. Times are monotonic. Nodes are never held back. */
struct throttle {
    VECTOR(struct allowance) allowances; /* By identity id - 1. */
    int64_t paid_ms, busy_ms;            /* As in an allowance, for everybody's queries. */
};

void throttle_close(struct throttle *throttle);

/* Counts one request, unless it is over a limit. */
bool throttle_admit(struct throttle *throttle, const struct state *state,
                    const struct identity *user, int64_t now_ms, struct error *error);

/* A request of this size has begun (sign 1) or ended (-1) its wait for the log. */
void throttle_count_waiting(struct throttle *throttle, int64_t user, size_t bytes, int64_t sign);

/* Around answering a query. An administrator's are never refused. */
bool throttle_has_time(struct throttle *throttle, const struct identity *user, int64_t now_ms,
                       struct error *error);
void throttle_spend_time(struct throttle *throttle, const struct identity *user, int64_t spent_ms);

/* Whether the next query, whoever's it is, must leave the loop to Raft for a while. */
bool throttle_is_crowded(struct throttle *throttle, int64_t now_ms);

#endif
