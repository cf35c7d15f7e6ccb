/* A booking holds whole nodes of one pool for a span of time: docs/bookings.md. This is its record,
 * and the commands that concern it. */
#ifndef ALLOT_CORE_BOOKING_MODEL_H
#define ALLOT_CORE_BOOKING_MODEL_H

#include "base/schema.h"
#include "core/vocabulary.h"

enum {
    POOL_BOOKINGS_MAX = 256,  /* That have not ended. */
    TEAM_BOOKINGS_MAX = 64,   /* Of those, under one top-level budget. */
    POOL_ASAP_MAX = 16,       /* Of those, made with --asap and not begun. */
    TEAM_ASAP_MAX = 4,        /* Of those, under one top-level budget. */
    ENDED_BOOKINGS_MAX = 2048 /* Remembered. */
};

#define BOOKING_MIN_MS SECOND_MS
#define BOOKING_MAX_MS (92 * DAY_MS)
#define BOOKING_AHEAD_MAX_MS (366 * DAY_MS)

enum booking_state {
    BOOKING_WAITING, /* Made with --asap, and no time can be found for it yet. */
    BOOKING_BOOKED,
    BOOKING_ACTIVE,
    BOOKING_ENDED,
    BOOKING_CANCELLED,
};
extern const char *const booking_state_labels[];

/* One node of a booking. */
struct berth {
    int64_t node;
    int64_t
        from_ms; /* The booking's start; or later, for a replacement that must first be cleared. */

    /* Derived. */
    struct booking *booking;
};

struct booking {
    int64_t id;
    char *name; /* Or "". */
    int64_t pool, budget, user;
    bool maintenance; /* It takes no jobs, and has no budget and no size. */
    char *reason;
    bool asap;
    int64_t state;
    int64_t nodes, node_milli_gpus; /* How many it is due, and the size of each. */
    int64_t length_ms;
    int64_t from_ms, until_ms; /* 0 while it is waiting, and if it was cancelled before it began. */
    struct berth *berths;      /* Fewer than `nodes` while one cannot be replaced. */
    size_t n_berths;
    int64_t rate; /* Thousandths of a GPU that it is charged for, from `charged_until_ms` on. */
    int64_t charged_until_ms;
    int64_t charged; /* So far, in thousandths of a GPU times milliseconds. */
    int64_t made_ms;
    int64_t not_before_ms; /* With `asap`. */
    int64_t forget_ms;     /* Once it has ended. */
    char **require;        /* These two as in struct constraint. */
    size_t n_require;
    char *within;
    char *domain; /* The value of `within` that its nodes have, or "". */
    int64_t counted_from_ms, counted_until_ms; /* Once it is over: core/earnings.h. */

    /* Derived. */
    bool changed;
    int64_t jobs;         /* Live ones that name it. */
    struct queue *queues; /* Of those that wait. They are in no account's queues. */
};

static inline bool booking_is_over(const struct booking *booking)
{
    return booking->state >= BOOKING_ENDED;
}

static inline int64_t booking_milli_gpus(const struct booking *booking)
{
    return booking->nodes * booking->node_milli_gpus;
}

struct reserve {
    const char *name;
    const char *budget;
    const char *pool;        /* "" is the first that could hold it, starting from the default. */
    int64_t milli_gpus;      /* Rounded up to whole nodes. */
    int64_t node_milli_gpus; /* 0 is the size of node that leaves fewest over. */
    /* It starts at `from_ms`, or if that is 0, `in_ms` from now; with `asap`, then or later. */
    int64_t from_ms, in_ms;
    bool asap;
    int64_t for_ms, until_ms; /* One of the two. */
    bool maintenance;
    const char **nodes; /* Of a maintenance booking. */
    size_t n_nodes;
    const char *reason;
    const char **require; /* These two as in struct constraint. */
    size_t n_require;
    const char *within;
};

struct booking_cancel {
    const char *booking; /* Its id or its name. */
};

/* Brings a pool's bookings up to date with the time and with its nodes. */
struct bookings_tend {
    int64_t pool;
};

extern const struct schema booking_schema, reserve_schema, booking_cancel_schema,
    bookings_tend_schema;

#endif
