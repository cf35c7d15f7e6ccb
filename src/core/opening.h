/* Finding nodes for a booking. A node is vacant from when every contract and promise on it lets it
 * be cleared, wherever no other booking has it. Nothing here changes the state. */
#ifndef ALLOT_CORE_OPENING_H
#define ALLOT_CORE_OPENING_H

#include "core/state.h"

struct opening_search {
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
bool opening_suits(const struct booking *booking, const struct node *node);

/* The first start from then on at which no other booking has the node for the booking's length. */
int64_t opening_unbooked_ms(const struct opening_search *search, const struct node *node,
                            int64_t from_ms);

/* The first start from then on at which enough nodes are vacant for the booking's whole length. For
 * maintenance those are the nodes of its berths. */
struct slot opening_find(const struct opening_search *search, int64_t from_ms);

/* The same, also within what its budget earns and under every ceiling. */
struct slot opening_find_allowed(const struct opening_search *search, int64_t from_ms);

/* A node that is being weighed. */
struct offer {
    const struct node *node;
    int64_t
        clear_ms; /* When contracts, promises and guarantees let it go; 0 if none is in the way. */
    int64_t open_ms, rank, cost; /* The lowest is taken, by each of these in turn. */
    const char *domain;
    bool guaranteed;
};

/* The nodes that suit the booking, or that it is to maintain. Release with free(). */
struct offer *offers_gather(const struct opening_search *search, size_t *n_offers);
void offers_sort(struct offer *offers, size_t count);

/* Each berth begins when its offer opens. */
struct slot offers_slot(const struct opening_search *search, int64_t from_ms,
                        const struct offer *offers, size_t count);

#endif
