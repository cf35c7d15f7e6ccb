#include "policy/round.h"

#include <stdlib.h>

#include "policy/limits.h"
#include "policy/options.h"
#include "policy/pass.h"

/* Each time that pools plan again, they may come to bid for the same jobs again. After the first
 * few times, one that is outbid stops competing for what others have. */
enum { REPLANS_CONTESTED = 3, REPLANS_MAX = 8 };

struct planning {
    struct round *round;
    const struct state *state;
    const struct outlook *outlook;
};

struct tender {
    const struct bid *bid;
    size_t pool;
};

static void plan_pool(const struct planning *planning, size_t index)
{
    struct round *round = planning->round;
    struct plan *plan = &round->plans[index];
    const struct pool *pool = planning->state->pools.items[index];
    plan_sort_ceded(plan);
    if (round->planner)
        round->planner(round->context, plan, planning->state, pool, planning->outlook);
    else
        policy_plan(plan, planning->state, pool, planning->outlook);
}

static int compare_tenders(const void *left, const void *right)
{
    const struct bid *a = ((const struct tender *)left)->bid,
                     *b = ((const struct tender *)right)->bid;
    return a->job != b->job ? COMPARE(a->job->id, b->job->id)
                            : bid_is_better(b, a) - bid_is_better(a, b);
}

/* A pool that plans again need not try the jobs for which it could make no better bid, or a small
 * pool would go through a long queue a few jobs at a time. */
static void cede_in_advance(struct round *round, const struct tender *best, const bool *outbid,
                            bool contested)
{
    const struct choice *choice = best->bid->job->choice;
    bool seen[POOLS_MAX] = {0};
    for (size_t i = 0; i < choice->n_options; i++) {
        size_t pool = (size_t)choice->options[i].pool - 1;
        struct bid ideal = {.option = (int64_t)i, .prospect = PROSPECT_NOW};
        if (!seen[pool] && outbid[pool] && pool != best->pool &&
            (!contested || bid_is_better(best->bid, &ideal)))
            VECTOR_PUSH(&round->plans[pool].ceded, best->bid->job->id);
        seen[pool] = true;
    }
}

/* Has each pool cede the jobs for which another has a better bid, and marks it. False if none did.
 */
static bool settle_bids(const struct planning *planning, bool *outbid, bool contested)
{
    struct round *round = planning->round;
    VECTOR(struct tender) tenders = {0};
    for (size_t pool = 0; pool < planning->state->pools.count; pool++)
        for (size_t i = 0; round->due[pool] && i < round->plans[pool].bids.count; i++)
            VECTOR_PUSH(&tenders, (struct tender){&round->plans[pool].bids.items[i], pool});
    if (tenders.count)
        qsort(tenders.items, tenders.count, sizeof *tenders.items, compare_tenders);
    bool any = false;
    for (size_t i = 0, best = 0; i < tenders.count; i++) {
        const struct tender *tender = &tenders.items[i];
        best = tender->bid->job == tenders.items[best].bid->job ? best : i;
        if (tender->pool == tenders.items[best].pool)
            continue;
        VECTOR_PUSH(&round->plans[tender->pool].ceded, tender->bid->job->id);
        any = outbid[tender->pool] = true;
    }
    for (size_t i = 0; any && i < tenders.count; i++)
        if (!i || tenders.items[i].bid->job != tenders.items[i - 1].bid->job)
            cede_in_advance(round, &tenders.items[i], outbid, contested);
    free(tenders.items);
    return any;
}

/* False if the pools are still outbidding each other, or have ceded their way to doing nothing. */
static bool plan_by_bids(const struct planning *planning)
{
    struct round *round = planning->round;
    size_t count = planning->state->pools.count, decisions = 0;
    int replans = 0;
    for (size_t pool = 0; pool < count; pool++) {
        round->plans[pool].ceded.count = 0;
        if (round->due[pool])
            plan_pool(planning, pool);
    }
    for (bool outbid[POOLS_MAX] = {0};
         settle_bids(planning, outbid, replans < REPLANS_CONTESTED);) {
        if (++replans > REPLANS_MAX)
            return false;
        for (size_t pool = 0; pool < count; outbid[pool++] = false)
            if (outbid[pool])
                plan_pool(planning, pool);
    }
    for (size_t pool = 0; pool < count; pool++)
        decisions += round->due[pool] ? round->plans[pool].decisions.count : 0;
    return decisions || !replans;
}

/* Each pool has the jobs that those before it have left. */
static void plan_in_turn(const struct planning *planning)
{
    struct round *round = planning->round;
    for (size_t pool = 0; pool < planning->state->pools.count; pool++) {
        struct plan *plan = &round->plans[pool];
        plan->ceded.count = 0;
        for (size_t other = 0; other < pool; other++)
            for (size_t i = 0; round->due[other] && i < round->plans[other].bids.count; i++)
                VECTOR_PUSH(&plan->ceded, round->plans[other].bids.items[i].job->id);
        if (round->due[pool])
            plan_pool(planning, pool);
    }
}

static bool awaits_another_pool(const struct round *round, const struct bid *bid)
{
    const struct job_option *options = bid->job->choice->options;
    for (int64_t i = 0; i < bid->option; i++) {
        int64_t pool = options[i].pool;
        const struct plan *plan = &round->plans[pool - 1];
        if (pool != options[bid->option].pool && round->due[pool - 1] &&
            (plan->decisions.count >= PLAN_DECISIONS_MAX || plan->is_cut_short))
            return true;
    }
    return false;
}

/* A pool whose plan is full has yet to speak for the jobs that prefer it, so other plans stop short
 * of those. One that is cut is no longer full, so some plan always stands. */
static void defer_to_full_plans(struct round *round, struct plan *plan)
{
    for (size_t i = 0; i < plan->bids.count; i++)
        if (awaits_another_pool(round, &plan->bids.items[i])) {
            plan->decisions.count = plan->bids.items[i].decision;
            plan->is_cut_short = false;
            VECTOR_PUSH(&plan->ceded, plan->bids.items[i].job->id);
            return;
        }
}

/* Unallocated jobs are placed last in a plan. */
static size_t count_before_fillers(const struct state *state, const struct plan *plan)
{
    size_t count = plan->decisions.count;
    for (; count; count--) {
        const struct decision *last = &plan->decisions.items[count - 1];
        if (last->type != COMMAND_PLACE ||
            terms_allocated(&job_table_get(&state->jobs, last->body.place.job)->terms))
            break;
    }
    return count;
}

/* One pool a round may use a limit that spans them. Allocated work chooses first, or a job that was
 * stopped to make way for it would take the limit back, and be stopped again, for ever. */
static void share_limits(const struct planning *planning)
{
    const struct state *state = planning->state;
    struct round *round = planning->round;
    int64_t *touched = must_alloc(state->budgets.count * sizeof *touched);
    for (int with_fillers = 0; with_fillers <= 1; with_fillers++)
        for (size_t pool = 0; pool < state->pools.count; pool++) {
            struct plan *plan = &round->plans[pool];
            if (!round->due[pool])
                continue;
            size_t all = plan->decisions.count;
            size_t tried = plan->decisions.count =
                with_fillers ? all : count_before_fillers(state, plan);
            limits_cut_plan(state, plan, (int64_t)pool + 1, touched, planning->outlook->now_ms);
            if (plan->decisions.count == tried)
                plan->decisions.count = all;
        }
    free(touched);
}

void round_plan(struct round *round, const struct state *state, const struct outlook *outlook)
{
    struct planning planning = {round, state, outlook};
    if (!plan_by_bids(&planning))
        plan_in_turn(&planning);
    for (size_t pool = 0; pool < state->pools.count; pool++) {
        struct plan *plan = &round->plans[pool];
        if (!round->due[pool])
            continue;
        defer_to_full_plans(round, plan);
        /* The pool that it ceded a job to may not have taken it after all. */
        if (plan->ceded.count)
            plan->wake_ms = outlook->now_ms + 1;
    }
    if (state->limited.count && state->pools.count > 1)
        share_limits(&planning);
}

void round_close(struct round *round)
{
    for (size_t pool = 0; pool < POOLS_MAX; pool++)
        plan_close(&round->plans[pool]);
}
