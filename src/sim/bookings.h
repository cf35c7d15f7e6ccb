/* A scenario's optional bookings.csv, and what comes of each row: docs/bookings.md. */
#ifndef ALLOT_SIM_BOOKINGS_H
#define ALLOT_SIM_BOOKINGS_H

#include "base/arena.h"
#include "config/table.h"
#include "core/booking_model.h"

struct scenario;
struct stage;

struct scenario_booking {
    const char *name;
    int64_t submit_s;
    struct reserve request; /* With the stage's names for nodes. */
};

struct booking_outcome {
    const char *booking;
    const char *refusal;     /* Its jobs then run as ordinary ones. */
    int64_t from_s, until_s; /* -1 if it has no start. */
    int64_t milli_gpus;
    int64_t id; /* On the stage, until it is over. Not in JSON. */
};

extern const struct schema booking_outcome_schema;

/* The scenario has its nodes and budgets. With no such file it has no bookings. */
bool sim_bookings_read(struct scenario *scenario, const struct stage *stage, const char *path,
                       struct error *error);

/* Reads the cell in which a job names its booking: the index + 1, or 0 if it is empty. */
bool sim_booking_named(const struct scenario *scenario, const struct table *table, size_t column,
                       int64_t submit_s, size_t *booking, struct error *error);

/* Asks for it now. A refusal is an outcome, and its text goes in the arena. */
struct booking_outcome sim_booking_make(struct stage *stage, const struct scenario_booking *booking,
                                        struct arena *arena);

/* Brings the outcome up to date. Call it whenever the stage's time has moved. */
void sim_booking_follow(const struct stage *stage, struct booking_outcome *outcome);

#endif
