#include "core/timetable.h"

#include "core/booking.h"
#include "core/check.h"
#include "core/job.h"
#include "core/ledger.h"

enum { BEGINNINGS_PER_ENTRY = 4096 };

static const struct field expiry_fields[] = {LIST(1, expiry, jobs), FIELD(2, expiry, reason)};
SCHEMA(expiry);

static bool resolve(const char *flag, struct moment moment, int64_t now_ms, int64_t *at_ms,
                    struct error *error)
{
    if (moment.at_ms < 0 || moment.in_ms < 0 || (moment.at_ms && moment.in_ms))
        return REFUSE(error, "%s is either a time or a duration from now", flag);
    if (max_i64(moment.at_ms - now_ms, moment.in_ms) > TIMETABLE_AHEAD_MAX_MS)
        return REFUSE(error, "%s is more than %s ahead", flag,
                      show_duration(TIMETABLE_AHEAD_MAX_MS).text);
    *at_ms = moment.in_ms ? now_ms + moment.in_ms : moment.at_ms;
    return true;
}

bool timetable_resolve(const struct state *state, const struct submit *submit, struct job *record,
                       struct error *error)
{
    int64_t now_ms = state->cluster.now_ms;
    if (!resolve("--begin", submit->begin, now_ms, &record->begin_ms, error) ||
        !resolve("--start-by", submit->start_by, now_ms, &record->start_by_ms, error))
        return false;
    record->early = record->begin_ms > now_ms;
    if (record->start_by_ms && record->start_by_ms <= now_ms)
        return REFUSE(error, "the time for --start-by passed %s ago: give a later one",
                      show_rough_duration(now_ms - record->start_by_ms).text);
    if (record->start_by_ms && record->start_by_ms <= record->begin_ms)
        return REFUSE(error, "--start-by must be later than --begin, or the job could never start");
    const struct booking *booking = booking_find(state, record->terms.booking);
    int64_t opens_ms = !booking ? 0 : booking->asap ? booking->not_before_ms : booking->from_ms;
    if (booking && record->start_by_ms && record->start_by_ms <= opens_ms)
        return REFUSE(
            error, "--start-by must be later than the start of booking %" PRId64 ", which is in %s",
            booking->id, show_rough_duration(opens_ms - now_ms).text);
    return true;
}

const struct timeline *timetable_line(const struct state *state, const struct job *job,
                                      int64_t *at_ms)
{
    *at_ms = job->early ? job->begin_ms : job->start_by_ms;
    if (job->state != JOB_QUEUED || !*at_ms)
        return NULL;
    return job->early ? &state->beginnings : job->first_start_ms ? NULL : &state->deadlines;
}

void timetable_index(struct state *state, struct job *job)
{
    int64_t at_ms;
    const struct timeline *line = timetable_line(state, job, &at_ms);
    if (job->timeline)
        timeline_remove(job);
    if (!line)
        return;
    timeline_add(job->early ? &state->beginnings : &state->deadlines, job, at_ms);
    /* The first pool's plan is the one that wakes for deadlines. */
    if (!job->early && !job->timeline_index)
        state_pool(state, 1)->revision++;
}

void timetable_advance(struct state *state)
{
    for (int i = 0; i < BEGINNINGS_PER_ENTRY && state->beginnings.entries.count &&
                    timeline_first_ms(&state->beginnings) <= state->cluster.now_ms;
         i++) {
        struct job *job = state->beginnings.entries.items[0].job;
        job->early = false;
        job_touch(state, job);
        job_enqueue(state, job);
    }
}

static bool is_overdue(const struct state *state, const struct job *job)
{
    return job->timeline == &state->deadlines && job->start_by_ms <= state->cluster.now_ms;
}

bool timetable_admits(const struct state *state, const struct admission *admission,
                      struct error *error)
{
    int64_t id = admission->job->id;
    return !state->deadlines.entries.count || !is_overdue(state, job_table_get(&state->jobs, id)) ||
           REFUSE(error, "job %" PRId64 " has missed its --start-by", id);
}

static void expire(struct state *state, struct job *job, const char *why)
{
    ledger_begin(state, "expiry", NULL);
    ledger_int(state, "job", job->id);
    ledger_text(state, "budget", state_budget(state, job->budget)->path);
    ledger_text(state, "user", state_identity(state, job->user)->name);
    ledger_int(state, "start_by_ms", job->start_by_ms);
    ledger_text(state, "reason", why);
    ledger_end(state);
    job->cancelled = true;
    job_end(
        state, job, JOB_CANCELLED,
        arena_printf(&state->scratch, "expired, as it had not started by its --start-by: %s", why));
}

bool expiry_apply(struct call *call, const void *body)
{
    const struct expiry *expiry = body;
    struct state *state = call->state;
    if (!check_size("the reason", expiry->reason, REASON_BYTES_MAX, call->error))
        return false;
    for (size_t i = 0; i < expiry->n_jobs; i++) {
        struct job *job = job_table_get(&state->jobs, expiry->jobs[i]);
        if (!job || !is_overdue(state, job))
            continue;
        expire(state, job, expiry->reason);
        state_pool(state, 1)->revision++;
    }
    return true;
}
