#include "executor/retention.h"

#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/system.h"
#include "executor/output.h"

enum { REMOVALS_PER_TURN_MAX = 16 };

struct kept {
    struct attempt_id id;
    int64_t bytes, since_wall_ms;
};

struct retention {
    const char *root;
    struct retention_limits limits;
    uv_timer_t timer;
    VECTOR(struct kept) queue; /* Oldest first, from `head` on. */
    size_t head;
    int64_t bytes;
};

/* Until the oldest is to go; the queue is not empty. */
static int64_t wait_ms(const struct retention *retention)
{
    if (retention->bytes > retention->limits.bytes ||
        (int64_t)(retention->queue.count - retention->head) > retention->limits.attempts)
        return 0;
    int64_t age_ms = wall_ms() - retention->queue.items[retention->head].since_wall_ms;
    return max_i64(retention->limits.age_ms - age_ms, 0);
}

static void on_timer(uv_timer_t *timer);

static void set_timer(struct retention *retention)
{
    /* A timer set to 0 from its own callback would run again before the loop looks at sockets. */
    if (retention->head < retention->queue.count)
        uv_timer_start(&retention->timer, on_timer, (uint64_t)wait_ms(retention) + 1, 0);
}

static void on_timer(uv_timer_t *timer)
{
    struct retention *retention = timer->data;
    struct kept *items = retention->queue.items;
    for (int i = 0; i < REMOVALS_PER_TURN_MAX && retention->head < retention->queue.count &&
                    !wait_ms(retention);
         i++) {
        const struct kept *oldest = &items[retention->head++];
        output_remove(retention->root, oldest->id);
        retention->bytes -= oldest->bytes;
    }
    if (retention->head > retention->queue.count / 8) {
        retention->queue.count -= retention->head;
        memmove(items, items + retention->head, retention->queue.count * sizeof *items);
        retention->head = 0;
    }
    set_timer(retention);
}

static void keep(struct retention *retention, struct attempt_id id)
{
    struct output_usage usage;
    if (!output_measure(retention->root, id, &usage))
        return;
    VECTOR_PUSH(&retention->queue, (struct kept){id, usage.bytes, usage.written_ms});
    retention->bytes += usage.bytes;
}

static int compare_age(const void *a, const void *b)
{
    return COMPARE(((const struct kept *)a)->since_wall_ms,
                   ((const struct kept *)b)->since_wall_ms);
}

struct retention *retention_open(uv_loop_t *loop, const char *root, struct retention_limits limits,
                                 struct error *error)
{
    attempt_ids ids = {0};
    if (!spool_list_output(root, &ids, error))
        return NULL;
    struct retention *retention = must_alloc(sizeof *retention);
    retention->root = root;
    retention->limits = limits;
    for (size_t i = 0; i < ids.count; i++)
        if (access(spool_live_path(root, ids.items[i], LIVE_RECORD).text, F_OK) != 0)
            keep(retention, ids.items[i]);
    free(ids.items);
    if (retention->queue.count)
        qsort(retention->queue.items, retention->queue.count, sizeof(struct kept), compare_age);
    uv_timer_init(loop, &retention->timer);
    retention->timer.data = retention;
    set_timer(retention);
    return retention;
}

static void free_retention(uv_handle_t *timer)
{
    struct retention *retention = timer->data;
    free(retention->queue.items);
    free(retention);
}

void retention_close(struct retention *retention)
{
    uv_close((uv_handle_t *)&retention->timer, free_retention);
}

void retention_add(struct retention *retention, struct attempt_id id)
{
    /* The next executor goes by the file's time, and a job may have been silent for days. */
    utimes(spool_output_path(retention->root, id, 0).text, NULL);
    keep(retention, id);
    set_timer(retention);
}
