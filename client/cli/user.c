#include "client/cli/catalog.h"
#include "client/cli/print.h"

struct user_options {
    struct words budgets;
    const char *unix_user;
    bool administrator;
};

static const struct option_row add_options[] = {
    OPTION(user_options, budgets, "budget", OPTION_WORDS, "PATH",
           "They may submit to this budget and below; may be repeated"),
    OPTION(user_options, unix_user, "unix-user", OPTION_TEXT, "NAME",
           "The account that their jobs run as; they run nothing without one"),
    OPTION(user_options, administrator, "administrator", OPTION_SWITCH, NULL,
           "They may do everything"),
    {0},
};

static bool run_add(struct cli *cli)
{
    const struct user_options *options = cli->options;
    struct user_add add = {.name = cli->operands.items[0],
                           .unix_user = options->unix_user,
                           .budgets = options->budgets.items,
                           .n_budgets = options->budgets.count,
                           .administrator = options->administrator};
    struct receipt receipt;
    if (!add.n_budgets && !add.administrator)
        return FAIL(&cli->error, ERROR_USAGE, "user add needs --budget PATH or --administrator");
    if (!cli_write(cli, COMMAND_USER_ADD, &user_add_schema, &add, &receipt))
        return false;
    struct client_config config = {.replicas = cli->config.replicas,
                                   .n_replicas = cli->config.n_replicas,
                                   .identity = receipt.identity,
                                   .key = receipt.key,
                                   .budget = add.n_budgets == 1 ? add.budgets[0] : ""};
    print_config(&client_config_schema, &config);
    return true;
}

const struct cli_command user_commands[] = {
    {
        .name = "user add",
        CLI_OPERANDS("NAME", 1, 1),
        .summary = "Add a user, and print their client.yaml",
        .details = "It holds their key, so only they may be able to read the file.",
        .examples = "allot user add researcher --budget nlp --unix-user researcher > client.yaml",
        .traits = CLI_WRITES,
        CLI_OPTIONS(user_options, add_options),
        .run = run_add,
    },
    {0},
};
