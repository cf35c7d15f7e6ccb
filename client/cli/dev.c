#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"
#include "client/cli/catalog.h"
#include "client/cli/grid.h"
#include "client/cli/lab.h"
#include "client/cli/print.h"

enum {
    REPLICAS_DEFAULT = 3,
    NODES_DEFAULT = 4,
    GPUS_DEFAULT = 8,
    CHANGE_TIMEOUT_MS = 60000,
    ROLE_TIMEOUT_MS = 3000,
    SLICE_MIN_MS = 250, /* Of a request, between looks at the daemons. */
    SLICE_MAX_MS = 2000,
    LOOK_MS = 5,
};

struct dev_options {
    const char *directory;
    struct amount replicas, nodes, gpus, election_timeout_ms, checkpoint_entries, trailing_entries;
};

#define DIRECTORY_OPTION                                                                           \
    OPTION(dev_options, directory, "dir", OPTION_TEXT, "DIR", "The cluster's directory")

static const struct option_row directory_options[] = {DIRECTORY_OPTION, {0}};

static const struct option_row up_options[] = {
    DIRECTORY_OPTION,
    OPTION(dev_options, replicas, "replicas", OPTION_COUNT, "N", "Replicas (default: 3)",
           .positive = true),
    OPTION(dev_options, nodes, "nodes", OPTION_COUNT, "N", "Nodes (default: 4)"),
    OPTION(dev_options, gpus, "gpus", OPTION_COUNT, "N", "Pretend GPUs on each (default: 8)"),
    OPTION(dev_options, election_timeout_ms, "election-timeout", OPTION_DURATION, "T",
           "How long a leader may be silent", .positive = true),
    OPTION(dev_options, checkpoint_entries, "checkpoint-entries", OPTION_COUNT, "N",
           "Log entries between checkpoints", .positive = true),
    OPTION(dev_options, trailing_entries, "trailing-entries", OPTION_COUNT, "N",
           "Log entries kept behind a checkpoint", .positive = true),
    {0},
};

struct dev {
    struct cli *cli;
    const struct dev_options *options;
    struct lab lab;
    int64_t deadline_ms;
    size_t n_watched; /* The daemons that should be running by now. */
};

static int64_t value_or(struct amount amount, int64_t usual)
{
    return amount.given ? amount.value : usual;
}

static bool dev_init(struct dev *dev, struct cli *cli, bool create)
{
    *dev = (struct dev){cli, cli->options, .deadline_ms = cli_deadline(cli, CHANGE_TIMEOUT_MS)};
    if (!dev->options->directory)
        return FAIL(&cli->error, ERROR_USAGE, "%s needs --dir DIR", cli->command->name);
    return lab_init(&dev->lab, dev->options->directory, create, &cli->arena, &cli->error);
}

static bool load_client(struct dev *dev)
{
    struct cli *cli = dev->cli;
    return client_config_load(dev->lab.client_path, "", &cli->config, &cli->arena, &cli->error);
}

/* Asks one replica for its own role. `address` is set even if it does not answer. */
static bool ask_role(struct dev *dev, const struct daemon *replica, int64_t deadline_ms,
                     const char **address, const char **role)
{
    struct cli *cli = dev->cli;
    struct server_config server;
    *address = "";
    *role = "down";
    if (!server_config_load(replica->config, &server, &cli->arena, &cli->error))
        return false;
    for (size_t i = 0; i < server.n_replicas; i++)
        if (strcmp(server.replicas[i].name, server.name) == 0)
            *address = server.replicas[i].address;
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
    for (size_t i = 0; ok && i < view.n_replicas; i++)
        if (strcmp(view.replicas[i].name, server.name) == 0)
            *role = view.replicas[i].role;
    return ok;
}

/* Starts what is not running, and fails if something that it started has died. */
static bool tend(struct dev *dev)
{
    struct error *error = &dev->cli->error;
    for (struct daemon *daemon = dev->lab.daemons; daemon < dev->lab.daemons + dev->n_watched;
         daemon++) {
        enum daemon_state state;
        while ((state = daemon_state(daemon)) == DAEMON_DYING && monotonic_ms() < dev->deadline_ms)
            poll(NULL, 0, LOOK_MS);
        if (state != DAEMON_GONE)
            continue;
        if (daemon->started_here) {
            daemon_show_log(daemon);
            return REFUSE(error, "%s ended as it started; its log is %s", daemon->name,
                          daemon->log);
        }
        if (!daemon_start(daemon, error))
            return false;
    }
    return true;
}

/* The deadline of the next slice of a wait. They grow, so that even a slow machine gets through. */
static int64_t next_slice(const struct dev *dev, int64_t *slice_ms)
{
    *slice_ms = min_i64(max_i64(2 * *slice_ms, SLICE_MIN_MS), SLICE_MAX_MS);
    return min_i64(monotonic_ms() + *slice_ms, dev->deadline_ms);
}

static bool may_retry(struct dev *dev)
{
    return dev->cli->error.code == ERROR_UNAVAILABLE && monotonic_ms() < dev->deadline_ms;
}

static bool call(struct dev *dev, struct request request)
{
    struct cli *cli = dev->cli;
    for (int64_t slice_ms = 0; tend(dev);) {
        request.deadline_ms = next_slice(dev, &slice_ms);
        if (client_call(cli->client, &request, &cli->arena, &cli->error))
            return true;
        if (!may_retry(dev))
            break;
    }
    return false;
}

static bool await_replica(struct dev *dev, const struct daemon *replica)
{
    const char *address, *role;
    for (int64_t slice_ms = 0; tend(dev);) {
        if (daemon_state(replica) == DAEMON_STOPPED ||
            ask_role(dev, replica, next_slice(dev, &slice_ms), &address, &role))
            return true;
        if (!may_retry(dev))
            break;
    }
    return false;
}

static bool add_node(struct dev *dev, const struct daemon *node)
{
    struct cli *cli = dev->cli;
    struct node_add add = {.name = node->name};
    struct receipt receipt;
    /* With a fixed request id, a run that was interrupted here can be repeated. */
    struct request request = {COMMAND_NODE_ADD,
                              &node_add_schema,
                              &add,
                              &receipt_schema,
                              &receipt,
                              .request_id = arena_printf(&cli->arena, "dev-up-%s", node->name)};
    return call(dev, request) &&
           lab_write_node(&dev->lab, node, receipt.identity, receipt.key,
                          value_or(dev->options->gpus, GPUS_DEFAULT), &cli->error);
}

static bool is_connected(const struct daemon *node, const struct nodes_view *view)
{
    for (size_t i = 0; i < view->n_nodes; i++) {
        int64_t state = view->nodes[i].state;
        if (strcmp(view->nodes[i].name, node->name) == 0)
            return state == NODE_STATUS_UP || state == NODE_STATUS_DRAINING ||
                   state == NODE_STATUS_DRAINED;
    }
    return false;
}

static bool await_nodes(struct dev *dev)
{
    struct nodes_view view;
    struct request request = {QUERY_NODES, .reply_schema = &nodes_view_schema, .reply = &view};
    const struct daemon *node = dev->lab.daemons + dev->lab.n_replicas,
                        *end = node + dev->lab.n_nodes;
    for (int64_t pause_ms = LOOK_MS; call(dev, request); pause_ms++) {
        while (node < end && (is_connected(node, &view) || daemon_state(node) == DAEMON_STOPPED))
            node++;
        if (node == end)
            return tend(dev);
        if (monotonic_ms() + 2 * pause_ms >= dev->deadline_ms) {
            daemon_show_log(node);
            return FAIL(&dev->cli->error, ERROR_UNAVAILABLE, "%s has not come up; its log is %s",
                        node->name, node->log);
        }
        poll(NULL, 0, (int)pause_ms);
    }
    return false;
}

static bool bring_up(struct dev *dev)
{
    struct cli *cli = dev->cli;
    const struct lab *lab = &dev->lab;
    cli->client = load_client(dev) ? client_open(&cli->config, &cli->error) : NULL;
    if (!cli->client)
        return false;
    dev->n_watched = lab->n_replicas;
    for (size_t i = lab->n_replicas; i < lab->n_replicas + lab->n_nodes; i++) {
        if (access(lab->daemons[i].config, F_OK) != 0 && !add_node(dev, &lab->daemons[i]))
            return false;
        dev->n_watched++;
    }
    if (!await_nodes(dev))
        return false;
    for (size_t i = 0; i < lab->n_replicas; i++)
        if (!await_replica(dev, &lab->daemons[i]))
            return false;
    return true;
}

static bool check_sizes(const struct dev_options *options, struct error *error)
{
    if (options->replicas.value > LAB_REPLICAS_MAX)
        return REFUSE(error, "--replicas is over the limit of %d", LAB_REPLICAS_MAX);
    if (options->nodes.value > LAB_NODES_MAX)
        return REFUSE(error, "--nodes is over the limit of %d", LAB_NODES_MAX);
    return options->gpus.value <= NODE_GPUS_MAX ||
           REFUSE(error, "--gpus is over the limit of %d", NODE_GPUS_MAX);
}

static bool lay_out(struct dev *dev)
{
    const struct dev_options *options = dev->options;
    struct lab *lab = &dev->lab;
    struct error *error = &dev->cli->error;
    struct server_config tuning = {.election_timeout_ms = options->election_timeout_ms.value,
                                   .checkpoint_entries = options->checkpoint_entries.value,
                                   .trailing_entries = options->trailing_entries.value};
    bool is_new = access(lab->client_path, F_OK) != 0;
    if (is_new &&
        !lab_create(lab, (size_t)value_or(options->replicas, REPLICAS_DEFAULT), tuning, error))
        return false;
    if (!lab_make_nodes(lab, (size_t)value_or(options->nodes, is_new ? NODES_DEFAULT : 0), error))
        return false;
    lab_scan(lab);
    if (!lab->n_replicas)
        return REFUSE(error, "%s has a client.yaml but no replica: choose another directory",
                      lab->directory);
    if (options->replicas.given && options->replicas.value != (int64_t)lab->n_replicas)
        print_note("this cluster keeps its %zu replicas: --replicas is for a new one",
                   lab->n_replicas);
    for (size_t i = 0; i < lab->n_replicas + lab->n_nodes; i++)
        if (daemon_state(&lab->daemons[i]) == DAEMON_STOPPED)
            print_note("%s is paused, and is left so: `kill -CONT %d` resumes it",
                       lab->daemons[i].name, lab->daemons[i].pid);
    return true;
}

/* A start that failed leaves running only what was running before. */
static void undo(struct dev *dev)
{
    size_t count = 0;
    for (size_t i = 0; i < dev->n_watched; i++)
        if (dev->lab.daemons[i].started_here)
            dev->lab.daemons[count++] = dev->lab.daemons[i];
    struct error error;
    if (!daemons_stop(dev->lab.daemons, count, monotonic_ms() + REQUEST_TIMEOUT_DEFAULT_MS, &error))
        print_note("%s", error.message);
}

static bool run_up(struct cli *cli)
{
    struct dev dev;
    if (!check_sizes(cli->options, &cli->error) || !dev_init(&dev, cli, true) ||
        !lab_lock(&dev.lab, dev.deadline_ms, &cli->error) || !lay_out(&dev))
        return false;
    if (!bring_up(&dev)) {
        undo(&dev);
        return false;
    }
    print_note(
        "the cluster is up, with %zu replica%s and %zu node%s. To use it:", dev.lab.n_replicas,
        dev.lab.n_replicas == 1 ? "" : "s", dev.lab.n_nodes, dev.lab.n_nodes == 1 ? "" : "s");
    struct buffer line = {0};
    buffer_add_text(&line, "export ALLOT_CONFIG=");
    add_shell_word(&line, dev.lab.client_path);
    print_line("%s", buffer_text(&line));
    buffer_close(&line);
    return true;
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
    const char *log;
};

static const struct field member_view_fields[] = {
    FIELD(1, member_view, name),
    FIELD(2, member_view, pid, .flags = NULL_IF_ZERO),
    FIELD(3, member_view, address, .flags = OMIT_IF_ZERO),
    FIELD(4, member_view, role, .flags = OMIT_IF_ZERO),
    FIELD(5, member_view, log),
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
    grid_init(&grid, "NAME,>PID,ROLE,ADDRESS,LOG");
    for (const struct member_view *member = members; member < members + count; member++) {
        grid_text(&grid, member->name);
        grid_number(&grid, member->pid ? member->pid : -1, 1);
        grid_text(&grid, member->role ? member->role : member->pid ? "executor" : "down");
        grid_text(&grid, member->address ? member->address : "");
        grid_text(&grid, member->log);
    }
    grid_finish(&grid);
}

static bool run_status(struct cli *cli)
{
    struct dev dev;
    if (!dev_init(&dev, cli, false) || !load_client(&dev))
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
            if (!ask_role(&dev, daemon, now_ms + min_i64(part_ms, ROLE_TIMEOUT_MS),
                          &member->address, &member->role) &&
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
        .run = run_up,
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
