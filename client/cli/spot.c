/* The commands about nodes that may be taken away. */
#include "core/spot.h"
#include "base/calendar.h"
#include "client/cli/catalog.h"
#include "client/cli/print.h"
#include "wire/keys.h"

#define EXECUTOR_CONFIG_DEFAULT "/etc/allot/executor.yaml"

struct spot_options {
    struct amount in_ms;
    const char *config, *reason;
    bool force, interruptible, steady;
};

static const struct option_row mark_options[] = {
    OPTION(spot_options, interruptible, "interruptible", OPTION_SWITCH, NULL,
           "It may be taken away, so it takes only unallocated work"),
    OPTION(spot_options, steady, "steady", OPTION_SWITCH, NULL, "It takes any work again"),
    {0},
};

static const struct option_row evict_options[] = {
    OPTION(spot_options, in_ms, "in", OPTION_DURATION, "T", "How long until the node goes"),
    OPTION(spot_options, config, "executor-config", OPTION_TEXT, "FILE",
           "Use the node's own key (without NAME: " EXECUTOR_CONFIG_DEFAULT ")"),
    OPTION(spot_options, force, "force", OPTION_SWITCH, NULL,
           "As an administrator, although it has protected jobs"),
    OPTION(spot_options, reason, "reason", OPTION_TEXT, "TEXT", "Why, for the ledger"),
    {0},
};

static bool run_mark(struct cli *cli)
{
    const struct spot_options *options = cli->options;
    struct node_mark mark = {cli->operands.items[0], options->interruptible};
    if (options->interruptible == options->steady)
        return FAIL(&cli->error, ERROR_USAGE, "node mark needs either --interruptible or --steady");
    return cli_write(cli, COMMAND_NODE_MARK, &node_mark_schema, &mark, NULL);
}

/* Gives the node's name, unless there is one already. */
static bool connect_as_node(struct cli *cli, const char *path, const char **name)
{
    struct executor_config config;
    struct principal self;
    if (!executor_config_load(path, &config, &cli->arena, &cli->error) ||
        !principal_parse(config.identity, &self, &cli->error)) {
        error_wrap(&cli->error, "name a node, or run this on one that has its configuration");
        return false;
    }
    *name = *name ? *name : arena_copy_text(&cli->arena, self.name);
    cli->config = (struct client_config){config.replicas, config.n_replicas, config.identity,
                                         config.key, .path = path};
    cli->client = client_open_with_book(
        &cli->config, arena_printf(&cli->arena, "%s/replicas", config.spool), &cli->error);
    return cli->client;
}

static bool run_evict(struct cli *cli)
{
    const struct spot_options *options = cli->options;
    struct node_evict evict = {cli->operands.count ? cli->operands.items[0] : NULL,
                               options->in_ms.value, options->force, options->reason};
    struct receipt receipt;
    if (!options->in_ms.given)
        return FAIL(&cli->error, ERROR_USAGE, "say when the node goes, as in --in 30s");
    bool as_node = options->config || !evict.name;
    if (as_node &&
        !connect_as_node(cli, options->config ? options->config : EXECUTOR_CONFIG_DEFAULT,
                         &evict.name))
        return false;
    bool ok = cli_write(cli, COMMAND_NODE_EVICT, &node_evict_schema, &evict, &receipt);
    /* A new key for the node is its executor's to take. */
    if (as_node) {
        client_close(cli->client);
        cli->client = NULL;
    }
    if (ok)
        print_line("%s will be empty by %s", evict.name,
                   show_time(receipt.at_ms / SECOND_MS * SECOND_MS).text);
    return ok;
}

const struct cli_command spot_commands[] = {
    {
        .name = "node mark",
        CLI_OPERANDS("NAME", 1, 1),
        .summary = "Say whether a node may be taken away",
        .details = "\"interruptible: true\" in its executor's configuration does the same.",
        .examples = "allot node mark spot3 --interruptible",
        .traits = CLI_WRITES,
        CLI_OPTIONS(spot_options, mark_options),
        .run = run_mark,
    },
    {
        .name = "node evict",
        CLI_OPERANDS("[NAME]", 0, 1),
        .summary = "Say that a node is about to be taken away",
        .details = "Its jobs get their notice at once, are killed just before it goes, and are\n"
                   "requeued. Without NAME it is this node, by its own key.",
        .examples = "allot node evict --in 30s\n"
                    "allot node evict spot3 --in 2m --reason 'the provider wants it back'",
        .traits = CLI_WRITES,
        CLI_OPTIONS(spot_options, evict_options),
        .run = run_evict,
    },
    {0},
};
