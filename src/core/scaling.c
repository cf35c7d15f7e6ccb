#include "core/scaling.h"

#include <string.h>

#include "core/check.h"
#include "core/constraint.h"
#include "core/job.h"
#include "core/ledger.h"
#include "core/node.h"
#include "core/pool.h"
#include "core/rate.h"
#include "core/sizing.h"

enum { DOUBLINGS_MAX = 5 };

struct pool *scaling_pool(const struct call *call, int64_t id)
{
    if (id >= 1 && (size_t)id <= call->state->pools.count &&
        pool_scales(state_pool(call->state, id)))
        return state_pool(call->state, id);
    error_set(call->error, ERROR_REFUSED, "pool number %" PRId64 " does not scale", id);
    return NULL;
}

struct resources scaling_capacity(const struct pool *pool)
{
    struct resources node = pool->scaling.node, seen = pool->supply.seen;
    return (struct resources){node.milli_gpus, node.milli_cpus ? node.milli_cpus : seen.milli_cpus,
                              node.memory_mib ? node.memory_mib : seen.memory_mib};
}

void scaling_imagine_node(const struct pool *pool, struct node *node)
{
    *node = (struct node){
        .name = pool->name,
        .pool = pool->id,
        .capacity = scaling_capacity(pool),
        .joined = true,
        .spot_marked = pool->scaling.interruptible,
        .gpu_memory_mib = pool->supply.gpu_memory_mib,
        .set_labels = pool->scaling.labels,
        .n_set_labels = pool->scaling.n_labels,
    };
}

struct headcount scaling_headcount(const struct pool *pool)
{
    struct headcount count = {0};
    for (size_t i = 0; i < pool->nodes.count; i++) {
        const struct node *node = pool->nodes.items[i];
        int64_t stage = node->rental.stage;
        count.all += !node->removed || stage == RENTAL_LEAVING;
        count.rented += stage != RENTAL_NONE && stage != RENTAL_GONE;
        count.coming += stage == RENTAL_COMING;
        count.leaving += stage == RENTAL_LEAVING;
    }
    return count;
}

/* How many more nodes than have joined it could come to have. */
static int64_t potential(const struct pool *pool)
{
    int64_t more = pool->scaling.max_nodes;
    for (size_t i = 0; more > 0 && i < pool->kinds.count; i++)
        more -= pool->kinds.items[i].count;
    return max_i64(more, 0);
}

void scaling_touch(struct state *state, struct pool *pool)
{
    state_touch(state, RECORD_POOL, pool->id, &pool->changed);
    for (size_t i = 0; i < state->pools.count; i++)
        state->pools.items[i]->revision += pool_scales(state->pools.items[i]);
}

bool scaling_node_suits(const struct node *node, const struct terms *terms,
                        const struct constraint *constraint)
{
    return resources_fit(terms_share(terms, node->capacity, 0), node->capacity) &&
           terms_have_gpu_memory(terms, node->gpu_memory_mib) &&
           !(terms_allocated(terms) && node_is_interruptible(node)) &&
           (!constraint || constraint_admits_node(constraint, node));
}

struct kinship {
    const struct node *next;
    const struct terms *terms;
    const char *within;
};

static bool could_join_gang(const struct node *node, const void *context)
{
    const struct kinship *kinship = context;
    return scaling_node_suits(node, kinship->terms, NULL) &&
           strcmp(node_label_value(node, kinship->within),
                  node_label_value(kinship->next, kinship->within)) == 0;
}

int64_t scaling_most_nodes(const struct pool *pool, const struct terms *terms,
                           const struct constraint *constraint, int64_t present)
{
    struct node next;
    struct kinship kinship = {&next, terms, constraint ? constraint->within : ""};
    int64_t more = potential(pool);
    if (!more)
        return present;
    scaling_imagine_node(pool, &next);
    if (!scaling_node_suits(&next, terms, constraint))
        return present;
    if (!*kinship.within)
        return present + more;
    return max_i64(present,
                   more + constraint_most_nodes(constraint, pool, could_join_gang, &kinship));
}

void scaling_describe(const struct pool *pool, const struct terms *terms, struct buffer *text)
{
    struct resources node = scaling_capacity(pool);
    int64_t more = potential(pool);
    if (!more)
        return;
    buffer_printf(text, ", and may rent %" PRId64 "%s with %s", more,
                  pool->scaling.interruptible ? ", for --min-runtime 0 only," : "",
                  show_rate(resources_rate(node, pool->unit), pool->unit).text);
    if (node.milli_cpus && node.memory_mib)
        buffer_printf(text, " (%s CPUs, %s)", show_decimal(node.milli_cpus, THOUSAND).text,
                      show_memory(node.memory_mib).text);
    else if ((terms->milli_cpus && !node.milli_cpus) || (terms->memory_mib && !node.memory_mib))
        buffer_add_text(text, " (what else they have is unknown until one joins, or an "
                              "administrator gives `allot pool scale --node-cpus --node-mem`)");
}

int64_t scaling_backoff_ms(const struct pool *pool, int64_t failures)
{
    return pool->scaling.retry_ms << min_i64(failures - 1, DOUBLINGS_MAX);
}

static struct scaling merged(const struct pool *pool, const struct pool_scale *scale)
{
    const struct scaling *given = &scale->values;
    struct scaling next = pool->scaling;
    if (!pool_scales(pool)) {
        next.shrink_after_ms = SHRINK_AFTER_DEFAULT_MS;
        next.deadline_ms = RENTAL_DEADLINE_DEFAULT_MS;
        next.retry_ms = RENTAL_RETRY_DEFAULT_MS;
        next.allocated_only = true;
    }
#define TAKE(bit, member) (next.member = scale->fields & (bit) ? given->member : next.member)
    TAKE(SCALE_PROVIDER, provider);
    TAKE(SCALE_MIN, min_nodes);
    TAKE(SCALE_MAX, max_nodes);
    TAKE(SCALE_SPARE, spare_nodes);
    TAKE(SCALE_GPUS, node.milli_gpus);
    TAKE(SCALE_CPUS, node.milli_cpus);
    TAKE(SCALE_MEMORY, node.memory_mib);
    TAKE(SCALE_SHRINK_AFTER, shrink_after_ms);
    TAKE(SCALE_DEADLINE, deadline_ms);
    TAKE(SCALE_RETRY, retry_ms);
    TAKE(SCALE_ALLOCATED_ONLY, allocated_only);
    TAKE(SCALE_LABELS, labels);
    TAKE(SCALE_LABELS, n_labels);
    TAKE(SCALE_INTERRUPTIBLE, interruptible);
    TAKE(SCALE_GPU_MEMORY, gpu_memory_mib);
#undef TAKE
    return next;
}

static bool check_node(const struct pool *pool, const struct scaling *next, struct error *error)
{
    struct resources node = next->node;
    int64_t rate = resources_rate(node, pool->unit);
    if (node.milli_gpus % WHOLE_GPU)
        return REFUSE(error, "a node has a whole number of GPUs");
    if (!check_range("a node's number of GPUs", node.milli_gpus / WHOLE_GPU, 0, NODE_GPUS_MAX,
                     error) ||
        !check_range("a node's thousandths of a CPU", node.milli_cpus, 0, NODE_MILLI_CPUS_MAX,
                     error) ||
        !check_range("a node's MiB of memory", node.memory_mib, 0, NODE_MEMORY_MIB_MAX, error) ||
        !check_range("a GPU's MiB of memory", next->gpu_memory_mib, 0, NODE_MEMORY_MIB_MAX, error))
        return false;
    if (pool->unit == UNIT_CORES && (node.milli_gpus || next->gpu_memory_mib))
        return REFUSE(error, "the pool %s counts cores, so its nodes have no GPUs", pool->name);
    if (!rate)
        return REFUSE(error, "say what each rented node has: %s N",
                      pool->unit == UNIT_CORES ? "--node-cpus" : "--node-gpus");
    return rate * next->max_nodes <= POOL_GPUS_MAX * WHOLE_GPU ||
           REFUSE(error, "%" PRId64 " such nodes would pass a pool's limit of %d %ss",
                  next->max_nodes, POOL_GPUS_MAX, unit_noun(pool->unit));
}

static bool check_settings(const struct pool *pool, const struct scaling *next, int64_t fields,
                           struct error *error)
{
    if (!pool_scales(pool) && (!*next->provider || !(fields & SCALE_MAX)))
        return REFUSE(error, "the pool %s does not scale yet: give --provider NAME and --max N",
                      pool->name);
    if (!check_name("a provider's name", next->provider, error) ||
        !check_range("the most nodes", next->max_nodes, 0, NODES_MAX, error))
        return false;
    if (next->min_nodes > next->max_nodes || next->spare_nodes > next->max_nodes)
        return REFUSE(error,
                      "--min %" PRId64 " and --spare %" PRId64 " must be within --max %" PRId64,
                      next->min_nodes, next->spare_nodes, next->max_nodes);
    if (next->interruptible && next->allocated_only)
        return REFUSE(error, "interruptible nodes take only unallocated work, which no budget pays "
                             "for: to rent them for it, give --grow-for all");
    if (strcmp(next->provider, pool->scaling.provider) != 0 && scaling_headcount(pool).rented)
        return REFUSE(error,
                      "the pool %s still has nodes from %s: give them back first, with --min 0 "
                      "--spare 0 --max 0",
                      pool->name, pool->scaling.provider);
    return check_range("the fewest nodes", next->min_nodes, 0, NODES_MAX, error) &&
           check_range("the number of spare nodes", next->spare_nodes, 0, NODES_MAX, error) &&
           check_duration("the time before shrinking", next->shrink_after_ms, SECOND_MS,
                          WINDOW_MAX_MS, error) &&
           check_duration("a node's deadline", next->deadline_ms, SECOND_MS, DAY_MS, error) &&
           check_duration("the time before a retry", next->retry_ms, SECOND_MS, DAY_MS, error) &&
           labels_check(LABELS_OF(next, labels), false, error) && check_node(pool, next, error);
}

static void record(struct call *call, const struct pool *pool)
{
    struct state *state = call->state;
    const struct scaling *scaling = &pool->scaling;
    ledger_begin(state, "scaling", call->actor);
    ledger_text(state, "pool", pool->name);
    ledger_text(state, "provider", scaling->provider);
    ledger_int(state, "min_nodes", scaling->min_nodes);
    ledger_int(state, "max_nodes", scaling->max_nodes);
    ledger_int(state, "spare_nodes", scaling->spare_nodes);
    ledger_int(state, "node_milli_gpus", scaling->node.milli_gpus);
    ledger_int(state, "node_milli_cpus", scaling->node.milli_cpus);
    ledger_int(state, "node_memory_mib", scaling->node.memory_mib);
    ledger_int(state, "node_gpu_memory_mib", scaling->gpu_memory_mib);
    ledger_text(state, "node_labels", labels_text(LABELS_OF(scaling, labels), &state->scratch));
    ledger_int(state, "shrink_after_ms", scaling->shrink_after_ms);
    ledger_int(state, "deadline_ms", scaling->deadline_ms);
    ledger_int(state, "retry_after_ms", scaling->retry_ms);
    ledger_bool(state, "allocated_only", scaling->allocated_only);
    ledger_bool(state, "interruptible", scaling->interruptible);
    ledger_end(state);
}

bool pool_scale_apply(struct call *call, const void *body)
{
    const struct pool_scale *scale = body;
    struct pool *pool = pool_lookup(call->state, scale->pool, call->error);
    if (!pool || !check_range("the settings to change", scale->fields, 0, SCALE_ALL, call->error))
        return false;
    struct scaling next = merged(pool, scale);
    if (!check_settings(pool, &next, scale->fields, call->error))
        return false;
    if (strcmp(next.provider, pool->scaling.provider) != 0 ||
        next.node.milli_gpus != pool->scaling.node.milli_gpus) {
        pool->supply.seen = (struct resources){0};
        pool->supply.gpu_memory_mib = 0;
    }
    if (next.gpu_memory_mib)
        pool->supply.gpu_memory_mib = next.gpu_memory_mib;
    schema_adopt(&scaling_schema, &next);
    schema_release(&scaling_schema, &pool->scaling);
    pool->scaling = next;
    /* Whoever does this may have mended the provider, or changed what it sends. */
    pool->supply.failures = pool->supply.retry_at_ms = 0;
    scaling_touch(call->state, pool);
    record(call, pool);
    return true;
}
