#include "core/loss.h"

#include <stdlib.h>

#include "core/attempt.h"
#include "core/care.h"
#include "core/check.h"
#include "core/contract.h"
#include "core/identity.h"
#include "core/job.h"
#include "core/ledger.h"
#include "core/node.h"
#include "core/pool.h"
#include "core/rental.h"
#include "core/report.h"

static bool is_awaited_by(const struct node *node, const struct job *job)
{
    for (size_t i = 0; i < node->n_awaited_by; i++)
        if (node->awaited_by[i] == job->id)
            return true;
    return false;
}

static void await_node(struct state *state, struct job *job, struct node *node)
{
    node->awaited_by =
        must_resize(node->awaited_by, (node->n_awaited_by + 1) * sizeof *node->awaited_by);
    node->awaited_by[node->n_awaited_by++] = job->id;
    job->awaited_nodes++;
    job_touch(state, job);
}

void loss_release_jobs(struct state *state, struct node *node)
{
    if (!node->n_awaited_by)
        return;
    for (size_t i = 0; i < node->n_awaited_by; i++) {
        struct job *job = job_table_get(&state->jobs, node->awaited_by[i]);
        if (!job)
            continue;
        job->awaited_nodes--;
        job_touch(state, job);
        job_enqueue(state, job);
        state_pool(state, job->pool)->revision++;
    }
    node->n_awaited_by = 0;
    node_touch(state, node);
}

const struct node *loss_awaited_node(const struct state *state, const struct job *job)
{
    if (job->attempt) {
        const struct node *node = state_node(state, job->attempt->members[0].node);
        return node->lost && !job->attempt->members[0].ending ? node : NULL;
    }
    for (size_t i = 0; job->awaited_nodes && i < state->nodes.count; i++)
        if (is_awaited_by(state->nodes.items[i], job))
            return state->nodes.items[i];
    return NULL;
}

static int64_t live_members(const struct node *node)
{
    int64_t count = 0;
    for (size_t i = 0; i < node->members.count; i++)
        count += !node->members.items[i]->ending && node->members.items[i]->job->attempt->launch_ms;
    return count;
}

int64_t loss_waiting_jobs(const struct state *state, const struct node *node)
{
    int64_t count = node->lost ? live_members(node) : 0;
    for (size_t i = 0; i < node->n_awaited_by; i++)
        count += job_table_get(&state->jobs, node->awaited_by[i]) != NULL;
    return count;
}

static bool waits(const struct job *job)
{
    return job->wait_if_lost && !job->cancelled;
}

static struct member *next_to_end(const struct node *node, bool surely_gone)
{
    for (size_t i = 0; i < node->members.count; i++) {
        struct member *member = node->members.items[i];
        if (!member->ending && (surely_gone || !waits(member->job) || member->job->terms.nodes > 1))
            return member;
    }
    return NULL;
}

static void end_members(struct state *state, struct node *node, bool surely_gone, const char *why)
{
    for (struct member *member; (member = next_to_end(node, surely_gone));) {
        struct job *job = member->job;
        if (!surely_gone && waits(job) &&
            attempt_assigns(job->attempt, (size_t)(member - job->attempt->members)))
            await_node(state, job, node);
        report_member_lost(state, member, why);
    }
    if (surely_gone)
        loss_release_jobs(state, node);
}

/* False if it was not in the pool's capacity. */
static bool take_out(struct state *state, struct node *node)
{
    struct pool *pool = state_pool(state, node->pool);
    if (!node->joined || node->lost)
        return false;
    node_withdraw(state, node);
    pool_settle_capacity(state, pool);
    pool_count_node(pool, node, -1);
    node->lost = true;
    pool_count_node(pool, node, 1);
    node_touch(state, node);
    rental_note_loss(state, node);
    return true;
}

static void mark_lost(struct call *call, struct node *node)
{
    if (take_out(call->state, node))
        node_record(call, node, "lost", "");
}

bool node_lost_apply(struct call *call, const void *body)
{
    struct node *node =
        node_in_service(call->state, ((const struct node_lost *)body)->node, call->error);
    if (!node)
        return false;
    mark_lost(call, node);
    end_members(call->state, node, false, "the node stopped answering");
    return true;
}

/* A person is ending whatever runs there, protected or not. */
static void record_abandoned(struct call *call, const struct node *node, const char *reason)
{
    struct state *state = call->state;
    for (size_t i = 0; i < node->members.count; i++) {
        const struct job *job = node->members.items[i]->job;
        if (node->members.items[i]->ending || !job->attempt->launch_ms)
            continue;
        ledger_begin(state, "abandoned", call->actor);
        ledger_attempt(state, job);
        ledger_text(state, "node", node->name);
        ledger_bool(state, "forced",
                    !job->attempt->outcome && !contract_allows_stop(job, state->cluster.now_ms));
        ledger_text(state, "reason", reason);
        ledger_end(state);
    }
}

bool node_give_up_check(const void *body, struct error *error)
{
    const struct node_give_up *give_up = body;
    if (!*give_up->reason)
        return REFUSE(error, "giving up a node needs a reason, which goes in the ledger");
    return check_range("the number of nodes", (int64_t)give_up->n_names, 1, GANG_NODES_MAX,
                       error) &&
           check_size("the reason", give_up->reason, REASON_BYTES_MAX, error);
}

bool node_give_up_apply(struct call *call, const void *body)
{
    const struct node_give_up *give_up = body;
    struct state *state = call->state;
    for (size_t i = 0; i < give_up->n_names; i++)
        if (!node_lookup(state, give_up->names[i], call->error))
            return false;
    const char *why =
        arena_printf(&state->scratch, "given up by %s: %s", call->actor->name, give_up->reason);
    for (size_t i = 0; i < give_up->n_names; i++) {
        struct node *node = node_lookup(state, give_up->names[i], call->error);
        mark_lost(call, node);
        node_record(call, node, "given_up", give_up->reason);
        record_abandoned(call, node, give_up->reason);
        end_members(state, node, true, why);
    }
    return true;
}

bool node_remove_check(const void *body, struct error *error)
{
    const struct node_remove *remove = body;
    if (remove->force && !*remove->reason)
        return REFUSE(error, "--force needs a --reason, which goes in the ledger");
    return check_size("the reason", remove->reason, REASON_BYTES_MAX, error);
}

static bool check_is_empty(const struct state *state, const struct node *node, struct error *error)
{
    int64_t waiting = loss_waiting_jobs(state, node), running = live_members(node);
    if (waiting)
        return REFUSE(
            error,
            "%" PRId64 " job%s with --on-lost wait may still be running on the node %s: "
            "once it is surely off, run `allot node give-up`, or give --force and --reason",
            waiting, waiting == 1 ? "" : "s", node->name);
    return !running ||
           REFUSE(error,
                  "the node %s has %" PRId64
                  " job%s: empty it with `allot node drain`, or give --force and --reason",
                  node->name, running, running == 1 ? "" : "s");
}

void node_expel(struct state *state, struct node *node)
{
    take_out(state, node);
    care_forget(state, node);
    pool_count_node(state_pool(state, node->pool), node, -1);
    node->joined = false;
    node->lost = node->removed = true;
    identity_revoke(state, identity_find(state, IDENTITY_NODE, node->name));
    rental_note_removal(state, node);
}

bool node_remove_apply(struct call *call, const void *body)
{
    const struct node_remove *remove = body;
    struct state *state = call->state;
    struct node *node = node_lookup(state, remove->name, call->error);
    if (!node || (!remove->force && !check_is_empty(state, node, call->error)))
        return false;
    if (live_members(node))
        call->receipt->note = "the cluster can no longer stop what runs there: stop the node's "
                              "executor, and run allot-executor --kill-jobs on it";
    mark_lost(call, node);
    node_record(call, node, "removed", remove->reason);
    record_abandoned(call, node, remove->reason);
    end_members(state, node, true,
                arena_printf(&state->scratch, "the node was removed by %s: %s", call->actor->name,
                             remove->reason));
    node_expel(state, node);
    return true;
}
