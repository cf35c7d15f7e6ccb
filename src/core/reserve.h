/* The commands about bookings. */
#ifndef ALLOT_CORE_RESERVE_H
#define ALLOT_CORE_RESERVE_H

#include "core/apply.h"
#include "core/opening.h"

/* A node that another booking gives up to maintenance, and the one that it gets for it. */
struct exchange {
    int64_t booking, node, stand_in;
};

/* What a request would come to. */
struct proposal {
    struct booking booking; /* As it would be made; or with an obstacle, as it could be later. */
    const char *obstacle;   /* Why it cannot start when it was asked to, or NULL. */
    struct exchange *exchanges;
    size_t n_exchanges;
};

bool reserve_check(const void *body, struct error *error);

/* Fails if no later start would help. The request has passed reserve_check, and the proposal
 * borrows from it and from the arena. */
bool reserve_propose(const struct state *state, const struct identity *user,
                     const struct reserve *reserve, int64_t now_ms, struct arena *arena,
                     struct proposal *proposal, struct error *error);

bool reserve_apply(struct call *call, const void *body);
bool booking_cancel_apply(struct call *call, const void *body);

/* Whether bookings_tend_apply would change anything in the pool at that time. */
bool bookings_need_tending(const struct state *state, const struct pool *pool, int64_t now_ms,
                           struct arena *arena);
bool bookings_tend_apply(struct call *call, const void *body);

#endif
