/* Domains: the rooms that share a value of one label, such as a rack. A gang with --within keeps to
 * one domain of that label, and every gang spans as few of its pool's topology as it can. */
#ifndef ALLOT_POLICY_DOMAINS_H
#define ALLOT_POLICY_DOMAINS_H

#include "policy/rooms.h"

/* A room that a gang could have. */
struct spot {
    struct room *room;
    double price; /* Counts for more than the number of domains. */
    double cost;  /* Counts for less. */
};

/* What a set of spots comes to: all their prices, or, where those are times, the highest. */
enum pricing { PRICE_SUM, PRICE_HIGHEST };

/* Whether labels have any bearing on which rooms the job should have together. */
bool domains_matter(struct rooms *rooms, const struct job *job);

/* Takes spots in order of preference, and so of price. Fills `chosen`, by rank, with the places of
 * one for each of the job's nodes; false if no domain that it must keep to has enough. */
bool domains_choose(struct rooms *rooms, const struct job *job, const struct spot *spots,
                    size_t count, enum pricing pricing, size_t *chosen);

/* The same for rooms that are all as good. It replaces the first of them. */
bool domains_gather(struct rooms *rooms, const struct job *job, struct room **candidates,
                    size_t count);

/* Whether the job's --within, if any, lets it have both. */
bool domains_share(struct rooms *rooms, const struct job *job, const struct room *a,
                   const struct room *b);

/* The most of the rooms marked, by index, that its --within lets it have together. */
int64_t domains_most(struct rooms *rooms, const struct job *job, const bool *marked);

#endif
