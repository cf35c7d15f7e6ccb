#include "policy/forecast.h"

#include <stdlib.h>

#include "core/constraint.h"
#include "core/contract.h"
#include "core/job.h"
#include "core/standing.h"
#include "policy/debug_lane.h"
#include "policy/domains.h"
#include "policy/filters.h"
#include "policy/foresight.h"
#include "policy/heap.h"

#define NEVER FILTER_NEVER

struct departure {
    int64_t at_ms;
    const struct member *member;
};

/* When the job could have made the occupant leave. */
static int64_t stopped_by_ms(struct pass *pass, const struct job *job, const struct room *room,
                             const struct job *occupant)
{
    int64_t gone_ms = contract_gone_by_ms(pass->state, occupant, pass->now_ms);
    if (occupant->attempt->outcome)
        return gone_ms;
    if (!terms_allocated(&job->terms))
        return NEVER;
    if ((debug_lane_is_open(pass, job) ? ground_by_debug_lane
                                       : ground_by_rank)(pass, job, room, occupant) != NO_GROUND)
        return gone_ms;
    const struct account *side = job->account, *other = occupant->account;
    if (!accounts_part(&side, &other))
        return NEVER;
    int64_t wait_ms =
        time_to_outrank_ms(pass, &job->terms, side, other,
                           occupant->attempt->exposed ? 0 : terms_rate(&occupant->terms));
    /* Beyond a window, today's usage says nothing. */
    return wait_ms < 0 || wait_ms > pass->pool->window_ms ? NEVER : gone_ms + wait_ms;
}

static int64_t leaves_by_ms(struct pass *pass, const struct job *job, const struct room *room,
                            const struct job *occupant)
{
    int64_t by_ms = stopped_by_ms(pass, job, room, occupant);
    if (occupant->time_limit_ms && occupant->attempt->start_ms)
        by_ms = min_i64(by_ms, occupant->attempt->start_ms + occupant->time_limit_ms +
                                   occupant->terms.grace_ms);
    return max_i64(by_ms, pass->now_ms);
}

/* `departures` has room for its members. */
static int64_t room_ready_ms(struct pass *pass, const struct job *job, const struct room *room,
                             bool entitled, struct departure *departures)
{
    const struct node *node = room->node;
    struct resources need = terms_share(&job->terms, node->capacity, 0);
    if (!resources_fit(need, node->capacity))
        return NEVER;
    for (size_t i = 0; i < node->members.count; i++) {
        const struct job *occupant = node->members.items[i]->job;
        int64_t at_ms = entitled ? leaves_by_ms(pass, job, room, occupant)
                                 : contract_gone_by_ms(pass->state, occupant, pass->now_ms);
        size_t place = i;
        for (; place && departures[place - 1].at_ms > at_ms; place--)
            departures[place] = departures[place - 1];
        departures[place] = (struct departure){at_ms, node->members.items[i]};
    }
    int64_t ready_ms = pass->now_ms;
    struct vacancy vacancy;
    vacancy_init(&vacancy, &room->sharing, TENURES, room->now);
    for (size_t i = 0; i < node->members.count && !vacancy_fits(&vacancy, need); i++) {
        vacancy_release(&vacancy, departures[i].member->share, departures[i].member->shared, 1);
        ready_ms = departures[i].at_ms;
    }
    if (ready_ms == NEVER)
        return NEVER;
    if (!vacancy_fits(&vacancy, need))
        ready_ms = max_i64(ready_ms, room->newcomers_ms);
    return room_opens_ms(&pass->rooms, room, job, ready_ms);
}

static int compare_spots(const void *a, const void *b)
{
    return COMPARE(((const struct spot *)a)->price, ((const struct spot *)b)->price);
}

static bool is_later(const void *a, const void *b)
{
    return compare_spots(a, b) > 0;
}

/* When the last of the nodes that it needs would be ready, or 0. */
static int64_t gang_ready_ms(struct pass *pass, const struct job *job, struct spot *spots,
                             size_t count)
{
    size_t nodes = (size_t)job->terms.nodes;
    if (count < nodes)
        return 0;
    if (!domains_matter(&pass->rooms, job) || !job_within(job)) {
        struct heap *soonest = heap_new(pass->arena, nodes + 1, is_later);
        for (size_t i = 0; i < count; i++) {
            heap_push(soonest, &spots[i]);
            if (soonest->count > nodes)
                heap_pop(soonest);
        }
        return (int64_t)((const struct spot *)soonest->items[0])->price;
    }
    size_t *chosen = ARENA_NEW(pass->arena, size_t, nodes);
    qsort(spots, count, sizeof *spots, compare_spots);
    if (!domains_choose(&pass->rooms, job, spots, count, PRICE_HIGHEST, chosen))
        return 0;
    int64_t ready_ms = 0;
    for (size_t rank = 0; rank < nodes; rank++)
        ready_ms = max_i64(ready_ms, (int64_t)spots[chosen[rank]].price);
    return ready_ms;
}

struct forecast forecast_start(struct pass *pass, const struct job *job)
{
    const struct rooms *rooms = &pass->rooms;
    uint64_t *open = ARENA_NEW(pass->arena, uint64_t, room_set_words(rooms));
    size_t most_members = 0, counts[2] = {0}; /* These two by whether it must be entitled. */
    struct spot *spots[2] = {ARENA_NEW(pass->arena, struct spot, rooms->count),
                             ARENA_NEW(pass->arena, struct spot, rooms->count)};
    struct departure *departures = NULL;
    struct foresight foresight;
    for (size_t i = 0; i < rooms->count; i++)
        if (rooms->all[i].open)
            room_set_add(rooms, open, &rooms->all[i]);
    foresight_begin(&foresight, rooms, open);
    for (struct room *room; (room = foresight_next(&foresight));) {
        if (room->node->members.count >= most_members) {
            most_members = 2 * room->node->members.count + 1;
            departures = ARENA_NEW(pass->arena, struct departure, most_members);
        }
        for (size_t entitled = 0; entitled < COUNT_OF(spots); entitled++) {
            int64_t at_ms = room_ready_ms(pass, job, room, entitled, departures);
            if (at_ms != NEVER)
                spots[entitled][counts[entitled]++] = (struct spot){room, (double)at_ms, 0};
        }
    }
    return (struct forecast){gang_ready_ms(pass, job, spots[true], counts[true]),
                             gang_ready_ms(pass, job, spots[false], counts[false])};
}
