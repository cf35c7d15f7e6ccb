/* `allot report owed`. */
#include <math.h>
#include <string.h>

#include "base/calendar.h"
#include "client/cli/catalog.h"
#include "client/cli/grid.h"
#include "client/cli/period.h"
#include "client/cli/print.h"
#include "core/rate.h"
#include "sim/figures.h"
#include "wire/ledger_views.h"

struct report_options {
    struct period_options period;
    const char *pool;
    struct amount step_ms, depth;
};

static const struct option_row report_options[] = {
    PERIOD_OPTIONS(report_options, "Such as 2026-03-01, 2026-03-01T09:30 or -30d (default: -7d)"),
    OPTION(report_options, pool, "pool", OPTION_TEXT, "NAME", "The pool (default: default)"),
    OPTION(report_options, depth, "depth", OPTION_COUNT, "N", "Show only N levels of budgets",
           .positive = true),
    OPTION(report_options, step_ms, "timeline", OPTION_DURATION, "T",
           "Add occupancy, queue depth and waits in steps of T, a multiple of 15m",
           .positive = true),
    {0},
};

static struct shown show_wait_ms(int64_t ms)
{
    if (ms < 0)
        return (struct shown){""};
    return ms && ms < SECOND_MS ? show_duration(ms) : show_rough_duration(ms);
}

static void print_figures(const struct owed_view *view)
{
    const struct figure figures[] = {
        {"Owed time delivered", show_percent(view->owed_delivered_pct)},
        {"Owed time delivered, worst team", show_percent(view->worst_team_pct)},
        {"Occupancy", show_percent(view->occupancy_pct)},
        {"Unallocated", show_percent(view->unallocated_pct)},
        {"Demand over capacity",
         view->demand_over_capacity < 0
             ? (struct shown){""}
             : show_decimal(llround(100 * view->demand_over_capacity), 100)},
        {"Wait, median", show_wait_ms(view->waits.p50_ms)},
        {"Wait, p90", show_wait_ms(view->waits.p90_ms)},
        {"Debug wait, median", show_wait_ms(view->debug_waits.p50_ms)},
        {"Debug wait, p90", show_wait_ms(view->debug_waits.p90_ms)},
        {"Allocated jobs that started", show_decimal(view->waits.jobs, 1)},
        {"Allocated jobs waiting now", show_decimal(view->waiting_now, 1)},
        {"Preemptions", show_decimal(view->preemptions, 1)},
    };
    struct grid grid;
    grid_init(&grid, "FIGURE,>VALUE");
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        grid_text(&grid, figures[i].name);
        grid_text(&grid, figures[i].value.text);
    }
    grid_finish(&grid);
}

static void print_budgets(const struct owed_view *view)
{
    struct grid grid;
#define AFTER_OWED ",>DELIVERED,>OF OWED,>UNALLOCATED,>WAIT P50,>WAIT P90,>PREEMPTIONS"
    bool cores = view->unit == UNIT_CORES;
    grid_init(&grid, cores ? "BUDGET,>SHARE,>OWED CORE-H" AFTER_OWED
                           : "BUDGET,>SHARE,>OWED GPU-H" AFTER_OWED);
#undef AFTER_OWED
    for (size_t i = 0; i < view->n_budgets; i++) {
        const struct owed_row *row = &view->budgets[i];
        grid_text(&grid, row->budget);
        grid_text(&grid, show_percent(100 * row->share).text);
        grid_gpu_hours(&grid, cores ? row->owed_core_hours : row->owed_gpu_hours);
        grid_gpu_hours(&grid, cores ? row->delivered_core_hours : row->delivered_gpu_hours);
        grid_text(&grid, show_percent(row->owed_delivered_pct).text);
        grid_gpu_hours(&grid, cores ? row->unallocated_core_hours : row->unallocated_gpu_hours);
        grid_text(&grid, show_wait_ms(row->waits.p50_ms).text);
        grid_text(&grid, show_wait_ms(row->waits.p90_ms).text);
        grid_number(&grid, row->preemptions, 1);
    }
    grid_finish(&grid);
}

static void print_timeline(const struct owed_view *view)
{
    struct grid grid;
    bool cores = view->unit == UNIT_CORES;
    grid_init(&grid, cores ? "FROM,>CORES,>WANTED,>ALLOCATED,>UNALLOCATED,>QUEUED JOBS,>MEAN WAIT"
                           : "FROM,>GPUS,>WANTED,>ALLOCATED,>UNALLOCATED,>QUEUED JOBS,>MEAN WAIT");
    for (size_t i = 0; i < view->n_timeline; i++) {
        const struct timeline_point *point = &view->timeline[i];
        const double means[] = {
            cores ? point->cores : point->gpus, cores ? point->wanted_cores : point->wanted_gpus,
            cores ? point->allocated_cores : point->allocated_gpus,
            cores ? point->unallocated_cores : point->unallocated_gpus, point->waiting_jobs};
        grid_text(&grid, show_time(point->from_ms - point->from_ms % SECOND_MS).text);
        for (size_t j = 0; j < COUNT_OF(means); j++)
            grid_printf(&grid, "%.1f", means[j]);
        grid_text(&grid, show_wait_ms(point->mean_wait_ms).text);
    }
    grid_finish(&grid);
}

static void keep_to_depth(struct cli *cli, struct owed_view *view, int64_t most)
{
    struct owed_row *kept = ARENA_NEW(&cli->arena, struct owed_row, view->n_budgets);
    size_t count = 0;
    for (size_t i = 0; i < view->n_budgets; i++) {
        int64_t depth = 1;
        for (const char *at = view->budgets[i].budget; (at = strchr(at, '/')); at++)
            depth++;
        if (depth <= most)
            kept[count++] = view->budgets[i];
    }
    view->budgets = kept;
    view->n_budgets = count;
}

static bool run_owed(struct cli *cli)
{
    const struct report_options *options = cli->options;
    struct span period;
    if (!period_read(&options->period, "-7d", &period, &cli->error))
        return false;
    struct owed_query query = {options->pool, period.from_ms, period.to_ms, options->step_ms.value};
    struct owed_view view;
    struct request request = {QUERY_OWED, &owed_query_schema,
                              &query,     &owed_view_schema,
                              &view,      .deadline_ms = cli_deadline(cli, REPORT_TIMEOUT_MS)};
    if (!cli_call(cli, request, &cli->arena))
        return false;
    if (options->depth.given)
        keep_to_depth(cli, &view, options->depth.value);
    if (cli->shared.json) {
        print_json(&owed_view_schema, &view);
        return true;
    }
    if (view.since_ms == view.until_ms) {
        print_line("The pool %s has had no %ss %s", view.pool, unit_noun(view.unit),
                   period_show(period, &cli->arena));
        return true;
    }
    print_line("The pool %s, %s", view.pool,
               period_show((struct span){view.since_ms, view.until_ms}, &cli->arena));
    void (*const parts[])(const struct owed_view *) = {print_figures, print_budgets,
                                                       print_timeline};
    for (size_t i = 0; i < COUNT_OF(parts) - !view.n_timeline; i++) {
        print_line("%s", "");
        parts[i](&view);
    }
    return true;
}

const struct cli_command report_commands[] = {
    {
        .name = "report owed",
        .summary = "Show what each budget was owed and got, with occupancy and waits",
        .details =
            "Hour by hour, a budget is owed the lesser of its share of the pool and what its\n"
            "allocated jobs asked for. The period is widened to quarters of an hour.",
        .examples = "allot report owed --since 2026-03 --until 2026-04 --depth 1\n"
                    "allot report owed --since -1d --timeline 1h --pool h100",
        .traits = CLI_READS,
        CLI_OPTIONS(report_options, report_options),
        .run = run_owed,
    },
    {0},
};
