#include "base/system.h"
#include "client/cli/catalog.h"
#include "client/cli/grid.h"
#include "client/cli/print.h"

#define SPOOL_DEFAULT "/var/lib/allot/spool"

struct node_options {
    const char *pool, *spool, *reason;
    struct amount gpus;
};

static const struct option_row add_options[] = {
    OPTION(node_options, pool, "pool", OPTION_TEXT, "NAME", "Its pool (default: default)"),
    OPTION(node_options, gpus, "gpus", OPTION_COUNT, "N", "How many GPUs it offers"),
    OPTION(node_options, spool, "spool", OPTION_TEXT, "DIR",
           "Where it keeps jobs' output (default: " SPOOL_DEFAULT ")"),
    {0},
};

static const struct option_row drain_options[] = {
    OPTION(node_options, reason, "reason", OPTION_TEXT, "TEXT", "Why, for the ledger"),
    {0},
};

static const char *node_remark(const struct node_view *node, int64_t now_ms, struct arena *arena)
{
    if (node->empty_by_ms)
        return arena_printf(arena, "%s; empty within %s", node->reason,
                            show_rough_duration(node->empty_by_ms - now_ms).text);
    return node->promised_to ? arena_printf(arena, "promised to job %" PRId64, node->promised_to)
                             : node->reason;
}

static bool run_list(struct cli *cli)
{
    struct nodes_view view;
    if (!cli_read(cli, QUERY_NODES, NULL, NULL, &nodes_view_schema, &view))
        return false;
    if (cli->shared.json) {
        print_json_array(&node_view_schema, view.nodes, view.n_nodes);
        return true;
    }
    struct grid grid;
    grid_init(&grid, "NODE,POOL,STATE,>GPUS,>CPUS,>MEMORY,>JOBS,NOTE");
    for (size_t i = 0; i < view.n_nodes; i++) {
        const struct node_view *node = &view.nodes[i];
        grid_text(&grid, node->name);
        grid_text(&grid, node->pool);
        grid_text(&grid, label_of(node_status_labels, node->state));
        grid_printf(&grid, "%s/%s", show_decimal(node->milli_gpus_used, THOUSAND).text,
                    show_decimal(node->milli_gpus, THOUSAND).text);
        grid_printf(&grid, "%s/%s", show_decimal(node->milli_cpus_used, THOUSAND).text,
                    show_decimal(node->milli_cpus, THOUSAND).text);
        grid_printf(&grid, "%s/%s",
                    node->memory_mib_used ? show_memory(node->memory_mib_used).text : "0",
                    show_memory(node->memory_mib).text);
        grid_number(&grid, node->jobs, 1);
        grid_text(&grid, node_remark(node, view.now_ms, &cli->arena));
    }
    grid_finish(&grid);
    return true;
}

static bool run_add(struct cli *cli)
{
    const struct node_options *options = cli->options;
    struct node_add add = {cli->operands.items[0], options->pool};
    struct receipt receipt;
    if (options->gpus.value > NODE_GPUS_MAX)
        return REFUSE(&cli->error, "--gpus is over the limit of %d", NODE_GPUS_MAX);
    if (!cli_write(cli, COMMAND_NODE_ADD, &node_add_schema, &add, &receipt))
        return false;
    struct executor_config config = {
        .replicas = cli->config.replicas,
        .n_replicas = cli->config.n_replicas,
        .identity = receipt.identity,
        .key = receipt.key,
        .spool = options->spool ? options->spool : SPOOL_DEFAULT,
        .gpus = options->gpus.value,
    };
    print_config(&executor_config_schema, &config);
    if (!options->gpus.given)
        print_note("this says \"gpus: 0\"; change that to the number that %s has", add.name);
    return true;
}

static bool run_drain(struct cli *cli)
{
    const struct node_options *options = cli->options;
    struct node_drain drain = {cli->operands.items[0], options->reason};
    struct receipt receipt;
    if (!options->reason)
        return FAIL(&cli->error, ERROR_USAGE, "node drain needs --reason TEXT");
    if (!cli_write(cli, COMMAND_NODE_DRAIN, &node_drain_schema, &drain, &receipt))
        return false;
    int64_t now_ms = wall_ms();
    if (receipt.at_ms > now_ms)
        print_line("%s will be empty by %s", drain.name, show_moment(receipt.at_ms, now_ms).text);
    else
        print_line("%s will be empty at once", drain.name);
    return true;
}

static bool run_resume(struct cli *cli)
{
    struct node_drain resume = {.name = cli->operands.items[0]};
    return cli_write(cli, COMMAND_NODE_RESUME, &node_drain_schema, &resume, NULL);
}

const struct cli_command node_commands[] = {
    {
        .name = "node list",
        .summary = "List the nodes and what is in use on each",
        .examples = "allot node list --json",
        .traits = CLI_READS,
        .run = run_list,
    },
    {
        .name = "node add",
        CLI_OPERANDS("NAME", 1, 1),
        .summary = "Add a node, and print its executor's configuration",
        .examples = "allot node add gpu17 --pool h100 --gpus 8 > executor.yaml",
        .traits = CLI_WRITES,
        CLI_OPTIONS(node_options, add_options),
        .run = run_add,
    },
    {
        .name = "node drain",
        CLI_OPERANDS("NAME", 1, 1),
        .summary = "Empty a node, and print when that will be done",
        .details = "It takes no new work, and each job on it is requeued when its protection ends.",
        .examples = "allot node drain gpu17 --reason 'new driver'",
        .traits = CLI_WRITES,
        CLI_OPTIONS(node_options, drain_options),
        .run = run_drain,
    },
    {
        .name = "node resume",
        CLI_OPERANDS("NAME", 1, 1),
        .summary = "Put a drained node back in service",
        .examples = "allot node resume gpu17",
        .traits = CLI_WRITES,
        .run = run_resume,
    },
    {0},
};
