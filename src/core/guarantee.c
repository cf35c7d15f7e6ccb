#include "core/guarantee.h"

#include <stdlib.h>

#include "core/booked_job.h"
#include "core/job.h"
#include "core/node.h"
#include "core/occupancy.h"
#include "core/rate.h"

bool account_is_within(const struct account *account, const struct account *ancestor)
{
    while (account->depth > ancestor->depth)
        account = account->parent;
    return account == ancestor;
}

int64_t guarantee_firm(const struct pool *pool, const struct account *account)
{
    int64_t firm = account->holdings.firm;
    for (size_t i = 0; i < pool->n_promised; i++)
        if (account_is_within(pool->promised[i]->account, account))
            firm += terms_rate(&pool->promised[i]->terms);
    return firm;
}

static int64_t idle_under(const struct idle_walk *walk, const struct account *account)
{
    int64_t below = 0;
    for (size_t i = 0; account->guaranteed_below && i < account->children.count; i++) {
        const struct account *child = account->children.items[i];
        if (account_guaranteed(child) && child->weight)
            below += idle_under(walk, child);
    }
    if (!account->guarantee)
        return below;
    const struct job *newcomer = walk->newcomer;
    int64_t firm = guarantee_firm(walk->pool, account);
    if (walk->more_firm)
        firm += walk->more_firm(walk->context, account);
    if (newcomer && !newcomer->pledge && account_is_within(newcomer->account, account))
        firm += terms_rate(&newcomer->terms);
    int64_t own = max_i64(account->guarantee - firm - below, 0);
    if (own && walk->visit)
        walk->visit(walk->context, account, own);
    return below + own;
}

int64_t guarantees_idle(const struct idle_walk *walk)
{
    return idle_under(walk, walk->pool->root);
}

int64_t guarantee_reach_ms(const struct state *state)
{
    return state->cluster.settings.launch_deadline_ms + MIN_RUNTIME_MAX_MS + 2 * GRACE_MAX_MS +
           booking_margin_ms(state);
}

bool node_backs_guarantees(const struct node *node, int64_t until_ms)
{
    for (size_t i = 0; i < node->berths.count; i++)
        if (node->berths.items[i]->from_ms <= until_ms)
            return false;
    return !node_is_interruptible(node);
}

int64_t node_pinned_unallocated(const struct node *node)
{
    int64_t rate = 0;
    for (size_t i = 0; node_has_pinned(node) && i < node->members.count; i++) {
        const struct member *member = node->members.items[i];
        if (!member->job->attempt->launch_ms && !terms_allocated(&member->job->terms) &&
            !member->shared)
            rate += share_rate(member->share);
    }
    return rate;
}

static int64_t loose_on(const struct state *state, const struct node *node)
{
    if (!node_takes_work(node) || node->promised ||
        !node_backs_guarantees(node, state->cluster.now_ms + guarantee_reach_ms(state)))
        return 0;
    int64_t rate = resources_rate(node_free_soon(node), state_pool(state, node->pool)->unit) +
                   node->unallocated + node->exposed + node_pinned_unallocated(node);
    return rate - rate % WHOLE_GPU;
}

int64_t guarantees_loose(const struct state *state, const struct pool *pool, int64_t enough)
{
    int64_t loose = 0;
    for (size_t i = 0; i < pool->nodes.count && loose < enough; i++)
        loose += loose_on(state, pool->nodes.items[i]);
    return loose;
}

struct looseness {
    int64_t rate;
    size_t index;
};

static int compare_looseness(const void *left, const void *right)
{
    const struct looseness *a = left, *b = right;
    return a->rate != b->rate ? COMPARE(b->rate, a->rate) : COMPARE(b->index, a->index);
}

void guarantees_mark_kept(const struct state *state, const struct pool *pool, bool *kept)
{
    int64_t idle = guarantees_idle(&(struct idle_walk){.pool = pool});
    if (!idle)
        return;
    struct looseness *nodes = must_alloc(pool->nodes.count * sizeof *nodes);
    for (size_t i = 0; i < pool->nodes.count; i++)
        nodes[i] = (struct looseness){loose_on(state, pool->nodes.items[i]), i};
    qsort(nodes, pool->nodes.count, sizeof *nodes, compare_looseness);
    for (size_t i = 0; idle > 0 && i < pool->nodes.count && nodes[i].rate; idle -= nodes[i++].rate)
        kept[nodes[i].index] = true;
    free(nodes);
}

bool guarantees_admit(const struct state *state, const struct admission *admission,
                      struct error *error)
{
    const struct job *job = admission->job;
    const struct pool *pool = state_pool(state, job->pool);
    if (!pool_has_guarantees(pool) || !terms_allocated(&job->terms))
        return true;
    int64_t taken = 0;
    for (size_t rank = 0; rank < admission->n_nodes; rank++) {
        const struct node *node = state_node(state, admission->nodes[rank]);
        int64_t share = share_rate(terms_share(&job->terms, node->capacity, (int64_t)rank));
        taken += min_i64(admission->is_promise ? INT64_MAX : share, loose_on(state, node));
    }
    int64_t before = guarantees_idle(&(struct idle_walk){.pool = pool}),
            after = guarantees_idle(&(struct idle_walk){.pool = pool, .newcomer = job});
    return guarantees_survive(guarantees_loose(state, pool, after + taken), taken, before, after) ||
           REFUSE(error,
                  "job %" PRId64 " would be protected on what is guaranteed to another budget",
                  job->id);
}
