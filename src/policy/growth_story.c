#include "policy/growth_story.h"

#include "policy/demand.h"

static const char *count_nodes(int64_t count, const char *kind, struct arena *arena)
{
    return arena_printf(arena, "%" PRId64 " %snode%s", count, kind, count == 1 ? "" : "s");
}

static struct growth_story tell_coming(const struct demand *demand, struct arena *arena)
{
    const struct pool *pool = demand->pass->pool;
    int64_t now_ms = demand->pass->now_ms, due_ms = demand->ordered_ms + pool->scaling.deadline_ms;
    int64_t start_ms = demand->ordered_ms + pool->supply.took_ms;
    const char *estimate = start_ms > now_ms
                               ? arena_printf(arena, "is expected in %s, and ",
                                              show_rough_duration(start_ms - now_ms).text)
                               : "";
    return (struct growth_story){
        "growing",
        arena_printf(arena,
                     "the pool %s is growing, and it has room on %s from %s, %s %smust "
                     "join within %s",
                     pool->name, count_nodes(demand->awaited, "new ", arena),
                     pool->scaling.provider, demand->awaited == 1 ? "which" : "the last of which",
                     estimate, show_rough_duration(max_i64(due_ms - now_ms, 0)).text),
        true, *estimate ? start_ms : 0};
}

static struct growth_story tell(const struct demand *demand, struct arena *arena)
{
    const struct pool *pool = demand->pass->pool;
    const struct supply *supply = &pool->supply;
    const char *lacking = count_nodes(demand->lacking, "more ", arena);
    switch (demand->relief) {
    case RELIEF_COMING:
        return tell_coming(demand, arena);
    case RELIEF_BACKOFF:
        return (struct growth_story){
            "provider",
            .clause = arena_printf(
                arena, "it needs %s, but %s failed to deliver %s, and is asked again in %s",
                lacking, pool->scaling.provider, count_nodes(supply->refused_nodes, "", arena),
                show_rough_duration(supply->retry_at_ms - demand->pass->now_ms).text)};
    case RELIEF_FULL:
        return (struct growth_story){
            "pool_maximum",
            .clause = arena_printf(arena,
                                   "it needs %s, and the pool %s has or awaits %" PRId64
                                   " of its maximum of %s",
                                   lacking, pool->name, pool->scaling.max_nodes - demand->headroom,
                                   count_nodes(pool->scaling.max_nodes, "", arena))};
    case RELIEF_UNPAID:
        return (struct growth_story){
            "unallocated", .clause = arena_printf(arena,
                                                  "the pool %s grows only for jobs with a "
                                                  "minimum runtime",
                                                  pool->name)};
    default:
        return (struct growth_story){0};
    }
}

struct growth_story growth_explain(const struct state *state, const struct outlook *outlook,
                                   const struct job *job, const struct finding *finding,
                                   struct arena *arena)
{
    const struct pool *pool = state_pool(state, job->pool);
    if (!pool_scales(pool) || finding->gate || job->terms.booking)
        return (struct growth_story){0};
    struct plan plan = {0};
    struct pass pass;
    pass_init(&pass, &plan, state, pool, outlook);
    pass_run(&pass);
    struct growth_story story =
        tell(demand_survey(&pass, job->queue ? job : inquiry_stand_in(&pass, job)), arena);
    story.is_all = story.cause && !finding->promised_ms &&
                   (story.is_all || finding->usable_nodes < job->terms.nodes);
    plan_close(&plan);
    return story;
}
