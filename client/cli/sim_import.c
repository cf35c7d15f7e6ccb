#include "base/calendar.h"
#include "client/cli/catalog.h"
#include "client/cli/grid.h"
#include "client/cli/print.h"
#include "client/shape_flags.h"
#include "sim/figures.h"
#include "slurm/sacct.h"

struct import_options {
    const char *timezone, *budgets;
    struct words partitions, free_qos;
    struct amount min_runtime_ms, nodes, gpus_per_node;
};

static const struct option_row import_options[] = {
    OPTION(import_options, timezone, "timezone", OPTION_TEXT, "ZONE",
           "Where sacct ran, such as Europe/Berlin (default: this machine's)"),
    OPTION(import_options, partitions, "partition", OPTION_WORDS, "NAME,...",
           "Only the jobs of these, which become one pool (default: all)"),
    OPTION(import_options, budgets, "budgets", OPTION_TEXT, "FILE",
           "The tree of budgets (default: each account weighs what it used)"),
    OPTION(import_options, nodes, "nodes", OPTION_COUNT, "N",
           "In the pool (default: those that the jobs ran on)", .positive = true),
    OPTION(import_options, gpus_per_node, "gpus-per-node", OPTION_COUNT, "N",
           "On each (default: the most that it had in use, or else 8)", .positive = true),
    OPTION(import_options, min_runtime_ms, "min-runtime", OPTION_DURATION, "T",
           "Of every job (default: its time limit, up to 8h)"),
    OPTION(import_options, free_qos, "free-qos", OPTION_WORDS, "NAME,...",
           "Jobs of these were preemptible, and get no minimum runtime"),
    {0},
};

static void print_rows(const struct sacct_summary *summary, struct arena *arena)
{
    struct grid grid;
    print_line("Used %" PRId64 " of %" PRId64 " rows, as %" PRId64 " jobs.", summary->used,
               summary->rows, summary->jobs);
    if (!summary->n_left_out)
        return;
    print_line("%s", "");
    grid_init(&grid, ">LEFT OUT,WHY,FIRST");
    for (size_t i = 0; i < summary->n_left_out; i++) {
        const struct sacct_omission *omission = &summary->left_out[i];
        grid_number(&grid, omission->rows, 1);
        grid_text(&grid, omission->meaning);
        grid_text(&grid, arena_printf(arena, "%s:%" PRId64, omission->file, omission->line));
    }
    grid_finish(&grid);
}

static void print_scenario(const struct sacct_summary *summary, const char *directory)
{
    print_line("%s", "");
    if (summary->requeues)
        print_line("Rows added to an earlier run of a requeued job: %" PRId64 ".",
                   summary->requeues);
    if (summary->repeated_hour)
        print_line(
            "Rows with a time that the clocks showed twice, placed by their other times: %" PRId64
            ".",
            summary->repeated_hour);
    print_line("The scenario begins at %s (%s), with %" PRId64 " GPUs on %" PRId64
               " node%s: check nodes.csv and budgets.csv.",
               show_time(summary->from_ms).text, zone_name().text, summary->gpus, summary->nodes,
               summary->nodes == 1 ? "" : "s");
    print_line(
        "Under Slurm the median wait was %s, the p90 %s and the longest %s. For Allot's, run: "
        "allot sim %s",
        show_wait(summary->wait_p50_s).text, show_wait(summary->wait_p90_s).text,
        show_wait(summary->wait_max_s).text, directory);
}

static bool run_import(struct cli *cli)
{
    const struct import_options *options = cli->options;
    struct words paths = {cli->operands.items, cli->operands.count - 1};
    const char *directory = cli->operands.items[paths.count];
    struct sacct_choices choices = {words_split(options->partitions, &cli->arena),
                                    words_split(options->free_qos, &cli->arena),
                                    options->min_runtime_ms,
                                    options->nodes,
                                    options->gpus_per_node,
                                    options->budgets};
    if (options->timezone && !zone_choose(options->timezone, &cli->error))
        return false;
    if (options->min_runtime_ms.value > MIN_RUNTIME_MAX_MS)
        return REFUSE(&cli->error, "--min-runtime is at most %s",
                      show_duration(MIN_RUNTIME_MAX_MS).text);
    struct scenario scenario;
    struct sacct_summary summary;
    bool ok = sacct_import(paths, &choices, &scenario, &summary, &cli->error) &&
              scenario_write(&scenario, directory, &cli->error);
    if (ok && cli->shared.json)
        print_json(&sacct_summary_schema, &summary);
    if (!cli->shared.json && (ok || (summary.rows && !summary.used)))
        print_rows(&summary, &cli->arena);
    if (ok && !cli->shared.json)
        print_scenario(&summary, directory);
    scenario_close(&scenario);
    return ok;
}

const struct cli_command sim_import_commands[] = {
    {
        .name = "sim import-sacct",
        CLI_OPERANDS("FILE... DIR", 2, ANY_NUMBER),
        .summary = "Turn Slurm's history into a workload for the simulator",
        .details =
            "Each FILE is the output of sacct --parsable2, with its header. `allot sim DIR` then\n"
            "shows the waits that those jobs really had beside Allot's.",
        .examples = "allot sim import-sacct history.txt /tmp/site --timezone Europe/Berlin\n"
                    "allot sim import-sacct may.txt june.txt /tmp/site --partition h100",
        .traits = CLI_JSON,
        CLI_OPTIONS(import_options, import_options),
        .run = run_import,
    },
    {0},
};
