#include "core/job.h"

#include <stdlib.h>

#include "core/account.h"
#include "core/attempt.h"
#include "core/booking.h"
#include "core/dependency.h"
#include "core/history.h"
#include "core/meter.h"
#include "core/namesakes.h"
#include "core/occupancy.h"
#include "core/promise.h"
#include "core/queue.h"
#include "core/timetable.h"

#define TO(state) (1U << (state))

/* Every attempt ends through "stopping", if only for an instant. */
static const unsigned successors[] = {
    [JOB_QUEUED] = TO(JOB_STARTING) | TO(JOB_CANCELLED),
    [JOB_STARTING] = TO(JOB_RUNNING) | TO(JOB_STOPPING),
    [JOB_RUNNING] = TO(JOB_STOPPING),
    [JOB_STOPPING] =
        TO(JOB_QUEUED) | TO(JOB_SUCCEEDED) | TO(JOB_FAILED) | TO(JOB_CANCELLED) | TO(JOB_PREEMPTED),
};

void job_count(struct state *state, struct job *job, int64_t change)
{
    job->account = account_of_user(state, job->pool, job->budget, job->user);
    state_identity(state, job->user)->jobs += change;
    if (job->terms.booking)
        booking_find(state, job->terms.booking)->jobs += change;
    for (struct budget *budget = state_budget(state, job->budget); budget; budget = budget->parent)
        budget->jobs += change;
}

struct job *job_insert(struct state *state, const struct job *record)
{
    struct job *job = must_copy(record, sizeof *record);
    schema_adopt(&job_schema, job);
    namesakes_expect(state, job);
    job_table_add(&state->jobs, job->id, job);
    job_count(state, job, 1);
    if (job->attempt)
        occupancy_add(state, job);
    job_enqueue(state, job);
    if (job->pledge)
        promise_index(state, job);
    dependencies_index(state, job);
    namesakes_add(state, job);
    return job;
}

void job_enqueue(struct state *state, struct job *job)
{
    timetable_index(state, job);
    if (!job->attempt && !job->first_start_ms && (job_is_parked(job) || !job->ready_ms))
        job->ready_ms = job_is_parked(job) ? 0 : state->cluster.now_ms;
    if (!job->attempt && !job->queue && !job_is_parked(job))
        queue_add(state, job);
}

void job_dequeue(struct state *state, struct job *job)
{
    if (job->attempt && !job->attempt->launch_ms)
        attempt_unpin(state, job);
    if (job->pledge)
        promise_drop(state, job);
    if (job->queue)
        queue_remove(state, job);
    job_touch(state, job);
}

static void job_free(struct job *job)
{
    schema_release(&job_schema, job);
    free(job->dependents.items);
    free(job);
}

void jobs_close(struct state *state)
{
    struct job *job = job_table_next(&state->jobs, 0);
    while (job) {
        struct job *next = job_table_next(&state->jobs, job->id);
        job_free(job);
        job = next;
    }
    namesakes_close(state);
    job_table_close(&state->jobs);
}

void job_touch(struct state *state, struct job *job)
{
    state_touch(state, RECORD_JOB, job->id, &job->changed);
}

void job_move(struct state *state, struct job *job, enum job_state next)
{
    ALLOT_ASSERT(!job_state_is_final(job->state) && successors[job->state] & TO(next));
    job->state = next;
    job->version++;
    timetable_index(state, job);
    if (next == JOB_RUNNING) {
        meter_note_start(state, job);
        dependencies_note_start(state, job);
    }
    job_touch(state, job);
}

static void end_one(struct state *state, struct job *job, enum job_state final, const char *reason,
                    struct doomed_jobs *doomed)
{
    job_dequeue(state, job);
    ALLOT_ASSERT(!job->attempt && job_state_is_final(final));
    job_move(state, job, final);
    job->end_ms = max_i64(job->end_ms, state->cluster.now_ms);
    replace_text(&job->reason, reason);
    job_count(state, job, -1);
    job_table_remove(&state->jobs, job->id);
    namesakes_remove(state, job);
    history_add_job(state, job);
    dependencies_resolve(state, job, doomed);
    job_free(job);
}

void job_end(struct state *state, struct job *job, enum job_state final, const char *reason)
{
    /* A list, since a chain of dependencies may be longer than the stack is deep. */
    struct doomed_jobs doomed = {0};
    end_one(state, job, final, reason, &doomed);
    for (size_t i = 0; i < doomed.list.count; i++) {
        struct job *next = job_table_get(&state->jobs, doomed.list.items[i].job);
        if (next)
            end_one(state, next, JOB_CANCELLED, doomed.list.items[i].reason, &doomed);
    }
    free(doomed.list.items);
}

static int64_t in_proportion(int64_t amount, int64_t part, int64_t whole)
{
    return part >= whole ? amount : amount * part / whole;
}

struct resources terms_share(const struct terms *terms, struct resources capacity, int64_t rank)
{
    struct resources share = {terms->milli_gpus, terms->milli_cpus, terms->memory_mib};
    if (terms->nodes > 1) {
        int64_t gpus = terms->milli_gpus / WHOLE_GPU;
        share.milli_gpus = (gpus / terms->nodes + (rank < gpus % terms->nodes)) * WHOLE_GPU;
    }
    if (!share.milli_cpus)
        share.milli_cpus =
            in_proportion(capacity.milli_cpus, share.milli_gpus, capacity.milli_gpus);
    if (!share.memory_mib)
        share.memory_mib = in_proportion(capacity.memory_mib, share_rate(share),
                                         resources_rate(capacity, terms_unit(terms)));
    return share;
}
