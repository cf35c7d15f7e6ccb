/* `allot token` and `allot dashboard`: the ways in over HTTP. */
#include <string.h>
#include <unistd.h>

#include "base/calendar.h"
#include "base/system.h"
#include "client/cli/catalog.h"
#include "client/cli/grid.h"
#include "client/cli/print.h"
#include "wire/keys.h"
#include "wire/tokens.h"

struct token_options {
    struct amount expires_ms;
    bool read_only, all;
    const char *user, *replica;
};

static const struct option_row create_options[] = {
    OPTION(token_options, expires_ms, "expires", OPTION_DURATION, "T",
           "How long it lasts (default: 90d)", .positive = true),
    OPTION(token_options, read_only, "read-only", OPTION_SWITCH, NULL, "It can change nothing"),
    {0},
};

static const struct option_row list_options[] = {
    OPTION(token_options, user, "user", OPTION_TEXT, "NAME",
           "As an auditor or an administrator, another user's"),
    {0},
};

static const struct option_row revoke_options[] = {
    OPTION(token_options, all, "all", OPTION_SWITCH, NULL, "Every token, link and session"),
    OPTION(token_options, user, "user", OPTION_TEXT, "NAME", "As an administrator, another user's"),
    {0},
};

static const struct option_row dashboard_options[] = {
    OPTION(token_options, expires_ms, "expires", OPTION_DURATION, "T",
           "How long the browser stays signed in (default: 7d)", .positive = true),
    OPTION(token_options, read_only, "read-only", OPTION_SWITCH, NULL,
           "The browser can change nothing, as suits a wall"),
    OPTION(token_options, replica, "replica", OPTION_TEXT, "NAME",
           "The replica that serves it (default: a follower that is up)"),
    {0},
};

struct issued {
    int64_t id;
    const char *name, *token, *url;
    int64_t expires_ms;
};

static const struct field issued_fields[] = {
    FIELD(1, issued, id),
    FIELD(2, issued, name, .flags = OMIT_IF_ZERO),
    FIELD(3, issued, token, .flags = OMIT_IF_ZERO),
    FIELD(4, issued, url, .flags = OMIT_IF_ZERO),
    FIELD(5, issued, expires_ms),
};
static SCHEMA(issued);

static bool issue(struct cli *cli, enum token_kind kind, const char *name, struct issued *issued)
{
    const struct token_options *options = cli->options;
    struct digest secret;
    struct token_create create = {kind, name, token_draw(&secret), options->expires_ms.value,
                                  .read_only = options->read_only};
    struct principal self;
    struct receipt receipt;
    if (!cli_write(cli, COMMAND_TOKEN_CREATE, &token_create_schema, &create, &receipt) ||
        !principal_parse(cli->config.identity, &self, &cli->error))
        return false;
    *issued = (struct issued){
        receipt.id, name,
        arena_copy_text(&cli->arena, token_format(self.name, receipt.id, &secret).text),
        .expires_ms = receipt.at_ms};
    return true;
}

static bool run_create(struct cli *cli)
{
    struct issued issued;
    const char *name = cli->operands.count ? cli->operands.items[0] : NULL;
    if (!name)
        name = arena_printf(&cli->arena, "token-%06" PRIx64, random_id() & 0xffffff);
    if (!issue(cli, TOKEN_BEARER, name, &issued))
        return false;
    print_make_private();
    if (cli->shared.json) {
        print_json(&issued_schema, &issued);
        return true;
    }
    print_note("the token %s lasts until %s, and is not shown again", name,
               show_second(issued.expires_ms).text);
    print_line("%s", issued.token);
    return true;
}

static bool run_list(struct cli *cli)
{
    struct tokens_query query = {((const struct token_options *)cli->options)->user};
    struct tokens_view view;
    if (!cli_read(cli, QUERY_TOKENS, &tokens_query_schema, &query, &tokens_view_schema, &view))
        return false;
    if (cli->shared.json) {
        print_json_array(&token_view_schema, view.tokens, view.n_tokens);
        return true;
    }
    struct grid grid;
    grid_init(&grid, ">ID,KIND,NAME,MAY,CREATED,>LEFT");
    for (size_t i = 0; i < view.n_tokens; i++) {
        const struct token_view *token = &view.tokens[i];
        grid_number(&grid, token->id, 1);
        grid_text(&grid, label_of(token_kind_labels, token->kind));
        grid_text(&grid, token->name);
        grid_text(&grid, token->read_only ? "read" : "read and write");
        grid_text(&grid, show_second(token->created_ms).text);
        grid_text(&grid, show_rough_duration(token->expires_ms - view.now_ms).text);
    }
    grid_finish(&grid);
    return true;
}

static bool run_revoke(struct cli *cli)
{
    const struct token_options *options = cli->options;
    struct token_revoke revoke = {.user = options->user, .all = options->all};
    struct token_claim claim;
    if (options->all == (cli->operands.count > 0))
        return FAIL(&cli->error, ERROR_USAGE, "token revoke needs either TOKEN or --all");
    const char *word = options->all ? "" : cli->operands.items[0];
    if (token_parse(word, &claim)) {
        revoke.user = claim.user;
        revoke.id = claim.id;
    } else if (!parse_integer(word, 1, INT64_MAX, &revoke.id, &cli->error)) {
        revoke.id = 0;
        revoke.name = word;
    }
    return cli_write(cli, COMMAND_TOKEN_REVOKE, &token_revoke_schema, &revoke, NULL);
}

static bool serves(const struct replica_view *replica)
{
    return *replica->http && strcmp(replica->role, "down") != 0;
}

/* A follower takes the work off the leader, and is not the one that a failover drill stops. */
static const struct replica_view *choose_replica(struct cli *cli, const struct cluster_view *view)
{
    const char *name = ((const struct token_options *)cli->options)->replica;
    const struct replica_view *best = NULL;
    for (size_t i = 0; i < view->n_replicas; i++) {
        const struct replica_view *replica = &view->replicas[i];
        if (serves(replica) && (!name || strcmp(name, replica->name) == 0) &&
            (!best || strcmp(best->role, "leader") == 0))
            best = replica;
    }
    if (!best && name)
        error_set(&cli->error, ERROR_REFUSED,
                  "no replica \"%.64s\" is up and serving HTTP: see `allot cluster status --json`",
                  name);
    else if (!best)
        error_set(&cli->error, ERROR_REFUSED,
                  "no replica that is up serves HTTP: set `http` in one's server.yaml");
    return best;
}

static bool is_loopback(const char *address)
{
    return strncmp(address, "127.", 4) == 0 || strncmp(address, "[::1]", 5) == 0 ||
           strncmp(address, "localhost:", 10) == 0;
}

static void advise_tunnel(const struct replica_view *replica)
{
    const char *listen = strstr(replica->http, "://"), *port = strrchr(replica->http, ':');
    const char *end = strrchr(replica->address, ':');
    if (listen && end && is_loopback(listen + 3) && !is_loopback(replica->address))
        print_note("%s serves only its own machine; from another, first run: ssh -N -L %s:%s %.*s",
                   replica->name, port + 1, listen + 3, (int)(end - replica->address),
                   replica->address);
}

static bool run_dashboard(struct cli *cli)
{
    struct cluster_view view;
    struct issued issued;
    if (!cli_read(cli, QUERY_CLUSTER, NULL, NULL, &cluster_view_schema, &view))
        return false;
    const struct replica_view *replica = choose_replica(cli, &view);
    if (!replica || !issue(cli, TOKEN_LINK, "", &issued))
        return false;
    issued.url = arena_printf(&cli->arena, "%s/signin?code=%s", replica->http, issued.token);
    issued.token = NULL;
    advise_tunnel(replica);
    if (cli->shared.json) {
        print_json(&issued_schema, &issued);
        return true;
    }
    if (isatty(STDERR_FILENO))
        print_note("this link signs one browser in as you, and works once, within %s",
                   show_duration(LINK_MS).text);
    print_line("%s", issued.url);
    return true;
}

const struct cli_command token_commands[] = {
    {
        .name = "dashboard",
        .summary = "Print a link that signs a browser in to the dashboard",
        .details = "The link works once, within 15 minutes. `allot token list` shows the sessions.",
        .examples = "allot dashboard\n"
                    "allot dashboard --read-only --expires 90d",
        .traits = CLI_JSON,
        CLI_OPTIONS(token_options, dashboard_options),
        .run = run_dashboard,
    },
    {
        .name = "token create",
        CLI_OPERANDS("[NAME]", 0, 1),
        .summary = "Print a new token for the HTTP API, with your roles",
        .details = "Send it as `Authorization: Bearer TOKEN`. It ends when it expires or is\n"
                   "revoked, and when your key is rotated.",
        .examples = "allot token create nightly > nightly.token\n"
                    "allot token create reports --read-only --expires 365d",
        .traits = CLI_JSON,
        CLI_OPTIONS(token_options, create_options),
        .run = run_create,
    },
    {
        .name = "token list",
        .summary = "List your tokens and browser sessions",
        .examples = "allot token list",
        .traits = CLI_READS,
        CLI_OPTIONS(token_options, list_options),
        .run = run_list,
    },
    {
        .name = "token revoke",
        CLI_OPERANDS("[TOKEN]", 0, 1),
        .summary = "End a token or a session, given its name, its id or the token itself",
        .examples = "allot token revoke nightly\n"
                    "allot token revoke --all --user ana",
        .traits = CLI_WRITES,
        CLI_OPTIONS(token_options, revoke_options),
        .run = run_revoke,
    },
    {0},
};
