#include "client/cli/node_label.h"

#include "client/cli/catalog.h"
#include "client/shape_flags.h"
#include "core/labels.h"

struct label_options {
    struct words unset;
};

static const struct option_row label_options[] = {
    OPTION(label_options, unset, "unset", OPTION_WORDS, "KEY",
           "Remove a label that this command set; may be repeated"),
    {0},
};

bool node_label_read(struct cli *cli, struct words given, struct words *labels)
{
    *labels = words_split(given, &cli->arena);
    return labels_check((struct labels){labels->items, labels->count}, false, &cli->error) ||
           FAIL(&cli->error, ERROR_USAGE, "--label: %s", cli->error.message);
}

static bool run_label(struct cli *cli)
{
    const struct label_options *options = cli->options;
    struct words words = words_split(cli->operands, &cli->arena), names = {0}, set = {0},
                 unset = words_split(options->unset, &cli->arena);
    for (size_t i = 0; i < words.count; i++)
        words_add(strchr(words.items[i], '=') ? &set : &names, words.items[i], &cli->arena);
    if (!names.count || (!set.count && !unset.count))
        return FAIL(&cli->error, ERROR_USAGE,
                    "name the nodes, and then a label as KEY=VALUE or --unset KEY");
    struct node_label label = {names.items, names.count, set.items,
                               set.count,   unset.items, unset.count};
    return cli_write(cli, COMMAND_NODE_LABEL, &node_label_schema, &label, NULL);
}

const struct cli_command node_label_commands[] = {
    {
        .name = "node label",
        CLI_OPERANDS("NAME... [KEY=VALUE...]", 1, ANY_NUMBER),
        .summary = "Set labels on nodes, for --require and --within",
        .details = "They win over those in an executor's configuration. Running jobs stay; a job\n"
                   "that was promised a node which no longer suits it is promised others.",
        .examples = "allot node label gpu17 gpu18 rack=r3 gpu=h100\n"
                    "allot node label gpu17 --unset rack",
        .traits = CLI_WRITES,
        CLI_OPTIONS(label_options, label_options),
        .run = run_label,
    },
    {0},
};
