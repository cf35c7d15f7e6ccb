/* The queries about bookings, and their answers. As in views.h, members are also JSON fields. */
#ifndef ALLOT_WIRE_BOOKING_VIEWS_H
#define ALLOT_WIRE_BOOKING_VIEWS_H

#include "core/booking_model.h"

struct bookings_query {
    const char *booking; /* Only this one, by its id or its name. */
    const char *pool;    /* "" is every pool. */
    const char *budget;  /* This budget and below. */
    bool all;            /* Also those that are over and still remembered. */
};

struct booking_view {
    int64_t id; /* 0 in an offer. */
    const char *name;
    int64_t state; /* An enum booking_state. */
    bool maintenance, asap;
    const char *pool, *budget, *user, *reason;
    int64_t from_ms, until_ms, length_ms;
    int64_t milli_gpus;      /* Booked. */
    int64_t milli_gpus_held; /* On the nodes that it has, or will have from its start. */
    int64_t milli_gpus_used; /* By its own jobs now. */
    const char **nodes;
    size_t n_nodes;
    int64_t whole_by_ms; /* When a replacement node will have been cleared for it. */
    int64_t jobs_running, jobs_waiting;
    double gpu_hours, charged_gpu_hours; /* For its whole length; and so far. */
    int64_t created_ms;
    const char **require;
    size_t n_require;
    const char *within;
};

struct bookings_view {
    const struct booking_view *bookings; /* In order of id. */
    size_t n_bookings;
    int64_t now_ms;
};

/* What a `struct reserve` would come to. */
struct offer_view {
    bool as_asked; /* Otherwise it would be refused, and `booking` has the earliest start. */
    const char *obstacle;
    struct booking_view booking;
    int64_t now_ms;
};

extern const struct schema bookings_query_schema, booking_view_schema, bookings_view_schema,
    offer_view_schema;

#endif
