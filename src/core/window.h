/* GPU time over a sliding window, in buckets so that its size is fixed. Amounts are thousandths of
 * a GPU times milliseconds. `window_ms` must be the same in every call, until window_resize. Zero
 * is empty. */
#ifndef ALLOT_CORE_WINDOW_H
#define ALLOT_CORE_WINDOW_H

#include "base/schema.h"

enum { WINDOW_BUCKETS = 168 };

struct window {
    int64_t newest;   /* The number, counted from the epoch, of the last bucket charged. */
    int64_t total;    /* Of the buckets. */
    int64_t *buckets; /* A ring, indexed by number. NULL until the first charge. */
    size_t n_buckets;
};

struct span {
    int64_t from_ms, to_ms;
};

extern const struct schema window_schema;

void window_close(struct window *window);

/* Charges each bucket for its part of the span, so totals do not depend on how a span is cut up.
 * What lies after now counts as now. Saturates, since wrapping would make the heaviest team look
 * idle. */
void window_charge(struct window *window, int64_t window_ms, int64_t now_ms, struct span span,
                   int64_t milli_gpus);

int64_t window_used(const struct window *window, int64_t window_ms, int64_t now_ms);

/* Has the processor fetch what that will read. */
void window_prefetch(const struct window *window);

/* When the next bucket leaves the window. */
int64_t window_next_slide_ms(int64_t window_ms, int64_t now_ms);

void window_add(struct window *window, const struct window *other);

/* Takes away as much of `credit` as each bucket holds, and lowers `credit` to what was taken. The
 * credit was charged no earlier than the window last was. */
void window_take(struct window *window, struct window *credit);

/* Spreads what is still within the old window over the buckets of a new one. */
void window_resize(struct window *window, int64_t old_ms, int64_t new_ms, int64_t now_ms);

#endif
