/* What bookings mean for jobs: those that name one, and those that must keep out of one's way. */
#ifndef ALLOT_CORE_BOOKED_JOB_H
#define ALLOT_CORE_BOOKED_JOB_H

#include "core/admission.h"

/* Nodes are cleared this long before they must be, which allows for a late confirmation of a
 * minimum runtime and for the kill. */
static inline int64_t booking_margin_ms(const struct state *state)
{
    return state->cluster.settings.launch_deadline_ms / 5;
}

/* Whether a job with these terms must have left the booking's nodes by its start. Unallocated work
 * may stay until the booking's own jobs want the room. */
static inline bool booking_excludes(const struct booking *booking, const struct terms *terms)
{
    return booking->id != terms->booking && (booking->maintenance || terms_allocated(terms));
}

/* The first berth on the node that the job might still be in the way of, were its room free at
 * `room_by_ms`; or NULL. Nothing is placed or promised on the far side of a booking. */
const struct berth *berth_in_way(const struct state *state, const struct node *node,
                                 const struct job *job, int64_t room_by_ms);

/* The node's berth in that booking, or NULL. */
const struct berth *berth_of(const struct node *node, int64_t booking);

/* Whether the promised job could no longer be gone from its nodes in time, even if it began now. */
bool promise_is_overtaken(const struct state *state, const struct job *job, int64_t now_ms);

/* A job stays inside the booking that it names, and out of the way of all others. */
admission_rule bookings_admit;

/* The jobs that wait under a budget's account, with those that wait for a booking. */
int64_t jobs_queued(const struct pool *pool, const struct account *account);

bool submit_names_booking(const struct submit *submit);

/* Gives a new job the pool and the shape that it has in the booking that it names. */
bool booked_job_resolve(const struct state *state, const struct submit *submit, struct job *job,
                        struct error *error);

/* The latest that a job in the berth's way can have its notice. */
static inline int64_t berth_notice_ms(const struct state *state, const struct berth *berth,
                                      const struct job *job)
{
    return berth->from_ms - booking_margin_ms(state) - job->terms.grace_ms;
}

/* Stops a job, whose protection has ended, if that time has come on one of its nodes. */
bool booked_nodes_clear(struct state *state, struct job *job);

/* Makes ordinary jobs of those that name a booking that is now over. */
void booked_jobs_release(struct state *state, struct booking *booking);

#endif
