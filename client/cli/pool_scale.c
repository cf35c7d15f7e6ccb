#include "client/cli/pool_scale.h"

#include <stdio.h>
#include <string.h>

#include "base/system.h"
#include "client/cli/catalog.h"
#include "client/cli/grid.h"
#include "client/cli/print.h"

struct scale_options {
    const char *provider, *grow_for, *interruptible;
    struct amount min_nodes, max_nodes, spare_nodes, gpus, cpus, memory_mib, gpu_memory_mib;
    struct amount shrink_after_ms, deadline_ms, retry_ms;
    struct words labels;
};

static const struct option_row scale_options[] = {
    OPTION(scale_options, provider, "provider", OPTION_TEXT, "NAME",
           "Whose commands to run, from the replicas' server.yaml"),
    OPTION(scale_options, min_nodes, "min", OPTION_COUNT, "N", "The fewest nodes in service (0)"),
    OPTION(scale_options, max_nodes, "max", OPTION_COUNT, "N", "The most nodes, rented or not"),
    OPTION(scale_options, spare_nodes, "spare", OPTION_COUNT, "N", "Idle nodes to keep ready (0)"),
    OPTION(scale_options, gpus, "node-gpus", OPTION_COUNT, "N", "The GPUs of each rented node"),
    OPTION(scale_options, cpus, "node-cpus", OPTION_COUNT, "N",
           "At least this many CPUs (default: as the last to join)"),
    OPTION(scale_options, memory_mib, "node-mem", OPTION_MEMORY, "SIZE",
           "At least this much memory (default: likewise)"),
    OPTION(scale_options, gpu_memory_mib, "node-gpu-memory", OPTION_MEMORY, "SIZE",
           "At least this much on each GPU (default: likewise)"),
    OPTION(scale_options, labels, "node-label", OPTION_WORDS, "KEY=VALUE",
           "A label of each; may be repeated, and `none` clears them"),
    OPTION(scale_options, interruptible, "interruptible", OPTION_TEXT, "yes|no",
           "Whether they are spot nodes (no)"),
    OPTION(scale_options, grow_for, "grow-for", OPTION_TEXT, "WORK",
           "Which jobs bring and keep nodes: allocated (the default), or all"),
    OPTION(scale_options, shrink_after_ms, "shrink-after", OPTION_DURATION, "T",
           "Give back a node that has been idle this long (10m)"),
    OPTION(scale_options, deadline_ms, "deadline", OPTION_DURATION, "T",
           "Give up on a node or a command after this long (15m)"),
    OPTION(scale_options, retry_ms, "retry-after", OPTION_DURATION, "T",
           "The wait after a failure, doubled up to five times (30s)"),
    {0},
};

/* Too many is left for the cluster to refuse, with its limit. */
static int64_t in_thousandths(struct amount amount)
{
    return min_i64(amount.value, INT32_MAX) * THOUSAND;
}

static bool choose(struct cli *cli, const char *flag, const char *word, const char *yes,
                   const char *no, bool *value)
{
    *value = word && strcmp(word, yes) == 0;
    return !word || *value || strcmp(word, no) == 0 ||
           FAIL(&cli->error, ERROR_USAGE, "--%s takes %s or %s, not \"%.64s\"", flag, yes, no,
                word);
}

static bool run_scale(struct cli *cli)
{
    const struct scale_options *options = cli->options;
    bool clears = options->labels.count == 1 && strcmp(options->labels.items[0], "none") == 0;
    struct pool_scale scale = {
        .pool = cli->operands.items[0],
        .fields = (options->provider ? SCALE_PROVIDER : 0) | options->min_nodes.given * SCALE_MIN |
                  options->max_nodes.given * SCALE_MAX | options->spare_nodes.given * SCALE_SPARE |
                  options->gpus.given * SCALE_GPUS | options->cpus.given * SCALE_CPUS |
                  options->memory_mib.given * SCALE_MEMORY |
                  options->gpu_memory_mib.given * SCALE_GPU_MEMORY |
                  options->shrink_after_ms.given * SCALE_SHRINK_AFTER |
                  options->deadline_ms.given * SCALE_DEADLINE |
                  options->retry_ms.given * SCALE_RETRY |
                  (options->grow_for ? SCALE_ALLOCATED_ONLY : 0) |
                  (options->interruptible ? SCALE_INTERRUPTIBLE : 0) |
                  (options->labels.count ? SCALE_LABELS : 0),
        .values = {
            .provider = (char *)options->provider,
            .min_nodes = options->min_nodes.value,
            .max_nodes = options->max_nodes.value,
            .spare_nodes = options->spare_nodes.value,
            .node = {in_thousandths(options->gpus), in_thousandths(options->cpus),
                     options->memory_mib.value},
            .shrink_after_ms = options->shrink_after_ms.value,
            .deadline_ms = options->deadline_ms.value,
            .retry_ms = options->retry_ms.value,
            .labels = (char **)options->labels.items,
            .n_labels = clears ? 0 : options->labels.count,
            .gpu_memory_mib = options->gpu_memory_mib.value,
        }};
    if (!choose(cli, "grow-for", options->grow_for, "allocated", "all",
                &scale.values.allocated_only) ||
        !choose(cli, "interruptible", options->interruptible, "yes", "no",
                &scale.values.interruptible))
        return false;
    return cli_write(cli, COMMAND_POOL_SCALE, &pool_scale_schema, &scale, NULL);
}

static void add_row(struct grid *grid, const struct pool_view *pool)
{
    const struct scaling_view *scaling = &pool->scaling;
    int64_t counts[] = {scaling->min_nodes, scaling->max_nodes, scaling->spare_nodes,
                        scaling->rented,    scaling->coming,    scaling->leaving};
    grid_text(grid, pool->name);
    grid_text(grid, scaling->provider);
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        grid_number(grid, counts[i], 1);
    grid_text(grid, scaling->retry_at_ms
                        ? show_rough_duration(max_i64(scaling->retry_at_ms - wall_ms(), 0)).text
                        : "");
}

void pool_scale_show(const struct pools_view *view)
{
    struct grid grid;
    size_t rows = 0;
    for (size_t i = 0; i < view->n_pools; i++) {
        if (!*view->pools[i].scaling.provider)
            continue;
        if (!rows++)
            grid_init(&grid, "POOL,PROVIDER,>MIN,>MAX,>SPARE,>RENTED,>COMING,>LEAVING,>RETRY-IN");
        add_row(&grid, &view->pools[i]);
    }
    if (!rows)
        return;
    putchar('\n');
    grid_finish(&grid);
    for (const struct pool_view *pool = view->pools; pool < view->pools + view->n_pools; pool++)
        if (*pool->scaling.trouble && (pool->scaling.failures || pool->scaling.leaving))
            print_line("%s: %s", pool->name, pool->scaling.trouble);
}

const struct cli_command pool_scale_commands[] = {
    {
        .name = "pool scale",
        CLI_OPERANDS("NAME", 1, 1),
        .summary = "Have a pool rent nodes as its jobs need them",
        .details =
            "The first time, give --provider, --max and what a node has. Flags that are left\n"
            "out stay as they are. Any use of this also ends a wait after a failure.",
        .examples = "allot pool scale cloud --provider aws --node-gpus 8 --max 32 --spare 1\n"
                    "allot pool scale cloud --min 0 --spare 0 --max 0",
        .traits = CLI_WRITES,
        CLI_OPTIONS(scale_options, scale_options),
        .run = run_scale,
    },
    {0},
};
