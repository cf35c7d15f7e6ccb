/* The part of core/audit.h that concerns bookings. */
#ifndef ALLOT_CORE_BOOKING_AUDIT_H
#define ALLOT_CORE_BOOKING_AUDIT_H

#include "core/state.h"

bool bookings_audit(const struct state *state, struct error *error);

#endif
