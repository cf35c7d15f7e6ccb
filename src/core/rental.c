#include "core/rental.h"

#include <string.h>

#include "core/booking.h"
#include "core/care.h"
#include "core/check.h"
#include "core/guarantee.h"
#include "core/loss.h"
#include "core/node.h"
#include "core/rate.h"
#include "core/scaling.h"

#define RETIRING_REASON "it is being given back to its provider"

enum { FAILURES_FORGOTTEN_AFTER = 100 };

bool rental_is_idle(const struct pool *pool, const struct node *node)
{
    for (size_t i = 0; i < node->members.count; i++)
        if (rental_counts_job(pool, node->members.items[i]->job))
            return false;
    return true;
}

bool rental_is_retiring(const struct node *node)
{
    return node->draining && strcmp(node->reason, RETIRING_REASON) == 0;
}

const char *rental_hindrance(const struct state *state, const struct node *node)
{
    if (!rental_is_idle(state_pool(state, node->pool), node) || loss_waiting_jobs(state, node))
        return "it has jobs";
    if (node->lost || node->evicted_ms || rental_is_retiring(node))
        return NULL;
    if (bookings_need_node(node))
        return "it is booked";
    if (node->promised)
        return "it is promised";
    if (node->draining && !node->care.automatic)
        return "a person drained it";
    return NULL;
}

int64_t rental_slack(const struct state *state, const struct pool *pool)
{
    if (!pool_has_guarantees(pool))
        return INT64_MAX;
    return guarantees_loose(state, pool, INT64_MAX) -
           guarantees_idle(&(struct idle_walk){.pool = pool});
}

int64_t rental_backing(const struct pool *pool, const struct node *node)
{
    return node_takes_work(node) && !node_is_interruptible(node)
               ? resources_rate(node->capacity, pool->unit)
               : 0;
}

bool rental_check_arrival(const struct state *state, const struct node *node,
                          const struct node_join *join, int64_t gpu_memory_mib, struct error *error)
{
    struct resources least = state_pool(state, node->pool)->scaling.node,
                     capacity = {join->gpus * WHOLE_GPU, join->milli_cpus, join->memory_mib};
    int64_t least_gpu_memory_mib = state_pool(state, node->pool)->scaling.gpu_memory_mib;
    if (node->rental.stage == RENTAL_COMING && join->interruptible && !node->spot_marked)
        return REFUSE(
            error, "the node %s is interruptible, and was not ordered so: see `allot pool scale`",
            node->name);
    if (node->rental.stage == RENTAL_COMING && gpu_memory_mib < least_gpu_memory_mib)
        return REFUSE(error,
                      "the node %s tells of %s on each GPU, and was ordered with at least %s: see "
                      "`allot pool scale`",
                      node->name, show_memory(gpu_memory_mib).text,
                      show_memory(least_gpu_memory_mib).text);
    return node->rental.stage != RENTAL_COMING || resources_fit(least, capacity) ||
           REFUSE(error,
                  "the node %s has %s GPUs, %s CPUs and %s of memory, and was ordered with at "
                  "least %s, %s and %s: see `allot pool scale`",
                  node->name, show_decimal(capacity.milli_gpus, WHOLE_GPU).text,
                  show_decimal(capacity.milli_cpus, THOUSAND).text,
                  show_memory(capacity.memory_mib).text,
                  show_decimal(least.milli_gpus, WHOLE_GPU).text,
                  show_decimal(least.milli_cpus, THOUSAND).text,
                  show_memory(least.memory_mib).text);
}

void rental_note_join(struct state *state, struct node *node)
{
    struct rental *rental = &node->rental;
    struct pool *pool = state_pool(state, node->pool);
    struct supply *supply = &pool->supply;
    if (rental->stage == RENTAL_COMING) {
        supply->seen = node->capacity;
        if (!pool->scaling.gpu_memory_mib)
            supply->gpu_memory_mib = node->gpu_memory_mib;
        supply->took_ms = state->cluster.now_ms - rental->since_ms;
        if (rental->since_ms > supply->refused_ms && rental->order_nodes >= supply->refused_nodes) {
            supply->failures = supply->retry_at_ms = 0;
            replace_text(&supply->trouble, "");
        }
        scaling_touch(state, pool);
        rental->stage = RENTAL_SERVING;
        rental->due_ms = 0;
    }
    if (rental->stage)
        rental->since_ms = state->cluster.now_ms;
}

void rental_note_use(struct state *state, const struct job *job)
{
    const struct pool *pool = state_pool(state, job->pool);
    if (!pool_scales(pool) || !rental_counts_job(pool, job))
        return;
    for (size_t rank = 0; rank < job->attempt->n_members; rank++) {
        struct node *node = state_node(state, job->attempt->members[rank].node);
        if (node->rental.stage == RENTAL_SERVING && rental_is_idle(pool, node)) {
            node->rental.since_ms = state->cluster.now_ms;
            node_touch(state, node);
        }
    }
}

void rental_note_loss(const struct state *state, struct node *node)
{
    if (node->rental.stage)
        node->rental.since_ms = state->cluster.now_ms;
}

bool rental_is_sound(const struct state *state, const struct node *node)
{
    int64_t stage = node->rental.stage;
    return !stage || (pool_scales(state_pool(state, node->pool)) &&
                      node->joined == (stage == RENTAL_SERVING) &&
                      node->removed == (stage >= RENTAL_LEAVING) &&
                      !node->rental.order == (stage == RENTAL_GONE));
}

void rental_note_removal(struct state *state, struct node *node)
{
    if (!node->rental.stage)
        return;
    node->rental.stage = RENTAL_LEAVING;
    node->rental.since_ms = node->rental.due_ms = state->cluster.now_ms;
    node_touch(state, node);
}

bool rental_step_check(const void *body, struct error *error)
{
    const struct rental_step *step = body;
    for (size_t i = 0; i < step->n_nodes; i++)
        if (step->nodes[i] <= (i ? step->nodes[i - 1] : 0))
            return REFUSE(error, "the nodes' numbers must be 1 or more, and rising");
    return check_range("the event", step->event, RENTAL_REFUSED, RENTAL_NOT_SHRUNK, error) &&
           check_range("the number of nodes", (int64_t)step->n_nodes, 1, GANG_NODES_MAX, error) &&
           check_size("the failure", step->failure, REASON_BYTES_MAX, error);
}

static bool is_concerned(const struct rental_step *step, const struct node *node)
{
    int64_t stage = step->event <= RENTAL_OVERDUE  ? RENTAL_COMING
                    : step->event == RENTAL_RETIRE ? RENTAL_SERVING
                                                   : RENTAL_LEAVING;
    return node->pool == step->pool && node->rental.order == step->order &&
           node->rental.stage == stage;
}

/* The leader's own decisions are all or nothing. */
static bool check_node(const struct call *call, const struct rental_step *step, int64_t id)
{
    const struct state *state = call->state;
    if ((size_t)id > state->nodes.count)
        return FAIL(call->error, ERROR_NOT_FOUND, "there is no node number %" PRId64, id);
    const struct node *node = state_node(state, id);
    if (step->event == RENTAL_REFUSED || step->event >= RENTAL_SHRUNK)
        return true;
    if (!is_concerned(step, node) || node->rental.due_ms > state->cluster.now_ms)
        return REFUSE(call->error, "that is not due for the node %s", node->name);
    const char *hindrance = step->event == RENTAL_RETIRE ? rental_hindrance(state, node) : NULL;
    return !hindrance || REFUSE(call->error, "the node %s stays, since %s", node->name, hindrance);
}

static bool check_what_is_left(const struct call *call, const struct pool *pool,
                               const struct rental_step *step)
{
    int64_t going = 0, backing = 0, working = 0;
    for (size_t i = 0; step->event == RENTAL_RETIRE && i < step->n_nodes; i++) {
        going += node_takes_work(state_node(call->state, step->nodes[i]));
        backing += rental_backing(pool, state_node(call->state, step->nodes[i]));
    }
    for (size_t i = 0; going && i < pool->nodes.count; i++)
        working += node_takes_work(pool->nodes.items[i]);
    if (going && working - going < pool->scaling.min_nodes)
        return REFUSE(call->error, "the pool %s would fall below its minimum of %" PRId64 " nodes",
                      pool->name, pool->scaling.min_nodes);
    return !backing || backing <= rental_slack(call->state, pool) ||
           REFUSE(call->error, "the pool %s could no longer keep its guarantees", pool->name);
}

static void back_off(struct pool *pool, int64_t nodes, int64_t now_ms)
{
    struct supply *supply = &pool->supply;
    supply->refused_ms = now_ms;
    if (supply_is_backing_off(supply, now_ms)) {
        supply->refused_nodes = min_i64(supply->refused_nodes, nodes);
        return;
    }
    if (now_ms - supply->retry_at_ms > FAILURES_FORGOTTEN_AFTER * pool->scaling.retry_ms)
        supply->failures = 0;
    supply->refused_nodes = nodes;
    supply->retry_at_ms = now_ms + scaling_backoff_ms(pool, ++supply->failures);
}

static void retire(struct call *call, struct node *node)
{
    if (!node->members.count) {
        node_record(call, node, "retired",
                    node->evicted_ms ? "it is evicted"
                    : node->lost     ? "it is lost"
                                     : "it is idle");
        node_expel(call->state, node);
    } else if (!rental_is_retiring(node)) {
        node->draining = true;
        replace_text(&node->reason, RETIRING_REASON);
        care_hand_over(call->state, node);
        node_record(call, node, "drain", RETIRING_REASON);
    }
}

static void take_step(struct call *call, enum rental_event event, struct node *node,
                      const char *failure)
{
    const struct pool *pool = state_pool(call->state, node->pool);
    struct rental *rental = &node->rental;
    int64_t now_ms = call->state->cluster.now_ms;
    node_touch(call->state, node);
    switch (event) {
    case RENTAL_REFUSED:
    case RENTAL_OVERDUE:
        node_record(call, node, "not_delivered", failure);
        node_expel(call->state, node);
        break;
    case RENTAL_RETIRE:
        retire(call, node);
        break;
    case RENTAL_SHRINK:
        rental->due_ms = now_ms + pool->scaling.deadline_ms;
        break;
    case RENTAL_SHRUNK:
        *rental = (struct rental){RENTAL_GONE, .since_ms = now_ms};
        node_record(call, node, "given_back", "");
        break;
    case RENTAL_NOT_SHRUNK:
        rental->due_ms = now_ms + scaling_backoff_ms(pool, ++rental->failures);
    }
}

bool rental_step_apply(struct call *call, const void *body)
{
    const struct rental_step *step = body;
    struct state *state = call->state;
    struct pool *pool = scaling_pool(call, step->pool);
    for (size_t i = 0; pool && i < step->n_nodes; i++)
        if (!check_node(call, step, step->nodes[i]))
            return false;
    if (!pool || !check_what_is_left(call, pool, step))
        return false;
    const char *failure = step->failure;
    int64_t count = 0;
    if (step->event == RENTAL_OVERDUE)
        failure = arena_printf(&state->scratch, "%s did not join in time",
                               state_node(state, step->nodes[0])->name);
    for (size_t i = 0; i < step->n_nodes; i++) {
        struct node *node = state_node(state, step->nodes[i]);
        if (is_concerned(step, node) && ++count)
            take_step(call, (enum rental_event)step->event, node, failure);
    }
    if (count && step->event <= RENTAL_OVERDUE)
        back_off(pool, count, state->cluster.now_ms);
    if (count && *failure) {
        replace_text(&pool->supply.trouble, failure);
        scaling_touch(state, pool);
    }
    return true;
}
