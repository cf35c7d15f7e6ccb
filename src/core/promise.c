#include "core/promise.h"

#include <stdlib.h>

#include "core/account.h"
#include "core/contract.h"
#include "core/job.h"
#include "core/ledger.h"
#include "core/limit.h"
#include "core/node.h"
#include "core/options.h"
#include "core/queue.h"

/* How far a promise may have been overtaken, on its way through the log, by the present. */
#define PROMISE_LATENESS_MAX_MS MINUTE_MS

static void mark_nodes(struct state *state, const struct pledge *pledge, struct job *job)
{
    for (size_t i = 0; i < pledge->n_nodes; i++)
        state_node(state, pledge->nodes[i])->promised = job;
}

void promise_index(struct state *state, struct job *job)
{
    struct pool *pool = state_pool(state, job->pool);
    ALLOT_ASSERT(pool->n_promised < POOL_PROMISES_MAX);
    size_t at = pool->n_promised++;
    for (; at && pool->promised[at - 1]->pledge->turn > job->pledge->turn; at--)
        pool->promised[at] = pool->promised[at - 1];
    pool->promised[at] = job;
    pool->revision++;
    mark_nodes(state, job->pledge, job);
}

void promise_drop(struct state *state, struct job *job)
{
    struct pool *pool = state_pool(state, job->pool);
    size_t kept = 0;
    for (size_t i = 0; i < pool->n_promised; i++)
        if (pool->promised[i] != job)
            pool->promised[kept++] = pool->promised[i];
    pool->n_promised = kept;
    pool->revision++;
    mark_nodes(state, job->pledge, NULL);
    schema_release(&pledge_schema, job->pledge);
    free(job->pledge);
    job->pledge = NULL;
    job->n_pledge = 0;
    queue_match_proxies(state, job);
    limits_note_release(state, job);
    job_touch(state, job);
}

bool promise_admits(const struct state *state, int64_t due_ms, const struct terms *terms,
                    int64_t room_by_ms)
{
    return room_by_ms + contract_hold_ms(state, terms) + terms->grace_ms <= due_ms;
}

bool promises_admit(const struct state *state, const struct admission *admission,
                    struct error *error)
{
    const struct job *job = admission->job;
    for (size_t rank = 0; rank < admission->n_nodes; rank++) {
        const struct node *node = state_node(state, admission->nodes[rank]);
        if (node->promised && node->promised != job_principal(job) &&
            !promise_admits(state, node->promised->pledge->due_ms, &job->terms,
                            admission->room_by_ms))
            return REFUSE(error, "the node %s is promised to job %" PRId64, node->name,
                          node->promised->id);
    }
    return true;
}

static bool check_turn(const struct pool *pool, const struct job *job, struct error *error)
{
    if (pool->n_promised == POOL_PROMISES_MAX)
        return REFUSE(error, "the pool %s has its limit of %d promises", pool->name,
                      POOL_PROMISES_MAX);
    for (size_t i = 0; i < pool->n_promised; i++)
        if (account_top(pool->promised[i]->account) == account_top(job->account))
            return REFUSE(error, "job %" PRId64 " has that top-level budget's one promise",
                          pool->promised[i]->id);
    return true;
}

/* Sets `due` to when the nodes will really be clear. */
static bool check_promise(struct call *call, const struct job *job, const struct promise *promise,
                          int64_t *due)
{
    struct state *state = call->state;
    int64_t now_ms = state->cluster.now_ms, due_ms = promise->due_ms;
    if (job_principal(job)->pledge)
        return REFUSE(call->error, "job %" PRId64 " has a promise already", job->id);
    if (!check_turn(state_pool(state, job->pool), job, call->error) ||
        !nodes_check_for_job(state, job, promise->nodes, promise->n_nodes, call->error))
        return false;
    if (due_ms < 0 || due_ms > now_ms + PROMISE_AHEAD_MAX_MS)
        return REFUSE(call->error, "a promise falls due within a day");
    for (size_t rank = 0; rank < promise->n_nodes; rank++) {
        const struct node *node = state_node(state, promise->nodes[rank]);
        if (node->promised ||
            !resources_fit(terms_share(&job->terms, node->capacity, (int64_t)rank), node->capacity))
            return REFUSE(call->error, "the node %s is too small or is promised already",
                          node->name);
        due_ms = max_i64(due_ms, contract_node_empty_by_ms(state, node, now_ms));
    }
    if (due_ms > promise->due_ms + PROMISE_LATENESS_MAX_MS)
        return REFUSE(call->error, "the nodes cannot be cleared for job %" PRId64 " by then",
                      job->id);
    if (!admission_check(state,
                         &(struct admission){job, promise->nodes, promise->n_nodes, due_ms, true},
                         call->error))
        return false;
    *due = due_ms;
    return true;
}

bool promise_apply(struct call *call, const void *body)
{
    const struct promise *promise = body;
    struct state *state = call->state;
    int64_t due_ms;
    struct job *job = job_table_get(&state->jobs, promise->job);
    if (!job || !job->queue || !terms_allocated(&job->terms))
        return REFUSE(call->error, "job %" PRId64 " is not an allocated job in the queue",
                      promise->job);
    const struct job *view = option_check(call, job, promise->option);
    if (!view || !check_promise(call, view, promise, &due_ms))
        return false;

    option_take(state, job, promise->option);
    struct pledge pledge = {++state->cluster.last_turn, due_ms, promise_start_ms(state, due_ms),
                            (int64_t *)promise->nodes, .n_nodes = promise->n_nodes};
    schema_adopt(&pledge_schema, &pledge);
    job->pledge = must_copy(&pledge, sizeof pledge);
    job->n_pledge = 1;
    promise_index(state, job);
    job_touch(state, job);

    ledger_begin(state, "promise", NULL);
    ledger_int(state, "job", job->id);
    ledger_text(state, "budget", state_budget(state, job->budget)->path);
    ledger_text(state, "pool", state_pool(state, job->pool)->name);
    ledger_int(state, "nodes", job->terms.nodes);
    ledger_int(state, "start_by_ms", pledge.start_ms);
    ledger_end(state);
    return true;
}
