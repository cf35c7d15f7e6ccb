/* The query for a pool's scorecard: what each budget was owed and got, occupancy and waits. */
#include "server/owed.h"

#include <stdlib.h>
#include <string.h>

#include "core/booking_charge.h"
#include "core/pool.h"
#include "core/rate.h"

enum { SLICE_CHUNKS = 256 };

static void add_wait(struct owed_report *report, int64_t budget, int64_t at_ms,
                     struct wait_sample sample)
{
    int64_t path[BUDGET_DEPTH_MAX];
    for (size_t depth = owed_path(report, budget, at_ms, path); depth--;)
        histogram_add(&report->budgets[path[depth]].waits, sample.wait_ms, &report->arena);
    histogram_add(&report->budgets[0].waits, sample.wait_ms, &report->arena);
    if (sample.debug)
        histogram_add(&report->debug_waits, sample.wait_ms, &report->arena);
    struct timeline_point *point = owed_point(report, at_ms);
    if (point) {
        point->waits++;
        point->mean_wait_ms = add_saturating(point->mean_wait_ms, sample.wait_ms);
    }
}

static bool take_waits(void *context, struct bytes key, const void *record)
{
    struct owed_report *report = context;
    const struct wait_chunk *chunk = record;
    struct tally_name name;
    int64_t day_ms = tally_read_key(key, &name) * DAY_MS;
    /* A chunk that has filled since the last slice was counted while it was open. */
    if (!name.user)
        report->full_chunks = chunk->full;
    struct bytes packed = chunk->packed;
    struct wait_sample sample;
    while (name.pool == report->pool && name.user <= report->full_chunks &&
           wait_chunk_next(&packed, &sample)) {
        int64_t at_ms = day_ms + sample.quarter * QUARTER_MS;
        if (at_ms + QUARTER_MS > report->period.from_ms && at_ms < report->period.to_ms)
            add_wait(report, name.budget, at_ms, sample);
    }
    return day_ms < report->period.to_ms;
}

static bool read_waits(struct owed_report *report, const struct asking *asking)
{
    if (report->reading.done)
        report->reading =
            (struct reading){record_key(RECORD_WAITS, report->period.from_ms / DAY_MS), 0,
                             &wait_chunk_schema, false};
    reading_step(&report->reading, asking, SLICE_CHUNKS, take_waits, report);
    return report->reading.done;
}

static int64_t next_cut_ms(const struct usage_sweep *sweep, int64_t at_ms)
{
    const struct owed_report *report = CONTAINER_OF(sweep, struct owed_report, sweep);
    return report->n_timeline ? (at_ms / QUARTER_MS + 1) * QUARTER_MS
                              : (at_ms / HOUR_MS + 1) * HOUR_MS;
}

static void add_use(struct usage_sweep *sweep, const struct usage_piece *piece)
{
    struct owed_report *report = CONTAINER_OF(sweep, struct owed_report, sweep);
    if (piece->name.pool != report->pool)
        return;
    /* A booking is delivered whole, and occupies only what its jobs use. */
    double allocated =
        (double)(piece->amounts[USED_ALLOCATED] + piece->amounts[USED_IN_BOOKING]) / GPU_HOUR;
    double unallocated = (double)piece->amounts[USED_UNALLOCATED] / GPU_HOUR;
    double delivered = (double)(piece->amounts[USED_ALLOCATED] - piece->amounts[USED_REFUNDED] +
                                piece->amounts[USED_BOOKED]) /
                       GPU_HOUR;
    int64_t path[BUDGET_DEPTH_MAX];
    for (size_t depth = owed_path(report, piece->name.budget, piece->at_ms, path); depth--;) {
        report->budgets[path[depth]].claim.delivered += delivered;
        report->budgets[path[depth]].unallocated += unallocated;
    }
    scorecard_add_use(&report->card, allocated, unallocated);
    struct timeline_point *point = owed_point(report, piece->at_ms);
    if (point) {
        point->allocated_gpus += allocated;
        point->unallocated_gpus += unallocated;
    }
}

/* Running attempts are charged up to an hour late, and would otherwise look undelivered. */
static void add_uncharged(struct owed_report *report, const struct pool *pool)
{
    for (size_t i = 0; i < pool->nodes.count; i++) {
        const struct node *node = pool->nodes.items[i];
        for (size_t j = 0; j < node->members.count; j++) {
            const struct job *job = node->members.items[j]->job;
            const struct attempt *attempt = job->attempt;
            if (node->members.items[j] != attempt->members || !attempt->protected_until_ms)
                continue;
            struct tally_name name = {.pool = pool->id, .budget = job->budget};
            struct span span =
                span_overlap(report->period, (struct span){attempt->charged_until_ms, INT64_MAX});
            struct span booked = span_overlap(span, (struct span){0, attempt_booked_until_ms(job)});
            usage_sweep_add_span(&report->sweep, name, USED_IN_BOOKING, booked,
                                 terms_rate(&job->terms));
            usage_sweep_add_span(&report->sweep, name,
                                 terms_allocated(&job->terms) ? USED_ALLOCATED : USED_UNALLOCATED,
                                 (struct span){booked.to_ms, span.to_ms}, terms_rate(&job->terms));
        }
    }
    for (size_t i = 0; i < pool->bookings.count; i++) {
        const struct booking *booking = pool->bookings.items[i];
        struct span span = {booking->charged_until_ms, booking->until_ms};
        if (booking->rate)
            usage_sweep_add_span(&report->sweep,
                                 (struct tally_name){.pool = pool->id, .budget = booking->budget},
                                 USED_BOOKED, span_overlap(report->period, span), booking->rate);
    }
}

static bool read_usage(struct owed_report *report, const struct asking *asking)
{
    if (!report->sweep.add) {
        struct span period = report->period;
        report->sweep = (struct usage_sweep){.next_cut_ms = next_cut_ms, .add = add_use};
        /* Nothing ran before the pool had GPUs, so this only spares reading the lines there. */
        period.from_ms -= period.from_ms % QUARTER_MS;
        usage_sweep_begin(&report->sweep, asking, period);
    }
    if (!usage_sweep_step(&report->sweep, asking))
        return false;
    add_uncharged(report, state_pool(asking->state, report->pool));
    return true;
}

static struct waits_view view_waits(const struct histogram *waits)
{
    size_t count = (size_t)waits->count;
    if (!count)
        return (struct waits_view){0, -1, -1, -1};
    return (struct waits_view){waits->count,
                               histogram_at(waits, (int64_t)percentile_rank(count, 50)),
                               histogram_at(waits, (int64_t)percentile_rank(count, 90)),
                               histogram_at(waits, waits->count - 1)};
}

static int compare_rows(const void *a, const void *b)
{
    return strcmp(((const struct owed_row *)a)->budget, ((const struct owed_row *)b)->budget);
}

static void view_budgets(struct owed_report *report, struct asking *asking, struct owed_view *view)
{
    struct owed_row *rows = ARENA_NEW(asking->arena, struct owed_row, report->n_budgets);
    struct claim *teams = ARENA_NEW(asking->arena, struct claim, report->n_budgets);
    size_t n_teams = 0;
    past_tree_advance(&report->tree, report->period.to_ms);
    for (int64_t id = 1; (size_t)id < report->n_budgets; id++) {
        const struct owed_budget *budget = &report->budgets[id];
        const struct budget *today = state_budget(asking->state, id);
        int64_t path[BUDGET_DEPTH_MAX];
        size_t depth = past_tree_path(&report->tree, id, report->period.to_ms, path);
        /* Refunds may cancel usage to just under nothing, in floating point. */
        struct claim claim = {budget->claim.owed,
                              budget->claim.delivered > 1e-12 ? budget->claim.delivered : 0};
        double share = past_tree_share(&report->tree, id);
        if (!depth || (today->removed && !budget->demand && share <= 0 && budget->unallocated <= 0))
            continue;
        if (depth == 1)
            teams[n_teams++] = claim;
        rows[view->n_budgets++] = (struct owed_row){today->path,
                                                    id,
                                                    share,
                                                    claim.owed,
                                                    claim.delivered,
                                                    claim_met_pct(claim),
                                                    budget->unallocated,
                                                    view_waits(&budget->waits),
                                                    .preemptions = budget->preemptions};
    }
    qsort(rows, view->n_budgets, sizeof *rows, compare_rows);
    view->budgets = rows;
    view->owed_delivered_pct = claims_met_pct(teams, n_teams, &view->worst_team_pct);
}

static void average_timeline(struct owed_report *report)
{
    int64_t from_ms = report->period.from_ms / QUARTER_MS * QUARTER_MS;
    for (size_t i = 0; i < report->n_timeline; i++, from_ms += report->step_ms) {
        struct timeline_point *point = &report->timeline[i];
        struct span span =
            span_overlap(report->period, (struct span){from_ms, from_ms + report->step_ms});
        double hours = (double)span_ms(span) / HOUR_MS;
        *point = (struct timeline_point){
            span.from_ms,
            span.to_ms,
            point->gpus / hours,
            point->wanted_gpus / hours,
            point->allocated_gpus / hours,
            point->unallocated_gpus / hours,
            point->waiting_jobs / hours,
            point->waits,
            .mean_wait_ms = point->waits ? point->mean_wait_ms / point->waits : -1};
    }
}

static void move(double *to, double *from)
{
    *to = *from;
    *from = 0;
}

/* The sums are worked out alike for either unit. */
static void restate_in_cores(struct owed_view *view)
{
    move(&view->capacity_core_hours, &view->capacity_gpu_hours);
    for (size_t i = 0; i < view->n_budgets; i++) {
        struct owed_row *row = (struct owed_row *)&view->budgets[i];
        move(&row->owed_core_hours, &row->owed_gpu_hours);
        move(&row->delivered_core_hours, &row->delivered_gpu_hours);
        move(&row->unallocated_core_hours, &row->unallocated_gpu_hours);
    }
    for (size_t i = 0; i < view->n_timeline; i++) {
        struct timeline_point *point = (struct timeline_point *)&view->timeline[i];
        move(&point->cores, &point->gpus);
        move(&point->wanted_cores, &point->wanted_gpus);
        move(&point->allocated_cores, &point->allocated_gpus);
        move(&point->unallocated_cores, &point->unallocated_gpus);
    }
}

static void fill_view(struct owed_report *report, struct asking *asking, struct owed_view *view)
{
    const struct pool *pool = state_pool(asking->state, report->pool);
    average_timeline(report);
    *view = (struct owed_view){
        .pool = pool->name,
        .since_ms = report->period.from_ms,
        .until_ms = report->period.to_ms,
        .capacity_gpu_hours = report->card.capacity,
        .demand_over_capacity = scorecard_demand_over_capacity(&report->card),
        .occupancy_pct = scorecard_occupancy_pct(&report->card, 0),
        .unallocated_pct = scorecard_unallocated_pct(&report->card),
        .waits = view_waits(&report->budgets[0].waits),
        .debug_waits = view_waits(&report->debug_waits),
        .preemptions = report->budgets[0].preemptions,
        .waiting_now = pool->root->waiting[1],
        .timeline = report->timeline,
        .n_timeline = report->n_timeline,
    };
    view_budgets(report, asking, view);
    view->unit = pool->unit;
    if (pool->unit == UNIT_CORES)
        restate_in_cores(view);
}

static enum progress slice(struct chore *chore, struct asking *asking, void *view)
{
    static bool (*const stages[])(struct owed_report *, const struct asking *) = {
        owed_read_meters, owed_read_weights, owed_read_demand, read_waits, read_usage};
    struct owed_report *report = CONTAINER_OF(chore, struct owed_report, chore);
    if (report->stage < COUNT_OF(stages) && span_ms(report->period)) {
        report->stage += stages[report->stage](report, asking);
        return PROGRESS_MORE;
    }
    fill_view(report, asking, view);
    return PROGRESS_DONE;
}

static void close_report(struct chore *chore)
{
    struct owed_report *report = CONTAINER_OF(chore, struct owed_report, chore);
    past_tree_close(&report->tree);
    free(report->active.items);
    arena_close(&report->arena);
    free(report);
}

static bool count_points(struct span period, int64_t step_ms, int64_t *points, struct error *error)
{
    *points = 0;
    if (span_ms(period) > DURATION_MAX_MS)
        return REFUSE(error, "a report covers at most %s", show_duration(DURATION_MAX_MS).text);
    if (step_ms < 0 || step_ms > DURATION_MAX_MS || step_ms % QUARTER_MS)
        return REFUSE(error, "a timeline's step is a multiple of 15m");
    if (step_ms && span_ms(period))
        *points = divide_up(span_ms(period) + period.from_ms % QUARTER_MS, step_ms);
    return *points <= TIMELINE_POINTS_MAX ||
           REFUSE(error, "that is %" PRId64 " steps, over the limit of %d: take longer ones",
                  *points, TIMELINE_POINTS_MAX);
}

bool answer_owed(struct asking *asking, const void *query, void *view)
{
    (void)view;
    const struct owed_query *asked = query;
    const struct state *state = asking->state;
    const struct pool *pool = pool_lookup(state, asked->pool, asking->error);
    struct span period;
    int64_t points, now_ms = state->cluster.now_ms;
    if (!pool || !period_of(asked->since_ms, asked->until_ms, &period, asking->error))
        return false;
    period = span_overlap(
        (struct span){period.from_ms / QUARTER_MS * QUARTER_MS,
                      divide_up(period.to_ms, QUARTER_MS) * QUARTER_MS},
        (struct span){pool->first_capacity_ms ? pool->first_capacity_ms : now_ms, now_ms});
    if (!count_points(period, asked->step_ms, &points, asking->error))
        return false;
    struct owed_report *report = must_alloc(sizeof *report);
    *report = (struct owed_report){.chore = {.slice = slice, .close = close_report},
                                   .pool = pool->id,
                                   .period = period,
                                   .step_ms = asked->step_ms,
                                   .reading.done = true,
                                   .n_budgets = state->budgets.count,
                                   .n_timeline = (size_t)points,
                                   .day = period.from_ms / DAY_MS};
    report->budgets = ARENA_NEW(&report->arena, struct owed_budget, report->n_budgets);
    report->timeline = ARENA_NEW(&report->arena, struct timeline_point, points);
    asking->chore = &report->chore;
    return true;
}
