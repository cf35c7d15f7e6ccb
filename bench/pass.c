/* Times the policy's passes over one large pool, while its jobs end, arrive, lose their protection
 * and are preempted. It prints JSON for bench/pass.py; docs/scale.md gives the method.
 *
 *   allot-pass NODES BUDGETS QUEUED DAYS MINUTES PASSES [FEATURE...] */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/log.h"
#include "base/system.h"
#include "core/attempt.h"
#include "core/rate.h"
#include "pass_estate.h"
#include "policy/cross_check.h"
#include "policy/explain.h"
#include "policy/heap.h"
#include "policy/round.h"

#define EXIT_DELAY_MS (20 * SECOND_MS)
/* It lives through DAYS in long steps. The PASSES are then timed in several stretches, each after
 * MINUTES in short steps, since what a pass costs varies with the hour. */
#define LONG_STEP_MS (8 * HOUR_MS)
#define SHORT_STEP_MS (5 * MINUTE_MS)

enum { STRETCHES = 8, BOOKINGS = 24, INQUIRIES = 20, SUBMITS_OF_ENTRY = 1000 };

/* When the executors of one attempt next report. */
struct event {
    int64_t at_ms, job, attempt;
    int64_t start_ms, end_ms;
    int64_t notice_ms; /* Of the stop that this event is for, or 0. */
};

struct series {
    VECTOR(double) values;
};

struct samples {
    struct series wall_ms, cpu_ms, decisions, apply_ms;
    int64_t victims;
};

struct bench {
    struct estate estate;
    int64_t queued;
    struct round round;
    uint64_t revision;
    struct arena arena;
    struct heap *events;
    struct samples *samples; /* NULL while it warms up. */
};

static double clock_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static bool is_due_before(const void *left, const void *right)
{
    const struct event *a = left, *b = right;
    return a->at_ms != b->at_ms ? a->at_ms < b->at_ms : a->job < b->job;
}

/* Stands for the leader's, which is a look at an array. */
static bool reaches(const void *context, const struct node *node)
{
    (void)context;
    return node->id > 0;
}

static void report(struct bench *bench, const struct job *job, const struct event *event,
                   enum ending ending)
{
    int64_t ran_ms = bench->estate.state.cluster.now_ms - event->start_ms;
    struct report report = {.job = job->id,
                            .attempt = event->attempt,
                            .started = true,
                            .age_ms = ran_ms,
                            .ran_ms = ran_ms,
                            .noticed = event->notice_ms > 0,
                            .notice_ms = max_i64(event->notice_ms - event->start_ms, 0),
                            .ending = ending,
                            .detail = ""};
    /* The last rank's exit frees the attempt. */
    for (size_t rank = 0, ranks = job->attempt->n_members; rank < ranks; rank++)
        estate_apply(&bench->estate,
                     bench->estate.first_node + job->attempt->members[rank].node - 1,
                     COMMAND_NODE_REPORT, &(struct node_report){&report, 1});
}

/* Its end, or before that the end of its protection or the next confirmation. */
static void expect_next(struct bench *bench, const struct job *job, struct event *event)
{
    int64_t now_ms = bench->estate.state.cluster.now_ms;
    int64_t protected_until_ms = event->start_ms + job->terms.min_runtime_ms;
    event->at_ms = min_i64(event->end_ms, now_ms + CONFIRM_INTERVAL_MS);
    if (protected_until_ms > now_ms)
        event->at_ms = min_i64(event->at_ms, protected_until_ms);
    heap_push(bench->events, event);
}

/* Does what the executors have been told. Their reports may bring more summonses. */
static void obey(struct bench *bench)
{
    const struct state *state = &bench->estate.state;
    int64_t now_ms = state->cluster.now_ms;
    for (size_t i = 0; i < state->summonses.count; i++) {
        struct summons summons = state->summonses.items[i];
        const struct job *job = job_table_get(&state->jobs, summons.job);
        if (summons.rank || !job || !job->attempt || !attempt_assigns(job->attempt, 0) ||
            (job->attempt->start_ms && !job->attempt->outcome))
            continue;
        struct event *event = ARENA_NEW(&bench->arena, struct event, 1);
        *event = (struct event){.job = job->id, .attempt = job->attempt->number};
        if (job->attempt->start_ms) {
            event->start_ms = job->attempt->start_ms;
            event->notice_ms = now_ms;
            event->end_ms = now_ms + EXIT_DELAY_MS;
        } else {
            event->start_ms = now_ms;
            event->end_ms = now_ms + max_i64(bench->estate.work_ms.items[job->id - 1], SECOND_MS);
            report(bench, job, event, ENDING_NONE);
        }
        expect_next(bench, job, event);
    }
}

static void play_event(struct bench *bench)
{
    const struct state *state = &bench->estate.state;
    struct event *event = bench->events->items[0];
    const struct job *job = job_table_get(&state->jobs, event->job);
    heap_pop(bench->events);
    if (!job || !job->attempt || job->attempt->number != event->attempt ||
        (job->attempt->outcome && !event->notice_ms))
        return;
    bool has_ended = event->end_ms <= state->cluster.now_ms;
    if (!has_ended)
        expect_next(bench, job, event);
    else if (event->notice_ms)
        bench->estate.work_ms.items[job->id - 1] -= event->notice_ms - event->start_ms;
    report(bench, job, event, has_ended ? ENDING_EXITED : ENDING_NONE);
}

static void next_entry(struct state *state, int64_t now_ms)
{
    state_commit(state);
    state_begin(state, now_ms);
}

static void fill_queue(struct bench *bench)
{
    struct state *state = &bench->estate.state;
    const int64_t *waiting = state_pool(state, 1)->root->waiting;
    for (int64_t i = 1; waiting[0] + waiting[1] < bench->queued; i++) {
        estate_submit(&bench->estate);
        if (i % SUBMITS_OF_ENTRY == 0)
            next_entry(state, state->cluster.now_ms);
    }
}

static void pass(struct bench *bench)
{
    struct state *state = &bench->estate.state;
    const struct plan *plan = &bench->round.plans[0];
    struct outlook outlook = {state->cluster.now_ms, reaches, NULL};
    next_entry(state, outlook.now_ms);
    bench->revision = state_pool(state, 1)->revision;
    bench->round.due[0] = true;
    double wall_ms = clock_ms(CLOCK_MONOTONIC), cpu_ms = clock_ms(CLOCK_THREAD_CPUTIME_ID);
    round_plan(&bench->round, state, &outlook);
    double planned_ms = clock_ms(CLOCK_THREAD_CPUTIME_ID);
    wall_ms = clock_ms(CLOCK_MONOTONIC) - wall_ms;

    struct error error;
    if (bench->estate.features & FEATURE_CHECKS &&
        !policy_cross_check(plan, state, state_pool(state, 1), &outlook, &error))
        log_fatal("%s", error.message);
    double applying_ms = clock_ms(CLOCK_THREAD_CPUTIME_ID);
    int64_t victims = 0;
    for (size_t i = 0; i < plan->decisions.count; i++) {
        const struct decision *decision = &plan->decisions.items[i];
        estate_apply(&bench->estate, 0, decision->type, &decision->body);
        victims += decision->type == COMMAND_PLACE ? (int64_t)decision->body.place.n_victims
                                                   : decision->type == COMMAND_STOP;
    }
    double apply_ms = clock_ms(CLOCK_THREAD_CPUTIME_ID) - applying_ms;
    obey(bench);
    if (!bench->samples)
        return;
    VECTOR_PUSH(&bench->samples->wall_ms.values, wall_ms);
    VECTOR_PUSH(&bench->samples->cpu_ms.values, planned_ms - cpu_ms);
    VECTOR_PUSH(&bench->samples->decisions.values, (double)plan->decisions.count);
    VECTOR_PUSH(&bench->samples->apply_ms.values, apply_ms);
    bench->samples->victims += victims;
}

/* As the leader does, it plans when the pool has changed or the time that the policy named has
 * come. */
static void step(struct bench *bench, int64_t by_ms)
{
    struct state *state = &bench->estate.state;
    int64_t now_ms = state->cluster.now_ms + by_ms, wake_ms = bench->round.plans[0].wake_ms;
    next_entry(state, now_ms);
    ALLOT_ASSERT(bench->events);
    while (bench->events->count && ((struct event *)bench->events->items[0])->at_ms <= now_ms)
        play_event(bench);
    obey(bench);
    fill_queue(bench);
    if (wake_ms && wake_ms <= now_ms)
        pass(bench);
    while (bench->revision != state_pool(state, 1)->revision)
        pass(bench);
}

static int compare_values(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

/* Frees the series. */
static void print_series(const char *name, struct series *series)
{
    double *values = series->values.items, sum = 0;
    size_t count = series->values.count;
    qsort(values, count, sizeof *values, compare_values);
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    printf("\"%s\": {\"count\": %zu, \"p50\": %.2f, \"p99\": %.2f, \"max\": %.2f, \"sum\": %.2f}, ",
           name, count, values[count / 2], values[count * 99 / 100], values[count - 1], sum);
    free(values);
}

static void print_samples(const char *name, struct samples *samples)
{
    printf("\"%s\": {", name);
    print_series("wall_ms", &samples->wall_ms);
    print_series("cpu_ms", &samples->cpu_ms);
    print_series("decisions", &samples->decisions);
    print_series("apply_ms", &samples->apply_ms);
    printf("\"victims\": %" PRId64 "},\n", samples->victims);
}

/* What `allot why` costs the leader, for the newest jobs that wait. */
static void print_inquiries(const struct state *state)
{
    struct series series = {0};
    struct outlook outlook = {state->cluster.now_ms, reaches, NULL};
    for (int64_t id = state->cluster.last_job; id && series.values.count < INQUIRIES; id--) {
        const struct job *job = job_table_get(&state->jobs, id);
        struct arena arena = {0};
        if (!job || !job->queue)
            continue;
        double began_ms = clock_ms(CLOCK_THREAD_CPUTIME_ID);
        policy_explain(state, &outlook, job, &arena);
        VECTOR_PUSH(&series.values, clock_ms(CLOCK_THREAD_CPUTIME_ID) - began_ms);
        arena_close(&arena);
    }
    if (series.values.count)
        print_series("why_ms", &series);
}

static void print_state(const struct state *state)
{
    const struct pool *pool = state_pool(state, 1);
    const struct holdings *held = &pool->root->holdings;
    printf("\"queues\": %u, \"busy\": %.4f, \"unallocated\": %.4f, \"exposed\": %.4f, "
           "\"ledger\": \"%s\"}\n",
           HASH_COUNT(state->queues),
           (double)(held->allocated + held->unallocated - held->leaving) / (double)pool->rate,
           (double)held->unallocated / (double)pool->rate,
           (double)held->exposed / (double)pool->rate,
           show_decimal(digest_number((struct bytes){(const uint8_t *)&state->cluster.ledger_hash,
                                                     sizeof state->cluster.ledger_hash}),
                        1)
               .text);
}

static bool parse_features(char **names, int64_t *features, struct error *error)
{
    static const char *const labels[] = {"guarantees", "limits", "labels", "sharing",
                                         "bookings",   "checks", NULL};
    for (; *names; names++) {
        int64_t bit = label_find(labels, *names);
        if (bit < 0)
            return REFUSE(error, "there is no feature \"%s\"", *names);
        *features |= INT64_C(1) << bit;
    }
    return true;
}

int main(int argc, char **argv)
{
    static struct bench bench = {.estate.dice = {1}};
    struct estate *estate = &bench.estate;
    struct samples filling = {0}, steady = {0};
    struct error error;
    int64_t days, minutes, passes;
    if (argc < 7) {
        fputs("usage: allot-pass NODES BUDGETS QUEUED DAYS MINUTES PASSES [FEATURE...]\n", stderr);
        return 2;
    }
    if (!parse_integer(argv[1], 256, 30000, &estate->nodes, &error) ||
        !parse_integer(argv[2], 20, 10000, &estate->budgets, &error) ||
        !parse_integer(argv[3], 1, 2000000, &bench.queued, &error) ||
        !parse_integer(argv[4], 0, 10, &days, &error) ||
        !parse_integer(argv[5], 0, 2880, &minutes, &error) ||
        !parse_integer(argv[6], 1, 100000, &passes, &error) ||
        !parse_features(argv + 7, &estate->features, &error))
        log_fatal("%s", error.message);

    heap_keep_spare();
    estate_open(estate);
    bench.events = heap_new(&bench.arena, 0, is_due_before);
    for (int64_t i = 1; estate->features & FEATURE_BOOKINGS && i <= BOOKINGS; i++)
        estate_book(estate, days * DAY_MS + i * HOUR_MS / 2 + MINUTE_MS, 2 * HOUR_MS);
    bench.samples = &filling;
    step(&bench, SECOND_MS);
    bench.samples = NULL;
    for (int64_t ms = 0; ms < days * DAY_MS; ms += LONG_STEP_MS)
        step(&bench, LONG_STEP_MS);
    for (int64_t stretch = 1; stretch <= STRETCHES; stretch++) {
        bench.samples = NULL;
        for (int64_t ms = 0; ms < minutes * MINUTE_MS; ms += SHORT_STEP_MS)
            step(&bench, SHORT_STEP_MS);
        bench.samples = &steady;
        while ((int64_t)steady.wall_ms.values.count * STRETCHES < passes * stretch)
            step(&bench, SECOND_MS);
    }

    printf("{");
    print_samples("filling", &filling);
    print_samples("steady", &steady);
    print_inquiries(&estate->state);
    print_state(&estate->state);
    round_close(&bench.round);
    estate_close(estate);
    arena_close(&bench.arena);
    return 0;
}
