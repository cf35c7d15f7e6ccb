#include "server/scheduler.h"

#include "core/scaling.h"
#include "server/leader.h"

/* A refusal is normal when a report or a request got in first, and that change brings a new pass.
 * This is for a refusal that nothing follows, and for decisions that were held back. */
enum { RETRY_MS = 100 };

/* Planning may take a quarter of the leader's time, and run ahead of that by a burst. So a quiet
 * leader plans at once, and a busy one has most of its time for requests. */
enum {
    PLANNING_PARTS = 4,
    PLANNING_BURST_MS = 25,
    REST_MAX_MS = 200, /* However long a round took, as when the process was stopped in it. */
};

void scheduler_close(struct scheduler *scheduler)
{
    round_close(&scheduler->round);
}

void scheduler_reconsider(struct scheduler *scheduler, int64_t pool)
{
    scheduler->pools[pool - 1].current = false;
}

static void decided(struct leader *leader, struct waiter *waiter, const struct receipt *receipt,
                    const struct error *error)
{
    leader->scheduler.undecided--;
    if (!error)
        procurement_follow_up(leader, waiter, receipt);
}

static bool is_harmless(const struct decision *decision)
{
    return decision->type == COMMAND_STOP || decision->type == COMMAND_BOOKINGS_TEND ||
           decision->type == COMMAND_EXPIRE ||
           (decision->type == COMMAND_PLACE && !decision->body.place.n_victims);
}

/* A job can start no sooner than the one before it in its queue, but more nodes may be rented for
 * it. */
static uint64_t revision_of(const struct pool *pool)
{
    return pool->revision - (pool_scales(pool) ? 0 : pool->lengthenings);
}

static void propose_plan(struct leader *leader, const struct pool *pool,
                         const struct outlook *outlook)
{
    struct scheduler *scheduler = &leader->scheduler;
    const struct plan *plan = &scheduler->round.plans[pool->id - 1];
    /* No job is stopped, and no time promised, for want of room on nodes that are about to be back.
     */
    bool gathering = fleet_is_gathering(leader);
    for (size_t i = 0;
         i < plan->decisions.count && (!gathering || is_harmless(&plan->decisions.items[i])); i++) {
        leader_propose(leader, plan->decisions.items[i].type, &plan->decisions.items[i].body,
                       decided);
        scheduler->undecided++;
    }
    int64_t retry_ms = plan->decisions.count ? outlook->now_ms + RETRY_MS : 0;
    scheduler->pools[pool->id - 1] =
        (struct planned){true, revision_of(pool), earlier_ms(plan->wake_ms, retry_ms)};
}

static bool find_pools_due(struct scheduler *scheduler, const struct state *state, int64_t now_ms)
{
    bool any = false;
    for (size_t i = 0; i < state->pools.count; i++) {
        const struct planned *planned = &scheduler->pools[i];
        any |= scheduler->round.due[i] = !planned->current ||
                                         planned->revision != revision_of(state->pools.items[i]) ||
                                         (planned->wake_ms && planned->wake_ms <= now_ms);
    }
    return any;
}

/* Returns how long it must rest first, or 0 if it has planned. */
static int64_t plan_if_rested(struct leader *leader, const struct outlook *outlook)
{
    struct scheduler *scheduler = &leader->scheduler;
    const struct state *state = &leader->machine->state;
    int64_t began_ms = leader_monotonic_ms(leader), ahead_ms = PLANNING_PARTS * PLANNING_BURST_MS;
    if (scheduler->rested_ms > began_ms + ahead_ms)
        return scheduler->rested_ms - began_ms - ahead_ms;
    round_plan(&scheduler->round, state, outlook);
    int64_t ended_ms = leader_monotonic_ms(leader);
    scheduler->rested_ms =
        min_i64(max_i64(scheduler->rested_ms, began_ms) + PLANNING_PARTS * (ended_ms - began_ms),
                ended_ms + ahead_ms + REST_MAX_MS);
    for (size_t i = 0; i < state->pools.count; i++)
        if (scheduler->round.due[i])
            propose_plan(leader, state->pools.items[i], outlook);
    return 0;
}

int64_t scheduler_work(struct leader *leader)
{
    const struct state *state = &leader->machine->state;
    if (leader->scheduler.undecided)
        return 0;
    struct outlook outlook = leader_outlook(leader);
    int64_t rest_ms = find_pools_due(&leader->scheduler, state, outlook.now_ms)
                          ? plan_if_rested(leader, &outlook)
                          : 0;
    int64_t wake_ms = 0;
    for (size_t i = 0; i < state->pools.count; i++)
        wake_ms = earlier_ms(wake_ms, leader->scheduler.pools[i].wake_ms);
    return rest_ms ? outlook.now_ms + rest_ms : wake_ms;
}
