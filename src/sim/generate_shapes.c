#include "sim/generate_shapes.h"

#include "core/check.h"
#include "core/options.h"

enum { OTHER_SIZES = 2, POOLS_MOST = OPTIONS_MAX / (OTHER_SIZES + 1) };

const char *const flexibility_labels[] = {"pools", "sizes", NULL};

bool recipe_check_shapes(const struct recipe *recipe, struct error *error)
{
    if (recipe->flexible[FLEXIBLE_POOLS] && recipe->pools < 2)
        return REFUSE(error, "a choice of pools needs --pools 2 or more");
    return check_range("the number of pools", recipe->pools, 1, min_i64(POOLS_MOST, recipe->nodes),
                       error);
}

int64_t recipe_pool_nodes(const struct recipe *recipe)
{
    return recipe->nodes / recipe->pools;
}

/* `count` pools, from this one on and round again. */
static const char *name_pools(const struct recipe *recipe, int64_t first, int64_t count,
                              struct arena *arena)
{
    const char *text = "";
    for (int64_t i = 0; i < count; i++)
        text = arena_printf(arena, "%s%spool%" PRId64, text, i ? "," : "",
                            (first + i) % recipe->pools + 1);
    return recipe->pools > 1 ? text : NULL;
}

static void add_smaller_sizes(struct scenario_job *job, struct arena *arena)
{
    struct job_size *sizes = ARENA_NEW(arena, struct job_size, OTHER_SIZES);
    job->shape.other_sizes = sizes;
    for (int64_t gpus = job->milli_gpus / WHOLE_GPU / 2;
         gpus && job->shape.n_other_sizes < OTHER_SIZES; gpus /= 2)
        sizes[job->shape.n_other_sizes++].milli_gpus = gpus * WHOLE_GPU;
}

void scenario_add_shapes(struct scenario *scenario, const struct recipe *recipe)
{
    struct arena *arena = &scenario->arena;
    for (int64_t i = 0; i < recipe->nodes; i++) {
        struct node_shape *shape = &scenario->nodes.items[i].shape;
        shape->pool = name_pools(recipe, i * recipe->pools / recipe->nodes, 1, arena);
        if (!recipe->rack_size)
            continue;
        shape->labels = ARENA_NEW(arena, const char *, 1);
        shape->labels[shape->n_labels++] =
            arena_printf(arena, "rack=rack%" PRId64, i / recipe->rack_size + 1);
    }
    /* Each job goes to the pool that has been sent the least work, so none is overloaded by design.
     */
    int64_t work[POOLS_MOST] = {0};
    for (size_t i = 0; i < scenario->jobs.count; i++) {
        struct scenario_job *job = &scenario->jobs.items[i];
        int64_t home = 0;
        for (int64_t pool = 1; pool < recipe->pools; pool++)
            home = work[pool] < work[home] ? pool : home;
        work[home] += job->milli_gpus * job->duration_s;
        job->shape.pool =
            name_pools(recipe, home, recipe->flexible[FLEXIBLE_POOLS] ? recipe->pools : 1, arena);
        if (recipe->flexible[FLEXIBLE_SIZES])
            add_smaller_sizes(job, arena);
    }
}
