#include "client/cli/key.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "client/cli/catalog.h"
#include "client/cli/print.h"
#include "config/key_file.h"
#include "wire/keys.h"

struct key_options {
    bool overlap, reinstate, now;
    const char *config;
};

static const struct option_row user_options[] = {
    OPTION(key_options, overlap, "overlap", OPTION_SWITCH, NULL,
           "Their old key works until they first change something with the new one"),
    OPTION(key_options, reinstate, "reinstate", OPTION_SWITCH, NULL,
           "Let a user who was revoked back in, with the roles that they had"),
    {0},
};

static const struct option_row node_options[] = {
    OPTION(key_options, config, "executor-config", OPTION_TEXT, "FILE",
           "Put the key in this executor's configuration, and print nothing"),
    OPTION(key_options, now, "now", OPTION_SWITCH, NULL,
           "End the old key at once, which disconnects the node"),
    {0},
};

void key_print_client(const struct cli *cli, const struct receipt *receipt, const char *budget)
{
    struct client_config config = {.replicas = cli->config.replicas,
                                   .n_replicas = cli->config.n_replicas,
                                   .identity = receipt->identity,
                                   .key = receipt->key,
                                   .budget = budget};
    print_config(&client_config_schema, &config);
}

/* The old key works until the new one is safely in the file and has been used, so no lost reply
 * and no crash leaves the user with neither. */
static bool rotate_own(struct cli *cli, const char *path, const char *name)
{
    struct key_rotate rotate = {.kind = IDENTITY_USER, .name = name};
    struct client_config old = cli->config;
    struct receipt receipt;
    if (!cli_write(cli, COMMAND_KEY_ROTATE, &key_rotate_schema, &rotate, &receipt))
        return false;
    if (!key_file_rewrite(path, old.identity, old.key, receipt.identity, receipt.key,
                          &cli->error)) {
        error_wrap(&cli->error, "your key is unchanged");
        return false;
    }
    client_close(cli->client);
    cli->client = NULL;
    cli->shared.request_id = NULL;
    if (cli_write(cli, COMMAND_KEY_CONFIRM, NULL, NULL, NULL)) {
        print_note("the new key is in %s, and any copy of the old one has stopped working", path);
        return true;
    }
    if (cli->error.code == ERROR_DENIED)
        key_file_rewrite(path, receipt.identity, receipt.key, old.identity, old.key,
                         &(struct error){0});
    else
        error_set(&cli->error, cli->error.code,
                  "the new key is in %s and works, but the cluster did not confirm that the old "
                  "one has ended: run this again",
                  path);
    return false;
}

static bool rotate_user(struct cli *cli, const char *path)
{
    const struct key_options *options = cli->options;
    struct principal self;
    if (!cli_connect(cli) || !principal_parse(cli->config.identity, &self, &cli->error))
        return false;
    struct key_rotate rotate = {.kind = IDENTITY_USER,
                                .name = cli->operands.count ? cli->operands.items[0] : self.name,
                                .overlap = options->overlap,
                                .reinstate = options->reinstate};
    struct receipt receipt;
    if (strcmp(rotate.name, self.name) == 0)
        return rotate_own(cli, path, self.name);
    if (!cli_write(cli, COMMAND_KEY_ROTATE, &key_rotate_schema, &rotate, &receipt))
        return false;
    key_print_client(cli, &receipt, "");
    return true;
}

static bool run_user(struct cli *cli)
{
    /* A second rotation withdraws the first's key, so two must not share a file. The file itself is
     * replaced, so the lock is on its directory, where the file system has such locks. */
    const char *path = client_config_path(&cli->arena);
    int directory = open(dirname(arena_copy_text(&cli->arena, path)), O_RDONLY | O_CLOEXEC);
    if (directory >= 0 && !cli->operands.count)
        flock(directory, LOCK_EX);
    bool ok = rotate_user(cli, path);
    if (directory >= 0)
        close(directory);
    return ok;
}

static bool load_executor(struct cli *cli, const char *path, const char *name,
                          struct executor_config *config)
{
    struct principal node;
    return executor_config_load(path, config, &cli->arena, &cli->error) &&
           principal_parse(config->identity, &node, &cli->error) &&
           (strcmp(node.name, name) == 0 ||
            REFUSE(&cli->error, "%s is the configuration of %s, not of %s", path, node.name, name));
}

static bool run_node(struct cli *cli)
{
    const struct key_options *options = cli->options;
    struct key_rotate rotate = {
        .kind = IDENTITY_NODE, .name = cli->operands.items[0], .overlap = !options->now};
    struct executor_config config;
    struct receipt receipt;
    if ((options->config && !load_executor(cli, options->config, rotate.name, &config)) ||
        !cli_write(cli, COMMAND_KEY_ROTATE, &key_rotate_schema, &rotate, &receipt))
        return false;
    if (!options->config)
        print_config(&client_config_schema,
                     &(struct client_config){.identity = receipt.identity, .key = receipt.key});
    else if (!key_file_rewrite(options->config, config.identity, config.key, receipt.identity,
                               receipt.key, &cli->error))
        return false;
    print_note("%srestart the executor of %s, which its jobs outlive; %s",
               options->config ? "" : "put these two lines in its configuration, and ", rotate.name,
               options->now ? "until then it is disconnected" : "the old key works until then");
    return true;
}

const struct cli_command user_key_commands[] = {
    {
        .name = "user rotate-key",
        CLI_OPERANDS("[NAME]", 0, 1),
        .summary = "Replace your key, or another user's",
        .details =
            "Your own is replaced in your configuration file. An administrator may name another\n"
            "user: their old key ends at once, and their new client.yaml is printed.",
        .examples = "allot user rotate-key\n"
                    "allot user rotate-key researcher > client.yaml",
        .traits = CLI_WRITES,
        CLI_OPTIONS(key_options, user_options),
        .run = run_user,
    },
    {0},
};

const struct cli_command node_key_commands[] = {
    {
        .name = "node rotate-key",
        CLI_OPERANDS("NAME", 1, 1),
        .summary = "Replace a node's key",
        .details =
            "Prints the `identity` and `key` for its configuration. The old key ends when its\n"
            "executor first connects with the new one.",
        .examples = "allot node rotate-key n1 --executor-config /etc/allot/executor.yaml",
        .traits = CLI_WRITES,
        CLI_OPTIONS(key_options, node_options),
        .run = run_node,
    },
    {0},
};
