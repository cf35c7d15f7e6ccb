#include "core/dependency.h"

#include <string.h>

#include "core/check.h"
#include "core/history.h"
#include "core/job.h"

bool dependencies_check(const struct submit *submit, struct error *error)
{
    for (size_t i = 0; i < submit->n_after; i++)
        if (!check_range("a dependency's condition", submit->after[i].condition, AFTER_OK,
                         AFTER_FAILED, error))
            return false;
    return check_range("the number of dependencies, over all the jobs,",
                       (int64_t)submit->n_after * max_i64((int64_t)submit->n_array, 1), 0,
                       DEPENDENCIES_MAX, error);
}

static bool is_met(const struct dependency *dependency, const struct job *ended)
{
    return dependency->condition == AFTER_ANY ||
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

/* Reads the live jobs only until it has seen all of that user's. `found` may be NULL. */
static size_t find_namesakes(const struct state *state, const struct job *record,
                             struct dependency *found)
{
    size_t count = 0;
    int64_t unseen = state_identity(state, record->user)->jobs;
    for (const struct job *job = job_table_next(&state->jobs, 0); job && unseen;
         job = job_table_next(&state->jobs, job->id)) {
        unseen -= job->user == record->user;
        if (job->user != record->user || strcmp(job->name, record->name) != 0)
            continue;
        if (found)
            found[count] = (struct dependency){job->id, AFTER_ANY};
        count++;
    }
    return count;
}

bool dependencies_find_unmet(const struct state *state, const struct submit *submit,
                             struct job *record, struct arena *arena, struct error *error)
{
    size_t namesakes = submit->singleton ? find_namesakes(state, record, NULL) : 0;
    if ((namesakes + submit->n_after) * (submit->n_array ? submit->n_array : 1) > DEPENDENCIES_MAX)
        return REFUSE(
            error,
            "waiting for the %zu jobs of that name makes over %d dependencies: use another "
            "name, or submit it later",
            namesakes, DEPENDENCIES_MAX);
    record->after = ARENA_NEW(arena, struct dependency, namesakes + submit->n_after);
    if (namesakes)
        record->n_after = find_namesakes(state, record, record->after);
    for (size_t i = 0; i < submit->n_after; i++) {
        const struct dependency *dependency = &submit->after[i];
        const struct job *other = history_job(state, dependency->job, arena, error);
        if (!other)
            return false;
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
