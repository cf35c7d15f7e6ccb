/* Keeping a booking whole as its nodes come and go. Nothing here changes the state. */
#ifndef ALLOT_CORE_MENDING_H
#define ALLOT_CORE_MENDING_H

#include "core/opening.h"

/* Whether the booking should have another start or other nodes, and if so which. A node that is out
 * of service is replaced by the one that can be cleared soonest. With --asap, it starts sooner once
 * it can, and later if it would not be whole. */
bool mending_rethink(const struct opening_search *search, struct slot *slot);

/* Another node for a booking that has not begun, vacant for all its time and not marked in `taken`,
 * which is by index in the pool; or NULL. */
const struct node *mending_stand_in(const struct opening_search *search, const bool *taken);

#endif
