#include "base/system.h"
#include "client/cli/catalog.h"
#include "client/cli/node_label.h"
#include "client/cli/node_show.h"
#include "client/cli/print.h"

#define SPOOL_DEFAULT "/var/lib/allot/spool"

struct node_options {
    const char *pool, *spool, *reason;
    struct amount gpus;
    struct words labels;
    bool force, interruptible;
};

static const struct option_row add_options[] = {
    OPTION(node_options, pool, "pool", OPTION_TEXT, "NAME", "Its pool (default: default)"),
    OPTION(node_options, gpus, "gpus", OPTION_COUNT, "N",
           "How many GPUs it must have (default: all that it finds)"),
    OPTION(node_options, labels, "label", OPTION_WORDS, "KEY=VALUE",
           "A label for its configuration; may be repeated"),
    OPTION(node_options, interruptible, "interruptible", OPTION_SWITCH, NULL,
           "It may be taken away, so it takes only unallocated work"),
    OPTION(node_options, spool, "spool", OPTION_TEXT, "DIR",
           "Where it keeps jobs' output (default: " SPOOL_DEFAULT ")"),
    {0},
};

static const struct option_row drain_options[] = {
    OPTION(node_options, reason, "reason", OPTION_TEXT, "TEXT", "Why, for the ledger"),
    {0},
};

static const struct option_row remove_options[] = {
    OPTION(node_options, force, "force", OPTION_SWITCH, NULL,
           "Although it has jobs, which are requeued"),
    OPTION(node_options, reason, "reason", OPTION_TEXT, "TEXT", "Why, for the ledger"),
    {0},
};

static bool run_add(struct cli *cli)
{
    const struct node_options *options = cli->options;
    struct node_add add = {cli->operands.items[0], options->pool};
    struct receipt receipt;
    if (options->gpus.value > NODE_GPUS_MAX)
        return REFUSE(&cli->error, "--gpus is over the limit of %d", NODE_GPUS_MAX);
    struct words labels;
    if (!node_label_read(cli, options->labels, &labels) ||
        !cli_write(cli, COMMAND_NODE_ADD, &node_add_schema, &add, &receipt))
        return false;
    struct executor_config config = {
        .replicas = cli->config.replicas,
        .n_replicas = cli->config.n_replicas,
        .identity = receipt.identity,
        .key = receipt.key,
        .spool = options->spool ? options->spool : SPOOL_DEFAULT,
        .gpus = options->gpus.value,
        .labels = labels.items,
        .n_labels = labels.count,
        .interruptible = options->interruptible,
    };
    print_config(&executor_config_schema, &config);
    if (!options->gpus.given)
        print_note("this says \"gpus: 0\", so %s offers the GPUs that NVML finds; give their "
                   "number there to notice one that is missing from the start",
                   add.name);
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
    /* A note says why no time can be given. */
    if (*receipt.note)
        return true;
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

static bool run_give_up(struct cli *cli)
{
    const struct node_options *options = cli->options;
    struct node_give_up give_up = {cli->operands.items, cli->operands.count, options->reason};
    if (!options->reason)
        return FAIL(&cli->error, ERROR_USAGE, "node give-up needs --reason TEXT");
    return cli_write(cli, COMMAND_NODE_GIVE_UP, &node_give_up_schema, &give_up, NULL);
}

static bool run_remove(struct cli *cli)
{
    const struct node_options *options = cli->options;
    struct node_remove remove = {cli->operands.items[0], options->force, options->reason};
    if (options->force && !options->reason)
        return FAIL(&cli->error, ERROR_USAGE, "--force needs --reason TEXT");
    return cli_write(cli, COMMAND_NODE_REMOVE, &node_remove_schema, &remove, NULL);
}

const struct cli_command node_commands[] = {
    {
        .name = "node list",
        .summary = "List the nodes and what is in use on each",
        .examples = "allot node list --json",
        .traits = CLI_READS,
        .run = node_show_list,
    },
    {
        .name = "node status",
        CLI_OPERANDS("NAME", 1, 1),
        .summary = "Show one node, its health and each of its GPUs",
        .examples = "allot node status gpu17",
        .traits = CLI_READS,
        .run = node_show_status,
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
        .details = "One with a fault forgets its past errors and checks itself first.",
        .examples = "allot node resume gpu17",
        .traits = CLI_WRITES,
        .run = run_resume,
    },
    {
        .name = "node give-up",
        CLI_OPERANDS("NAME...", 1, ANY_NUMBER),
        .summary = "Say that nothing runs on silent nodes any more",
        .details =
            "They are lost at once, and all their jobs are requeued, even those with --on-lost\n"
            "wait. Make sure first that they are off. A node can still come back later.",
        .examples = "allot node give-up gpu17 gpu18 --reason 'the rack has no power'",
        .traits = CLI_WRITES,
        CLI_OPTIONS(node_options, drain_options),
        .run = run_give_up,
    },
    {
        .name = "node remove",
        CLI_OPERANDS("NAME", 1, 1),
        .summary = "Remove a node for good",
        .details = "Its key stops working, and its name can be used again. It must have no jobs.",
        .examples = "allot node remove gpu17",
        .traits = CLI_WRITES,
        CLI_OPTIONS(node_options, remove_options),
        .run = run_remove,
    },
    {0},
};
