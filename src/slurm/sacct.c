#include "slurm/sacct.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/budget.h"
#include "core/standing.h"
#include "core/submit.h"
#include "policy/scorecard.h"
#include "sim/stage.h"
#include "slurm/sacct_site.h"

static const struct field sacct_omission_fields[] = {
    FIELD(1, sacct_omission, reason), FIELD(2, sacct_omission, meaning),
    FIELD(3, sacct_omission, rows),   FIELD(4, sacct_omission, file),
    FIELD(5, sacct_omission, line),
};
static SCHEMA(sacct_omission);

static const struct field sacct_summary_fields[] = {
    FIELD(1, sacct_summary, rows),
    FIELD(2, sacct_summary, used),
    FIELD(3, sacct_summary, jobs),
    FIELD(4, sacct_summary, requeues),
    FIELD(5, sacct_summary, repeated_hour),
    LIST(6, sacct_summary, left_out, .schema = &sacct_omission_schema),
    FIELD(7, sacct_summary, from_ms),
    FIELD(8, sacct_summary, nodes),
    FIELD(9, sacct_summary, gpus),
    FIELD(10, sacct_summary, wait_p50_s),
    FIELD(11, sacct_summary, wait_p90_s),
    FIELD(12, sacct_summary, wait_max_s),
};
SCHEMA(sacct_summary);

static const char *const reasons[SACCT_VERDICTS][2] = {
    [SACCT_STEP] = {"step", "a step, whose GPUs are its job's"},
    [SACCT_DUPLICATE] = {"duplicate", "a duplicate of another row"},
    [SACCT_OTHER_PARTITION] = {"other_partition", "in another partition"},
    [SACCT_NO_GPUS] = {"no_gpus", "no GPUs (no gres/gpu in AllocTRES)"},
    [SACCT_NEVER_STARTED] = {"never_started", "never started"},
    [SACCT_NOT_ENDED] = {"not_ended", "still running, not ended"},
    [SACCT_NO_TIME] = {"no_time", "ran for under a second"},
    [SACCT_TOO_LARGE] = {"too_large", "too large for the scenario's nodes"},
    [SACCT_BAD_TIMES] = {"bad_times", "its times are unreadable or out of order"},
    [SACCT_IN_DOUBT] = {"ambiguous", "separators in its text leave its cells in doubt"},
    [SACCT_NO_ROW] = {"unreadable", "cut short, or not a row"},
    [SACCT_REPEATED_HEADER] = {"header", "a repeated header"},
};

struct import {
    struct words paths;
    size_t file;
    const struct sacct_choices *choices;
    struct scenario *scenario;
    struct sacct_summary *summary;
    struct sacct_omission tallies[SACCT_VERDICTS];
    VECTOR(struct sacct_run) runs;
    struct arena arena;
};

static void leave_out(struct import *import, enum sacct_verdict verdict, size_t file, size_t line)
{
    struct sacct_omission *tally = &import->tallies[verdict];
    const char *path = import->paths.items[file];
    if (!tally->rows++ || (path == tally->file && (int64_t)line < tally->line)) {
        tally->file = path;
        tally->line = (int64_t)line;
    }
}

static void take_row(void *context, const struct sacct_row *row)
{
    struct import *import = context;
    struct sacct_run run = {0};
    enum sacct_verdict verdict = sacct_read_run(row, import->choices, &run, &import->arena);
    import->summary->rows++;
    run.file = import->file;
    if (verdict == SACCT_USED)
        VECTOR_PUSH(&import->runs, run);
    else
        leave_out(import, verdict, import->file, row->line);
}

static int compare_jobs(const struct sacct_run *a, const struct sacct_run *b)
{
    int order = strcmp(a->id, b->id);
    return order ? order : strcmp(a->cluster, b->cluster);
}

static int compare_runs(const void *left, const void *right)
{
    const struct sacct_run *a = left, *b = right;
    return compare_jobs(a, b)               ? compare_jobs(a, b)
           : a->start_s != b->start_s       ? COMPARE(a->start_s, b->start_s)
           : a->duration_s != b->duration_s ? COMPARE(b->duration_s, a->duration_s)
           : a->file != b->file             ? COMPARE(a->file, b->file)
                                            : COMPARE(a->line, b->line);
}

static void drop_duplicates(struct import *import)
{
    struct sacct_run *runs = import->runs.items;
    size_t kept = 0;
    if (import->runs.count)
        qsort(runs, import->runs.count, sizeof *runs, compare_runs);
    for (size_t i = 0; i < import->runs.count; i++) {
        if (kept && !compare_jobs(&runs[kept - 1], &runs[i]) &&
            runs[kept - 1].start_s == runs[i].start_s)
            leave_out(import, SACCT_DUPLICATE, runs[i].file, runs[i].line);
        else
            runs[kept++] = runs[i];
    }
    import->runs.count = kept;
}

/* Otherwise Slurm has used the id again, for another job. */
static bool is_requeue(const struct sacct_run *before, const struct sacct_run *run)
{
    return !compare_jobs(before, run) && !strcmp(before->user, run->user) &&
           (before->continues || run->submit_s <= before->start_s + before->duration_s + 1);
}

/* A budget with no share runs only work that has no minimum runtime. */
static bool try_job(struct stage *stage, struct scenario_job *job)
{
    struct state *state = &stage->state;
    struct error ignored;
    struct job record;
    const struct budget *budget = budget_lookup(state, job->budget, &ignored);
    if (budget && !account_has_share(budget->accounts.items[0]))
        job->min_runtime_s = 0;
    struct submit submit = stage_submission(job, 0);
    arena_reset(&state->scratch);
    return submit_check(&submit, &ignored) &&
           submit_resolve(state, state_identity(state, STAGE_USER), &submit, &record,
                          &state->scratch, &ignored);
}

static void add_jobs(struct import *import, struct stage *stage, const char **budgets)
{
    const struct sacct_run *runs = import->runs.items;
    struct sacct_summary *summary = import->summary;
    struct scenario *scenario = import->scenario;
    for (size_t at = 0, end, namesakes = 0; at < import->runs.count; at = end) {
        const struct sacct_run *first = &runs[at];
        namesakes = at && !strcmp(first[-1].id, first->id) ? namesakes + 1 : 1;
        struct scenario_job job = {
            .name = namesakes > 1 ? arena_printf(&scenario->arena, "%s#%zu", first->id, namesakes)
                                  : arena_copy_text(&scenario->arena, first->id),
            .budget = budgets[at],
            .submit_s = first->ready_s,
            .milli_gpus = first->gpus * WHOLE_GPU,
            .min_runtime_s = first->min_runtime_s,
            .has_recorded_wait = true,
            .recorded_wait_s = first->start_s - first->ready_s};
        bool fits = try_job(stage, &job);
        for (end = at;
             end < import->runs.count && (end == at || is_requeue(&runs[end - 1], &runs[end]));
             end++) {
            job.duration_s = min_i64(job.duration_s + runs[end].duration_s, SCENARIO_SECONDS_MAX);
            summary->used += fits;
            summary->requeues += fits && end > at;
            summary->repeated_hour += fits && runs[end].is_doubted;
            if (!fits)
                leave_out(import, SACCT_TOO_LARGE, runs[end].file, runs[end].line);
        }
        if (fits)
            VECTOR_PUSH(&scenario->jobs, job);
    }
}

static bool build(struct import *import, struct error *error)
{
    struct scenario *scenario = import->scenario;
    const char **budgets = ARENA_NEW(&import->arena, const char *, import->runs.count);
    if (!sacct_find_nodes(import->runs.items, import->runs.count, import->choices, scenario,
                          error) ||
        !sacct_find_budgets(import->runs.items, import->runs.count, import->choices->budgets,
                            scenario, budgets, error))
        return false;
    struct stage stage = {0};
    bool ok = stage_open(&stage, scenario, WINDOW_DEFAULT_MS, error);
    if (ok)
        add_jobs(import, &stage, budgets);
    stage_close(&stage);
    return ok;
}

static int compare_waits(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static bool rebase_and_measure(struct import *import, struct error *error)
{
    struct scenario *scenario = import->scenario;
    struct sacct_summary *summary = import->summary;
    size_t count = scenario->jobs.count;
    if (!count)
        return REFUSE(error,
                      "none of the %" PRId64 " rows is of a job that ran on GPUs and can be used",
                      summary->rows);
    scenario_sort_jobs(scenario);
    int64_t from_s = scenario->jobs.items[0].submit_s,
            *waits = ARENA_NEW(&import->arena, int64_t, count);
    for (size_t i = 0; i < count; i++) {
        struct scenario_job *job = &scenario->jobs.items[i];
        job->submit_s -= from_s;
        waits[i] = job->recorded_wait_s;
        if (job->submit_s + job->recorded_wait_s > SCENARIO_SECONDS_MAX)
            return REFUSE(error,
                          "jobs %s and %s are over five years apart: export a shorter period",
                          scenario->jobs.items[0].name, job->name);
    }
    qsort(waits, count, sizeof *waits, compare_waits);
    summary->jobs = (int64_t)count;
    summary->from_ms = from_s * SECOND_MS;
    summary->nodes = (int64_t)scenario->nodes.count;
    summary->gpus = scenario_gpus(scenario);
    summary->wait_p50_s = waits[percentile_rank(count, 50)];
    summary->wait_p90_s = waits[percentile_rank(count, 90)];
    summary->wait_max_s = waits[count - 1];
    return true;
}

bool sacct_import(struct words paths, const struct sacct_choices *choices,
                  struct scenario *scenario, struct sacct_summary *summary, struct error *error)
{
    struct import import = {paths, .choices = choices, .scenario = scenario, .summary = summary};
    *scenario = (struct scenario){0};
    *summary = (struct sacct_summary){0};
    tzset();
    bool ok = true;
    for (; ok && import.file < paths.count; import.file++)
        ok = sacct_read_rows(paths.items[import.file], take_row, &import, error);
    drop_duplicates(&import);
    ok = ok && (!import.runs.count || build(&import, error)) && rebase_and_measure(&import, error);

    struct sacct_omission *left_out =
        ARENA_NEW(&scenario->arena, struct sacct_omission, SACCT_VERDICTS);
    summary->left_out = left_out;
    for (size_t i = 0; i < SACCT_VERDICTS; i++) {
        import.tallies[i].reason = reasons[i][0];
        import.tallies[i].meaning = reasons[i][1];
        if (import.tallies[i].rows)
            left_out[summary->n_left_out++] = import.tallies[i];
    }
    free(import.runs.items);
    arena_close(&import.arena);
    return ok;
}
