/* `allot budget what-if`: gathers the cluster's nodes, tree and jobs for sim/what_if.h. */
#include <string.h>

#include "client/cli/catalog.h"
#include "client/cli/grid.h"
#include "client/cli/period.h"
#include "client/cli/print.h"
#include "config/budgets.h"
#include "core/pool.h"
#include "core/rate.h"
#include "sim/figures.h"
#include "sim/what_if.h"
#include "wire/ledger_views.h"

enum { REPLAYED_JOBS_MAX = 1000000 };

struct what_if_options {
    struct period_options period;
    const char *pool;
    bool prune;
};

static const struct option_row what_if_options[] = {
    PERIOD_OPTIONS(what_if_options, "Compare the jobs submitted from then on (default: -7d)"),
    OPTION(what_if_options, pool, "pool", OPTION_TEXT, "NAME", "The pool (default: default)"),
    OPTION(what_if_options, prune, "prune", OPTION_SWITCH, NULL,
           "Remove the budgets that the file does not name"),
    {0},
};

static void keep_only_weights(struct budget_set *proposal, struct arena *arena)
{
    struct budget_weight *rows =
        arena_copy(arena, proposal->budgets, proposal->n_budgets * sizeof *rows);
    bool had_more = false;
    for (struct budget_weight *row = rows; row < rows + proposal->n_budgets; row++) {
        had_more |= row->has_guarantee || row->has_limit;
        row->has_guarantee = row->has_limit = false;
    }
    proposal->budgets = rows;
    if (had_more)
        print_note("this compares weights alone, and leaves out guarantees and limits");
}

/* Also refuses a pool that there is not. */
static bool gather_tree(struct cli *cli, const char *pool, struct scenario *scenario,
                        struct world_rules *rules)
{
    struct budgets_view view;
    if (!cli_read(cli, QUERY_BUDGETS, &budgets_query_schema, &(struct budgets_query){.pool = pool},
                  &budgets_view_schema, &view))
        return false;
    for (size_t i = 0; i < view.n_budgets; i++)
        VECTOR_PUSH(&scenario->budgets, (struct budget_weight){view.budgets[i].budget,
                                                               .weight = view.budgets[i].weight});
    rules->window_ms = view.window_ms;
    return true;
}

static bool gather_nodes(struct cli *cli, const char *pool, struct scenario *scenario)
{
    struct nodes_view view;
    struct pools_view pools;
    int64_t unit = UNIT_GPUS;
    if (!cli_read(cli, QUERY_NODES, NULL, NULL, &nodes_view_schema, &view) ||
        !cli_read(cli, QUERY_POOLS, NULL, NULL, &pools_view_schema, &pools))
        return false;
    for (size_t i = 0; i < pools.n_pools; i++) {
        if (strcmp(pools.pools[i].name, pool) != 0)
            continue;
        unit = pools.pools[i].unit;
        scenario->placement = pools.pools[i].placement;
    }
    for (size_t i = 0; i < view.n_nodes; i++) {
        const struct node_view *node = &view.nodes[i];
        if (strcmp(node->pool, pool) == 0 && node->state != NODE_STATUS_LOST &&
            (unit == UNIT_CORES ? node->milli_cpus : node->milli_gpus) >= THOUSAND)
            VECTOR_PUSH(&scenario->nodes,
                        (struct scenario_node){
                            node->name, node->milli_gpus / WHOLE_GPU,
                            .cpus = unit == UNIT_CORES ? node->milli_cpus / THOUSAND : 0});
    }
    return scenario->nodes.count ||
           REFUSE(&cli->error, "the pool %s has no %ss to replay its jobs on", pool,
                  unit_noun(unit));
}

/* The simulator counts whole seconds. A job that has not ended runs for as long as it has so far,
 * or for its minimum runtime. */
static struct scenario_job replayed(struct scenario *scenario, const struct workload_job *job,
                                    int64_t origin_ms)
{
    int64_t work_ms = max_i64(job->ran_ms, job->ended ? 0 : job->min_runtime_ms);
    return (struct scenario_job){arena_printf(&scenario->arena, "%" PRId64, job->id),
                                 arena_copy_text(&scenario->arena, job->budget),
                                 max_i64(job->ready_ms - origin_ms, 0) / SECOND_MS,
                                 job->milli_gpus,
                                 divide_up(max_i64(work_ms, 1), SECOND_MS),
                                 divide_up(job->min_runtime_ms, SECOND_MS),
                                 job->priority,
                                 .milli_cpus = job->milli_cpus,
                                 .nodes = job->nodes};
}

/* Cuts the period down to the part that the cluster has jobs for. */
static bool gather_jobs(struct cli *cli, struct workload_query query, struct span *period,
                        struct scenario *scenario)
{
    struct workload_page page;
    struct request request = {QUERY_WORKLOAD, &workload_query_schema, &query, &workload_page_schema,
                              .reply = &page};
    struct arena arena = {0};
    size_t compared = 0;
    bool ok;
    while ((ok = cli_call(cli, request, &arena))) {
        period->to_ms = period->to_ms ? period->to_ms : page.now_ms + 1;
        period->from_ms = max_i64(period->from_ms, min_i64(page.kept_since_ms, period->to_ms));
        for (size_t i = 0; i < page.n_jobs; i++) {
            if (page.jobs[i].ready_ms >= period->to_ms)
                continue;
            compared += page.jobs[i].ready_ms >= period->from_ms;
            VECTOR_PUSH(&scenario->jobs, replayed(scenario, &page.jobs[i], query.since_ms));
        }
        ok = scenario->jobs.count <= REPLAYED_JOBS_MAX ||
             REFUSE(&cli->error, "that is over the limit of %d jobs: choose a later --since",
                    REPLAYED_JOBS_MAX);
        if (!ok || !page.next)
            break;
        query.after = page.next;
        arena_reset(&arena);
    }
    arena_close(&arena);
    scenario_sort_jobs(scenario);
    return ok && (compared || REFUSE(&cli->error,
                                     "the pool %s has no jobs to replay %s; ended jobs expire, as "
                                     "`allot cluster status` shows",
                                     query.pool, period_show(*period, &cli->arena)));
}

static void grid_change(struct grid *grid, struct shown present, struct shown proposed)
{
    if (strcmp(present.text, proposed.text) == 0)
        grid_text(grid, present.text);
    else
        grid_printf(grid, "%.28s -> %.28s", *present.text ? present.text : "-",
                    *proposed.text ? proposed.text : "-");
}

static void print_rows(const struct what_if *result)
{
    struct grid grid;
    grid_init(&grid, "BUDGET,>SHARE,>JOBS,>MEAN WAIT,>WAIT P90,>PREEMPTIONS,WOULD WAIT");
    for (size_t i = 0; i < result->n_budgets; i++) {
        const struct what_if_row *row = &result->budgets[i];
        struct outcome_of_tree present = row->present, proposed = row->proposed;
        grid_text(&grid, row->budget);
        grid_change(&grid, show_percent(100 * present.share), show_percent(100 * proposed.share));
        grid_change(&grid, show_decimal(present.jobs, 1), show_decimal(proposed.jobs, 1));
        grid_change(&grid, show_wait(present.mean_wait_s), show_wait(proposed.mean_wait_s));
        grid_change(&grid, show_wait(present.p90_wait_s), show_wait(proposed.p90_wait_s));
        grid_change(&grid, show_decimal(present.preemptions, 1),
                    show_decimal(proposed.preemptions, 1));
        if (proposed.stranded)
            grid_printf(&grid, "for ever: %" PRId64 " could never start", proposed.stranded);
        else
            grid_text(&grid, row->waits      ? change_of_wait_labels[row->waits]
                             : proposed.jobs ? "about the same"
                                             : "");
    }
    grid_finish(&grid);
}

static bool run_what_if(struct cli *cli)
{
    const struct what_if_options *options = cli->options;
    const char *pool = options->pool && *options->pool ? options->pool : DEFAULT_POOL;
    struct budget_set proposal = {.pool = "", .prune = options->prune};
    /* What the jobs really ran for includes their restarts already. */
    struct world_rules rules = {.exit_delay_s = EXIT_DELAY_DEFAULT_S};
    struct scenario scenario = {0};
    struct span period;
    struct what_if result;
    bool ok = period_read(&options->period, "-7d", &period, &cli->error) &&
              budgets_read(cli->operands.items[0], &proposal.budgets, &proposal.n_budgets,
                           &cli->arena, &cli->error) &&
              gather_tree(cli, pool, &scenario, &rules) && gather_nodes(cli, pool, &scenario);
    if (ok)
        keep_only_weights(&proposal, &cli->arena);
    int64_t origin_ms = ok ? max_i64(period.from_ms - rules.window_ms, 0) : 0;
    ok = ok && gather_jobs(cli, (struct workload_query){pool, origin_ms, 0}, &period, &scenario) &&
         what_if_play(&scenario, &proposal, &rules, (period.from_ms - origin_ms) / SECOND_MS,
                      &result, &cli->arena, &cli->error);
    struct shown size = show_rate(scenario_size(&scenario) * THOUSAND, scenario_unit(&scenario));
    scenario_close(&scenario);
    if (!ok)
        return false;
    result.pool = pool;
    result.since_ms = period.from_ms;
    result.until_ms = period.to_ms;
    if (result.left_out)
        print_note("jobs left out, since their budget has gone or today's nodes cannot hold them: "
                   "%" PRId64,
                   result.left_out);
    if (cli->shared.json) {
        print_json(&what_if_schema, &result);
        return true;
    }
    print_line("Replayed %" PRId64 " jobs on the %s of the pool %s, now -> proposed", result.jobs,
               size.text, pool);
    print_line("Waits are of allocated jobs %s", period_show(period, &cli->arena));
    print_line("%s", "");
    print_rows(&result);
    return true;
}

const struct cli_command what_if_commands[] = {
    {
        .name = "budget what-if",
        CLI_OPERANDS("FILE", 1, 1),
        .summary = "Show who would wait more or less under a file's weights",
        .details =
            "It replays the pool's recent jobs in the simulator twice: under today's tree, and\n"
            "under the tree that `budget apply FILE` would make. Nothing changes.",
        .examples = "allot budget what-if budgets.csv\n"
                    "allot budget what-if budgets.csv --prune --since -3d --pool h100",
        .traits = CLI_READS,
        CLI_OPTIONS(what_if_options, what_if_options),
        .run = run_what_if,
    },
    {0},
};
