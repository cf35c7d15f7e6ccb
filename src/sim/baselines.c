#include "sim/baselines.h"

#include "core/account.h"
#include "core/options.h"
#include "policy/deadlines.h"
#include "policy/gates.h"
#include "policy/options.h"
#include "policy/placement.h"

const char *const discipline_labels[] = {"allot",       "fifo",          "priority",
                                         "round-robin", "longest-first", NULL};

/* Lower goes first, and of equals the older. */
static int64_t rank_of(enum discipline discipline, struct pass *pass, const struct job *job)
{
    switch (discipline) {
    case DISCIPLINE_PRIORITY:
        return -2 * job->terms.priority - terms_allocated(&job->terms);
    case DISCIPLINE_ROUND_ROBIN:
        return pass_tally(pass, account_top(job->account))->turn;
    case DISCIPLINE_LONGEST_FIRST:
        return -job->terms.min_runtime_ms;
    default:
        return 0;
    }
}

/* Of the first jobs of the queues, the one to try next; `count` if none could fit. */
static size_t choose(enum discipline discipline, struct pass *pass, const struct job **firsts,
                     size_t count)
{
    size_t best = count;
    int64_t best_rank = 0;
    for (size_t i = 0; i < count; i++) {
        if (firsts[i] && !firsts[i]->choice &&
            (terms_rate(&firsts[i]->terms) > pass->rooms.idle ||
             rooms_offering(&pass->rooms, &firsts[i]->terms, REACH_FREE) < firsts[i]->terms.nodes))
            firsts[i] = NULL;
        if (!firsts[i])
            continue;
        int64_t rank = rank_of(discipline, pass, firsts[i]);
        if (best == count || rank < best_rank ||
            (rank == best_rank && firsts[i]->id < firsts[best]->id)) {
            best = i;
            best_rank = rank;
        }
    }
    return best;
}

/* False if no job behind it in its queue could be placed either. */
static bool serve(struct pass *pass, const struct job *job)
{
    if (!job->choice)
        return !gate_against(pass, job) && placement_take_free(pass, job);
    const struct job *views[OPTIONS_MAX];
    bool settled = options_are_settled(pass, job);
    for (size_t i = 0, count = options_in_pool(pass, job, views); !settled && i < count; i++)
        settled = placement_take_free(pass, views[i]);
    return settled;
}

void discipline_plan(enum discipline discipline, struct plan *plan, const struct state *state,
                     const struct pool *pool, const struct outlook *outlook)
{
    if (discipline == DISCIPLINE_ALLOT) {
        policy_plan(plan, state, pool, outlook);
        return;
    }
    struct pass pass;
    pass_init(&pass, plan, state, pool, outlook);
    if (expire_jobs(&pass, outlook) || !pass.rooms.idle)
        return;
    const struct job **firsts =
        ARENA_NEW(pass.arena, const struct job *, HASH_COUNT(state->queues));
    size_t count = 0;
    for (const struct queue *queue = state->queues; queue; queue = queue->hh.next)
        if (queue->jobs->pool == pool->id)
            firsts[count++] = queue->jobs;
    for (size_t next; (next = choose(discipline, &pass, firsts, count)) < count;)
        firsts[next] = serve(&pass, firsts[next]) ? firsts[next]->next : NULL;
}
