#include "core/history.h"

#include "core/recipe.h"
#include "core/recovery.h"
#include "core/stay.h"

/* More than one, so that a busy cluster's history shrinks faster than it grows. */
enum { EXPIRIES_PER_END = 2 };

void history_add_job(struct state *state, const struct job *job)
{
    struct cluster *cluster = &state->cluster;
    struct record_key key = record_key(RECORD_ENDED_JOB, job->id);
    state->archive->put(state->archive, &key, &job_schema, job);
    if (cluster->jobs_ended == cluster->jobs_expired)
        cluster->oldest_end_ms = cluster->now_ms;
    key = record_key(RECORD_JOB_LINE, ++cluster->jobs_ended);
    state->archive->put(state->archive, &key, &ticket_schema,
                        &(struct ticket){.time_ms = cluster->now_ms, .job = job->id});
    history_expire(state, EXPIRIES_PER_END);
}

void history_add_attempt(struct state *state, const struct job *job)
{
    struct record_key key = record_key2(RECORD_ATTEMPT, job->id, job->attempt->number);
    state->archive->put(state->archive, &key, &attempt_schema, job->attempt);
    stays_add(state, job);
}

static void *fetch(const struct state *state, struct record_key key, const struct schema *schema,
                   struct arena *arena)
{
    void *record = arena_alloc(arena, schema->size);
    return state->archive->get(state->archive, &key, schema, record, arena) ? record : NULL;
}

const struct job *history_job(const struct state *state, int64_t id, struct arena *arena,
                              struct error *error)
{
    const struct job *job = job_table_get(&state->jobs, id);
    if (!job)
        job = fetch(state, record_key(RECORD_ENDED_JOB, id), &job_schema, arena);
    if (job)
        return job;
    if (id > 0 && state->cluster.epoch &&
        id <= recovery_job_ceiling(&state->cluster, state->cluster.epoch))
        error_set(error, ERROR_NOT_FOUND,
                  "job %" PRId64 " is not on record: it has expired, or came after the backup that "
                  "the cluster was restored from",
                  id);
    else if (id > 0 && id <= state->cluster.last_job)
        error_set(error, ERROR_NOT_FOUND,
                  "job %" PRId64
                  " has expired, as jobs do %s after they end; its usage is in the ledger",
                  id, show_duration(state->cluster.settings.job_retention_ms).text);
    else
        error_set(error, ERROR_NOT_FOUND,
                  "there is no job %" PRId64 "; `allot queue --all` lists them", id);
    return NULL;
}

const struct attempt *history_attempt(const struct state *state, const struct job *job,
                                      int64_t number, struct arena *arena)
{
    if (job->attempt && job->attempt->launch_ms && job->attempt->number == number)
        return job->attempt;
    return fetch(state, record_key2(RECORD_ATTEMPT, job->id, number), &attempt_schema, arena);
}

int64_t history_next_expiry_ms(const struct state *state)
{
    const struct cluster *cluster = &state->cluster;
    if (cluster->jobs_ended == cluster->jobs_expired)
        return 0;
    return cluster->oldest_end_ms + cluster->settings.job_retention_ms;
}

static struct ticket first_ticket(struct state *state)
{
    const struct ticket *ticket =
        fetch(state, record_key(RECORD_JOB_LINE, state->cluster.jobs_expired + 1), &ticket_schema,
              &state->scratch);
    ALLOT_ASSERT(ticket);
    return *ticket;
}

static void drop(struct state *state, struct record_key key)
{
    state->archive->remove(state->archive, &key);
}

static void expire_oldest(struct state *state)
{
    struct cluster *cluster = &state->cluster;
    int64_t id = first_ticket(state).job;
    const struct job *job =
        fetch(state, record_key(RECORD_ENDED_JOB, id), &job_schema, &state->scratch);
    ALLOT_ASSERT(job);
    for (int64_t number = job->attempts; number; number = job_attempt_before(job, number)) {
        const struct attempt *attempt = history_attempt(state, job, number, &state->scratch);
        if (attempt)
            stays_remove(state, id, attempt);
        drop(state, record_key2(RECORD_ATTEMPT, id, number));
    }
    recipe_release(state, job);
    drop(state, record_key(RECORD_ENDED_JOB, id));
    drop(state, record_key(RECORD_JOB_LINE, ++cluster->jobs_expired));
    cluster->oldest_end_ms =
        cluster->jobs_expired < cluster->jobs_ended ? first_ticket(state).time_ms : 0;
}

void history_expire(struct state *state, int most)
{
    for (; most > 0; most--) {
        int64_t due_ms = history_next_expiry_ms(state);
        if (!due_ms || due_ms > state->cluster.now_ms)
            return;
        expire_oldest(state);
    }
}
