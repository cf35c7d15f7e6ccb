/* Sums for each quarter of an hour, a day to a record, so that a report reads these and not the
 * ledger. Every time zone's days begin on a quarter. Days are counted from the epoch, in UTC. */
#ifndef ALLOT_CORE_TALLY_H
#define ALLOT_CORE_TALLY_H

#include "core/state.h"

#define QUARTER_MS (15 * MINUTE_MS)

enum { DAY_QUARTERS = 96, TALLY_SERIES = 5 };

/* The series of a RECORD_USAGE_DAY, in thousandths of a GPU times milliseconds. */
enum usage_series {
    USED_UNALLOCATED,
    USED_ALLOCATED,
    USED_REFUNDED,
    USED_BOOKED,     /* Charged, whether used or not. */
    USED_IN_BOOKING, /* By jobs, which are not charged for it again. */
    USAGE_SERIES,
};

struct tally {
    int64_t sums[TALLY_SERIES][DAY_QUARTERS];
};

/* A RECORD_USAGE_DAY or a RECORD_LEVEL_DAY, less its day. */
struct tally_name {
    enum record_kind kind;
    int64_t pool, budget, user;
};

struct record_key tally_key(struct tally_name name, int64_t day);

/* Returns the day. */
int64_t tally_read_key(struct bytes key, struct tally_name *name);

/* From the data of the record's blob. */
void tally_unpack(struct bytes packed, struct tally *tally);

/* Adds `rate` for each millisecond of the span. Saturates. */
void tally_add(struct state *state, struct tally_name name, int series, struct span span,
               int64_t rate);

/* Adds an amount to each series, in the quarter that holds the moment. */
void tally_add_at(struct state *state, struct tally_name name, int64_t at_ms,
                  const int64_t amounts[TALLY_SERIES]);

/* For a sum and an amount of 0 or more. */
static inline int64_t add_saturating(int64_t sum, __int128 amount)
{
    return amount < INT64_MAX - sum ? sum + (int64_t)amount : INT64_MAX;
}

static inline struct span span_overlap(struct span a, struct span b)
{
    int64_t from_ms = max_i64(a.from_ms, b.from_ms);
    return (struct span){from_ms, max_i64(min_i64(a.to_ms, b.to_ms), from_ms)};
}

static inline int64_t span_ms(struct span span)
{
    return span.to_ms - span.from_ms;
}

/* The simulator's archive keeps nothing, and so has no use for sums. */
static inline bool state_keeps_tallies(const struct state *state)
{
    return state->archive->get;
}

#endif
