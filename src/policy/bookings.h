/* Keeping bookings: other work stays out of their way, and leaves their nodes in time. A pool that
 * has none pays nothing for this. */
#ifndef ALLOT_POLICY_BOOKINGS_H
#define ALLOT_POLICY_BOOKINGS_H

#include "policy/filters.h"
#include "policy/pass.h"

extern const struct filter booking_filter;

/* Has the core bring the bookings up to date, if they need it. The pass should then do no more. */
bool tend_bookings(struct pass *pass);

/* Gives notice to whatever must have it now, and places the jobs of the active bookings. */
void bookings_keep(struct pass *pass);

/* Whether bookings leave the job too few nodes, from when all could have been cleared. */
bool bookings_keep_out(struct pass *pass, const struct job *job);

/* Places a job of a booking, in free room or in that of backfill or of its owner's lesser jobs. */
bool booking_find_room(struct pass *pass, const struct job *job);

/* On what ground a job of a booking may stop another. */
int ground_in_booking(struct pass *pass, const struct job *job, const struct room *room,
                      const struct job *victim);

#endif
