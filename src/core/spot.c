#include "core/spot.h"

#include "core/attempt.h"
#include "core/check.h"
#include "core/contract.h"
#include "core/ledger.h"
#include "core/node.h"
#include "core/pool.h"

/* The kill comes a tenth of the notice early, up to this, so that the ends can be reported. */
#define KILL_MARGIN_MAX_MS (2 * SECOND_MS)

static const struct field node_mark_fields[] = {
    FIELD(1, node_mark, name),
    FIELD(2, node_mark, interruptible),
};
SCHEMA(node_mark);

static const struct field node_evict_fields[] = {
    FIELD(1, node_evict, name),
    FIELD(2, node_evict, in_ms),
    FIELD(3, node_evict, force),
    FIELD(4, node_evict, reason),
};
SCHEMA(node_evict);

static bool has_allocated_work(const struct node *node)
{
    for (size_t i = 0; i < node->members.count; i++)
        if (terms_allocated(&node->members.items[i]->job->terms))
            return true;
    return false;
}

bool node_mark_apply(struct call *call, const void *body)
{
    const struct node_mark *mark = body;
    struct state *state = call->state;
    struct node *node = node_lookup(state, mark->name, call->error);
    if (!node)
        return false;
    if (node->spot_configured && !mark->interruptible)
        return REFUSE(call->error,
                      "the node %s says itself that it is interruptible: take that out of its "
                      "executor's configuration, and restart the executor first",
                      node->name);
    if (node->spot_marked == mark->interruptible)
        return true;
    if (!node_is_interruptible(node))
        node_withdraw(state, node);
    pool_count_node(state_pool(state, node->pool), node, -1);
    node->spot_marked = mark->interruptible;
    pool_count_node(state_pool(state, node->pool), node, 1);
    node_touch(state, node);
    node_record(call, node, "marked", "");
    if (mark->interruptible && has_allocated_work(node))
        call->receipt->note = "the allocated jobs that are there run on: `allot node drain` moves "
                              "them when their protection ends";
    return true;
}

bool node_evict_check(const void *body, struct error *error)
{
    const struct node_evict *evict = body;
    if (evict->force && !*evict->reason)
        return REFUSE(error, "--force needs a --reason, which goes in the ledger");
    return check_duration("an eviction's notice", evict->in_ms, 0, EVICTION_NOTICE_MAX_MS, error) &&
           check_size("the reason", evict->reason, REASON_BYTES_MAX, error);
}

static bool is_protected(const struct state *state, const struct member *member)
{
    const struct job *job = member->job;
    return !member->ending && job->attempt->launch_ms && !job->attempt->outcome &&
           !contract_allows_stop(job, state->cluster.now_ms);
}

/* A node's word about itself is enough: it could as well fall silent. */
static bool may_evict(struct call *call, const struct node *node, bool force)
{
    if (call->actor->node == node->id)
        return true;
    if (!call->actor->administrator)
        return FAIL(call->error, ERROR_DENIED,
                    "only an administrator or the node itself may evict %s, which %s is not",
                    node->name, call->actor->name);
    for (size_t i = 0; !force && i < node->members.count; i++)
        if (is_protected(call->state, node->members.items[i]))
            return REFUSE(call->error,
                          "job %" PRId64 " on %s is protected: breaking that needs --force and "
                          "--reason, and `allot node drain` waits for its end",
                          node->members.items[i]->job->id, node->name);
    return true;
}

static void give_notice(struct call *call, const struct node *node, const struct member *member,
                        const char *reason)
{
    struct state *state = call->state;
    struct job *job = member->job;
    ledger_begin(state, "evicted", call->actor);
    ledger_attempt(state, job);
    ledger_text(state, "node", node->name);
    ledger_bool(state, "forced", is_protected(state, member));
    ledger_text(state, "reason", reason);
    ledger_end(state);
    attempt_stop(state, job, OUTCOME_EVICTED,
                 arena_printf(&state->scratch, "evicted from %s%s%s", node->name,
                              *reason ? ": " : "", reason));
}

bool node_evict_apply(struct call *call, const void *body)
{
    const struct node_evict *evict = body;
    struct state *state = call->state;
    struct node *node = node_lookup(state, evict->name, call->error);
    if (!node || !may_evict(call, node, evict->force) ||
        !node_in_service(state, node->id, call->error))
        return false;
    /* A provider repeats its notice, and a repeat must not put the end off. */
    call->receipt->at_ms = earlier_ms(node->evicted_ms, state->cluster.now_ms + evict->in_ms);
    if (call->receipt->at_ms == node->evicted_ms)
        return true;
    node->evicted_ms = call->receipt->at_ms;
    node_withdraw(state, node);
    node_touch(state, node);
    node_record(call, node, "evict", evict->reason);
    for (size_t i = 0; i < node->members.count; i++) {
        const struct member *member = node->members.items[i];
        const struct attempt *attempt = member->job->attempt;
        if (member->ending)
            continue;
        if (attempt->outcome)
            attempt_summon(state, member->job, (size_t)(member - attempt->members));
        else
            give_notice(call, node, member, evict->reason);
    }
    return true;
}

bool spot_admits(const struct state *state, const struct admission *admission, struct error *error)
{
    for (size_t i = 0; terms_allocated(&admission->job->terms) && i < admission->n_nodes; i++) {
        const struct node *node = state_node(state, admission->nodes[i]);
        if (node_is_interruptible(node))
            return REFUSE(error, "the node %s is interruptible, and takes only unallocated work",
                          node->name);
    }
    return true;
}

int64_t spot_kill_in_ms(const struct node *node, int64_t now_ms)
{
    int64_t left_ms = node->evicted_ms - now_ms;
    return node->evicted_ms ? max_i64(left_ms - min_i64(left_ms / 10, KILL_MARGIN_MAX_MS), 1) : 0;
}
