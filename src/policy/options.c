#include "policy/options.h"

#include <stdlib.h>

#include "core/options.h"
#include "policy/gates.h"
#include "policy/placement.h"

static int compare_ids(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static bool has_given_notice(const struct plan *plan, const struct job *job)
{
    for (size_t i = 0; i < plan->bids.count; i++)
        if (plan->bids.items[i].job == job)
            return true;
    return false;
}

bool plan_has_ceded(const struct plan *plan, const struct job *job)
{
    return plan->ceded.count &&
           bsearch(&job->id, plan->ceded.items, plan->ceded.count, sizeof job->id, compare_ids);
}

void plan_sort_ceded(struct plan *plan)
{
    if (plan->ceded.count)
        qsort(plan->ceded.items, plan->ceded.count, sizeof *plan->ceded.items, compare_ids);
}

bool options_are_settled(const struct pass *pass, const struct job *job)
{
    return job->choice && (plan_has_ceded(pass->plan, job) || job_is_committed(job) ||
                           (job->pledge && has_given_notice(pass->plan, job)));
}

size_t options_in_pool(struct pass *pass, const struct job *job, const struct job **views)
{
    size_t count = 0;
    for (size_t i = 0; i < job->choice->n_options; i++) {
        if (job->choice->options[i].pool != pass->pool->id)
            continue;
        views[count] = option_view(pass->state, job_principal(job), (int64_t)i, pass->arena);
        count += !gate_against(pass, views[count]);
    }
    return count;
}

/* This is a bid too, since the core refuses such a stop once another pool has the job. */
static void make_way(struct pass *pass, const struct job *job)
{
    struct plan *plan = pass->plan;
    size_t first = plan->decisions.count;
    gates_pass(pass, job);
    if (plan->decisions.count > first)
        VECTOR_PUSH(&plan->bids, (struct bid){job, job->option, PROSPECT_GATE, 0, first});
}

bool options_offer(struct pass *pass, const struct job *job, order_offer *offer)
{
    const struct job *views[OPTIONS_MAX];
    size_t count = options_in_pool(pass, job, views);
    /* Others are stopped only for the option that its demand is counted for. */
    if (!count && !job->principal)
        make_way(pass, job);
    if (offer == placement_try)
        return placement_try_any(pass, views, count);
    for (size_t i = 0; i < count; i++)
        if (offer(pass, views[i]))
            return true;
    return false;
}

void options_bid(struct pass *pass, const struct job *job, enum prospect prospect, int64_t due_ms)
{
    struct plan *plan = pass->plan;
    if (job->choice)
        VECTOR_PUSH(&plan->bids, (struct bid){job_principal(job), job->option, prospect, due_ms,
                                              plan->decisions.count});
}

enum prospect prospect_of(const struct pass *pass, const struct site *site)
{
    for (size_t i = 0; i < site->n_victims; i++)
        if (terms_allocated(&job_table_get(&pass->state->jobs, site->victims[i].job)->terms))
            return PROSPECT_AFTER_ALLOCATED;
    return site->n_victims || site->room_by_ms > pass->now_ms ? PROSPECT_AFTER_UNALLOCATED
                                                              : PROSPECT_NOW;
}

bool bid_is_better(const struct bid *a, const struct bid *b)
{
    if (a->prospect != b->prospect)
        return a->prospect < b->prospect;
    return a->due_ms != b->due_ms ? a->due_ms < b->due_ms : a->option < b->option;
}
