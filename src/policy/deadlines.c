#include "policy/deadlines.h"

#include <string.h>

#include "policy/explain.h"

enum {
    INQUIRIES_MAX = 4, /* Each costs a pass. */
    OTHERS_WAIT_MS = 50,
};

/* Overdue jobs that wait for the same thing. */
struct batch {
    const struct queue *queue;
    const char *reason; /* NULL for those in a queue, which is yet to be asked about. */
    int64_t *jobs;
    size_t count;
};

struct gathering {
    struct pass *pass;
    struct batch batches[INQUIRIES_MAX];
    size_t n_batches, visits;
};

static const char *reason_outside_queue(const struct job *job)
{
    if (job->queue)
        return NULL;
    return job->attempt     ? "it had its room, and the jobs there were still stopping"
           : job->held      ? "it was held"
           : job->n_after   ? "it was waiting for another job"
           : job->throttled ? "it was waiting for an earlier job of its array to end"
                            : "it was waiting for word from a lost node";
}

static void add_to_batch(struct gathering *gathering, const struct job *job)
{
    const char *reason = reason_outside_queue(job);
    struct batch *batch = gathering->batches, *end = batch + gathering->n_batches;
    while (batch < end && (batch->queue != job->queue || batch->reason != reason))
        batch++;
    if (batch == gathering->batches + INQUIRIES_MAX)
        return;
    if (batch == end) {
        gathering->n_batches++;
        *batch = (struct batch){job->queue, reason,
                                ARENA_NEW(gathering->pass->arena, int64_t, PLAN_DECISIONS_MAX), 0};
    }
    batch->jobs[batch->count++] = job->id;
}

static void gather(struct gathering *gathering, size_t index)
{
    const struct timeline *deadlines = &gathering->pass->state->deadlines;
    if (index >= deadlines->entries.count || gathering->visits == PLAN_DECISIONS_MAX ||
        deadlines->entries.items[index].at_ms > gathering->pass->now_ms)
        return;
    gathering->visits++;
    add_to_batch(gathering, deadlines->entries.items[index].job);
    gather(gathering, 2 * index + 1);
    gather(gathering, 2 * index + 2);
}

static const char *ask_why(struct pass *pass, const struct outlook *outlook, int64_t id)
{
    const struct job *job = job_table_get(&pass->state->jobs, id);
    struct explanation why = policy_explain(pass->state, outlook, job, pass->arena);
    if (!why.obstacle)
        return "its room came free too late";
    size_t size = strnlen(why.obstacle, REASON_BYTES_MAX);
    while ((why.obstacle[size] & 0xc0) == 0x80)
        size--;
    return arena_copy(pass->arena, why.obstacle, size);
}

bool expire_jobs(struct pass *pass, const struct outlook *outlook)
{
    int64_t first_ms = timeline_first_ms(&pass->state->deadlines);
    bool is_first_pool = pass->pool->id == 1;
    if (first_ms > pass->now_ms && is_first_pool)
        pass_wake_at(pass, first_ms);
    if (!first_ms || first_ms > pass->now_ms)
        return false;
    if (!is_first_pool) {
        pass_wake_at(pass, pass->now_ms + OTHERS_WAIT_MS);
        return true;
    }
    struct gathering gathering = {.pass = pass};
    gather(&gathering, 0);
    for (size_t i = 0; i < gathering.n_batches; i++) {
        const struct batch *batch = &gathering.batches[i];
        struct expiry expiry = {batch->jobs, batch->count,
                                batch->reason ? batch->reason
                                              : ask_why(pass, outlook, batch->jobs[0])};
        VECTOR_PUSH(&pass->plan->decisions, (struct decision){COMMAND_EXPIRE, {.expiry = expiry}});
    }
    return true;
}
