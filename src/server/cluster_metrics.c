/* The metrics of the replicated state. They cost a look at each node and each queue, and none at
 * the jobs that wait behind a queue's first. */
#include "server/metrics.h"

#include "core/booked_job.h"
#include "core/rate.h"
#include "core/standing.h"
#include "core/totals.h"
#include "server/queries.h"
#include "server/server.h"

enum { NODE_STATUSES_MAX = 16, BUDGET_SERIES_MAX = 500 };

struct census {
    const struct pool *pool;
    int64_t nodes[NODE_STATUSES_MAX];
    int64_t jobs[JOB_SUCCEEDED]; /* By state. */
    int64_t ready_ms;            /* Of the allocated job that has waited longest, or 0. */
    struct totals totals;
};

static void count_nodes(struct census *census, const struct outlook *outlook)
{
    for (size_t i = 0; i < census->pool->nodes.count; i++) {
        const struct node *node = census->pool->nodes.items[i];
        enum node_status status = node_status_of(outlook, node);
        ALLOT_ASSERT((int)status < NODE_STATUSES_MAX);
        census->nodes[status] += !node->removed;
        for (size_t j = 0; j < node->members.count; j++) {
            const struct job *job = node->members.items[j]->job;
            if (node->members.items[j] == job->attempt->members && !job_state_is_final(job->state))
                census->jobs[job->state]++;
        }
    }
}

static void count_queues(const struct state *state, struct census *censuses)
{
    for (const struct queue *queue = state->queues; queue; queue = queue->hh.next) {
        struct census *census = &censuses[queue->key.account->pool - 1];
        if (queue->key.proxies || !queue->jobs)
            continue;
        census->jobs[JOB_QUEUED] += queue->length;
        if (terms_allocated(&queue->key.terms) && !queue->key.resuming)
            census->ready_ms = earlier_ms(census->ready_ms, queue->jobs->ready_ms);
    }
}

static double in_units(int64_t rate)
{
    return (double)rate / (double)THOUSAND;
}

static const char *unit_of(const struct pool *pool)
{
    return label_of(unit_labels, pool->unit);
}

static void write_waits(struct exposition *page, const struct census *census)
{
    const char *pool = census->pool->name;
    int64_t count = 0;
    page->name = "pool_wait_seconds_bucket";
    for (size_t i = 0; i < WAIT_CLASSES; i++) {
        count += census->totals.waits[i];
        metric_sample(page,
                      METRIC_LABELS("pool", pool, "le",
                                    i < COUNT_OF(wait_class_ms)
                                        ? show_decimal(wait_class_ms[i], SECOND_MS).text
                                        : "+Inf"),
                      (double)count);
    }
    page->name = "pool_wait_seconds_sum";
    metric_sample(page, METRIC_LABELS("pool", pool), (double)census->totals.waited_ms / 1e3);
    page->name = "pool_wait_seconds_count";
    metric_sample(page, METRIC_LABELS("pool", pool), (double)count);
}

static void write_pools(struct exposition *page, const struct census *all, size_t count,
                        int64_t now_ms)
{
    const struct census *at, *end = all + count;
    metric_family(page, "pool_capacity", "GPUs, or cores, on the nodes that are not lost.");
    for (at = all; at < end; at++)
        metric_sample(page, METRIC_LABELS("pool", at->pool->name, "unit", unit_of(at->pool)),
                      in_units(at->pool->rate));
    metric_family(page, "pool_held", "GPUs, or cores, that jobs hold.");
    for (at = all; at < end; at++) {
        const struct holdings *held = &at->pool->root->holdings;
        const char *pool = at->pool->name, *unit = unit_of(at->pool);
        metric_sample(page, METRIC_LABELS("pool", pool, "unit", unit, "work", "allocated"),
                      in_units(held->allocated));
        metric_sample(page, METRIC_LABELS("pool", pool, "unit", unit, "work", "unallocated"),
                      in_units(held->unallocated));
    }
    metric_family(page, "pool_jobs",
                  "Jobs by state, without those that are held or wait for others.");
    for (at = all; at < end; at++)
        for (int state = 0; state < JOB_SUCCEEDED; state++)
            metric_sample(page,
                          METRIC_LABELS("pool", at->pool->name, "state", job_state_labels[state]),
                          (double)at->jobs[state]);
    metric_family(page, "pool_longest_wait_seconds",
                  "Of the allocated jobs that wait for their first start.");
    for (at = all; at < end; at++)
        metric_sample(page, METRIC_LABELS("pool", at->pool->name),
                      at->ready_ms ? (double)max_i64(now_ms - at->ready_ms, 0) / 1e3 : 0);
    metric_histogram(page, "pool_wait_seconds", "Of allocated jobs, to their first start.");
    for (at = all; at < end; at++)
        write_waits(page, at);
    metric_family(page, "pool_preemptions_total", "Attempts that ended by preemption.");
    for (at = all; at < end; at++)
        metric_sample(page, METRIC_LABELS("pool", at->pool->name), (double)at->totals.preemptions);
    metric_family(page, "pool_nodes",
                  "Nodes by state. Only the leader knows which are unreachable.");
    for (at = all; at < end; at++)
        for (int status = 0; node_status_labels[status]; status++)
            metric_sample(
                page, METRIC_LABELS("pool", at->pool->name, "state", node_status_labels[status]),
                (double)at->nodes[status]);
    metric_family(page, "pool_nodes_auto_drained", "Nodes that a fault has drained.");
    for (at = all; at < end; at++)
        metric_sample(page, METRIC_LABELS("pool", at->pool->name), (double)at->pool->auto_drained);
}

/* Below 0 for no sample. */
typedef double budget_measure(const struct account *account, const struct pool *pool,
                              int64_t now_ms);

static double measure_share(const struct account *account, const struct pool *pool, int64_t now_ms)
{
    (void)pool, (void)now_ms;
    return (double)account_share_of(account, STANDING_ONE) / (double)STANDING_ONE;
}

static double measure_standing(const struct account *account, const struct pool *pool,
                               int64_t now_ms)
{
    return (double)standing_of_load(account, pool, now_ms, account_load(account, pool, now_ms)) /
           (double)STANDING_ONE;
}

static double measure_held(const struct account *account, const struct pool *pool, int64_t now_ms)
{
    (void)pool, (void)now_ms;
    return in_units(account->holdings.allocated + account->holdings.unallocated);
}

static double measure_queued(const struct account *account, const struct pool *pool, int64_t now_ms)
{
    (void)now_ms;
    return (double)jobs_queued(pool, account);
}

static void write_budgets(struct exposition *page, const struct state *state, int64_t now_ms)
{
    static const struct {
        const char *name, *help;
        budget_measure *measure;
    } families[] = {
        {"budget_share_ratio", "A top-level budget's share of a pool.", measure_share},
        {"budget_standing_ratio", "Its use of the window, over its share.", measure_standing},
        {"budget_held", "GPUs, or cores, that its jobs hold.", measure_held},
        {"budget_jobs_queued", "Its jobs that wait for room in the pool.", measure_queued},
    };
    for (size_t family = 0; family < COUNT_OF(families); family++) {
        size_t series = 0;
        metric_family(page, families[family].name, families[family].help);
        for (size_t i = 0; i < state->pools.count; i++) {
            const struct pool *pool = state->pools.items[i];
            for (size_t j = 0; j < pool->root->children.count && series < BUDGET_SERIES_MAX; j++) {
                const struct account *account = pool->root->children.items[j];
                const struct budget *budget = state_budget(state, account->budget);
                if (account->user || budget->removed)
                    continue;
                series++;
                double value = families[family].measure(account, pool, now_ms);
                if (value >= 0)
                    metric_sample(page, METRIC_LABELS("pool", pool->name, "budget", budget->path),
                                  value);
            }
        }
    }
}

void metrics_write_cluster(struct exposition *page, struct server *server)
{
    const struct state *state = &server->machine.state;
    struct outlook outlook = server->ready ? leader_outlook(server->leader)
                                           : (struct outlook){.now_ms = gateway_now_ms(server)};
    struct census *censuses = ARENA_NEW(&server->scratch, struct census, state->pools.count);
    for (size_t i = 0; i < state->pools.count; i++) {
        censuses[i].pool = state->pools.items[i];
        censuses[i].totals = totals_read(state, censuses[i].pool->id, &server->scratch);
        count_nodes(&censuses[i], &outlook);
    }
    count_queues(state, censuses);
    metric(page, "jobs", "Jobs that have not ended.", (double)state->jobs.count);
    metric(page, "jobs_submitted_total", "Since the cluster was founded.",
           (double)(state->cluster.jobs_ended + state->jobs.count));
    metric(page, "jobs_ended_total", "Since the cluster was founded.",
           (double)state->cluster.jobs_ended);
    metric(page, "ledger_lines_total", "The length of the ledger.",
           (double)state->cluster.ledger_seq);
    write_pools(page, censuses, state->pools.count, outlook.now_ms);
    write_budgets(page, state, outlook.now_ms);
}
