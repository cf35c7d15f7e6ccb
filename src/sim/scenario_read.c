/* Reads a scenario's folder, and checks each row as the cluster would. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/system.h"
#include "config/budgets.h"
#include "config/table.h"
#include "core/budget.h"
#include "core/standing.h"
#include "core/submit.h"
#include "sim/evictions.h"
#include "sim/scenario.h"
#include "sim/stage.h"

enum { NODE_NAME, NODE_GPUS, NODE_CPUS, NODE_GPU_MEMORY, NODE_INTERRUPTIBLE, NODE_SHAPE };
enum {
    JOB_NAME,
    JOB_SUBMIT,
    JOB_BUDGET,
    JOB_GPUS,
    JOB_DURATION,
    JOB_MIN_RUNTIME,
    JOB_PRIORITY,
    JOB_CPUS,
    JOB_GPU_MEMORY,
    JOB_PLACEMENT,
    JOB_RESERVATION,
    JOB_BEGIN,
    JOB_START_BY,
    JOB_RECORDED_WAIT,
    JOB_SHAPE
};

static const char *const node_columns[] = {"node",       "gpus",          "cpus",
                                           "gpu_memory", "interruptible", NODE_SHAPE_COLUMNS};
static const char *const job_columns[] = {
    "job",        "submit_s",        "budget",         "gpus",
    "duration_s", "min_runtime_s",   "priority",       "cpus",
    "gpu_memory", "placement",       "reservation",    "begin_s",
    "start_by_s", "recorded_wait_s", JOB_SHAPE_COLUMNS};

struct name_seen {
    size_t line;
    UT_hash_handle hh;
};

struct reader {
    struct scenario *scenario;
    struct stage stage; /* The cluster, once its nodes and budgets are known, to try each job on. */
    struct name_seen *names;
    struct arena arena;
};

static const char *read_name(struct reader *reader, const struct table *table, size_t column,
                             struct error *error)
{
    const char *name = arena_copy_text(&reader->scenario->arena, table_text(table, column));
    struct name_seen *seen;
    HASH_FIND_STR(reader->names, name, seen);
    if (seen || !*name || table_names_total(name)) {
        if (seen)
            error_set(error, ERROR_MALFORMED, "\"%s\" is on line %zu already", name, seen->line);
        else if (*name)
            error_set(error, ERROR_MALFORMED,
                      "\"%s\" looks like the sum of the other rows: remove it", name);
        else
            error_set(error, ERROR_MALFORMED, "the name is missing");
        table_blame(table, column, error);
        return NULL;
    }
    seen = ARENA_NEW(&reader->arena, struct name_seen, 1);
    seen->line = table_line(table);
    HASH_ADD_KEYPTR(hh, reader->names, name, strlen(name), seen);
    return name;
}

static bool read_number(const struct table *table, size_t column, int64_t high, int64_t *value,
                        struct error *error)
{
    if (!table_number(table, column, 1, value, NULL, error))
        return false;
    if (*value > high)
        return TABLE_FAIL(table, column, error, "%" PRId64 " is over the limit of %" PRId64, *value,
                          high);
    return true;
}

/* An empty cell is 0. */
static bool read_memory(const struct table *table, size_t column, int64_t *mib, struct error *error)
{
    const char *text = table_text(table, column);
    return !*text || parse_memory(text, mib, error) || table_blame(table, column, error);
}

/* A whole number is read as one, so that 1,000 stays a thousand. */
static bool read_thousandths(const struct table *table, size_t column, int64_t *value,
                             struct error *error)
{
    if (!read_number(table, column, INT32_MAX, value, error))
        return table_number(table, column, THOUSAND, value, NULL, error);
    *value *= THOUSAND;
    return true;
}

/* A job that gives its GPU memory needs no number of GPUs. */
static bool read_size(const struct table *table, struct scenario_job *job, struct error *error)
{
    const char *placement = table_text(table, JOB_PLACEMENT);
    if (*placement && (job->placement = label_find(placement_labels, placement)) < 0)
        return TABLE_FAIL(table, JOB_PLACEMENT, error, "\"%.64s\" is neither pack nor spread",
                          placement);
    return read_memory(table, JOB_GPU_MEMORY, &job->gpu_memory_mib, error) &&
           ((job->gpu_memory_mib && !*table_text(table, JOB_GPUS)) ||
            read_thousandths(table, JOB_GPUS, &job->milli_gpus, error)) &&
           (!*table_text(table, JOB_CPUS) ||
            read_thousandths(table, JOB_CPUS, &job->milli_cpus, error));
}

static bool read_flag(const struct table *table, size_t column, bool *flag, struct error *error)
{
    static const char *const words[] = {"", "x", "no", "yes", "false", "true", "0", "1"};
    const char *text = table_text(table, column);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(text, words[i]) == 0) {
            *flag = i % 2;
            return true;
        }
    return TABLE_FAIL(table, column, error, "\"%.64s\" is neither yes nor no", text);
}

static bool read_times(const struct table *table, struct scenario_job *job, struct error *error)
{
    bool has_deadline = *table_text(table, JOB_START_BY);
    if ((*table_text(table, JOB_BEGIN) &&
         !read_number(table, JOB_BEGIN, SCENARIO_SECONDS_MAX, &job->begin_s, error)) ||
        (has_deadline &&
         !read_number(table, JOB_START_BY, SCENARIO_SECONDS_MAX, &job->start_by_s, error)))
        return false;
    return !has_deadline || job->start_by_s > scenario_job_ready_s(job) ||
           TABLE_FAIL(
               table, JOB_START_BY, error,
               "job %s could never start: this must be later than its submit_s and its begin_s",
               job->name);
}

static bool take_node(void *context, const struct table *table, struct error *error)
{
    struct reader *reader = context;
    struct scenario_node node = {.name = read_name(reader, table, NODE_NAME, error)};
    if (!node.name || !read_number(table, NODE_GPUS, NODE_GPUS_MAX, &node.gpus, error) ||
        (*table_text(table, NODE_CPUS) &&
         !read_number(table, NODE_CPUS, NODE_CORES_MAX, &node.cpus, error)) ||
        !read_memory(table, NODE_GPU_MEMORY, &node.gpu_memory_mib, error) ||
        !read_flag(table, NODE_INTERRUPTIBLE, &node.interruptible, error) ||
        !node_shape_read(table, NODE_SHAPE, &node.shape, &reader->scenario->arena, error))
        return false;
    VECTOR_PUSH(&reader->scenario->nodes, node);
    return true;
}

/* The core's own refusals, each laid at the column that caused it. */
static bool try_job(struct stage *stage, struct scenario_job *job, const struct table *table,
                    struct error *error)
{
    const struct state *state = &stage->state;
    struct submit submit = stage_submission(job, 0);
    struct job record;
    if (job->shape.n_other_sizes && !job->milli_gpus)
        return TABLE_FAIL(table, JOB_GPUS, error, "a job with other_gpus needs a first size here");
    const struct budget *budget = budget_lookup(state, job->budget, error);
    if (!budget)
        return table_blame(table, JOB_BUDGET, error);
    if (!submit_check(&submit, error) ||
        !submit_resolve(state, state_identity(state, STAGE_USER), &submit, &record,
                        &stage->state.scratch, error)) {
        error_wrap(error, "job %s", job->name);
        return table_blame(table,
                           budget->children
                               ? JOB_BUDGET
                               : job_shape_blame(&job->shape, JOB_SHAPE, JOB_GPUS, error),
                           error);
    }
    if (!job->shape.n_other_sizes)
        job->milli_gpus = record.terms.milli_gpus;
    job->milli_cpus = record.terms.milli_cpus;
    if (job->min_runtime_s && !account_has_share(budget->accounts.items[0]))
        return TABLE_FAIL(table, JOB_BUDGET, error,
                          "job %s would wait for ever: \"%s\" has a share of 0, and runs only jobs "
                          "with no minimum runtime",
                          job->name, job->budget);
    return true;
}

static bool take_job(void *context, const struct table *table, struct error *error)
{
    struct reader *reader = context;
    struct scenario_job job = {
        .name = read_name(reader, table, JOB_NAME, error),
        .budget = arena_copy_text(&reader->scenario->arena, table_text(table, JOB_BUDGET)),
        .has_recorded_wait = *table_text(table, JOB_RECORDED_WAIT),
    };
    if (!job.name || !read_number(table, JOB_SUBMIT, SCENARIO_SECONDS_MAX, &job.submit_s, error) ||
        !read_size(table, &job, error) ||
        !read_number(table, JOB_DURATION, SCENARIO_SECONDS_MAX, &job.duration_s, error) ||
        !read_number(table, JOB_MIN_RUNTIME, MIN_RUNTIME_MAX_MS / SECOND_MS, &job.min_runtime_s,
                     error) ||
        (*table_text(table, JOB_PRIORITY) &&
         !read_number(table, JOB_PRIORITY, PRIORITY_MAX, &job.priority, error)) ||
        !read_times(table, &job, error) ||
        (job.has_recorded_wait && !read_number(table, JOB_RECORDED_WAIT, SCENARIO_SECONDS_MAX,
                                               &job.recorded_wait_s, error)) ||
        !job_shape_read(table, JOB_SHAPE, &job.shape, &reader->scenario->arena, error) ||
        !sim_booking_named(reader->scenario, table, JOB_RESERVATION, job.submit_s, &job.booking,
                           error) ||
        !try_job(&reader->stage, &job, table, error))
        return false;
    VECTOR_PUSH(&reader->scenario->jobs, job);
    return true;
}

static bool read_rows(struct reader *reader, const char *path, const char *const *columns,
                      size_t n_required, size_t n_columns,
                      bool (*take)(void *, const struct table *, struct error *),
                      struct error *error)
{
    struct table *table = table_open_with_optional(path, columns, n_required, n_columns, error);
    if (!table)
        return false;
    bool ok = table_read(table, take, reader, error);
    if (ok && !reader->names)
        ok = FAIL(error, ERROR_MALFORMED, "%s:1:1: there are no rows under the header", path);
    HASH_CLEAR(hh, reader->names);
    table_close(table);
    return ok;
}

static int compare_nodes(const void *a, const void *b)
{
    return strverscmp(((const struct scenario_node *)a)->name,
                      ((const struct scenario_node *)b)->name);
}

static int compare_budgets(const void *a, const void *b)
{
    return strcmp(((const struct budget_weight *)a)->budget,
                  ((const struct budget_weight *)b)->budget);
}

static int compare_jobs(const void *left, const void *right)
{
    const struct scenario_job *a = left, *b = right;
    return a->submit_s != b->submit_s ? COMPARE(a->submit_s, b->submit_s)
                                      : strverscmp(a->name, b->name);
}

void scenario_sort_jobs(struct scenario *scenario)
{
    if (scenario->jobs.count)
        qsort(scenario->jobs.items, scenario->jobs.count, sizeof *scenario->jobs.items,
              compare_jobs);
}

static bool read_all(struct reader *reader, const char *directory, struct error *error)
{
    struct scenario *scenario = reader->scenario;
    const struct budget_weight *budgets;
    size_t count;
    if (!read_rows(reader, arena_printf(&reader->arena, "%s/nodes.csv", directory), node_columns,
                   NODE_CPUS, COUNT_OF(node_columns), take_node, error) ||
        !budgets_read(arena_printf(&reader->arena, "%s/budgets.csv", directory), &budgets, &count,
                      &scenario->arena, error))
        return false;
    for (size_t i = 0; i < count; i++)
        VECTOR_PUSH(&scenario->budgets, budgets[i]);
    qsort(scenario->nodes.items, scenario->nodes.count, sizeof *scenario->nodes.items,
          compare_nodes);
    qsort(scenario->budgets.items, count, sizeof *budgets, compare_budgets);
    if (!sim_scaling_read(scenario, arena_printf(&reader->arena, "%s/scaling.csv", directory),
                          error))
        return false;
    if (!stage_open(&reader->stage, scenario, WINDOW_DEFAULT_MS, error)) {
        error_wrap(error, "%s", directory);
        return false;
    }
    if (!sim_bookings_read(scenario, &reader->stage,
                           arena_printf(&reader->arena, "%s/bookings.csv", directory), error) ||
        !read_rows(reader, arena_printf(&reader->arena, "%s/jobs.csv", directory), job_columns,
                   JOB_PRIORITY, COUNT_OF(job_columns), take_job, error))
        return false;
    scenario_sort_jobs(scenario);
    return evictions_read(scenario, arena_printf(&reader->arena, "%s/evictions.csv", directory),
                          error);
}

bool scenario_read(struct scenario *scenario, const char *directory, struct error *error)
{
    struct reader reader = {.scenario = scenario};
    *scenario = (struct scenario){0};
    bool ok = read_all(&reader, directory, error);
    stage_close(&reader.stage);
    arena_close(&reader.arena);
    return ok;
}
