/* The query about a pool's present and its last hour. */
#include "server/queries.h"

#include "core/pool.h"
#include "wire/board_views.h"

enum { STATUSES_MAX = 32 };

static void count_nodes(struct asking *asking, const struct pool *pool, struct activity_view *view)
{
    int64_t counts[STATUSES_MAX] = {0};
    for (size_t i = 0; i < pool->nodes.count; i++) {
        const struct node *node = pool->nodes.items[i];
        counts[node_status_of(&asking->outlook, node)]++;
        for (size_t j = 0; j < node->members.count; j++) {
            const struct member *member = node->members.items[j];
            const struct attempt *attempt = member->job->attempt;
            view->running_jobs += member == attempt->members && attempt->launch_ms;
        }
    }
    struct status_count *rows = ARENA_NEW(asking->arena, struct status_count, STATUSES_MAX);
    for (int64_t status = 0; status < STATUSES_MAX; status++)
        if (counts[status])
            rows[view->n_nodes++] = (struct status_count){status, counts[status]};
    view->nodes = rows;
}

static struct activity_point mean_of(const struct pulse *pulse, const struct pool *pool,
                                     int64_t from, int64_t to)
{
    struct pulse_sample sum = {0};
    for (int64_t number = from; number < to; number++) {
        struct pulse_sample sample = pulse_at(pulse, pool, number);
        sum.capacity += sample.capacity;
        sum.allocated += sample.allocated;
        sum.unallocated += sample.unallocated;
        sum.waiting_jobs += sample.waiting_jobs;
    }
    double count = (double)(to - from), scale = count * WHOLE_GPU;
    return (struct activity_point){from * PULSE_STEP_MS, (double)sum.capacity / scale,
                                   (double)sum.allocated / scale, (double)sum.unallocated / scale,
                                   (double)sum.waiting_jobs / count};
}

static void list_points(struct asking *asking, const struct pool *pool, int64_t since_ms,
                        struct activity_view *view)
{
    const struct pulse *pulse = &asking->machine->pulse;
    int64_t end = divide_up(view->now_ms, PULSE_STEP_MS);
    int64_t from = max_i64(max_i64(since_ms, pool->first_capacity_ms) / PULSE_STEP_MS,
                           max_i64(pulse_first(pulse, asking->state), end - PULSE_SAMPLES));
    /* Steps lie on multiples of themselves, so that a point does not change once it is past. */
    int64_t step = max_i64(divide_up(max_i64(end - from, 0), ACTIVITY_POINTS_MAX - 2), 1);
    struct activity_point *points =
        ARENA_NEW(asking->arena, struct activity_point, ACTIVITY_POINTS_MAX);
    for (int64_t to; from < end; from = to) {
        to = min_i64((from / step + 1) * step, end);
        points[view->n_points++] = mean_of(pulse, pool, from, to);
    }
    int64_t present = max_i64(end, pulse->next);
    points[view->n_points] = mean_of(pulse, pool, present, present + 1);
    points[view->n_points++].at_ms = view->now_ms;
    view->points = points;
}

bool answer_activity(struct asking *asking, const void *query, void *view)
{
    const struct activity_query *asked = query;
    const struct pool *pool = pool_lookup(asking->state, asked->pool, asking->error);
    if (!pool)
        return false;
    *(struct activity_view *)view = (struct activity_view){
        .pool = pool->name,
        .unit = pool->unit,
        .now_ms = max_i64(asking->outlook.now_ms, asking->state->cluster.now_ms),
        .began_ms = pool->first_capacity_ms,
        .promised_jobs = (int64_t)pool->n_promised};
    count_nodes(asking, pool, view);
    list_points(asking, pool, asked->since_ms, view);
    return true;
}
