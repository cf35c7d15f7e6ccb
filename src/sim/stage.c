#include "sim/stage.h"

#include "core/pool.h"

static void put_nothing(struct archive *archive, const struct record_key *key,
                        const struct schema *schema, const void *object)
{
    (void)archive, (void)key, (void)schema, (void)object;
}

static void remove_nothing(struct archive *archive, const struct record_key *key)
{
    (void)archive, (void)key;
}

bool stage_apply(struct stage *stage, int64_t actor, enum command_type type, const void *body,
                 struct error *error)
{
    struct receipt receipt;
    return command_apply(&stage->state,
                         &(struct command){.type = type, .actor = actor, .body = body}, &receipt,
                         error);
}

/* With the settings of the default one. */
static bool add_pool(struct stage *stage, const char *name, struct error *error)
{
    const struct pool *usual = state_pool(&stage->state, 1);
    struct pool_set set = {name,
                           "",
                           usual->window_ms,
                           .has_unit = true,
                           .unit = usual->unit,
                           .placement = usual->placement};
    return pool_lookup(&stage->state, name, error) ||
           stage_apply(stage, STAGE_USER, COMMAND_POOL_SET, &set, error);
}

static bool add_node(struct stage *stage, size_t index, const struct scenario_node *node,
                     struct error *error)
{
    /* A scenario's own names need not be ones that a cluster would take. */
    struct node_add add = {arena_printf(&stage->state.scratch, "n%zu", index + 1),
                           node->shape.pool ? node->shape.pool : ""};
    return add_pool(stage, add.pool, error) &&
           stage_apply(stage, STAGE_USER, COMMAND_NODE_ADD, &add, error) &&
           stage_apply(stage, STAGE_NODES + (int64_t)index, COMMAND_NODE_JOIN,
                       &(struct node_join){.gpus = node->gpus,
                                           .milli_cpus = node->cpus * THOUSAND,
                                           .host = "",
                                           .interruptible = node->interruptible,
                                           .labels = node->shape.labels,
                                           .n_labels = node->shape.n_labels,
                                           .gpu_memory_mib = node->gpu_memory_mib},
                       error);
}

bool stage_open(struct stage *stage, const struct scenario *scenario, int64_t window_ms,
                struct error *error)
{
    /* With no request ids, environments or expiry, the core reads nothing back. */
    stage->archive = (struct archive){.put = put_nothing, .remove = remove_nothing};
    state_init(&stage->state, &stage->archive);
    state_begin(&stage->state, STAGE_EPOCH_MS);
    bool ok = stage_apply(stage, STAGE_LEADER, COMMAND_CLUSTER_INIT,
                          &(struct cluster_init){"sim", 0, "nobody"}, error) &&
              stage_apply(stage, STAGE_USER, COMMAND_POOL_SET,
                          &(struct pool_set){.name = DEFAULT_POOL,
                                             .site = "",
                                             .window_ms = window_ms,
                                             .has_unit = true,
                                             .unit = scenario_unit(scenario),
                                             .placement = scenario->placement},
                          error);
    stage->state.cluster.settings.job_retention_ms = CLUSTER_TIME_MAX_MS;
    for (size_t i = 0; ok && i < scenario->nodes.count - scenario->scaling.slots; i++)
        ok = add_node(stage, i, &scenario->nodes.items[i], error);
    if (ok && scenario->scaling.slots)
        ok = stage_apply(stage, STAGE_USER, COMMAND_POOL_SCALE,
                         &(struct pool_scale){"", SCALE_ALL, scenario->scaling.settings}, error);
    /* After the nodes, which guarantees are a part of. */
    ok = ok && stage_apply(stage, STAGE_USER, COMMAND_BUDGET_SET,
                           &(struct budget_set){scenario->budgets.items, scenario->budgets.count,
                                                "", false},
                           error);
    state_commit(&stage->state);
    return ok;
}

void stage_close(struct stage *stage)
{
    state_close(&stage->state);
}

struct submit stage_submission(const struct scenario_job *job, int64_t grace_s)
{
    static const char *command[] = {"true"};
    struct submit submit = {
        .name = "",
        .budget = job->budget,
        .milli_gpus = job->milli_gpus,
        .nodes = job->nodes,
        .milli_cpus = job->milli_cpus,
        .gpu_memory_mib = job->gpu_memory_mib,
        .placement = job->placement,
        .min_runtime_ms = job->min_runtime_s * SECOND_MS,
        .has_grace = true,
        .grace_ms = grace_s * SECOND_MS,
        .priority = job->priority,
        .begin.in_ms = max_i64(job->begin_s - job->submit_s, 0) * SECOND_MS,
        .start_by.in_ms = max_i64(job->start_by_s - job->submit_s, 0) * SECOND_MS,
        .launch = {command, COUNT_OF(command), .directory = ""},
    };
    job_shape_apply(&job->shape, &submit);
    return submit;
}
