#include "core/node.h"

#include <stdlib.h>
#include <string.h>

#include "core/attempt.h"
#include "core/care.h"
#include "core/check.h"
#include "core/contract.h"
#include "core/identity.h"
#include "core/labels.h"
#include "core/ledger.h"
#include "core/occupancy.h"
#include "core/pool.h"
#include "core/promise.h"
#include "core/rental.h"
#include "core/unit.h"

enum { HOST_BYTES_MAX = 255 };

/* Keeps the use of the GPUs that it had before. */
static void resize_devices(struct node *node, int64_t old_milli_gpus)
{
    size_t count = (size_t)(node->capacity.milli_gpus / WHOLE_GPU);
    node->device_use = must_resize(node->device_use, count * sizeof *node->device_use);
    for (size_t i = (size_t)(old_milli_gpus / WHOLE_GPU); i < count; i++)
        node->device_use[i] = 0;
}

struct node *node_insert(struct state *state, const struct node *record)
{
    struct node *node = must_copy(record, sizeof *record);
    struct pool *pool = state_pool(state, node->pool);
    schema_adopt(&node_schema, node);
    resize_devices(node, 0);
    VECTOR_PUSH(&state->nodes, node);
    ALLOT_ASSERT((size_t)node->id == state->nodes.count);
    node->index = pool->nodes.count;
    pool->has_labels |= node->n_own_labels || node->n_set_labels;
    VECTOR_PUSH(&pool->nodes, node);
    pool_count_node(pool, node, 1);
    care_count(pool, node, 1);
    return node;
}

void nodes_close(struct state *state)
{
    for (size_t i = 0; i < state->nodes.count; i++) {
        struct node *node = state->nodes.items[i];
        schema_release(&node_schema, node);
        free(node->members.items);
        free(node->device_use);
        free(node->sharing.gpus);
        free(node);
    }
    free(state->nodes.items);
}

static bool node_exists(const struct state *state, int64_t id, struct error *error)
{
    if (id < 1 || (size_t)id > state->nodes.count)
        return FAIL(error, ERROR_NOT_FOUND, "there is no node number %" PRId64, id);
    return true;
}

static int compare_ids(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

bool nodes_check_for_job(struct state *state, const struct job *job, const int64_t *nodes,
                         size_t count, struct error *error)
{
    if (count != (size_t)job->terms.nodes)
        return REFUSE(error, "job %" PRId64 " needs %" PRId64 " nodes, not %zu", job->id,
                      job->terms.nodes, count);
    int64_t *sorted = arena_copy(&state->scratch, nodes, count * sizeof *nodes);
    qsort(sorted, count, sizeof *sorted, compare_ids);
    for (size_t i = 0; i < count; i++) {
        if (!node_exists(state, sorted[i], error))
            return false;
        const struct node *node = state_node(state, sorted[i]);
        if (i && sorted[i] == sorted[i - 1])
            return REFUSE(error, "the node %s is given twice", node->name);
        if (node->pool != job->pool || !node_takes_work(node))
            return REFUSE(error, "the node %s takes no work from that pool now", node->name);
    }
    return true;
}

struct node *node_in_service(const struct state *state, int64_t id, struct error *error)
{
    if (!node_exists(state, id, error))
        return NULL;
    struct node *node = state_node(state, id);
    if (node->joined && !node->lost)
        return node;
    error_set(error, ERROR_REFUSED, "the node %s is not in service", node->name);
    return NULL;
}

void node_touch(struct state *state, struct node *node)
{
    state_touch(state, RECORD_NODE, node->id, &node->changed);
    state_pool(state, node->pool)->revision++;
}

void node_record(struct call *call, const struct node *node, const char *event, const char *reason)
{
    ledger_begin(call->state, "node", call->actor);
    ledger_text(call->state, "node", node->name);
    ledger_text(call->state, "pool", state_pool(call->state, node->pool)->name);
    ledger_text(call->state, "event", event);
    ledger_int(call->state, "milli_gpus", node->capacity.milli_gpus);
    if (node_is_interruptible(node))
        ledger_bool(call->state, "interruptible", true);
    if (node->evicted_ms)
        ledger_int(call->state, "evicted_ms", node->evicted_ms);
    if (state_pool(call->state, node->pool)->unit == UNIT_CORES)
        ledger_int(call->state, "milli_cpus", node->capacity.milli_cpus);
    if (*reason)
        ledger_text(call->state, "reason", reason);
    ledger_end(call->state);
}

bool node_add_check(const void *body, struct error *error)
{
    return check_name("a node's name", ((const struct node_add *)body)->name, error);
}

bool node_add_apply(struct call *call, const void *body)
{
    const struct node_add *add = body;
    struct state *state = call->state;
    const struct pool *pool = pool_lookup(state, add->pool, call->error);
    if (!pool)
        return false;
    if (state->nodes.count >= NODES_MAX)
        return REFUSE(call->error, "the cluster has its limit of %d nodes", NODES_MAX);
    int64_t id = (int64_t)state->nodes.count + 1;
    if (!identity_create(
            call, (struct identity){.kind = IDENTITY_NODE, .name = (char *)add->name, .node = id}))
        return false;
    struct node *node =
        node_insert(state, &(struct node){.id = id, .name = (char *)add->name, .pool = pool->id});
    node_touch(state, node);
    node_record(call, node, "added", "");
    return true;
}

static const char *unenforced_by(const struct node_join *join)
{
    return join->unenforced ? join->unenforced : "";
}

bool node_join_check(const void *body, struct error *error)
{
    const struct node_join *join = body;
    if (join->n_devices && (int64_t)join->n_devices != join->gpus)
        return REFUSE(error, "a node describes all its GPUs or none");
    for (size_t i = 0; i < join->n_devices; i++)
        if (!check_size("a GPU's UUID", join->devices[i].uuid, GPU_TEXT_BYTES_MAX, error) ||
            !check_size("a GPU's model", join->devices[i].model, GPU_TEXT_BYTES_MAX, error) ||
            !check_range("a GPU's MiB of memory", join->devices[i].memory_mib, 0,
                         NODE_MEMORY_MIB_MAX, error))
            return false;
    return labels_check(LABELS_OF(join, labels), false, error) &&
           check_size("what a node cannot enforce", unenforced_by(join), REASON_BYTES_MAX, error) &&
           check_range("a node's number of GPUs", join->gpus, 0, NODE_GPUS_MAX, error) &&
           check_range("a node's thousandths of a CPU", join->milli_cpus, 0, NODE_MILLI_CPUS_MAX,
                       error) &&
           check_range("a node's MiB of memory", join->memory_mib, 0, NODE_MEMORY_MIB_MAX, error) &&
           check_range("a GPU's MiB of memory", join->gpu_memory_mib, 0, NODE_MEMORY_MIB_MAX,
                       error) &&
           check_size("a node's host name", join->host, HOST_BYTES_MAX, error);
}

static struct resources capacity_of(const struct node_join *join)
{
    return (struct resources){join->gpus * WHOLE_GPU, join->milli_cpus, join->memory_mib};
}

static int64_t gpu_memory_of(const struct node_join *join)
{
    int64_t least = 0;
    for (size_t i = 0; i < join->n_devices; i++)
        if (join->devices[i].memory_mib && (!least || join->devices[i].memory_mib < least))
            least = join->devices[i].memory_mib;
    return least || !join->gpus ? least : join->gpu_memory_mib;
}

/* Whether joining would change nothing, so that it needs no log entry. */
static bool node_has_joined_as(const struct node *node, const struct node_join *join)
{
    if (node->n_devices != join->n_devices)
        return false;
    for (size_t i = 0; i < node->n_devices; i++) {
        const struct gpu_info *had = &node->devices[i], *has = &join->devices[i];
        if (strcmp(had->uuid, has->uuid) != 0 || strcmp(had->model, has->model) != 0 ||
            had->memory_mib != has->memory_mib)
            return false;
    }
    return node->joined && !node->lost && resources_equal(node->capacity, capacity_of(join)) &&
           node->gpu_memory_mib == gpu_memory_of(join) &&
           node->spot_configured == join->interruptible && strcmp(node->host, join->host) == 0 &&
           node_has_own_labels(node, LABELS_OF(join, labels)) &&
           strcmp(node->unenforced, unenforced_by(join)) == 0;
}

static void describe(struct node *node, const struct node_join *join)
{
    replace_text(&node->host, join->host);
    replace_text(&node->unenforced, join->unenforced);
    for (size_t i = 0; i < node->n_devices; i++)
        schema_release(&gpu_info_schema, &node->devices[i]);
    free(node->devices);
    node->n_devices = join->n_devices;
    node->devices = must_copy(join->devices, join->n_devices * sizeof *join->devices);
    for (size_t i = 0; i < node->n_devices; i++)
        schema_adopt(&gpu_info_schema, &node->devices[i]);
}

void node_withdraw(struct state *state, struct node *node)
{
    /* Newest first, so that unpinning one cannot launch another here. */
    while (node_has_pinned(node)) {
        struct job *newest = NULL;
        for (size_t i = 0; i < node->members.count; i++) {
            struct job *job = node->members.items[i]->job;
            if (!job->attempt->launch_ms && (!newest || job->attempt->turn > newest->attempt->turn))
                newest = job;
        }
        ALLOT_ASSERT(newest);
        attempt_unpin(state, newest);
    }
    if (node->promised)
        promise_drop(state, node->promised);
}

static bool check_still_holds(const struct node *node, struct resources capacity,
                              struct error *error)
{
    bool holds = resources_fit(node->held, capacity);
    for (int64_t device = capacity.milli_gpus / WHOLE_GPU;
         device < node->capacity.milli_gpus / WHOLE_GPU; device++)
        holds &= !node->device_use[device];
    if (!holds)
        return REFUSE(error,
                      "the node %s now has less than its jobs hold: it can join once they have "
                      "ended, or it is lost and given up",
                      node->name);
    return true;
}

bool node_join_apply(struct call *call, const void *body)
{
    const struct node_join *join = body;
    struct state *state = call->state;
    struct node *node = state_node(state, call->actor->node);
    struct pool *pool = state_pool(state, node->pool);
    struct resources before = node->capacity, capacity = capacity_of(join);
    if (node_has_joined_as(node, join))
        return true;
    if (!check_still_holds(node, capacity, call->error) ||
        !rental_check_arrival(state, node, join, gpu_memory_of(join), call->error))
        return false;
    if (!unit_check_node(pool, node, capacity, call->error))
        return false;

    node_take_own_labels(call, node, LABELS_OF(join, labels));
    if (!resources_equal(before, capacity) || node->gpu_memory_mib != gpu_memory_of(join) ||
        join->interruptible > node_is_interruptible(node))
        node_withdraw(state, node);
    pool_settle_capacity(state, pool);
    pool_count_node(pool, node, -1);
    node->capacity = capacity;
    node->gpu_memory_mib = gpu_memory_of(join);
    pool->most_gpu_memory_mib = max_i64(pool->most_gpu_memory_mib, node->gpu_memory_mib);
    node->joined = true;
    if (node->lost && node->care.automatic)
        node->care.since_ms = state->cluster.now_ms;
    node->evicted_ms = node->lost ? 0 : node->evicted_ms;
    node->lost = false;
    node->spot_configured = join->interruptible;
    describe(node, join);
    resize_devices(node, before.milli_gpus);
    pool_count_node(pool, node, 1);
    node_touch(state, node);
    rental_note_join(state, node);
    node_record(call, node, "joined", "");
    return true;
}

struct node *node_lookup(const struct state *state, const char *name, struct error *error)
{
    const struct identity *identity = identity_lookup(state, IDENTITY_NODE, name, error);
    return identity ? state_node(state, identity->node) : NULL;
}

bool node_drain_check(const void *body, struct error *error)
{
    const struct node_drain *drain = body;
    if (!*drain->reason)
        return REFUSE(error, "a drain needs a reason, for the ledger and the next operator");
    return check_size("the reason", drain->reason, REASON_BYTES_MAX, error);
}

bool node_drain_apply(struct call *call, const void *body)
{
    const struct node_drain *drain = body;
    struct state *state = call->state;
    struct node *node = node_lookup(state, drain->name, call->error);
    if (!node)
        return false;
    node->draining = true;
    replace_text(&node->reason, drain->reason);
    care_hand_over(state, node);
    call->receipt->at_ms = contract_node_empty_by_ms(state, node, state->cluster.now_ms);
    if (node->lost && node->members.count)
        call->receipt->note =
            "the node is lost, and keeps its jobs with --on-lost wait until it is back or given up";
    node_record(call, node, "drain", drain->reason);
    return true;
}

bool node_resume_apply(struct call *call, const void *body)
{
    struct node *node =
        node_lookup(call->state, ((const struct node_drain *)body)->name, call->error);
    if (!node)
        return false;
    if (care_has_fault(&node->care)) {
        call->receipt->note = "the node is checked first, and drained again if its fault remains";
    } else if (!node->draining && !node->evicted_ms) {
        call->receipt->note = "the node was not draining";
        return true;
    }
    node->draining = false;
    node->evicted_ms = 0;
    replace_text(&node->reason, "");
    care_recheck(call->state, node);
    node_record(call, node, "resume", "");
    return true;
}
