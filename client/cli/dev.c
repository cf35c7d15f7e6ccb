#include "client/cli/dev.h"

#include <string.h>
#include <unistd.h>

#include "base/system.h"
#include "client/cli/catalog.h"
#include "client/cli/grid.h"
#include "client/cli/print.h"

enum { CHANGE_TIMEOUT_MS = 60000, ROLE_TIMEOUT_MS = 3000 };

#define DIRECTORY_OPTION                                                                           \
    OPTION(dev_options, directory, "dir", OPTION_TEXT, "DIR", "The cluster's directory")

static const struct option_row directory_options[] = {DIRECTORY_OPTION, {0}};

static const struct option_row up_options[] = {
    DIRECTORY_OPTION,
    OPTION(dev_options, replicas, "replicas", OPTION_COUNT, "N", "Replicas (default: 3)",
           .positive = true),
    OPTION(dev_options, nodes, "nodes", OPTION_COUNT, "N", "Nodes (default: 4)"),
    OPTION(dev_options, gpus, "gpus", OPTION_COUNT, "N",
           "Pretend GPUs on each new one (default: 8); with 0 they form a CPU pool"),
    OPTION(dev_options, gpu_memory_mib, "gpu-memory", OPTION_MEMORY, "SIZE",
           "Memory of each of those (default: 80G)", .positive = true),
    OPTION(dev_options, labels, "label", OPTION_WORDS, "KEY=VALUE",
           "A label for each new node; may be repeated"),
    OPTION(dev_options, rack_size, "rack-size", OPTION_COUNT, "N",
           "Label new nodes rack=rack1, rack=rack2... this many to a rack", .positive = true),
    OPTION(dev_options, election_timeout_ms, "election-timeout", OPTION_DURATION, "T",
           "How long a leader may be silent", .positive = true),
    OPTION(dev_options, checkpoint_entries, "checkpoint-entries", OPTION_COUNT, "N",
           "Log entries between checkpoints", .positive = true),
    OPTION(dev_options, trailing_entries, "trailing-entries", OPTION_COUNT, "N",
           "Log entries kept behind a checkpoint", .positive = true),
    {0},
};

bool dev_init(struct dev *dev, struct cli *cli, bool create)
{
    *dev = (struct dev){cli, cli->options, .deadline_ms = cli_deadline(cli, CHANGE_TIMEOUT_MS)};
    if (!dev->options->directory)
        return FAIL(&cli->error, ERROR_USAGE, "%s needs --dir DIR", cli->command->name);
    return lab_init(&dev->lab, dev->options->directory, create, &cli->arena, &cli->error);
}

bool dev_load_client(struct dev *dev)
{
    struct cli *cli = dev->cli;
    return client_config_load(dev->lab.client_path, "", &cli->config, &cli->arena, &cli->error);
}

bool dev_ask_role(struct dev *dev, const struct daemon *replica, int64_t deadline_ms,
                  const char **address, const char **role, const char **http)
{
    struct cli *cli = dev->cli;
    struct server_config server;
    *address = *http = "";
    *role = "down";
    if (!server_config_load(replica->config, &server, &cli->arena, &cli->error))
        return false;
    const struct replica_config *self = server_config_self(&server);
    *address = self->address;
    if (*server.http && strcmp(server.http, "off") != 0)
        *http = *server.http_url ? server.http_url
                                 : arena_printf(&cli->arena, "http%s://%s",
                                                *server.http_certificate ? "s" : "", server.http);
    if (daemon_state(replica) != DAEMON_RUNNING)
        return FAIL(&cli->error, ERROR_UNAVAILABLE, "%s is not running", replica->name);

    struct client_config only = cli->config;
    only.replicas = *server.listen ? &server.listen : address;
    only.n_replicas = 1;
    struct cluster_view view;
    struct request request = {QUERY_CLUSTER, .reply_schema = &cluster_view_schema, .reply = &view,
                              .stale = true, .deadline_ms = deadline_ms};
    struct client *client = client_open(&only, &cli->error);
    bool ok = client && client_call(client, &request, &cli->arena, &cli->error);
    client_close(client);
    for (size_t i = 0; ok && i < view.n_replicas; i++) {
        if (view.replicas[i].id == self->id) {
            *role = view.replicas[i].role;
            *http = view.replicas[i].http;
        }
    }
    /* The replica that this one replaces may not have stopped yet. */
    return ok && (strcmp(*role, "down") != 0 ||
                  FAIL(&cli->error, ERROR_UNAVAILABLE, "%s is not a member yet", replica->name));
}

static bool run_down(struct cli *cli)
{
    struct dev dev;
    if (!dev_init(&dev, cli, false) || !lab_lock(&dev.lab, dev.deadline_ms, &cli->error))
        return false;
    lab_scan(&dev.lab);
    struct daemon *nodes = dev.lab.daemons + dev.lab.n_replicas;
    /* One failure does not spare the rest. */
    bool ok = daemons_stop(nodes, dev.lab.n_nodes, dev.deadline_ms, &cli->error);
    for (size_t i = 0; i < dev.lab.n_nodes; i++)
        if (access(nodes[i].config, F_OK) == 0)
            ok &= daemon_run_once(&nodes[i], "--kill-jobs", dev.deadline_ms, &cli->error);
    return daemons_stop(dev.lab.daemons, dev.lab.n_replicas, dev.deadline_ms, &cli->error) && ok;
}

struct member_view {
    const char *name;
    int64_t pid; /* 0 unless the process exists. */
    const char *address, *role;
    const char *log, *http;
};

static const struct field member_view_fields[] = {
    FIELD(1, member_view, name),
    FIELD(2, member_view, pid, .flags = NULL_IF_ZERO),
    FIELD(3, member_view, address, .flags = OMIT_IF_ZERO),
    FIELD(4, member_view, role, .flags = OMIT_IF_ZERO),
    FIELD(5, member_view, log),
    FIELD(6, member_view, http, .flags = OMIT_IF_ZERO),
};
static SCHEMA(member_view);

struct lab_view {
    const struct member_view *replicas, *nodes;
    size_t n_replicas, n_nodes;
};

static const struct field lab_view_fields[] = {
    LIST(1, lab_view, replicas, .schema = &member_view_schema),
    LIST(2, lab_view, nodes, .schema = &member_view_schema),
};
static SCHEMA(lab_view);

static void print_members(const struct member_view *members, size_t count)
{
    struct grid grid;
    grid_init(&grid, "NAME,>PID,ROLE,ADDRESS,HTTP,LOG");
    for (const struct member_view *member = members; member < members + count; member++) {
        grid_text(&grid, member->name);
        grid_number(&grid, member->pid ? member->pid : -1, 1);
        grid_text(&grid, member->role ? member->role : member->pid ? "executor" : "down");
        grid_text(&grid, member->address ? member->address : "");
        grid_text(&grid, member->http ? member->http : "");
        grid_text(&grid, member->log);
    }
    grid_finish(&grid);
}

static bool run_status(struct cli *cli)
{
    struct dev dev;
    if (!dev_init(&dev, cli, false) || !dev_load_client(&dev))
        return false;
    lab_scan(&dev.lab);
    size_t n_replicas = dev.lab.n_replicas, count = n_replicas + dev.lab.n_nodes;
    struct member_view *members = ARENA_NEW(&cli->arena, struct member_view, count);
    for (size_t i = 0; i < count; i++) {
        const struct daemon *daemon = &dev.lab.daemons[i];
        struct member_view *member = &members[i];
        if (i < n_replicas) {
            /* A silent replica may use only its part of --timeout. */
            int64_t now_ms = monotonic_ms();
            int64_t part_ms = (dev.deadline_ms - now_ms) / (int64_t)(n_replicas - i);
            if (!dev_ask_role(&dev, daemon, now_ms + min_i64(part_ms, ROLE_TIMEOUT_MS),
                              &member->address, &member->role, &member->http) &&
                daemon_state(daemon) == DAEMON_RUNNING)
                print_note("%s: %s", daemon->name, cli->error.message);
        }
        member->name = daemon->name;
        member->pid = daemon_state(daemon) >= DAEMON_STOPPED ? daemon->pid : 0;
        member->log = daemon->log;
    }
    if (cli->shared.json)
        print_json(&lab_view_schema,
                   &(struct lab_view){members, members + n_replicas, n_replicas, dev.lab.n_nodes});
    else
        print_members(members, count);
    return true;
}

const struct cli_command dev_commands[] = {
    {
        .name = "dev up",
        .summary = "Start a cluster on this machine, with pretend GPUs",
        .details =
            "It returns when every node can take work. In an existing directory it starts just\n"
            "what is not running, and adds nodes if --nodes asks for more.",
        .examples = "allot dev up --dir /tmp/lab && export ALLOT_CONFIG=/tmp/lab/client.yaml\n"
                    "allot dev up --dir /tmp/lab5 --replicas 5 --nodes 2 --gpus 4",
        CLI_OPTIONS(dev_options, up_options),
        .run = dev_up,
    },
    {
        .name = "dev status",
        .summary = "List that cluster's processes; needs no quorum",
        .examples = "allot dev status --dir /tmp/lab --json",
        .traits = CLI_JSON,
        CLI_OPTIONS(dev_options, directory_options),
        .run = run_status,
    },
    {
        .name = "dev down",
        .summary = "Stop that cluster and its jobs, keeping the data",
        .examples = "allot dev down --dir /tmp/lab",
        CLI_OPTIONS(dev_options, directory_options),
        .run = run_down,
    },
    {0},
};
