/* The first half of a search for room: which rooms could be had, and at what cost. */
#ifndef ALLOT_POLICY_CANVASS_H
#define ALLOT_POLICY_CANVASS_H

#include "policy/search.h"
#include "policy/victims.h"

/* In GPUs. A stop costs its owner a restart however small the job is. */
#define STOP_COST 3.0

/* What it would take to have one room. */
struct option {
    struct room *room;
    double cost;
    int64_t anchor_ms;
    int64_t spare;           /* The rate that would be left over; negated to spread. */
    int64_t ready_ms;        /* When the room would be free. */
    int64_t latest_start_ms; /* Of its victims. */
    struct candidate *victims;
    size_t n_victims;
    bool chosen;
};

/* Working memory that every search of a pass uses in turn. */
struct search {
    struct pass *pass;
    const struct job *job;
    enum reach reach;
    ground_finder *ground;
    struct candidate
        *candidates; /* The options' victims, and after them those of the room in hand. */
    size_t n_candidates, candidates_max;
    size_t most_members;    /* On any room weighed. */
    struct option *options; /* Of the rooms that were usable, by index; `room` may since be NULL. */
    size_t n_options, options_max;
    uint32_t *places; /* By room: where among those it is, if anywhere. */
    uint64_t *wanted; /* The set of rooms to weigh. */
};

/* Of two as cheap, the one that keeps allocated work together; then the tighter fit; then the one
 * that comes sooner; then the one that wastes less work. */
static inline bool option_is_better(const struct option *a, const struct option *b)
{
    if (a->cost != b->cost)
        return a->cost < b->cost;
    if (a->anchor_ms != b->anchor_ms)
        return a->anchor_ms > b->anchor_ms;
    if (a->spare != b->spare)
        return a->spare < b->spare;
    return a->ready_ms != b->ready_ms ? a->ready_ms < b->ready_ms
                                      : a->latest_start_ms > b->latest_start_ms;
}

struct search *canvass_begin(struct pass *pass, const struct job *job, enum reach reach,
                             ground_finder *ground);

/* Weighs the rooms. Returns how many are usable, and when the slowest of them would be free. */
int64_t canvass_rooms(struct search *search, int64_t *latest_ms);

/* Weighs one, and says whether it is usable. */
bool canvass_room(struct search *search, struct room *room, struct option *option);

#endif
