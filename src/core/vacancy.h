/* Finding nodes for a booking. A node is vacant from when every contract and promise on it lets it
 * be cleared, wherever no other booking has it. Nothing here changes the state. */
#ifndef ALLOT_CORE_VACANCY_H
#define ALLOT_CORE_VACANCY_H

#include "core/state.h"

struct vacancy_search {
    const struct state *state;
    const struct booking *booking; /* Its own berths and jobs are in nobody's way. */
    int64_t now_ms;                /* No earlier than the state's time. */
    struct arena *arena;
    bool past_movable; /* Ignores the berths of bookings for jobs that have not begun. */
};

/* A start and the nodes to go with it, in the arena. */
struct slot {
    int64_t from_ms; /* 0 if there is none. */
    struct berth *berths;
    size_t n_berths;
};

/* Whether a booking for jobs could use the node, were it vacant. */
bool vacancy_suits(const struct state *state, const struct booking *booking,
                   const struct node *node);

/* When the contracts and the promise on the node let it be cleared; 0 if nothing is in the way. */
int64_t vacancy_clear_ms(const struct vacancy_search *search, const struct node *node);

/* The first start from then on at which enough nodes are vacant for the booking's whole length. For
 * maintenance those are the nodes of its berths. */
struct slot vacancy_find(const struct vacancy_search *search, int64_t from_ms);

/* The same, also within what its budget earns and what the guarantees leave. */
struct slot vacancy_find_allowed(const struct vacancy_search *search, int64_t from_ms);

/* Whether the booking should have another start or other nodes, and if so which. A node that is out
 * of service is replaced by the one that can be cleared soonest. With --asap, it starts sooner once
 * it can, and later if it would not be whole. */
bool vacancy_rethink(const struct vacancy_search *search, struct slot *slot);

/* Another node for a booking that has not begun, vacant for all its time and not marked in `taken`,
 * which is by index in the pool; or NULL. */
const struct node *vacancy_stand_in(const struct vacancy_search *search, const bool *taken);

#endif
