#include "core/audit.h"

#include <stdlib.h>
#include <string.h>

#include "core/account.h"
#include "core/booking_audit.h"
#include "core/booking_charge.h"
#include "core/budget.h"
#include "core/care.h"
#include "core/constraint.h"
#include "core/expect.h"
#include "core/history.h"
#include "core/index_audit.h"
#include "core/loan.h"
#include "core/namesakes.h"
#include "core/node.h"
#include "core/occupancy.h"
#include "core/options.h"
#include "core/rate.h"
#include "core/recipe.h"
#include "core/recovery.h"
#include "core/rental.h"
#include "core/request.h"
#include "core/stay.h"
#include "core/timetable.h"

#define AUDIT_ERROR (audit->error)

struct account_sums {
    struct holdings holdings;
    int64_t waiting[2], wanted[2];
};

struct audit {
    const struct state *state;
    struct arena arena;
    struct error *error;
    struct account_sums *accounts;       /* By index. */
    int64_t *budget_jobs, *node_members; /* By id. */
    size_t promises;
    int64_t awaited_nodes; /* By the jobs' count, less the nodes'. */
};

static bool audit_attempt(struct audit *audit, const struct job *job)
{
    const struct attempt *attempt = job->attempt;
    int64_t rate = 0, live = 0, started = 0;
    for (size_t rank = 0; rank < attempt->n_members; rank++) {
        const struct member *member = &attempt->members[rank];
        EXPECT(member->job == job && state_node(audit->state, member->node)->pool == job->pool,
               "job", job->id);
        EXPECT((member->n_devices > 0) == (attempt->launch_ms && job->terms.milli_gpus) &&
                   (member->shared > 0) == is_fraction(job->terms.milli_gpus),
               "job", job->id);
        EXPECT(!attempt->exposed || member->ending || member->ran_ms >= job->terms.min_runtime_ms,
               "job", job->id);
        audit->node_members[member->node]++;
        rate += share_rate(member->share);
        live += !member->ending;
        started += member->start_ms > 0;
    }
    enum job_state expected = !attempt->launch_ms           ? JOB_QUEUED
                              : attempt->outcome            ? JOB_STOPPING
                              : started == job->terms.nodes ? JOB_RUNNING
                                                            : JOB_STARTING;
    EXPECT(job->state == expected && live > 0 && !job->pledge, "job", job->id);
    EXPECT(rate == terms_rate(&job->terms) && (int64_t)attempt->n_members == job->terms.nodes,
           "job", job->id);
    EXPECT(attempt->number ==
               (attempt->launch_ms ? job->attempts : job_next_attempt(audit->state, job)),
           "job", job->id);
    EXPECT(!job->cancelled || attempt->outcome == OUTCOME_CANCELLED, "job", job->id);
    EXPECT(!outcome_awaits_protection(attempt->outcome) || !terms_allocated(&job->terms) ||
               (attempt->exposed && attempt->stop_ms >= attempt->protected_until_ms),
           "job", job->id);
    return true;
}

static bool audit_waiting(struct audit *audit, const struct job *job)
{
    const struct queue *queue = job->queue;
    EXPECT(job->state == JOB_QUEUED && !job->cancelled, "job", job->id);
    if (!queue) {
        EXPECT(!job->pledge, "job", job->id);
        return true;
    }
    EXPECT(queue->key.account == job->account &&
               memcmp(&queue->key.terms, &job->terms, sizeof job->terms) == 0,
           "job", job->id);
    EXPECT(!job->next || job->next->id > job->id, "job", job->id);
    for (size_t i = 0; job->pledge && i < job->pledge->n_nodes; i++)
        EXPECT(state_node(audit->state, job->pledge->nodes[i])->promised == job, "job", job->id);
    audit->promises += job->pledge != NULL;
    return true;
}

static bool audit_timetable(struct audit *audit, const struct job *job)
{
    int64_t at_ms;
    EXPECT(job->timeline == timetable_line(audit->state, job, &at_ms), "job", job->id);
    EXPECT(!job->early || (job->timeline && !job->attempt), "job", job->id);
    if (!job->timeline)
        return true;
    const struct timeline_entry *entries = job->timeline->entries.items;
    size_t at = job->timeline_index;
    EXPECT(entries[at].job == job && entries[at].at_ms == at_ms, "job", job->id);
    EXPECT(!at || entries[(at - 1) / 2].at_ms <= at_ms, "job", job->id);
    return true;
}

static bool audit_options(struct audit *audit, const struct job *job)
{
    const struct job_option *options = job->choice->options;
    EXPECT(job->option >= 0 && (size_t)job->option < job->choice->n_options, "job", job->id);
    EXPECT(options[job->option].pool == job->pool &&
               memcmp(&options[job->option].terms, &job->terms, sizeof job->terms) == 0,
           "job", job->id);
    bool is_open = job->queue && !job_is_committed(job);
    EXPECT(is_open || !job->proxy, "job", job->id);
    for (size_t i = 0; is_open && i < job->choice->n_options; i++) {
        int64_t waiting_there = 0;
        for (const struct job *one = job; one; one = one->proxy)
            waiting_there += one->pool == options[i].pool;
        EXPECT(waiting_there == 1, "job", job->id);
    }
    for (const struct job *proxy = job->proxy; proxy; proxy = proxy->proxy) {
        EXPECT(proxy->principal == job && proxy->attempts == job->attempts && proxy->queue &&
                   proxy->account ==
                       account_find_user(audit->state, proxy->pool, job->budget, job->user),
               "job", job->id);
        for (const struct account *account = proxy->account; account; account = account->parent)
            audit->accounts[account->index].waiting[terms_allocated(&proxy->terms)]++;
    }
    return true;
}

static bool audit_job(struct audit *audit, const struct job *job)
{
    const struct budget *budget = state_budget(audit->state, job->budget);
    EXPECT((job->queue != NULL) == (!job->attempt && !job_is_parked(job)) && !job->changed, "job",
           job->id);
    for (size_t i = 0; i < job->n_after; i++)
        EXPECT(job_table_get(&audit->state->jobs, job->after[i].job) && !job->attempts, "job",
               job->id);
    size_t namesakes;
    EXPECT(namesakes_find(audit->state, job, &namesakes) && job->prev_namesake->user == job->user &&
               !strcmp(job->prev_namesake->name, job->name),
           "job", job->id);
    EXPECT(!job->constraint == !job->terms.constraint && constraint_is_kept(audit->state, job),
           "job", job->id);
    EXPECT(!budget->removed && !budget->children, "job", job->id);
    EXPECT(job->account && job->account->parent, "job", job->id);
    EXPECT(!job->awaited_nodes || !job->attempt || job->attempt->outcome, "job", job->id);
    const struct attempt *last =
        !job->attempt && job->attempts && audit->state->archive->get
            ? history_attempt(audit->state, job, job->attempts, &audit->arena)
            : NULL;
    EXPECT(!last || stays_are_kept(audit->state, job->id, last, &audit->arena), "job", job->id);
    EXPECT(!audit->state->archive->get || recipe_is_whole(audit->state, job, &audit->arena), "job",
           job->id);
    audit->awaited_nodes += job->awaited_nodes;
    for (; budget; budget = budget->parent)
        audit->budget_jobs[budget->id]++;
    for (const struct account *account = job->account; account; account = account->parent) {
        struct account_sums *sums = &audit->accounts[account->index];
        if (job->attempt)
            holdings_count(&sums->holdings, job, 1);
        else if (job->queue && !job->terms.booking)
            sums->waiting[terms_allocated(&job->terms)]++;
    }
    if ((job->attempt || job->queue) && !job->terms.booking)
        audit->accounts[job->account->parent->index].wanted[terms_allocated(&job->terms)] +=
            terms_rate(&job->terms);
    return (!job->choice || audit_options(audit, job)) &&
           (job->attempt ? audit_attempt(audit, job) : audit_waiting(audit, job));
}

static void sum_booking(struct audit *audit, const struct booking *booking)
{
    const struct account *account =
        account_find_user(audit->state, booking->pool, booking->budget, booking->user);
    if (account)
        audit->accounts[account->parent->index].wanted[1] += booking->rate;
    for (; account; account = account->parent)
        booking_holdings_count(&audit->accounts[account->index].holdings, booking, 1);
}

/* And each shared GPU has a device to itself, with no more on it than fits. */
static bool is_shared_alike(const struct node *sums, const struct node *node)
{
    for (size_t i = 0; i < sums->sharing.count; i++) {
        const struct shared_gpu *sum = &sums->sharing.gpus[i],
                                *gpu = sharing_find(&node->sharing, sum->id);
        int64_t launched = shared_gpu_load(sum, TENURES) - sum->parts[TENURE_PINNED];
        if (!gpu || memcmp(gpu->parts, sum->parts, sizeof sum->parts) != 0 ||
            shared_gpu_load(gpu, TENURE_LEAVING) > WHOLE_GPU ||
            (launched && (gpu->device != sum->device || node->device_use[gpu->device] != launched)))
            return false;
    }
    return sums->sharing.count == node->sharing.count && sums->slack_now == node->slack_now &&
           sums->slack_soon == node->slack_soon;
}

static bool audit_node(struct audit *audit, const struct node *node)
{
    size_t devices = (size_t)(node->capacity.milli_gpus / WHOLE_GPU);
    struct node sums = {.device_use = ARENA_NEW(&audit->arena, int64_t, devices)};
    for (size_t i = 0; i < node->members.count; i++) {
        const struct member *member = node->members.items[i];
        EXPECT(member->node == node->id &&
                   (!node->lost || member->ending ||
                    (member->job->wait_if_lost && member->job->terms.nodes == 1 && !node->removed)),
               "node", node->id);
        EXPECT(!i || node->members.items[i - 1]->job->id < member->job->id, "node", node->id);
    }
    for (size_t i = 0; i < node->members.count; i++)
        occupancy_count(&sums, node->members.items[i], 1);
    bool shares_alike = is_shared_alike(&sums, node);
    free(sums.sharing.gpus);
    EXPECT(shares_alike, "node", node->id);
    EXPECT((int64_t)node->members.count == audit->node_members[node->id], "node", node->id);
    EXPECT(resources_equal(sums.held, node->held) && resources_equal(sums.leaving, node->leaving) &&
               resources_equal(sums.pinned, node->pinned),
           "node", node->id);
    EXPECT(sums.unallocated == node->unallocated && sums.exposed == node->exposed, "node",
           node->id);
    EXPECT(memcmp(sums.device_use, node->device_use, devices * sizeof *sums.device_use) == 0,
           "node", node->id);
    EXPECT(resources_fit(node->held, node->capacity), "node", node->id);
    EXPECT(resources_fit((struct resources){0}, node_free_soon(node)), "node", node->id);
    EXPECT(node_takes_work(node) || (!node->promised && !node_has_pinned(node)), "node", node->id);
    EXPECT(!node->promised || node->promised->pledge, "node", node->id);
    EXPECT(rental_is_sound(audit->state, node), "node", node->id);
    EXPECT(!node->care.automatic || node->draining, "node", node->id);
    for (size_t i = 0; i < node->n_awaited_by; i++)
        audit->awaited_nodes -= job_table_get(&audit->state->jobs, node->awaited_by[i]) != NULL;
    return true;
}

static bool holdings_equal(const struct holdings *a, const struct holdings *b)
{
    return a->allocated == b->allocated && a->unallocated == b->unallocated && a->firm == b->firm &&
           a->leaving == b->leaving && a->debug == b->debug && a->exposed == b->exposed &&
           a->unstarted == b->unstarted && a->running == b->running &&
           a->protected == b->protected && a->charged_until == b->charged_until &&
           a->protected_until == b->protected_until;
}

static bool audit_account(struct audit *audit, const struct account *account)
{
    const struct account_sums *sums = &audit->accounts[account->index];
    const struct budget *budget = state_budget(audit->state, account->budget);
    int64_t window_ms = state_pool(audit->state, account->pool)->window_ms,
            now_ms = audit->state->cluster.now_ms;
    EXPECT(holdings_equal(&sums->holdings, &account->holdings), "budget", budget->id);
    EXPECT(sums->waiting[0] == account->waiting[0] && sums->waiting[1] == account->waiting[1],
           "budget", budget->id);
    if (account->user)
        return true;
    EXPECT(sums->wanted[0] == account->wanted[0] && sums->wanted[1] == account->wanted[1], "budget",
           budget->id);
    EXPECT(!account->weighed || (account->weighed_weight == account->weight &&
                                 account->weighed_parent == account->parent->budget),
           "budget", budget->id);
    int64_t weights = 0, used = 0, guaranteed = 0;
    for (size_t i = 0; i < account->children.count; i++) {
        const struct account *child = account->children.items[i];
        guaranteed += account_guaranteed(child);
        weights += child->user ? 0 : child->weight;
        used += window_used(&child->usage, window_ms, now_ms);
    }
    EXPECT(account->weight == budget_weight(budget, account->pool) &&
               account->children_weight == weights,
           "budget", budget->id);
    EXPECT(window_used(&account->usage, window_ms, now_ms) == used, "budget", budget->id);
    EXPECT(account->guaranteed_below == guaranteed &&
               account->guarantee ==
                   max_i64(pool_weight_get(budget->guarantees, budget->n_guarantees, account->pool),
                           0),
           "budget", budget->id);
    EXPECT(!budget->removed || budget->n_guarantees + budget->n_limits == 0, "budget", budget->id);
    EXPECT(budget->jobs == audit->budget_jobs[budget->id], "budget", budget->id);
    return true;
}

static bool audit_identity(struct audit *audit, const struct identity *identity)
{
    EXPECT(requests_add_up(identity) &&
               digest_is_zero(&identity->environment) == !identity->environment_holders,
           "identity", identity->id);
    return true;
}

static bool audit_pools(struct audit *audit)
{
    size_t promises = 0;
    for (size_t i = 0; i < audit->state->pools.count; i++) {
        const struct pool *pool = audit->state->pools.items[i];
        struct resources all = {0};
        for (size_t j = 0; j < pool->nodes.count; j++)
            if (!pool->nodes.items[j]->lost)
                all = resources_plus(all, pool->nodes.items[j]->capacity);
        EXPECT(all.milli_gpus == pool->milli_gpus &&
                   resources_rate(all, pool->unit) == pool->rate &&
                   (pool->unit == UNIT_GPUS || !all.milli_gpus),
               "pool", pool->id);
        struct pool counts = {0};
        for (size_t j = 0; j < pool->nodes.count; j++)
            care_count(&counts, pool->nodes.items[j], 1);
        EXPECT(counts.ailing == pool->ailing && counts.auto_drained == pool->auto_drained, "pool",
               pool->id);
        promises += pool->n_promised;
    }
    EXPECT(!audit->awaited_nodes, "awaited nodes:", audit->awaited_nodes);
    EXPECT(promises == audit->promises, "promises:", promises);
    EXPECT(loans_are_settled(audit->state), "loans:", audit->state->cluster.last_loan);
    return true;
}

bool state_audit(const struct state *state, struct error *error)
{
    struct audit audit = {state, .error = error};
    audit.accounts = ARENA_NEW(&audit.arena, struct account_sums, state->accounts.count);
    audit.budget_jobs = ARENA_NEW(&audit.arena, int64_t, state->budgets.count);
    audit.node_members = ARENA_NEW(&audit.arena, int64_t, state->nodes.count + 1);
    for (size_t i = 0; i < state->bookings.count; i++)
        sum_booking(&audit, state->bookings.items[i]);
    bool ok = bookings_audit(state, error) && indexes_audit(state, error);
    for (const struct job *job = job_table_next(&state->jobs, 0); ok && job;
         job = job_table_next(&state->jobs, job->id))
        ok = audit_job(&audit, job) && audit_timetable(&audit, job);
    for (size_t i = 0; ok && i < state->nodes.count; i++)
        ok = audit_node(&audit, state->nodes.items[i]);
    for (size_t i = 0; ok && i < state->accounts.count; i++)
        ok = audit_account(&audit, state->accounts.items[i]);
    for (size_t i = 0; ok && i < state->identities.count; i++)
        ok = audit_identity(&audit, state->identities.items[i]);
    ok = ok && audit_pools(&audit);
    arena_close(&audit.arena);
    return ok;
}
