#include "sim/provider.h"

#include <string.h>
#include <unistd.h>

#include "config/table.h"
#include "core/pool.h"
#include "core/scaling.h"
#include "sim/stage.h"

enum { MAX, GPUS, BOOT, MIN, SPARE, SHRINK_AFTER, STOCK, GROW_FOR, COLUMNS };

static const char *const columns[COLUMNS] = {"max_nodes",   "gpus",           "boot_s", "min_nodes",
                                             "spare_nodes", "shrink_after_s", "stock",  "grow_for"};

static bool take_row(void *context, const struct table *table, struct error *error)
{
    struct scenario *scenario = context;
    const int64_t day_s = DAY_MS / SECOND_MS;
    const int64_t limits[GROW_FOR] = {NODES_MAX, NODE_GPUS_MAX, day_s / 2, NODES_MAX,
                                      NODES_MAX, day_s,         NODES_MAX};
    int64_t values[GROW_FOR] = {
        [SHRINK_AFTER] = SHRINK_AFTER_DEFAULT_MS / SECOND_MS, [STOCK] = NODES_MAX};
    if (scenario->scaling.slots)
        return TABLE_FAIL(table, MAX, error, "only the default pool scales, so give one row");
    for (size_t i = 0; i < GROW_FOR; i++) {
        if ((i <= BOOT || *table_text(table, i)) &&
            !table_number(table, i, 1, &values[i], NULL, error))
            return false;
        if (values[i] > limits[i])
            return TABLE_FAIL(table, i, error, "this is over the limit of %" PRId64, limits[i]);
        if (!values[i] && (i == GPUS || i == SHRINK_AFTER))
            return TABLE_FAIL(table, i, error, "this must be above 0");
        if (values[i] > values[MAX] && (i == MIN || i == SPARE))
            return TABLE_FAIL(table, i, error, "this is more than max_nodes");
    }
    const char *grow_for = table_text(table, GROW_FOR);
    bool for_all = strcasecmp(grow_for, "all") == 0;
    if (*grow_for && !for_all && strcasecmp(grow_for, "allocated") != 0)
        return TABLE_FAIL(table, GROW_FOR, error, "give allocated or all");
    int64_t slots = values[MAX];
    for (size_t i = 0; i < scenario->nodes.count; i++) {
        const char *pool = scenario->nodes.items[i].shape.pool;
        slots -= !pool || !*pool || strcmp(pool, DEFAULT_POOL) == 0;
    }
    if (slots <= 0)
        return TABLE_FAIL(table, MAX, error,
                          "this counts those in nodes.csv, and leaves none to rent");
    scenario->scaling = (struct scenario_scaling){
        (size_t)slots,
        {"sim", values[MIN], values[MAX], values[SPARE],
         .node.milli_gpus = values[GPUS] * WHOLE_GPU,
         .shrink_after_ms = values[SHRINK_AFTER] * SECOND_MS,
         .deadline_ms = max_i64(RENTAL_DEADLINE_DEFAULT_MS, 2 * values[BOOT] * SECOND_MS),
         .retry_ms = RENTAL_RETRY_DEFAULT_MS, .allocated_only = !for_all},
        values[BOOT],
        values[STOCK]};
    for (int64_t i = 1; i <= slots; i++)
        VECTOR_PUSH(&scenario->nodes,
                    (struct scenario_node){arena_printf(&scenario->arena, "rented-%" PRId64, i),
                                           .gpus = values[GPUS]});
    return true;
}

bool sim_scaling_read(struct scenario *scenario, const char *path, struct error *error)
{
    if (access(path, F_OK) != 0)
        return true;
    struct table *table = table_open_with_optional(path, columns, MIN, COLUMNS, error);
    if (!table)
        return false;
    bool ok = table_read(table, take_row, scenario, error) &&
              (scenario->scaling.slots ||
               FAIL(error, ERROR_MALFORMED, "%s:1:1: there are no rows under the header", path));
    table_close(table);
    return ok;
}

void sim_provider_count(struct sim_provider *provider, int64_t now_s)
{
    provider->node_s += provider->machines * (now_s - provider->counted_s);
    provider->counted_s = now_s;
}

static bool grow(struct sim_provider *provider, const struct scenario *scenario,
                 struct stage *stage, int64_t order, int64_t count, struct error *error)
{
    const struct pool *pool = state_pool(&stage->state, 1);
    int64_t *nodes = ARENA_NEW(&stage->state.scratch, int64_t, count);
    struct rental_step step = {RENTAL_REFUSED, 1, order, nodes, 0, "has none"};
    /* Those that are refused count too, until the shrink that follows in the same second. */
    provider->machines += count;
    if (provider->machines <= scenario->scaling.stock)
        return true;
    for (size_t i = 0; i < pool->nodes.count; i++)
        if (pool->nodes.items[i]->rental.order == step.order)
            nodes[step.n_nodes++] = pool->nodes.items[i]->id;
    return stage_apply(stage, STAGE_LEADER, COMMAND_RENTAL_STEP, &step, error);
}

static bool shrink(struct sim_provider *provider, struct stage *stage, struct rental_step step,
                   struct error *error)
{
    step.event = RENTAL_SHRUNK;
    provider->machines -= (int64_t)step.n_nodes;
    return stage_apply(stage, STAGE_LEADER, COMMAND_RENTAL_STEP, &step, error);
}

bool sim_provider_follow(struct sim_provider *provider, const struct scenario *scenario,
                         struct stage *stage, const struct plan *plan, struct error *error)
{
    /* Orders that are made together are numbered in a row. */
    int64_t order = state_pool(&stage->state, 1)->supply.last_order;
    for (size_t i = 0; i < plan->decisions.count; i++)
        order -= plan->decisions.items[i].type == COMMAND_RENT;
    bool ok = true;
    for (size_t i = 0; ok && i < plan->decisions.count; i++) {
        const struct decision *decision = &plan->decisions.items[i];
        if (decision->type == COMMAND_RENT)
            ok = grow(provider, scenario, stage, ++order, decision->body.rent.nodes, error);
        else if (decision->type == COMMAND_RENTAL_STEP &&
                 decision->body.rental.event == RENTAL_SHRINK)
            ok = shrink(provider, stage, decision->body.rental, error);
    }
    return ok;
}

static int64_t booted_s(const struct scenario *scenario, const struct node *node)
{
    return node->rental.stage == RENTAL_COMING
               ? (node->rental.since_ms - STAGE_EPOCH_MS) / SECOND_MS + scenario->scaling.boot_s
               : INT64_MAX;
}

int64_t sim_provider_next_s(const struct scenario *scenario, const struct stage *stage)
{
    int64_t next_s = INT64_MAX;
    for (size_t i = scenario->nodes.count - scenario->scaling.slots; i < stage->state.nodes.count;
         i++)
        next_s = min_i64(next_s, booted_s(scenario, stage->state.nodes.items[i]));
    return next_s;
}

bool sim_provider_deliver(const struct scenario *scenario, struct stage *stage, struct error *error)
{
    int64_t now_s = (stage->state.cluster.now_ms - STAGE_EPOCH_MS) / SECOND_MS;
    for (size_t i = scenario->nodes.count - scenario->scaling.slots; i < stage->state.nodes.count;
         i++)
        if (booted_s(scenario, stage->state.nodes.items[i]) <= now_s &&
            !stage_apply(stage, STAGE_NODES + (int64_t)i, COMMAND_NODE_JOIN,
                         &(struct node_join){scenario->nodes.items[i].gpus, .host = ""}, error))
            return false;
    return true;
}
