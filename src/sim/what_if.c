#include "sim/what_if.h"

#include <stdlib.h>
#include <string.h>

#include "core/budget.h"
#include "core/standing.h"
#include "core/submit.h"
#include "policy/scorecard.h"
#include "sim/stage.h"

const char *const change_of_wait_labels[] = {"same", "less", "more", NULL};

static const struct field outcome_of_tree_fields[] = {
    FIELD(1, outcome_of_tree, share),
    FIELD(2, outcome_of_tree, jobs),
    FIELD(3, outcome_of_tree, mean_wait_s, .flags = NULL_IF_NEGATIVE),
    FIELD(4, outcome_of_tree, p50_wait_s, .flags = NULL_IF_NEGATIVE),
    FIELD(5, outcome_of_tree, p90_wait_s, .flags = NULL_IF_NEGATIVE),
    FIELD(6, outcome_of_tree, preemptions),
    FIELD(7, outcome_of_tree, stranded),
};
static SCHEMA(outcome_of_tree);

static const struct field what_if_row_fields[] = {
    FIELD(1, what_if_row, budget),
    FIELD(2, what_if_row, present, .schema = &outcome_of_tree_schema),
    FIELD(3, what_if_row, proposed, .schema = &outcome_of_tree_schema),
    FIELD(4, what_if_row, waits, .labels = change_of_wait_labels),
};
static SCHEMA(what_if_row);

static const struct field what_if_fields[] = {
    FIELD(1, what_if, pool),     FIELD(2, what_if, since_ms),
    FIELD(3, what_if, until_ms), FIELD(4, what_if, jobs),
    FIELD(5, what_if, left_out), LIST(6, what_if, budgets, .schema = &what_if_row_schema),
};
SCHEMA(what_if);

/* One tree's turn. Budgets are by their ids in the stage, which a proposal does not change. */
struct trial {
    struct scenario scenario;
    VECTOR(const struct budget *) payers; /* Of the scenario's jobs. */
    struct outcome_of_tree *outcomes;
    size_t n_budgets;
};

struct comparison {
    const struct scenario *workload;
    const struct world_rules *rules;
    int64_t warm_up_s;
    struct stage stage; /* Holds the tree, and runs nothing. */
    bool *left_out;     /* By job. */
    struct arena *arena;
    struct error *error;
};

struct wait {
    int64_t budget, seconds;
};

static const struct account *account_of(const struct budget *budget)
{
    return budget->accounts.items[0];
}

/* NULL if the job could never start there. */
static const struct budget *find_payer(struct comparison *comparison,
                                       const struct scenario_job *job)
{
    const struct budget *budget;
    HASH_FIND_STR(comparison->stage.state.budget_paths, job->budget, budget);
    if (!budget || budget->removed ||
        (job->min_runtime_s && !account_has_share(account_of(budget))))
        return NULL;
    return budget;
}

/* Only a leaf takes jobs, so those of a budget that has been divided get a leaf of their own. */
static void add_job(struct trial *trial, struct scenario_job job, const struct budget *payer,
                    const char **leaves)
{
    if (payer->children && !leaves[payer->id]) {
        leaves[payer->id] = arena_printf(&trial->scenario.arena, "%s/(undivided)", payer->path);
        VECTOR_PUSH(&trial->scenario.budgets,
                    (struct budget_weight){leaves[payer->id], .weight = WEIGHT_ONE});
    }
    job.budget = payer->children ? leaves[payer->id] : job.budget;
    VECTOR_PUSH(&trial->scenario.jobs, job);
    VECTOR_PUSH(&trial->payers, payer);
}

static void set_up(struct comparison *comparison, struct trial *trial)
{
    const struct state *state = &comparison->stage.state;
    const struct scenario *workload = comparison->workload;
    const char **leaves = ARENA_NEW(comparison->arena, const char *, state->budgets.count);
    trial->n_budgets = state->budgets.count;
    trial->outcomes = ARENA_NEW(comparison->arena, struct outcome_of_tree, trial->n_budgets);
    trial->scenario.placement = workload->placement;
    for (size_t i = 0; i < workload->nodes.count; i++)
        VECTOR_PUSH(&trial->scenario.nodes, workload->nodes.items[i]);
    for (size_t id = 1; id < trial->n_budgets; id++) {
        const struct budget *budget = state->budgets.items[id];
        double share = (double)account_share_of(account_of(budget), STANDING_ONE) / STANDING_ONE;
        trial->outcomes[id] = (struct outcome_of_tree){share, 0, -1, -1, -1, 0, 0};
        if (!budget->removed)
            VECTOR_PUSH(&trial->scenario.budgets,
                        (struct budget_weight){budget->path, .weight = budget->weight});
    }
    for (size_t i = 0; i < workload->jobs.count; i++) {
        const struct scenario_job *job = &workload->jobs.items[i];
        const struct budget *payer = find_payer(comparison, job);
        if (comparison->left_out[i])
            continue;
        if (payer) {
            add_job(trial, *job, payer, leaves);
            continue;
        }
        HASH_FIND_STR(state->budget_paths, job->budget, payer);
        for (; payer && job->submit_s >= comparison->warm_up_s; payer = payer->parent)
            trial->outcomes[payer->id].stranded++;
    }
}

static int compare_waits(const void *left, const void *right)
{
    const struct wait *a = left, *b = right;
    return a->budget != b->budget ? COMPARE(a->budget, b->budget) : COMPARE(a->seconds, b->seconds);
}

static void summarise(struct trial *trial, struct wait *waits, size_t count)
{
    if (count)
        qsort(waits, count, sizeof *waits, compare_waits);
    for (size_t first = 0, jobs; first < count; first += jobs) {
        struct outcome_of_tree *outcome = &trial->outcomes[waits[first].budget];
        int64_t total_s = 0;
        for (jobs = 0; first + jobs < count && waits[first + jobs].budget == waits[first].budget;)
            total_s += waits[first + jobs++].seconds;
        outcome->jobs = (int64_t)jobs;
        outcome->mean_wait_s = divide_up(total_s, max_i64(outcome->jobs, 1));
        outcome->p50_wait_s = waits[first + percentile_rank(jobs, 50)].seconds;
        outcome->p90_wait_s = waits[first + percentile_rank(jobs, 90)].seconds;
    }
}

static void measure(struct comparison *comparison, struct trial *trial,
                    const struct schedule *schedule)
{
    const struct scenario_job *jobs = trial->scenario.jobs.items;
    int64_t *ran_s = ARENA_NEW(comparison->arena, int64_t, trial->scenario.jobs.count);
    VECTOR(struct wait) waits = {0};
    for (size_t i = 0; i < schedule->runs.count; i++) {
        const struct run *run = &schedule->runs.items[i];
        const struct scenario_job *job = &jobs[run->job];
        ran_s[run->job] += run->end_s - run->start_s;
        if (!run->completed || !job->min_runtime_s || job->submit_s < comparison->warm_up_s)
            continue;
        for (const struct budget *payer = trial->payers.items[run->job]; payer->id;
             payer = payer->parent) {
            VECTOR_PUSH(&waits,
                        (struct wait){payer->id, run->end_s - job->submit_s - ran_s[run->job]});
            trial->outcomes[payer->id].preemptions += run->attempt - 1;
        }
    }
    summarise(trial, waits.items, waits.count);
    free(waits.items);
}

static bool play(struct comparison *comparison, struct trial *trial)
{
    struct schedule schedule = {0};
    set_up(comparison, trial);
    bool ok = !trial->scenario.jobs.count ||
              world_play(&trial->scenario, comparison->rules, &schedule, comparison->error);
    if (ok)
        measure(comparison, trial, &schedule);
    schedule_close(&schedule);
    scenario_close(&trial->scenario);
    free(trial->payers.items);
    return ok;
}

/* A job whose budget has since gone, or that today's nodes cannot hold. */
static int64_t leave_out_misfits(struct comparison *comparison)
{
    const struct state *state = &comparison->stage.state;
    const struct budget *leaf = state->budgets.items[state->budgets.count - 1];
    int64_t count = 0;
    for (size_t i = 0; i < comparison->workload->jobs.count; i++) {
        const struct scenario_job *job = &comparison->workload->jobs.items[i];
        const struct budget *budget;
        struct submit submit = stage_submission(job, comparison->rules->exit_delay_s);
        struct job record;
        struct error refusal;
        HASH_FIND_STR(state->budget_paths, job->budget, budget);
        submit.budget = leaf->path;
        comparison->left_out[i] = !budget || !submit_check(&submit, &refusal) ||
                                  !submit_resolve(state, state_identity(state, STAGE_USER), &submit,
                                                  &record, comparison->arena, &refusal);
        count += comparison->left_out[i];
    }
    return count;
}

static enum change_of_wait judge(struct outcome_of_tree present, struct outcome_of_tree proposed)
{
    if (present.stranded != proposed.stranded)
        return proposed.stranded > present.stranded ? WAITS_MORE : WAITS_LESS;
    int64_t change_s = proposed.mean_wait_s - present.mean_wait_s;
    if (!change_s || 20 * llabs(change_s) < max_i64(present.mean_wait_s, proposed.mean_wait_s))
        return WAITS_THE_SAME;
    return change_s > 0 ? WAITS_MORE : WAITS_LESS;
}

static int compare_rows(const void *a, const void *b)
{
    return strcmp(((const struct what_if_row *)a)->budget, ((const struct what_if_row *)b)->budget);
}

static void tabulate(struct comparison *comparison, const struct trial *present,
                     const struct trial *proposed, struct what_if *result)
{
    result->budgets = ARENA_NEW(comparison->arena, struct what_if_row, proposed->n_budgets);
    for (size_t id = 1; id < proposed->n_budgets; id++) {
        struct what_if_row row = {
            arena_copy_text(comparison->arena, comparison->stage.state.budgets.items[id]->path),
            id < present->n_budgets ? present->outcomes[id]
                                    : (struct outcome_of_tree){0, 0, -1, -1, -1, 0, 0},
            proposed->outcomes[id], WAITS_THE_SAME};
        row.waits = judge(row.present, row.proposed);
        result->budgets[result->n_budgets++] = row;
    }
    qsort(result->budgets, result->n_budgets, sizeof *result->budgets, compare_rows);
}

bool what_if_play(const struct scenario *scenario, const struct budget_set *proposal,
                  const struct world_rules *rules, int64_t warm_up_s, struct what_if *result,
                  struct arena *arena, struct error *error)
{
    struct comparison comparison = {
        scenario,       rules,
        warm_up_s,      .left_out = ARENA_NEW(arena, bool, scenario->jobs.count),
        .arena = arena, .error = error};
    struct trial present = {0}, proposed = {0};
    *result = (struct what_if){0};
    bool ok =
        command_check(&(struct command){.type = COMMAND_BUDGET_SET, .body = proposal}, error) &&
        stage_open(&comparison.stage, scenario, rules->window_ms, error);
    if (ok) {
        result->left_out = leave_out_misfits(&comparison);
        result->jobs = (int64_t)scenario->jobs.count - result->left_out;
    }
    ok = ok && play(&comparison, &present) &&
         stage_apply(&comparison.stage, STAGE_USER, COMMAND_BUDGET_SET, proposal, error) &&
         play(&comparison, &proposed);
    if (ok)
        tabulate(&comparison, &present, &proposed, result);
    stage_close(&comparison.stage);
    return ok;
}
