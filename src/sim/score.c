#include "sim/score.h"

#include <stdlib.h>
#include <string.h>

#include "policy/scorecard.h"

enum {
    HOUR_S = 3600,
    SIZES_MAX = 20,
};

static const struct field waits_fields[] = {
    FIELD(1, waits, jobs),
    FIELD(2, waits, p50_s, .flags = NULL_IF_NEGATIVE),
    FIELD(3, waits, p90_s, .flags = NULL_IF_NEGATIVE),
    FIELD(4, waits, max_s, .flags = NULL_IF_NEGATIVE),
    FIELD(5, waits, p99_s, .flags = NULL_IF_NEGATIVE),
};
SCHEMA(waits);

static const struct field team_score_fields[] = {
    FIELD(1, team_score, team),
    FIELD(2, team_score, share),
    FIELD(3, team_score, owed_gpu_hours),
    FIELD(4, team_score, delivered_gpu_hours),
    FIELD(5, team_score, owed_delivered_pct, .flags = NULL_IF_NEGATIVE),
    FIELD(6, team_score, waits, .schema = &waits_schema),
    FIELD(7, team_score, preemptions),
};
SCHEMA(team_score);

static const struct field size_score_fields[] = {
    FIELD(1, size_score, from_gpus),
    FIELD(2, size_score, to_gpus),
    FIELD(3, size_score, waits, .schema = &waits_schema),
};
SCHEMA(size_score);

static const struct field score_fields[] = {
    FIELD(1, score, policy),
    FIELD(2, score, jobs),
    FIELD(3, score, gpus),
    FIELD(4, score, from_s),
    FIELD(5, score, to_s),
    FIELD(6, score, demand_over_capacity, .flags = NULL_IF_NEGATIVE),
    FIELD(7, score, occupancy_pct, .flags = NULL_IF_NEGATIVE),
    FIELD(8, score, goodput_pct, .flags = NULL_IF_NEGATIVE),
    FIELD(9, score, unallocated_pct, .flags = NULL_IF_NEGATIVE),
    FIELD(10, score, owed_delivered_pct, .flags = NULL_IF_NEGATIVE),
    FIELD(11, score, worst_team_pct, .flags = NULL_IF_NEGATIVE),
    FIELD(12, score, waits, .schema = &waits_schema),
    FIELD(13, score, debug_waits, .schema = &waits_schema),
    FIELD(14, score, half_pool_waits, .schema = &waits_schema),
    FIELD(15, score, preemptions),
    LIST(16, score, teams, .schema = &team_score_schema),
    LIST(17, score, sizes, .schema = &size_score_schema),
    FIELD(18, score, unit, .labels = unit_labels),
    FIELD(19, score, last_end_s),
    FIELD(20, score, turnarounds, .schema = &waits_schema),
    LIST(21, score, bookings, .schema = &booking_outcome_schema, .flags = OMIT_IF_ZERO),
    FIELD(22, score, rented_node_hours, .flags = NULL_IF_NEGATIVE),
    FIELD(23, score, expired),
    FIELD(24, score, recorded_waits, .schema = &waits_schema),
};
SCHEMA(score);

/* Rate times seconds in each scored hour, kept as steps so that a long span costs no more than a
 * short one. */
struct series {
    int64_t *within, *level_change;
};

struct job_facts {
    struct team_score *team;
    int64_t first_start_s, last_end_s;
    bool has_run;
};

struct scoring {
    const struct scenario *scenario;
    struct score *score;
    struct arena *arena;
    struct job_facts *jobs;
    int64_t *sample;
    const struct schedule *schedule;
};

static struct series series_new(const struct scoring *scoring)
{
    size_t count = scoring->score->n_hours + 2;
    return (struct series){ARENA_NEW(scoring->arena, int64_t, count),
                           ARENA_NEW(scoring->arena, int64_t, count)};
}

static int64_t clip(const struct score *score, int64_t at_s)
{
    return min_i64(max_i64(at_s, score->from_s), score->to_s) - score->from_s;
}

static void series_step(struct series series, int64_t at_s, int64_t rate)
{
    series.within[at_s / HOUR_S] += rate * (HOUR_S - at_s % HOUR_S);
    series.level_change[at_s / HOUR_S + 1] += rate;
}

static void series_add(const struct score *score, struct series series, int64_t from_s,
                       int64_t to_s, int64_t rate)
{
    series_step(series, clip(score, from_s), rate);
    series_step(series, clip(score, to_s), -rate);
}

/* The mean GPUs of the hour. Call it for each hour in order. */
static double series_next(struct series series, size_t hour)
{
    series.level_change[hour + 1] += series.level_change[hour];
    return ((double)series.level_change[hour] + (double)series.within[hour] / HOUR_S) / THOUSAND;
}

static double gpu_hours(const struct score *score, int64_t from_s, int64_t to_s, int64_t rate)
{
    return (double)((clip(score, to_s) - clip(score, from_s)) * rate) / HOUR_S / THOUSAND;
}

static struct team_score *find_team(struct scoring *scoring, const char *budget)
{
    struct score *score = scoring->score;
    size_t size = strcspn(budget, "/");
    for (size_t i = 0; i < score->n_teams; i++)
        if (strncmp(score->teams[i].team, budget, size) == 0 && !score->teams[i].team[size])
            return &score->teams[i];
    /* A parent that is only implied has a weight of 1. */
    score->teams[score->n_teams] =
        (struct team_score){arena_copy(scoring->arena, budget, size), .share = WEIGHT_ONE};
    return &score->teams[score->n_teams++];
}

static void find_teams(struct scoring *scoring)
{
    const struct scenario *scenario = scoring->scenario;
    struct score *score = scoring->score;
    double weights = 0;
    score->teams = ARENA_NEW(scoring->arena, struct team_score, scenario->budgets.count);
    for (size_t i = 0; i < scenario->budgets.count; i++) {
        struct team_score *team = find_team(scoring, scenario->budgets.items[i].budget);
        if (!strchr(scenario->budgets.items[i].budget, '/') &&
            !scenario->budgets.items[i].keeps_weight)
            team->share = (double)scenario->budgets.items[i].weight;
    }
    for (size_t i = 0; i < score->n_teams; i++)
        weights += score->teams[i].share;
    for (size_t i = 0; i < score->n_teams && weights > 0; i++)
        score->teams[i].share /= weights;
    for (size_t i = 0; i < scenario->jobs.count; i++)
        scoring->jobs[i].team = find_team(scoring, scenario->jobs.items[i].budget);
}

static void choose_period(struct scoring *scoring, int64_t window_s, int64_t warm_up_s)
{
    const struct scenario *scenario = scoring->scenario;
    struct score *score = scoring->score;
    int64_t first_s = scenario->jobs.items[0].submit_s,
            last_s = scenario->jobs.items[scenario->jobs.count - 1].submit_s;
    score->from_s = warm_up_s >= 0 ? warm_up_s : last_s - first_s >= 2 * window_s ? window_s : 0;
    int64_t hours = (last_s - score->from_s) / HOUR_S;
    /* A workload that is submitted all at once is scored until it has finished. */
    if (hours < 1)
        for (size_t i = 0; i < scenario->jobs.count; i++)
            hours = max_i64(
                hours, divide_up(max_i64(scoring->jobs[i].last_end_s - score->from_s, 1), HOUR_S));
    score->n_hours = (size_t)hours;
    score->to_s = score->from_s + hours * HOUR_S;
}

static void score_occupancy(struct scoring *scoring, const struct schedule *schedule,
                            int64_t restart_s)
{
    const struct scenario_job *jobs = scoring->scenario->jobs.items;
    struct score *score = scoring->score;
    struct series demand = series_new(scoring),
                  held[2] = {series_new(scoring), series_new(scoring)};
    struct scorecard card = {0};
    double lost = 0;
    for (size_t i = 0; i < scoring->scenario->jobs.count; i++)
        series_add(score, demand, scenario_job_ready_s(&jobs[i]), scoring->jobs[i].last_end_s,
                   scenario_job_rate(&jobs[i]));
    for (size_t i = 0; i < schedule->runs.count; i++) {
        const struct run *run = &schedule->runs.items[i];
        const struct scenario_job *job = &jobs[run->job];
        struct team_score *team = scoring->jobs[run->job].team;
        int64_t worked_until_s = run->completed ? run->end_s : run->stop_s;
        series_add(score, held[job->min_runtime_s > 0], run->start_s, run->end_s, run->rate);
        if (job->min_runtime_s)
            team->delivered_gpu_hours += gpu_hours(score, run->start_s, run->end_s, run->rate);
        if (run->attempt > 1)
            lost += gpu_hours(score, run->start_s,
                              min_i64(run->start_s + restart_s, worked_until_s), run->rate);
        lost += gpu_hours(score, worked_until_s, run->end_s, run->rate);
        series_add(score, demand, run->start_s, run->end_s, run->rate - scenario_job_rate(job));
        team->preemptions += !run->completed;
        score->preemptions += !run->completed;
    }
    score->hours = ARENA_NEW(scoring->arena, struct hour_score, score->n_hours);
    for (size_t i = 0; i < score->n_hours; i++) {
        struct hour_score hour = {series_next(demand, i), series_next(held[1], i),
                                  series_next(held[0], i)};
        score->hours[i] = hour;
        scorecard_add_hour(&card, hour.demand, (double)score->gpus);
        scorecard_add_use(&card, hour.allocated, hour.unallocated);
    }
    score->demand_over_capacity = scorecard_demand_over_capacity(&card);
    score->occupancy_pct = scorecard_occupancy_pct(&card, 0);
    score->goodput_pct = scorecard_occupancy_pct(&card, lost);
    score->unallocated_pct = scorecard_unallocated_pct(&card);
}

static double owed_gpu_hours(struct scoring *scoring, const struct team_score *team,
                             struct series demand)
{
    const struct score *score = scoring->score;
    memset(demand.within, 0, (score->n_hours + 2) * sizeof *demand.within);
    memset(demand.level_change, 0, (score->n_hours + 2) * sizeof *demand.level_change);
    for (size_t i = 0; i < scoring->scenario->jobs.count; i++) {
        const struct scenario_job *job = &scoring->scenario->jobs.items[i];
        if (job->min_runtime_s && scoring->jobs[i].team == team)
            series_add(score, demand, scenario_job_ready_s(job), scoring->jobs[i].last_end_s,
                       scenario_job_rate(job));
    }
    /* While it runs on another size, that is all that a job wants. */
    for (size_t i = 0; i < scoring->schedule->runs.count; i++) {
        const struct run *run = &scoring->schedule->runs.items[i];
        const struct scenario_job *job = &scoring->scenario->jobs.items[run->job];
        if (job->min_runtime_s && scoring->jobs[run->job].team == team)
            series_add(score, demand, run->start_s, run->end_s, run->rate - scenario_job_rate(job));
    }
    double owed = 0;
    for (size_t i = 0; i < score->n_hours; i++)
        owed += owed_in_hour(series_next(demand, i), team->share, (double)score->gpus);
    return owed;
}

static void score_owed(struct scoring *scoring)
{
    struct score *score = scoring->score;
    struct series demand = series_new(scoring);
    struct claim *claims = ARENA_NEW(scoring->arena, struct claim, score->n_teams);
    for (size_t i = 0; i < score->n_teams; i++) {
        struct team_score *team = &score->teams[i];
        team->owed_gpu_hours = owed_gpu_hours(scoring, team, demand);
        claims[i] = (struct claim){team->owed_gpu_hours, team->delivered_gpu_hours};
        team->owed_delivered_pct = claim_met_pct(claims[i]);
    }
    score->owed_delivered_pct = claims_met_pct(claims, score->n_teams, &score->worst_team_pct);
}

struct job_filter {
    const struct team_score *team; /* NULL for any. */
    int64_t from_gpus, to_gpus, min_runtime_max_s;
    bool to_end, as_recorded;
};

static int compare_waits(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static struct waits waits_of(const struct scoring *scoring, struct job_filter filter)
{
    size_t count = 0;
    for (size_t i = 0; i < scoring->scenario->jobs.count; i++) {
        const struct scenario_job *job = &scoring->scenario->jobs.items[i];
        int64_t size = divide_up(scenario_job_rate(job), THOUSAND);
        if (job->min_runtime_s && scoring->jobs[i].has_run &&
            job->submit_s >= scoring->score->from_s && size >= filter.from_gpus &&
            (!filter.to_gpus || size <= filter.to_gpus) &&
            (!filter.as_recorded || job->has_recorded_wait) &&
            (!filter.team || scoring->jobs[i].team == filter.team) &&
            (!filter.min_runtime_max_s || job->min_runtime_s <= filter.min_runtime_max_s))
            scoring->sample[count++] = filter.as_recorded
                                           ? job->recorded_wait_s
                                           : (filter.to_end ? scoring->jobs[i].last_end_s
                                                            : scoring->jobs[i].first_start_s) -
                                                 scenario_job_ready_s(job);
    }
    if (!count)
        return (struct waits){0, -1, -1, -1, -1};
    qsort(scoring->sample, count, sizeof *scoring->sample, compare_waits);
    return (struct waits){(int64_t)count, scoring->sample[percentile_rank(count, 50)],
                          scoring->sample[percentile_rank(count, 90)],
                          scoring->sample[percentile_rank(count, 99)], scoring->sample[count - 1]};
}

static void score_waits(struct scoring *scoring)
{
    struct score *score = scoring->score;
    int64_t node_gpus = 0;
    for (size_t i = 0; i < scoring->scenario->nodes.count; i++)
        node_gpus =
            max_i64(node_gpus, score->unit == UNIT_CORES ? scoring->scenario->nodes.items[i].cpus
                                                         : scoring->scenario->nodes.items[i].gpus);
    score->waits = waits_of(scoring, (struct job_filter){0});
    score->recorded_waits = waits_of(scoring, (struct job_filter){.as_recorded = true});
    score->turnarounds = waits_of(scoring, (struct job_filter){.to_end = true});
    score->debug_waits = waits_of(
        scoring, (struct job_filter){.to_gpus = node_gpus,
                                     .min_runtime_max_s = DEBUG_MIN_RUNTIME_MAX_MS / SECOND_MS});
    score->half_pool_waits =
        waits_of(scoring, (struct job_filter){.from_gpus = divide_up(score->gpus, 2)});
    for (size_t i = 0; i < score->n_teams; i++)
        score->teams[i].waits = waits_of(scoring, (struct job_filter){.team = &score->teams[i]});
    score->sizes = ARENA_NEW(scoring->arena, struct size_score, SIZES_MAX);
    for (int64_t to_gpus = 1; to_gpus / 2 < score->gpus && score->n_sizes < SIZES_MAX;
         to_gpus *= 2) {
        struct size_score size = {.from_gpus = to_gpus / 2 + 1, .to_gpus = to_gpus};
        size.waits =
            waits_of(scoring, (struct job_filter){.from_gpus = size.from_gpus, .to_gpus = to_gpus});
        if (size.waits.jobs)
            score->sizes[score->n_sizes++] = size;
    }
}

struct score score_schedule(const struct scenario *scenario, const struct world_rules *rules,
                            const struct schedule *schedule, int64_t warm_up_s, struct arena *arena)
{
    size_t jobs = scenario->jobs.count;
    struct score score = {.policy = discipline_labels[rules->discipline],
                          .jobs = (int64_t)jobs,
                          .gpus = scenario_size(scenario),
                          .unit = scenario_unit(scenario)};
    score.bookings = ARENA_NEW(arena, struct booking_outcome, schedule->n_bookings);
    for (; score.n_bookings < schedule->n_bookings; score.n_bookings++) {
        struct booking_outcome *outcome = &score.bookings[score.n_bookings];
        *outcome = schedule->bookings[score.n_bookings];
        outcome->booking = arena_copy_text(arena, outcome->booking);
        outcome->refusal = arena_copy_text(arena, outcome->refusal);
    }
    struct scoring scoring = {scenario,
                              &score,
                              arena,
                              ARENA_NEW(arena, struct job_facts, jobs),
                              ARENA_NEW(arena, int64_t, jobs),
                              schedule};
    for (size_t i = 0; i < schedule->runs.count; i++) {
        const struct run *run = &schedule->runs.items[i];
        if (run->attempt == 1)
            scoring.jobs[run->job].first_start_s = run->start_s;
        scoring.jobs[run->job].last_end_s = run->end_s;
        scoring.jobs[run->job].has_run = true;
    }
    for (size_t i = 0; i < jobs; i++) {
        if (scoring.jobs[i].has_run)
            continue;
        scoring.jobs[i].last_end_s = scenario->jobs.items[i].start_by_s;
        score.expired++;
    }
    find_teams(&scoring);
    choose_period(&scoring, rules->window_ms / SECOND_MS, warm_up_s);
    score_occupancy(&scoring, schedule, rules->restart_s);
    score_owed(&scoring);
    score_waits(&scoring);
    for (size_t i = 0; i < jobs; i++)
        score.last_end_s = max_i64(score.last_end_s, scoring.jobs[i].last_end_s);
    score.rented_node_hours = (double)schedule->rented_node_s * SECOND_MS / HOUR_MS;
    return score;
}
