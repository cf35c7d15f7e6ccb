/* The query that lists and searches jobs, live and ended, in either order of id. */
#include "server/queries.h"

#include <string.h>
#include <strings.h>

#include "base/log.h"
#include "core/budget.h"
#include "core/identity.h"
#include "core/pool.h"
#include "wire/codec.h"

/* Together these keep the loop from being held for more than a few milliseconds. A page that has
 * used up its work is short, and says where the next begins. */
enum {
    PAGE_JOBS_MAX = 2000,
    PAGE_WORK_MAX = 120000,
    LIVE_WORK = 1,
    SEARCH_WORK = 2,  /* To read a name. */
    STORED_WORK = 12, /* To decode a record, and again to look for one. */
    SEARCH_BYTES_MAX = JOB_NAME_BYTES_MAX,
    MEMOS = 256,
};

/* Whether the name of one user or budget holds the text sought. */
struct memo {
    int64_t id; /* Plus 1. */
    bool holds;
};

struct listing {
    struct asking *asking;
    const struct jobs_query *query;
    const struct budget *budget;
    const struct identity *user;
    const struct pool *pool;
    int64_t sought_id;
    struct memo *users, *budgets;
    struct job_summary *jobs;
    size_t count, limit, work;
    int64_t last; /* The id last visited. */
};

static bool is_full(const struct listing *listing)
{
    return listing->count == listing->limit || listing->work >= PAGE_WORK_MAX;
}

/* strcasestr prepares its tables afresh for each name, which costs more than the search. The bit
 * that is set here makes a letter lower case, and for other bytes only lets more through. */
static bool holds(const char *text, const char *sought)
{
    size_t size = strlen(sought);
    for (; *text; text++)
        if ((text[0] | 0x20) == (sought[0] | 0x20) &&
            (!sought[1] || (text[1] | 0x20) == (sought[1] | 0x20)) &&
            strncasecmp(text, sought, size) == 0)
            return true;
    return false;
}

static bool is_found(struct listing *listing, const struct job *job)
{
    const struct state *state = listing->asking->state;
    const char *sought = listing->query->search;
    struct memo *user = &listing->users[job->user % MEMOS];
    struct memo *budget = &listing->budgets[job->budget % MEMOS];
    listing->work += SEARCH_WORK;
    if (user->id != job->user + 1)
        *user = (struct memo){job->user + 1, holds(state_identity(state, job->user)->name, sought)};
    if (budget->id != job->budget + 1)
        *budget =
            (struct memo){job->budget + 1, holds(state_budget(state, job->budget)->path, sought)};
    return user->holds || budget->holds || job->id == listing->sought_id ||
           holds(job->name, sought);
}

/* One that waits is in the pool of each of its options. */
static bool is_in_pool(const struct job *job, const struct pool *pool)
{
    for (size_t i = 0; job->state == JOB_QUEUED && job->choice && i < job->choice->n_options; i++)
        if (job->choice->options[i].pool == pool->id)
            return true;
    return job->pool == pool->id;
}

static void visit(struct listing *listing, const struct job *job)
{
    const struct jobs_query *query = listing->query;
    listing->work += LIVE_WORK;
    listing->last = job->id;
    if ((query->states && !((uint64_t)query->states >> job->state & 1)) ||
        (listing->user && job->user != listing->user->id) ||
        (listing->pool && !is_in_pool(job, listing->pool)) ||
        (query->array && job->array != query->array) ||
        (listing->budget &&
         !budget_is_within(state_budget(listing->asking->state, job->budget), listing->budget)) ||
        (*query->name && strcmp(job->name, query->name) != 0) ||
        (*query->search && !is_found(listing, job)))
        return;
    listing->jobs[listing->count++] = job_summarise(listing->asking, job);
}

static void decode_ended(struct listing *listing, struct bytes value, struct job *job)
{
    struct error error;
    listing->work += STORED_WORK;
    if (!codec_decode(value, &job_schema, CODEC_STRICT, job, listing->asking->arena, &error))
        log_fatal("a stored job cannot be read: %s", error.message);
}

static void visit_live_before(struct listing *listing, int64_t id)
{
    while (!is_full(listing)) {
        const struct job *job = job_table_next(&listing->asking->state->jobs, listing->last);
        if (!job || job->id >= id)
            return;
        visit(listing, job);
    }
}

static bool visit_ended(void *context, struct bytes key, struct bytes value)
{
    struct listing *listing = context;
    struct job job;
    visit_live_before(listing, record_key_id(key, 0));
    if (is_full(listing))
        return false;
    decode_ended(listing, value, &job);
    visit(listing, &job);
    return !is_full(listing);
}

static void list_oldest_first(struct listing *listing)
{
    if (listing->query->all) {
        struct record_key from = record_key(RECORD_ENDED_JOB, listing->last + 1);
        records_scan(listing->asking->machine->records, record_key_bytes(&from), 1, visit_ended,
                     listing);
    }
    visit_live_before(listing, INT64_MAX);
}

static bool note_id(void *context, struct bytes key, struct bytes value)
{
    (void)value;
    *(int64_t *)context = record_key_id(key, 0);
    return false;
}

/* Whether a job that could be listed has an id from `from` up to the last one visited. */
static bool has_job_from(struct listing *listing, int64_t from)
{
    const struct job *live = job_table_next(&listing->asking->state->jobs, from - 1);
    struct record_key key = record_key(RECORD_ENDED_JOB, from);
    int64_t ended = INT64_MAX;
    listing->work += STORED_WORK;
    if (listing->query->all)
        records_scan(listing->asking->machine->records, record_key_bytes(&key), 1, note_id, &ended);
    return min_i64(live ? live->id : INT64_MAX, ended) < listing->last;
}

/* Neither the table nor the records can be read backwards, and expiry or a restore leaves gaps of
 * any size, so this takes doubling steps over one and then halves them. 0 if there is none. */
static int64_t find_previous(struct listing *listing)
{
    int64_t high = listing->last, low = high - 1; /* None is at `high` or above. */
    for (int64_t step = 1; low > 0 && !has_job_from(listing, low); step *= 2) {
        high = low;
        low = max_i64(low - step, 0);
    }
    while (high - low > 1) {
        int64_t middle = low + (high - low) / 2;
        *(has_job_from(listing, middle) ? &low : &high) = middle;
    }
    return low;
}

static bool visit_id(struct listing *listing, int64_t id)
{
    const struct job *job = job_table_get(&listing->asking->state->jobs, id);
    struct job ended;
    if (!job && listing->query->all) {
        struct record_key key = record_key(RECORD_ENDED_JOB, id);
        struct bytes value;
        listing->work += STORED_WORK;
        if (!records_get(listing->asking->machine->records, record_key_bytes(&key), &value))
            return false;
        decode_ended(listing, value, &ended);
        job = &ended;
    }
    if (job)
        visit(listing, job);
    return job;
}

static void list_newest_first(struct listing *listing)
{
    while (!is_full(listing) && listing->last > 1)
        if (!visit_id(listing, listing->last - 1) && !visit_id(listing, find_previous(listing)))
            listing->last = 1;
}

static bool find_filters(struct listing *listing)
{
    const struct jobs_query *query = listing->query;
    const struct state *state = listing->asking->state;
    struct error *error = listing->asking->error;
    listing->budget = *query->budget ? budget_lookup(state, query->budget, error) : NULL;
    if (*query->budget && !listing->budget)
        return false;
    listing->pool = *query->pool ? pool_lookup(state, query->pool, error) : NULL;
    if (*query->pool && !listing->pool)
        return false;
    listing->user = identity_find(state, IDENTITY_USER, query->user);
    if (*query->user && !listing->user)
        return FAIL(error, ERROR_NOT_FOUND, "there is no user \"%.256s\"", query->user);
    if (strlen(query->search) > SEARCH_BYTES_MAX)
        return REFUSE(error, "a search is up to %d bytes", SEARCH_BYTES_MAX);
    if (*query->search) {
        listing->users = ARENA_NEW(listing->asking->arena, struct memo, 2 * MEMOS);
        listing->budgets = listing->users + MEMOS;
        if (!parse_integer(query->search, 1, INT64_MAX, &listing->sought_id, error))
            listing->sought_id = 0;
    }
    return true;
}

bool answer_jobs(struct asking *asking, const void *query, void *view)
{
    const struct jobs_query *wanted = query;
    struct listing listing = {.asking = asking, .query = wanted};
    if (!find_filters(&listing))
        return false;
    int64_t last_job = asking->state->cluster.last_job;
    if (wanted->newest_first)
        listing.last = wanted->after > 0 ? min_i64(wanted->after, last_job + 1) : last_job + 1;
    else
        listing.last = min_i64(max_i64(wanted->after, 0), last_job);
    int64_t left = wanted->newest_first ? listing.last - 1 : last_job - listing.last;
    listing.limit =
        (size_t)(wanted->limit > 0 ? min_i64(wanted->limit, PAGE_JOBS_MAX) : PAGE_JOBS_MAX);
    listing.jobs =
        ARENA_NEW(asking->arena, struct job_summary, min_i64((int64_t)listing.limit, left));
    (wanted->newest_first ? list_newest_first : list_oldest_first)(&listing);
    bool has_more = wanted->newest_first ? listing.last > 1 : listing.last < last_job;
    *(struct jobs_page *)view = (struct jobs_page){listing.jobs, listing.count,
                                                   is_full(&listing) && has_more ? listing.last : 0,
                                                   asking->outlook.now_ms, last_job};
    return true;
}
