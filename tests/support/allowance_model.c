#include "tests/support/allowance_model.h"

#include "core/budget.h"
#include "core/guarantee.h"
#include "core/node.h"

#define EACH_JOB(job, state)                                                                       \
    for (const struct job *(job) = job_table_next(&(state)->jobs, 0); (job);                       \
         (job) = job_table_next(&(state)->jobs, (job)->id))

static bool is_under(const struct state *state, const struct job *job, const struct budget *budget)
{
    return budget_is_within(state_budget(state, job->budget), budget);
}

static bool is_firm(const struct job *job)
{
    return terms_allocated(&job->terms) && job->attempt && !job->attempt->outcome &&
           !job->attempt->exposed;
}

/* The gaps that its own fractions leave come out of a guarantee. */
static int64_t idle_under(const struct state *state, const struct budget *budget)
{
    int64_t below = 0, left = pool_weight_get(budget->guarantees, budget->n_guarantees, 1);
    for (size_t id = 1; id < state->budgets.count; id++)
        if (state->budgets.items[id]->parent == budget &&
            budget_weight(state->budgets.items[id], 1))
            below += idle_under(state, state->budgets.items[id]);
    if (left < 0)
        return below;
    EACH_JOB(job, state)
    if (job->pool == 1 && !job->terms.booking && (is_firm(job) || job->pledge) &&
        is_under(state, job, budget))
        left -= divide_up(job->terms.milli_gpus, WHOLE_GPU) * WHOLE_GPU;
    return max_i64(left, below);
}

/* Guarantees are kept in whole GPUs, and one that has a firm tenant is no longer among those. */
static int64_t firm_on(const struct node *node)
{
    int64_t firm = 0;
    for (size_t i = 0; i < node->members.count; i++) {
        const struct member *member = node->members.items[i];
        bool counts = is_firm(member->job);
        for (size_t j = 0; member->shared && j < i; j++)
            counts &= node->members.items[j]->shared != member->shared ||
                      !is_firm(node->members.items[j]->job);
        firm += !counts ? 0 : member->shared ? WHOLE_GPU : member->share.milli_gpus;
    }
    return firm;
}

/* What the owners could not have within a grace. */
static int64_t find_lacking(const struct state *state, int64_t now_ms)
{
    int64_t lacking = idle_under(state, state_budget(state, 0));
    for (size_t i = 0; lacking > 0 && i < state->nodes.count; i++) {
        const struct node *node = state->nodes.items[i];
        bool is_booked = false;
        for (size_t j = 0; j < node->berths.count; j++)
            is_booked |= node->berths.items[j]->from_ms <= now_ms + guarantee_reach_ms(state);
        if (node->pool != 1 || !node_takes_work(node) || node_is_interruptible(node) ||
            node->promised || is_booked)
            continue;
        lacking -= node->capacity.milli_gpus - firm_on(node);
    }
    return max_i64(lacking, 0);
}

static const char *limit_passed(const struct state *state, const struct job *newcomer)
{
    for (const struct budget *budget = state_budget(state, newcomer->budget); budget;
         budget = budget->parent)
        for (size_t i = 0; i < budget->n_limits; i++) {
            const struct pool_weight *limit = &budget->limits[i];
            int64_t held = 0;
            if (limit->pool ? limit->pool != newcomer->pool : !newcomer->terms.milli_gpus)
                continue;
            EACH_JOB(job, state)
            if ((job->attempt || job->pledge) && is_under(state, job, budget) &&
                (!limit->pool || limit->pool == job->pool))
                held += job->terms.milli_gpus;
            if (held > limit->weight)
                return budget->path;
        }
    return NULL;
}

static bool has_changed(const struct state *state, enum record_kind kind)
{
    for (size_t i = 0; i < state->changes.count; i++)
        if (state->changes.items[i].kind == kind)
            return true;
    return false;
}

/* An entry may have many commands, and then a shortage need not be the doing of its placements. */
static bool could_lack_anyway(const struct allowance_model *model, const struct state *state)
{
    for (size_t i = 0; i < state->changes.count; i++) {
        struct touched change = state->changes.items[i];
        if (change.kind != RECORD_JOB || model->jobs[change.id] == MODELLED_OTHER)
            continue;
        const struct job *job = job_table_get(&state->jobs, change.id);
        if (!job || !(is_firm(job) || job->pledge) ||
            (job->choice && model->jobs[change.id] == MODELLED_PROMISED))
            return true;
    }
    /* A booking may have drawn near. */
    for (size_t i = 0; i < state->nodes.count; i++)
        for (size_t j = 0; j < state->nodes.items[i]->berths.count; j++) {
            int64_t near_ms =
                state->nodes.items[i]->berths.items[j]->from_ms - guarantee_reach_ms(state);
            if (near_ms > model->now_ms && near_ms <= state->cluster.now_ms)
                return true;
        }
    return has_changed(state, RECORD_NODE) || has_changed(state, RECORD_BOOKING);
}

bool allowance_model_check(struct allowance_model *model, const struct state *state,
                           struct error *error)
{
    ALLOT_ASSERT(state->cluster.last_job < MODELLED_JOBS_MAX);
    for (size_t i = 0; state->cluster.last_turn > model->turn && i < state->changes.count; i++) {
        struct touched change = state->changes.items[i];
        const struct job *job =
            change.kind == RECORD_JOB ? job_table_get(&state->jobs, change.id) : NULL;
        if (!job)
            continue;
        int64_t turn = job->attempt ? job->attempt->turn : job->pledge ? job->pledge->turn : 0;
        if (turn <= model->turn || has_changed(state, RECORD_BUDGET))
            continue;
        /* A promise that is kept was counted when it was made. */
        const char *over =
            model->jobs[job->id] == MODELLED_PROMISED ? NULL : limit_passed(state, job);
        if (over)
            return REFUSE(error, "job %" PRId64 " took %s over its limit", job->id, over);
        if (!could_lack_anyway(model, state) && find_lacking(state, model->now_ms) > model->lacking)
            return REFUSE(error, "job %" PRId64 " took GPUs that are guaranteed to another budget",
                          job->id);
    }
    for (size_t i = 0; i < state->changes.count; i++) {
        struct touched change = state->changes.items[i];
        if (change.kind != RECORD_JOB)
            continue;
        const struct job *job = job_table_get(&state->jobs, change.id);
        model->jobs[change.id] = job && job->pledge    ? MODELLED_PROMISED
                                 : job && is_firm(job) ? MODELLED_FIRM
                                                       : MODELLED_OTHER;
    }
    model->turn = state->cluster.last_turn;
    model->now_ms = state->cluster.now_ms;
    model->lacking = find_lacking(state, model->now_ms);
    return true;
}
