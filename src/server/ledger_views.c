/* The queries that hand out the ledger's lines, and what a client checks or replays beside them. */
#include "server/queries.h"

#include "core/pool.h"
#include "server/reading.h"

enum { LEDGER_PAGE_BYTES = 256 << 10, WORKLOAD_PAGE_JOBS = 1000 };

struct page {
    struct buffer lines;
    int64_t last;
};

static bool add_line(void *context, struct bytes key, const void *record)
{
    (void)key;
    struct page *page = context;
    struct bytes line = ((const struct blob *)record)->data;
    buffer_add(&page->lines, line.data, line.size);
    buffer_add_byte(&page->lines, '\n');
    page->last++;
    return page->lines.size < LEDGER_PAGE_BYTES;
}

/* Times never go back, so a search finds it. */
static int64_t last_line_before(const struct asking *asking, int64_t at_ms)
{
    int64_t low = 0, high = asking->state->cluster.ledger_seq;
    while (low < high) {
        int64_t middle = (low + high + 1) / 2;
        if (ledger_time_ms(asking, middle) < at_ms)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

bool answer_ledger(struct asking *asking, const void *query, void *view)
{
    const struct ledger_query *range = query;
    const struct cluster *cluster = &asking->state->cluster;
    struct page page = {.last = max_i64(range->after, 0)};
    int64_t until = range->until ? min_i64(range->until, cluster->ledger_seq) : cluster->ledger_seq;
    if (range->since_ms)
        page.last = max_i64(page.last, last_line_before(asking, range->since_ms));
    if (range->until_ms)
        until = min_i64(until, last_line_before(asking, range->until_ms));
    if (page.last < until) {
        buffer_reserve(&page.lines, LEDGER_PAGE_BYTES + LEDGER_PAGE_BYTES / 16);
        struct reading reading = reading_of_ledger(page.last + 1);
        reading_step(&reading, asking, until - page.last, add_line, &page);
    }
    struct bytes lines = {arena_copy(asking->arena, page.lines.data, page.lines.size),
                          page.lines.size};
    buffer_close(&page.lines);
    *(struct ledger_page *)view =
        (struct ledger_page){lines, page.last, cluster->ledger_seq, cluster->ledger_hash, until};
    return true;
}

bool answer_windows(struct asking *asking, const void *query, void *view)
{
    (void)query;
    const struct state *state = asking->state;
    const struct cluster *cluster = &state->cluster;
    struct window_row *rows =
        ARENA_NEW(asking->arena, struct window_row, HASH_COUNT(state->user_accounts));
    size_t count = 0;
    for (const struct account *account = state->user_accounts; account;
         account = account->hh.next) {
        const struct pool *pool = state_pool(state, account->pool);
        int64_t used = window_used(&account->usage, pool->window_ms, cluster->now_ms);
        if (used)
            rows[count++] = (struct window_row){
                pool->name, state_budget(state, account->budget)->path,
                state_identity(state, account->user)->name, account->budget, used};
    }
    *(struct windows_view *)view = (struct windows_view){cluster->ledger_seq, cluster->ledger_hash,
                                                         cluster->now_ms, rows, count};
    return true;
}

static struct workload_job view_work(const struct state *state, const struct job *job)
{
    int64_t start_ms = job->attempt ? job->attempt->start_ms : 0;
    return (struct workload_job){
        .id = job->id,
        .budget = state_budget(state, job->budget)->path,
        .ready_ms = job->ready_ms,
        .milli_gpus = job->terms.milli_gpus,
        .milli_cpus = job->terms.milli_gpus ? 0 : job->terms.milli_cpus,
        .nodes = job->terms.milli_gpus ? 0 : job->terms.nodes,
        .min_runtime_ms = min_i64(job->terms.min_runtime_ms, MIN_RUNTIME_MAX_MS),
        .priority = job->terms.priority,
        .ran_ms = job->ran_ms + (start_ms ? max_i64(state->cluster.now_ms - start_ms, 0) : 0),
        .ended = job_state_is_final(job->state),
    };
}

struct gathering {
    const struct state *state;
    int64_t pool, since_ms;
    int64_t last; /* The highest id that the page covers. */
    struct workload_job *jobs;
    size_t count;
};

static bool gather(void *context, struct bytes key, const void *record)
{
    (void)key;
    struct gathering *gathering = context;
    const struct job *job = record;
    if (job->id > gathering->last)
        return false;
    if (job->pool == gathering->pool && job->ready_ms && job->ready_ms >= gathering->since_ms &&
        (job->ran_ms || !job_state_is_final(job->state)))
        gathering->jobs[gathering->count++] = view_work(gathering->state, job);
    return true;
}

bool answer_workload(struct asking *asking, const void *query, void *view)
{
    const struct workload_query *wanted = query;
    const struct state *state = asking->state;
    const struct cluster *cluster = &state->cluster;
    const struct pool *pool = pool_lookup(state, wanted->pool, asking->error);
    if (!pool)
        return false;
    int64_t after = min_i64(max_i64(wanted->after, 0), cluster->last_job);
    const struct job *first = job_table_next(&state->jobs, after), *live = first;
    for (int i = 1; live && i < WORKLOAD_PAGE_JOBS; i++)
        live = job_table_next(&state->jobs, live->id);
    struct gathering gathering = {
        state,
        pool->id,
        wanted->since_ms,
        live ? live->id : cluster->last_job,
        ARENA_NEW(asking->arena, struct workload_job, 2 * WORKLOAD_PAGE_JOBS),
        0};
    struct reading ended = {record_key(RECORD_ENDED_JOB, after + 1), 0, &job_schema, false};
    reading_step(&ended, asking, WORKLOAD_PAGE_JOBS, gather, &gathering);
    if (!ended.done)
        gathering.last =
            min_i64(gathering.last, record_key_id(record_key_bytes(&ended.next), 0) - 1);
    for (live = first; live && gather(&gathering, (struct bytes){0}, live);)
        live = job_table_next(&state->jobs, live->id);
    *(struct workload_page *)view = (struct workload_page){
        gathering.jobs, gathering.count, gathering.last < cluster->last_job ? gathering.last : 0,
        cluster->now_ms,
        cluster->jobs_expired ? cluster->now_ms - cluster->settings.job_retention_ms : 0};
    return true;
}
