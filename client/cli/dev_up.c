#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"
#include "client/cli/dev.h"
#include "client/cli/node_label.h"
#include "client/cli/print.h"
#include "core/pool.h"

enum {
    REPLICAS_DEFAULT = 3,
    NODES_DEFAULT = 4,
    GPUS_DEFAULT = 8,
    GPU_MEMORY_MIB_DEFAULT = 80 * 1024,
    SLICE_MIN_MS = 250, /* Of a request, between looks at the daemons. */
    SLICE_MAX_MS = 2000,
    LOOK_MS = 5,
};

static int64_t value_or(struct amount amount, int64_t usual)
{
    return amount.given ? amount.value : usual;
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
        if (state != DAEMON_GONE || lab_is_removed(&dev->lab, daemon))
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
    const char *address, *role, *http;
    for (int64_t slice_ms = 0; tend(dev);) {
        if (daemon_state(replica) == DAEMON_STOPPED || lab_is_removed(&dev->lab, replica) ||
            dev_ask_role(dev, replica, next_slice(dev, &slice_ms), &address, &role, &http))
            return true;
        if (!may_retry(dev))
            break;
    }
    return false;
}

static bool find_labels(struct cli *cli, int64_t index, struct words *labels)
{
    const struct dev_options *options = cli->options;
    struct words given = {0};
    for (size_t i = 0; i < options->labels.count; i++)
        words_add(&given, options->labels.items[i], &cli->arena);
    if (options->rack_size.given)
        words_add(
            &given,
            arena_printf(&cli->arena, "rack=rack%" PRId64, index / options->rack_size.value + 1),
            &cli->arena);
    return node_label_read(cli, given, labels);
}

/* A cluster that starts with no GPUs has only a CPU pool. */
static bool make_cpu_pool(struct dev *dev, const char **name)
{
    struct pool_set set = {dev->is_new ? DEFAULT_POOL : "cpu", .has_unit = true,
                           .unit = UNIT_CORES};
    struct receipt receipt;
    *name = set.name;
    return call(dev, (struct request){
                         COMMAND_POOL_SET, &pool_set_schema, &set, &receipt_schema, &receipt,
                         .request_id = arena_printf(&dev->cli->arena, "dev-up-pool-%s", set.name)});
}

static bool add_node(struct dev *dev, const struct daemon *node)
{
    struct cli *cli = dev->cli;
    struct node_add add = {.name = node->name};
    struct receipt receipt;
    if (!value_or(dev->options->gpus, GPUS_DEFAULT) && !make_cpu_pool(dev, &add.pool))
        return false;
    /* With a fixed request id, a run that was interrupted here can be repeated. */
    struct request request = {COMMAND_NODE_ADD,
                              &node_add_schema,
                              &add,
                              &receipt_schema,
                              &receipt,
                              .request_id = arena_printf(&cli->arena, "dev-up-%s", node->name)};
    struct words labels;
    if (!find_labels(cli, node - dev->lab.daemons - (int64_t)dev->lab.n_replicas, &labels) ||
        !call(dev, request))
        return false;
    client_update_config(cli->client, &cli->config, &cli->arena);
    return lab_write_node(&dev->lab, node, &cli->config, receipt.identity, receipt.key,
                          value_or(dev->options->gpus, GPUS_DEFAULT),
                          value_or(dev->options->gpu_memory_mib, GPU_MEMORY_MIB_DEFAULT), labels,
                          &cli->error);
}

static bool is_connected(const struct daemon *node, const struct nodes_view *view)
{
    for (size_t i = 0; i < view->n_nodes; i++) {
        int64_t state = view->nodes[i].state;
        if (strcmp(view->nodes[i].name, node->name) == 0)
            return state != NODE_STATUS_NEW && state != NODE_STATUS_UNREACHABLE &&
                   state != NODE_STATUS_LOST;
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
            return FAIL(&dev->cli->error, ERROR_UNAVAILABLE, "%s has not connected; its log is %s",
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
    cli->client = dev_load_client(dev) ? client_open_learning(&cli->config, &cli->error) : NULL;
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
    if (options->gpu_memory_mib.value > NODE_MEMORY_MIB_MAX)
        return REFUSE(error, "--gpu-memory is over the limit of %s",
                      show_memory(NODE_MEMORY_MIB_MAX).text);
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
    bool is_new = dev->is_new = access(lab->client_path, F_OK) != 0;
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

bool dev_up(struct cli *cli)
{
    struct dev dev;
    if (!check_sizes(cli->options, &cli->error) || !find_labels(cli, 0, &(struct words){0}) ||
        !dev_init(&dev, cli, true) || !lab_lock(&dev.lab, dev.deadline_ms, &cli->error) ||
        !lay_out(&dev))
        return false;
    if (!bring_up(&dev)) {
        if (cli->error.code == ERROR_UNAVAILABLE)
            error_wrap(&cli->error, "the cluster in %s did not come up in time", dev.lab.directory);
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
