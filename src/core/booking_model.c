#include "core/booking_model.h"

const char *const booking_state_labels[] = {"waiting", "booked",    "active",
                                            "ended",   "cancelled", NULL};

static const struct field berth_fields[] = {FIELD(1, berth, node), FIELD(2, berth, from_ms)};
static SCHEMA(berth);

static const struct field booking_fields[] = {
    FIELD(1, booking, id),
    FIELD(2, booking, name),
    FIELD(3, booking, pool),
    FIELD(4, booking, budget),
    FIELD(5, booking, user),
    FIELD(6, booking, maintenance),
    FIELD(7, booking, reason),
    FIELD(8, booking, asap),
    FIELD(9, booking, state),
    FIELD(10, booking, nodes),
    FIELD(11, booking, node_milli_gpus),
    FIELD(12, booking, length_ms),
    FIELD(13, booking, from_ms),
    FIELD(14, booking, until_ms),
    LIST(15, booking, berths, .schema = &berth_schema),
    FIELD(16, booking, rate),
    FIELD(17, booking, charged_until_ms),
    FIELD(18, booking, charged),
    FIELD(19, booking, made_ms),
    FIELD(20, booking, not_before_ms),
    FIELD(21, booking, forget_ms),
    LIST(22, booking, require),
    FIELD(23, booking, within),
    FIELD(24, booking, domain),
    FIELD(25, booking, counted_from_ms),
    FIELD(26, booking, counted_until_ms),
};
SCHEMA(booking);

static const struct field reserve_fields[] = {
    FIELD(1, reserve, name),
    FIELD(2, reserve, budget),
    FIELD(3, reserve, pool),
    FIELD(4, reserve, milli_gpus),
    FIELD(5, reserve, node_milli_gpus),
    FIELD(6, reserve, from_ms),
    FIELD(7, reserve, in_ms),
    FIELD(8, reserve, asap),
    FIELD(9, reserve, for_ms),
    FIELD(10, reserve, until_ms),
    FIELD(11, reserve, maintenance),
    LIST(12, reserve, nodes),
    FIELD(13, reserve, reason),
    LIST(14, reserve, require),
    FIELD(15, reserve, within),
};
SCHEMA(reserve);

static const struct field booking_cancel_fields[] = {FIELD(1, booking_cancel, booking)};
SCHEMA(booking_cancel);

static const struct field bookings_tend_fields[] = {FIELD(1, bookings_tend, pool)};
SCHEMA(bookings_tend);
