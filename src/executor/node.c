#include "executor/node.h"

#include <stdlib.h>

#include "executor/chores.h"
#include "executor/claim.h"
#include "executor/machine.h"
#include "executor/workload.h"

static void on_output_changed(void *context, struct attempt *attempt)
{
    struct node *node = context;
    streams_wake(&node->streams, attempt->id);
}

static void on_greeting(void *context)
{
    struct node *node = context;
    for (struct attempt *attempt = node->attempts; attempt; attempt = attempt->hh.next)
        attempt->listed = false;
    tidings_greet(&node->tidings, node->uplink);
}

static void on_stream_wanted(void *context, const struct stream_dial *dial)
{
    struct node *node = context;
    streams_serve(&node->streams, dial);
}

static void on_console_wanted(void *context, struct attempt *attempt, int64_t rank, int socket)
{
    struct node *node = context;
    struct stream_request request = {attempt->id.job, attempt->id.attempt, rank,
                                     .purpose = STREAM_CONSOLE};
    bridges_dial(&node->streams.dialled, node->streams.loop, node->network, &node->credential,
                 uplink_address(node->uplink), &request, socket);
}

static struct heartbeat on_heartbeat(void *context)
{
    return health_heartbeat(((struct node *)context)->health);
}

static void on_ordered(void *context, const struct care_order *order)
{
    health_obey(((struct node *)context)->health, order);
}

static void on_described(void *context)
{
    struct node *node = context;
    node->join.unenforced = cgroups_unenforced(&node->cgroups, node->join.gpus, &node->arena);
    uplink_introduce(node->uplink);
}

static void on_health_changed(void *context)
{
    uplink_beat(((struct node *)context)->uplink);
}

static void on_checked(void *context)
{
    chores_schedule(context);
}

static bool on_told(void *context, const struct message *message, struct error *error)
{
    struct node *node = context;
    int64_t epoch = node->tidings.epoch.known.epoch;
    bool ok = tidings_take(&node->tidings, node->uplink, node->attempts, message, error);
    /* A restore takes the log back. */
    if (node->tidings.epoch.known.epoch != epoch)
        node->index = 0;
    return ok;
}

struct node *node_open(uv_loop_t *loop, const struct executor_config *config, struct spool *spool,
                       struct error *error)
{
    static const struct uplink_hooks hooks = {.greeting = on_greeting,
                                              .welcomed = workload_welcomed,
                                              .assigned = workload_assigned,
                                              .released = workload_released,
                                              .stream_wanted = on_stream_wanted,
                                              .heartbeat = on_heartbeat,
                                              .ordered = on_ordered,
                                              .reports_dropped = chores_report_everything,
                                              .told = on_told};
    struct node *node = must_alloc(sizeof *node);
    node->spool = spool;
    node->setting = (struct attempt_setting){
        .loop = loop,
        .spool = spool,
        .nursery = &node->nursery,
        .spares = spares_open(loop),
        .allow_root = config->allow_root,
        .cgroups = &node->cgroups,
        .gpus = gpus_at(config->gpu_devices, config->n_gpu_devices, &node->arena, error),
        .n_gpus = config->n_gpu_devices,
        .kill_timeout_ms = config->kill_timeout_ms,
        .report_due = workload_report_due,
        .output_changed = on_output_changed,
        .console_wanted = on_console_wanted,
        .context = node};
    uv_idle_init(loop, &node->chores);
    uv_timer_init(loop, &node->launch_pause);
    node->chores.data = node->launch_pause.data = node;
    node->handles = 2;

    if (!node->setting.gpus ||
        !credential_parse(config->identity, config->key, &node->credential, error) ||
        !claim_spool(spool, &node->credential.principal, error) ||
        !cgroups_open(&node->cgroups, config->cgroup, &node->arena, error) ||
        !nursery_init(&node->nursery, spool->root, &node->cgroups, error) ||
        !machine_describe(config, &node->join, &node->arena, error))
        goto fail;
    node->join.instance = spool_instance(spool);
    node->network = network_open(loop, NULL, error);
    if (!node->network ||
        !tidings_open(&node->tidings, config, spool, node->network, &node->credential, error))
        goto fail;
    node->retention = retention_open(loop, spool->root, RETENTION_LIMITS, error);
    if (!node->retention || !workload_adopt(node, error))
        goto fail;
    node->streams = (struct streams){.loop = loop,
                                     .network = node->network,
                                     .credential = &node->credential,
                                     .root = spool->root,
                                     .find_attempt = workload_find,
                                     .context = node};
    struct buffer book_path = {0};
    buffer_printf(&book_path, "%s/replicas", config->spool);
    node->uplink = uplink_open(&(struct uplink_options){.loop = loop,
                                                        .network = node->network,
                                                        .credential = &node->credential,
                                                        .replicas = config->replicas,
                                                        .n_replicas = config->n_replicas,
                                                        .book_path = buffer_text(&book_path),
                                                        .join = &node->join,
                                                        .hooks = &hooks,
                                                        .context = node});
    node->health = health_open(&(struct health_options){.loop = loop,
                                                        .config = config,
                                                        .spool = spool,
                                                        .attempts = &node->attempts,
                                                        .join = &node->join,
                                                        .setting = &node->setting,
                                                        .described = on_described,
                                                        .changed = on_health_changed,
                                                        .checked = on_checked,
                                                        .context = node});
    buffer_close(&book_path);
    return node;

fail:
    node_close(node);
    return NULL;
}

static void free_node(uv_handle_t *handle)
{
    struct node *node = handle->data;
    if (--node->handles)
        return;
    arena_close(&node->arena);
    free(node);
}

void node_close(struct node *node)
{
    streams_close(&node->streams);
    if (node->health)
        health_close(node->health);
    tidings_close(&node->tidings);
    if (node->uplink)
        uplink_close(node->uplink);
    while (node->attempts)
        workload_drop(node, node->attempts);
    spares_close(node->setting.spares);
    nursery_close(&node->nursery);
    if (node->retention)
        retention_close(node->retention);
    if (node->network)
        network_close(node->network);
    uv_close((uv_handle_t *)&node->chores, free_node);
    uv_close((uv_handle_t *)&node->launch_pause, free_node);
}
