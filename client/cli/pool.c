#include <string.h>

#include "client/cli/catalog.h"
#include "client/cli/grid.h"
#include "client/cli/pool_scale.h"
#include "client/cli/print.h"
#include "client/draft.h"
#include "client/shape_flags.h"

struct pool_options {
    const char *site, *auto_drain;
    struct amount window_ms, grace_ms, probation_ms, idle_after_ms;
    struct words topology;
    const char *unit, *placement;
    struct amount shell_runtime_ms;
};

static const struct option_row set_options[] = {
    OPTION(pool_options, window_ms, "window", OPTION_DURATION, "T",
           "How far back usage counts (7d in a new pool)", .positive = true),
    OPTION(pool_options, grace_ms, "grace", OPTION_DURATION, "T",
           "The grace of jobs that give none (1m in a new pool)", .positive = true),
    OPTION(pool_options, site, "site", OPTION_TEXT, "NAME", "Where its nodes are"),
    OPTION(pool_options, topology, "topology", OPTION_WORDS, "KEY,...",
           "Labels of which gangs span few values, widest first (rack); or none"),
    OPTION(pool_options, auto_drain, "auto-drain", OPTION_TEXT, "SHARE",
           "Most of its nodes drained for faults at once (10%); 0 is none"),
    OPTION(pool_options, probation_ms, "probation", OPTION_DURATION, "T",
           "How long such a node must be healthy to return (30s)", .positive = true),
    OPTION(pool_options, idle_after_ms, "idle-after", OPTION_DURATION, "T",
           "Flag a job whose GPUs have been idle this long (15m)", .positive = true),
    OPTION(pool_options, placement, "placement", OPTION_TEXT, "HOW",
           "pack jobs onto the fullest nodes (in a new pool), or spread them"),
    OPTION(pool_options, unit, "unit", OPTION_TEXT, "UNIT",
           "What it shares out: gpus (in a new pool), or cores for a CPU pool"),
    OPTION(pool_options, shell_runtime_ms, "shell-runtime", OPTION_DURATION, "T",
           "The longest minimum runtime of a shell in a CPU pool (8h)", .positive = true),
    {0},
};

static bool parse_share(struct cli *cli, const char *text, int64_t *millionths)
{
    size_t size = strlen(text);
    bool is_percent = size && text[size - 1] == '%';
    if (parse_decimal(arena_copy(&cli->arena, text, size - is_percent), MILLION / 100, millionths,
                      &cli->error) &&
        (is_percent ? *millionths <= MILLION : !*millionths))
        return true;
    return FAIL(&cli->error, ERROR_USAGE,
                "--auto-drain takes a share from 0%% to 100%%, with its sign, not \"%.64s\"", text);
}

static bool run_set(struct cli *cli)
{
    const struct pool_options *options = cli->options;
    struct pool_set set = {.name = cli->operands.items[0],
                           .site = options->site,
                           .window_ms = options->window_ms.value,
                           .grace_ms = options->grace_ms.value,
                           .has_auto_drain = options->auto_drain,
                           .probation_ms = options->probation_ms.value,
                           .idle_after_ms = options->idle_after_ms.value};
    struct words topology = words_split(options->topology, &cli->arena);
    set.topology = topology.items;
    set.n_topology = topology.count;
    if (options->auto_drain && !parse_share(cli, options->auto_drain, &set.auto_drain))
        return false;
    set.shell_runtime_ms = options->shell_runtime_ms.value;
    set.has_unit = options->unit;
    if (options->unit && (set.unit = label_find(unit_labels, options->unit)) < 0)
        return FAIL(&cli->error, ERROR_USAGE, "--unit takes gpus or cores, not \"%.64s\"",
                    options->unit);
    return read_placement(options->placement, &set.placement, &cli->error) &&
           cli_write(cli, COMMAND_POOL_SET, &pool_set_schema, &set, NULL);
}

static bool run_list(struct cli *cli)
{
    struct pools_view view;
    if (!cli_read(cli, QUERY_POOLS, NULL, NULL, &pools_view_schema, &view))
        return false;
    if (cli->shared.json) {
        print_json_array(&pool_view_schema, view.pools, view.n_pools);
        return true;
    }
    struct grid grid;
    bool has_cores = false;
    for (size_t i = 0; i < view.n_pools; i++)
        has_cores |= view.pools[i].unit == UNIT_CORES;
    grid_init(
        &grid,
        arena_printf(&cli->arena,
                     "POOL,SITE,>WINDOW,>GRACE,>AUTO-DRAIN,>NODES,>GPUS,%s>USED,>QUEUED,PLACEMENT",
                     has_cores ? ">CORES," : ""));
    for (size_t i = 0; i < view.n_pools; i++) {
        const struct pool_view *pool = &view.pools[i];
        grid_text(&grid, pool->name);
        grid_text(&grid, pool->site);
        grid_text(&grid, show_duration(pool->window_ms).text);
        grid_text(&grid, show_duration(pool->grace_ms).text);
        grid_printf(&grid, "%s%%", show_decimal(pool->auto_drain, MILLION / 100).text);
        grid_number(&grid, pool->nodes, 1);
        grid_number(&grid, pool->milli_gpus, THOUSAND);
        if (has_cores)
            grid_text(&grid, pool->unit == UNIT_CORES
                                 ? show_decimal(pool->milli_cores, THOUSAND).text
                                 : "");
        grid_number(&grid, pool->milli_gpus_used + pool->milli_cores_used, THOUSAND);
        grid_number(&grid, pool->queued, 1);
        grid_text(&grid, label_of(placement_labels, pool->placement));
    }
    grid_finish(&grid);
    pool_scale_show(&view);
    return true;
}

const struct cli_command pool_commands[] = {
    {
        .name = "pool list",
        .summary = "List the pools",
        .examples = "allot pool list --json",
        .traits = CLI_READS,
        .run = run_list,
    },
    {
        .name = "pool set",
        CLI_OPERANDS("NAME", 1, 1),
        .summary = "Create a pool or change its settings",
        .examples = "allot pool set h100 --site east --window 14d\n"
                    "allot pool set h100 --auto-drain 5% --idle-after 1h\n"
                    "allot pool set cpu --unit cores --placement spread --shell-runtime 7d",
        .traits = CLI_WRITES,
        CLI_OPTIONS(pool_options, set_options),
        .run = run_set,
    },
    {0},
};
