/* Keeps one user's requests from crowding out the others': by their rate, by how many wait for the
 * log, and by the time that their queries take. Each refusal is ERROR_BUSY, which clients retry. */
#ifndef ALLOT_SERVER_THROTTLE_H
#define ALLOT_SERVER_THROTTLE_H

#include "core/apply.h"

/* Zero is one that has seen nobody. Times are monotonic. Nodes are never held back. */
struct throttle {
    VECTOR(struct allowance) allowances; /* By identity id - 1. */
    int64_t paid_ms, busy_ms;            /* As in an allowance, for everybody's queries. */
    int64_t waiting, waiting_bytes, waiting_users, bulk_jobs;
};

void throttle_close(struct throttle *throttle);

/* Counts one request, unless it is over a limit. */
bool throttle_admit(struct throttle *throttle, const struct state *state,
                    const struct identity *user, int64_t now_ms, struct error *error);

/* A request of this size has begun (sign 1) or ended (-1) its wait for the log. */
void throttle_count_waiting(struct throttle *throttle, int64_t user, size_t bytes, int64_t sign);

/* A short command may be long work, which every replica does in one turn of its loop. This is the
 * size of its array or list of jobs, or 0. */
int64_t throttle_jobs_in(const struct command *command);

/* Counts those jobs as waiting for the log, unless too many are; and until the second call. */
bool throttle_admit_jobs(struct throttle *throttle, const struct identity *user, int64_t jobs,
                         int64_t now_ms, struct error *error);
void throttle_end_jobs(struct throttle *throttle, int64_t user, int64_t jobs);

/* Around answering a query. An administrator's are never refused. */
bool throttle_has_time(struct throttle *throttle, const struct identity *user, int64_t now_ms,
                       struct error *error);
void throttle_spend_time(struct throttle *throttle, const struct identity *user, int64_t spent_ms);

/* Whether the next query, whoever's it is, must leave the loop to Raft for a while. */
bool throttle_is_crowded(struct throttle *throttle, int64_t now_ms);

#endif
