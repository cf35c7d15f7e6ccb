#include "wire/booking_views.h"

static const struct field bookings_query_fields[] = {
    FIELD(1, bookings_query, booking),
    FIELD(2, bookings_query, pool),
    FIELD(3, bookings_query, budget),
    FIELD(4, bookings_query, all),
};
SCHEMA(bookings_query);

static const struct field booking_view_fields[] = {
    FIELD(1, booking_view, id, .flags = NULL_IF_ZERO),
    FIELD(2, booking_view, name, .flags = NULL_IF_ZERO),
    FIELD(3, booking_view, state, .labels = booking_state_labels),
    FIELD(4, booking_view, maintenance),
    FIELD(5, booking_view, asap),
    FIELD(6, booking_view, pool),
    FIELD(7, booking_view, budget, .flags = NULL_IF_ZERO),
    FIELD(8, booking_view, user),
    FIELD(9, booking_view, reason, .flags = NULL_IF_ZERO),
    FIELD(10, booking_view, from_ms, .flags = NULL_IF_ZERO),
    FIELD(11, booking_view, until_ms, .flags = NULL_IF_ZERO),
    FIELD(12, booking_view, length_ms),
    FIELD(13, booking_view, milli_gpus, .flags = THOUSANDTHS),
    FIELD(14, booking_view, milli_gpus_held, .flags = THOUSANDTHS),
    FIELD(15, booking_view, milli_gpus_used, .flags = THOUSANDTHS),
    LIST(16, booking_view, nodes),
    FIELD(17, booking_view, whole_by_ms, .flags = NULL_IF_ZERO),
    FIELD(18, booking_view, jobs_running),
    FIELD(19, booking_view, jobs_waiting),
    FIELD(20, booking_view, gpu_hours),
    FIELD(21, booking_view, charged_gpu_hours),
    FIELD(22, booking_view, created_ms),
    LIST(23, booking_view, require),
    FIELD(24, booking_view, within, .flags = NULL_IF_ZERO),
};
SCHEMA(booking_view);

static const struct field bookings_view_fields[] = {
    LIST(1, bookings_view, bookings, .schema = &booking_view_schema),
    FIELD(2, bookings_view, now_ms),
};
SCHEMA(bookings_view);

static const struct field offer_view_fields[] = {
    FIELD(1, offer_view, as_asked),
    FIELD(2, offer_view, obstacle, .flags = NULL_IF_ZERO),
    FIELD(3, offer_view, booking, .schema = &booking_view_schema),
    FIELD(4, offer_view, now_ms),
};
SCHEMA(offer_view);
