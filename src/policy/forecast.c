#include "policy/forecast.h"

#include <stdlib.h>

#include "core/contract.h"
#include "core/job.h"
#include "core/standing.h"
#include "policy/debug_lane.h"
#include "policy/domains.h"
#include "policy/filters.h"

#define NEVER FILTER_NEVER

struct departure {
    int64_t at_ms;
    const struct member *member;
};

static int compare_departures(const void *a, const void *b)
{
    return COMPARE(((const struct departure *)a)->at_ms, ((const struct departure *)b)->at_ms);
}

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

static int64_t room_ready_ms(struct pass *pass, const struct job *job, const struct room *room,
                             bool entitled)
{
    const struct node *node = room->node;
    struct resources need = terms_share(&job->terms, node->capacity, 0);
    if (!room->open || !resources_fit(need, node->capacity))
        return NEVER;
    struct departure *departures = ARENA_NEW(pass->arena, struct departure, node->members.count);
    for (size_t i = 0; i < node->members.count; i++) {
        const struct job *occupant = node->members.items[i]->job;
        departures[i].member = node->members.items[i];
        departures[i].at_ms = entitled ? leaves_by_ms(pass, job, room, occupant)
                                       : contract_gone_by_ms(pass->state, occupant, pass->now_ms);
    }
    qsort(departures, node->members.count, sizeof *departures, compare_departures);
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

/* When the last of the nodes that it needs would be ready, or 0. */
static int64_t gang_ready_ms(struct pass *pass, const struct job *job, bool entitled)
{
    size_t count = pass->rooms.count;
    if ((size_t)job->terms.nodes > count)
        return 0;
    struct spot *spots = ARENA_NEW(pass->arena, struct spot, count);
    size_t *chosen = ARENA_NEW(pass->arena, size_t, job->terms.nodes), ready = 0;
    for (struct room *room = pass->rooms.all; room < pass->rooms.all + count; room++) {
        int64_t at_ms = room_ready_ms(pass, job, room, entitled);
        if (at_ms != NEVER)
            spots[ready++] = (struct spot){room, (double)at_ms, 0};
    }
    qsort(spots, ready, sizeof *spots, compare_spots);
    if (!domains_choose(&pass->rooms, job, spots, ready, PRICE_HIGHEST, chosen))
        return 0;
    int64_t ready_ms = 0;
    for (int64_t rank = 0; rank < job->terms.nodes; rank++)
        ready_ms = max_i64(ready_ms, (int64_t)spots[chosen[rank]].price);
    return ready_ms;
}

struct forecast forecast_start(struct pass *pass, const struct job *job)
{
    return (struct forecast){gang_ready_ms(pass, job, true), gang_ready_ms(pass, job, false)};
}
