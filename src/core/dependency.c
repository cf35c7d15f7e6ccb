#include "core/dependency.h"

#include <stdlib.h>

#include "core/check.h"
#include "core/history.h"
#include "core/job.h"
#include "core/namesakes.h"

bool dependencies_check(const struct submit *submit, struct error *error)
{
    for (size_t i = 0; i < submit->n_after; i++)
        if (!check_range("a dependency's condition", submit->after[i].condition, AFTER_OK,
                         AFTER_STARTED, error))
            return false;
    return check_range("the number of dependencies, over all the jobs,",
                       (int64_t)submit->n_after * max_i64((int64_t)submit->n_array, 1), 0,
                       DEPENDENCIES_MAX, error);
}

static bool is_met(const struct dependency *dependency, const struct job *ended)
{
    return dependency->condition == AFTER_ANY || dependency->condition == AFTER_STARTED ||
           (dependency->condition == AFTER_OK) == (ended->state == JOB_SUCCEEDED);
}

static const char *explain_unmet(const struct dependency *dependency, const struct job *ended,
                                 struct arena *arena)
{
    return arena_printf(arena,
                        "its dependency can no longer be met: it was to run after job %" PRId64
                        ":%s, which ended as %s",
                        ended->id, label_of(condition_labels, dependency->condition),
                        label_of(job_state_labels, ended->state));
}

static int by_job(const void *a, const void *b)
{
    return COMPARE(((const struct dependency *)a)->job, ((const struct dependency *)b)->job);
}

bool dependencies_find_unmet(const struct state *state, const struct submit *submit,
                             struct job *record, struct arena *arena, struct error *error)
{
    size_t namesakes = 0;
    const struct job *namesake =
        submit->singleton ? namesakes_find(state, record, &namesakes) : NULL;
    if ((namesakes + submit->n_after) * (submit->n_array ? submit->n_array : 1) > DEPENDENCIES_MAX)
        return REFUSE(
            error,
            "waiting for the %zu jobs of that name makes over %d dependencies: use another "
            "name, or submit it later",
            namesakes, DEPENDENCIES_MAX);
    record->after = ARENA_NEW(arena, struct dependency, namesakes + submit->n_after);
    for (; namesake; namesake = namesake->next_namesake)
        record->after[record->n_after++] = (struct dependency){namesake->id, AFTER_ANY};
    qsort(record->after, namesakes, sizeof *record->after, by_job);
    for (size_t i = 0; i < submit->n_after; i++) {
        const struct dependency *dependency = &submit->after[i];
        const struct job *other = history_job(state, dependency->job, arena, error);
        if (!other)
            return false;
        if (dependency->condition == AFTER_STARTED && other->first_start_ms)
            continue;
        if (!job_state_is_final(other->state))
            record->after[record->n_after++] = *dependency;
        else if (!is_met(dependency, other))
            return REFUSE(error, "%s", explain_unmet(dependency, other, arena));
    }
    return true;
}

void dependencies_index(struct state *state, const struct job *job)
{
    for (size_t i = 0; i < job->n_after; i++) {
        struct job *other = job_table_get(&state->jobs, job->after[i].job);
        ALLOT_ASSERT(other);
        VECTOR_PUSH(&other->dependents, job->id);
    }
}

void dependencies_note_start(struct state *state, const struct job *started)
{
    for (size_t i = 0; i < started->dependents.count; i++) {
        struct job *job = job_table_get(&state->jobs, started->dependents.items[i]);
        size_t kept = 0;
        for (size_t j = 0; job && j < job->n_after; j++)
            if (job->after[j].job != started->id || job->after[j].condition != AFTER_STARTED)
                job->after[kept++] = job->after[j];
        if (job && kept < job->n_after) {
            job->n_after = kept;
            job_touch(state, job);
            job_enqueue(state, job);
        }
    }
}

static void resolve(struct state *state, struct job *job, const struct job *ended,
                    struct doomed_jobs *doomed)
{
    size_t kept = 0;
    for (size_t i = 0; i < job->n_after; i++) {
        struct dependency dependency = job->after[i];
        if (dependency.job == ended->id && is_met(&dependency, ended))
            continue;
        if (dependency.job == ended->id)
            VECTOR_PUSH(&doomed->list,
                        (struct doom){job->id, explain_unmet(&dependency, ended, &state->scratch)});
        job->after[kept++] = dependency;
    }
    /* A replica that has restarted does not have it among the dependents, if it no longer waits. */
    if (kept == job->n_after)
        return;
    job->n_after = kept;
    job_touch(state, job);
    job_enqueue(state, job);
}

/* An array's jobs are let in by order of id, so those still waiting are all after one that had its
 * turn. */
static void pass_turn(struct state *state, const struct job *ended)
{
    struct job *next = job_table_next(&state->jobs, ended->id);
    while (next && next->array == ended->array && !next->throttled)
        next = job_table_next(&state->jobs, next->id);
    if (next && next->array == ended->array) {
        next->throttled = false;
        job_touch(state, next);
        job_enqueue(state, next);
    }
}

void dependencies_resolve(struct state *state, const struct job *ended, struct doomed_jobs *doomed)
{
    for (size_t i = 0; i < ended->dependents.count; i++) {
        struct job *job = job_table_get(&state->jobs, ended->dependents.items[i]);
        if (job)
            resolve(state, job, ended, doomed);
    }
    if (ended->array_limited && !ended->throttled)
        pass_turn(state, ended);
}
