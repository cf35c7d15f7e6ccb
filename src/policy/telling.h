/* An answer of `allot why` as it is being written. */
#ifndef ALLOT_POLICY_TELLING_H
#define ALLOT_POLICY_TELLING_H

#include "policy/explain.h"

struct telling {
    const struct state *state;
    const struct job *job;
    int64_t now_ms;
    bool imagined; /* It has not been submitted. */
    struct buffer text;
    struct arena *arena;
};

#define SAY(...) buffer_printf(&telling->text, __VA_ARGS__)

static inline struct shown until(const struct telling *telling, int64_t at_ms)
{
    return show_rough_duration(at_ms - telling->now_ms);
}

/* The `i`th of "a, b and c". A long list is cut short. */
void say_in_list(struct telling *telling, size_t i, size_t count, const char *item);

#endif
