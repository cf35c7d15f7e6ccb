#include "server/scheduler.h"

#include "server/leader.h"

/* A refusal is normal when a report or a request got in first, and that change brings a new pass.
 * This is for a refusal that nothing follows, and for decisions that were held back. */
enum { RETRY_MS = 100 };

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
        (struct planned){true, pool->revision, earlier_ms(plan->wake_ms, retry_ms)};
}

int64_t scheduler_work(struct leader *leader)
{
    const struct state *state = &leader->machine->state;
    if (leader->scheduler.undecided)
        return 0;
    struct outlook outlook = leader_outlook(leader);
    struct round *round = &leader->scheduler.round;
    for (size_t i = 0; i < state->pools.count; i++) {
        const struct planned *planned = &leader->scheduler.pools[i];
        round->due[i] = !planned->current || planned->revision != state->pools.items[i]->revision ||
                        (planned->wake_ms && planned->wake_ms <= outlook.now_ms);
    }
    round_plan(round, state, &outlook);
    int64_t wake_ms = 0;
    for (size_t i = 0; i < state->pools.count; i++) {
        if (round->due[i])
            propose_plan(leader, state->pools.items[i], &outlook);
        wake_ms = earlier_ms(wake_ms, leader->scheduler.pools[i].wake_ms);
    }
    return wake_ms;
}
