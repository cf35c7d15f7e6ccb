/* Sums usage and refunds over any period, exactly as the ledger has them up to one line. Whole
 * quarters of an hour come from the tallies, and the period's two ragged ends from the lines that
 * touch them. It goes in slices, and takes in the lines that were written between them. */
#ifndef ALLOT_SERVER_USAGE_SWEEP_H
#define ALLOT_SERVER_USAGE_SWEEP_H

#include "core/tally.h"
#include "server/reading.h"

#define GPU_HOUR ((double)(WHOLE_GPU * HOUR_MS))

/* Some of one account's use, between two cuts. */
struct usage_piece {
    struct tally_name name;
    int64_t at_ms; /* A moment between the same cuts. */
    int64_t amounts[USAGE_SERIES];
};

struct usage_sweep {
    /* The first cut after the moment, on a quarter of an hour; or INT64_MAX. */
    int64_t (*next_cut_ms)(const struct usage_sweep *sweep, int64_t at_ms);
    void (*add)(struct usage_sweep *sweep, const struct usage_piece *piece);
    int64_t seq; /* The last line counted. */

    /* For usage_sweep.c. */
    const struct asking *asking;
    struct span ends[2], whole;
    size_t end;    /* That is being read. */
    int64_t block; /* The next of its lines. */
    struct reading tallies;
};

/* Checks a query's period, in which an `until_ms` of 0 is no end. */
bool period_of(int64_t since_ms, int64_t until_ms, struct span *period, struct error *error);

/* Set the two functions first. */
void usage_sweep_begin(struct usage_sweep *sweep, const struct asking *asking, struct span period);

/* Does a slice, and returns whether that was the last. */
bool usage_sweep_step(struct usage_sweep *sweep, const struct asking *asking);

/* Cuts up a span and adds the pieces, as the sweep does with a line's. */
void usage_sweep_add_span(struct usage_sweep *sweep, struct tally_name name,
                          enum usage_series series, struct span span, int64_t rate);

#endif
