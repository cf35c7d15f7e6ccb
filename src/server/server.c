#include "server/server.h"

#include "base/log.h"
#include "base/service.h"
#include "base/system.h"
#include "core/cluster.h"
#include "server/admission.h"
#include "server/agreement.h"
#include "server/callers.h"
#include "server/chores.h"
#include "server/directory.h"
#include "server/mesh.h"
#include "server/roster.h"
#include "server/tenure.h"
#include "server/toil.h"
#include "server/upkeep.h"

enum {
    PULSE_MS = 250, /* How often the replicas tell each other their clocks and progress. */
    STALL_MS = 1000 /* A pulse this late means that the process was held up. */
};

static void work(uv_idle_t *idle);

static void kick(void *context)
{
    uv_idle_start(&((struct server *)context)->kick, work);
}

static void on_alarm(uv_timer_t *alarm)
{
    kick(alarm->data);
}

static void work(uv_idle_t *idle)
{
    struct server *server = idle->data;
    uv_idle_stop(idle);
    uv_timer_stop(&server->alarm);
    if (!server->leader)
        return;
    int64_t next_ms = leader_work(server->leader);
    if (next_ms)
        uv_timer_start(&server->alarm, on_alarm, (uint64_t)max_i64(next_ms - monotonic_ms(), 1), 0);
    if (!server->ready && server->leader && leader_is_ready(server->leader)) {
        server->ready = true;
        callers_reroute(server->callers);
    }
}

static void on_pulse(uv_timer_t *pulse)
{
    struct server *server = pulse->data;
    int64_t now_ms = monotonic_ms();
    if (server->leader && now_ms - server->pulse_ms > PULSE_MS + STALL_MS)
        leader_was_stalled(server->leader);
    server->pulse_ms = now_ms;
    mesh_pulse(server->mesh);
    upkeep_pulse(server->upkeep);
    providers_pulse(server);
    agreement_pulse(server->agreement);
    directory_review(server);
}

void server_add_status(const struct server *server, struct peer_status *status)
{
    status->wall_ms = wall_ms();
    status->upkeep = upkeep_status(server->upkeep);
    status->state_hash = state_hash_value(&server->machine.hash);
    status->http = http_url(server->gateway.http);
    status->outvoted_index = server->outvoted_index;
    status->marks = server->machine.hash.marks;
    status->n_marks = server->machine.hash.n_marks;
}

void server_take_peer_message(struct server *server, struct peer *peer,
                              const struct peer_message *message)
{
    if (message->kind == PEER_SECRET)
        secrets_take(server->upkeep, peer->config->id, message);
}

static void on_restore(void *context, struct records *records)
{
    struct server *server = context;
    struct error error;
    ALLOT_ASSERT(!server->leader);
    if (!machine_restore(&server->machine, records, &error))
        log_fatal("%s: %s", server->config->data, error.message);
    server->machine.toiled = toil_reassure;
    clock_follow(&server->clock, server->machine.state.cluster.now_ms, monotonic_ms());
    upkeep_follow(server->upkeep);
    admission_review(server->callers->admission, true);
    feed_restart(&server->gateway.feed, &server->machine.state);
}

static void on_apply(void *context, int64_t index, struct bytes entry)
{
    struct server *server = context;
    struct error error;
    if (server->leader ? !leader_apply(server->leader, index, entry, &error)
                       : !machine_apply(&server->machine, index, entry, NULL, NULL, &error))
        log_fatal("%s", error.message);
    if (!server->leader)
        clock_follow(&server->clock, server->machine.state.cluster.now_ms, monotonic_ms());
    upkeep_follow(server->upkeep);
    mesh_applied(server->mesh, index);
    gateway_applied(server, index);
    admission_review(server->callers->admission, false);
    directory_review(server);
}

static void step_down(struct server *server)
{
    if (server->leader)
        leader_close(server->leader);
    server->leader = NULL;
    server->ready = false;
}

static void follow_members(struct server *server, const struct replica_status *status)
{
    tenure_follow(server, status);
    mesh_follow(server->mesh);
    kick(server);
}

static void on_changed(void *context, const struct replica_status *status)
{
    struct server *server = context;
    bool new_leader =
        status->leader != server->status.leader || status->term != server->status.term;
    if (new_leader || !status->serving)
        step_down(server);
    if (server->replica)
        follow_members(server, status);
    if (new_leader && status->leader)
        log_info("%s leads term %" PRId64,
                 status->leader == server->self->id ? "this replica"
                                                    : mesh_name(server->mesh, status->leader),
                 status->term);
    else if (new_leader && server->status.leader)
        log_info("there is no leader after term %" PRId64, server->status.term);
    if (new_leader)
        service_status(!status->leader                      ? "No leader"
                       : status->leader == server->self->id ? "Leader"
                                                            : "Follower");
    server->status = *status;
    if (status->serving && !server->leader)
        server->leader = leader_open(&server->machine, &server->clock, &server->host);
    if (new_leader)
        callers_leader_changed(server->callers);
    http_notify(server->gateway.http);
}

static void on_accepted(void *context, struct channel *channel)
{
    struct server *server = context;
    if (!fence_admits(server->upkeep, channel))
        return;
    if (channel_protocol(channel) == PROTOCOL_RAFT)
        replica_accept(server->replica, channel);
    else if (channel_protocol(channel) == PROTOCOL_PEER)
        mesh_accept(server->mesh, channel);
    else
        callers_accept(server->callers, channel);
}

static int64_t host_propose(void *context, struct bytes entry)
{
    return replica_propose(((struct server *)context)->replica, entry);
}

static struct consensus *host_consensus(void *context)
{
    return replica_consensus(((struct server *)context)->replica);
}

static int64_t host_monotonic_ms(void *context)
{
    (void)context;
    return monotonic_ms();
}

static int64_t host_wall_ms(void *context)
{
    (void)context;
    return wall_ms();
}

static int64_t host_random(void *context)
{
    (void)context;
    return random_id();
}

static void host_describe_cluster(void *context, struct pending pending)
{
    roster_ask(((struct server *)context)->roster, pending);
}

static void host_provide(void *context, const struct provider_task *task)
{
    providers_take(context, task);
}

static bool host_check_provider(void *context, const char *name, struct error *error)
{
    return providers_find(((struct server *)context)->config, name, error);
}

static bool read_identities(struct server *server, struct error *error)
{
    const struct server_config *config = server->config;
    server->self = server_config_self(config);
    if (config->n_replicas > REPLICAS_MAX)
        return REFUSE(error, "a cluster has at most %d replicas", REPLICAS_MAX);
    if (!config->join && !*config->administrator)
        return REFUSE(error, "a founder needs `administrator`, and any other replica `join: true`");
    if (!secret_read(config->secret_file, &server->secret, error) ||
        (!config->join && !principal_parse(config->administrator, &server->administrator, error)))
        return false;
    server->host = (struct leader_host){
        host_propose,
        host_monotonic_ms,
        host_wall_ms,
        host_random,
        kick,
        host_describe_cluster,
        server,
        &server->secret,
        {server->administrator.name, server->administrator.nonce, config->administrator_unix_user},
        host_consensus,
        .chores = server->chores,
        .provide = host_provide,
        .check_provider = host_check_provider,
    };
    return config->join || cluster_init_check(&server->host.founding, error);
}

bool server_check(const struct server_config *config, struct error *error)
{
    struct server server = {.config = config};
    return read_identities(&server, error) && tenure_check(config, error) &&
           http_check(config, error);
}

static bool open_replica(struct server *server, struct error *error)
{
    static const struct replica_hooks hooks = {on_restore, on_apply, on_changed};
    const struct server_config *config = server->config;
    struct replica_member members[REPLICAS_MAX];
    for (size_t i = 0; i < config->n_replicas; i++) {
        const struct replica_config *replica = &config->replicas[i];
        members[i] = (struct replica_member){replica->id, replica->name, replica->address,
                                             .site = replica->site};
    }
    struct replica_options options = {
        .directory = config->data,
        .cluster = config->cluster,
        .id = server->self->id,
        .members = members,
        .n_members = config->n_replicas,
        .is_joining = config->join,
        .secret = &server->secret,
        .election_timeout_ms = config->election_timeout_ms,
        .checkpoint_entries = config->checkpoint_entries,
        .trailing_entries = config->trailing_entries,
    };
    server->replica = replica_open(server->loop, server->network, &options, &hooks, server, error);
    if (server->replica)
        follow_members(server, &server->status);
    return server->replica;
}

bool server_open(struct server *server, uv_loop_t *loop, const struct server_config *config,
                 struct error *error)
{
    *server = (struct server){.loop = loop, .config = config, .clock.replicas = config->n_replicas};
    heap_keep_spare();
    server->chores = chores_open(loop, &server->machine);
    uv_idle_init(loop, &server->kick);
    uv_timer_init(loop, &server->alarm);
    uv_timer_init(loop, &server->pulse);
    server->kick.data = server->alarm.data = server->pulse.data = server;
    if (!read_identities(server, error) || !tenure_check(config, error) ||
        !http_check(config, error))
        return false;
    agreement_check_directory(config);
    server->network = network_open(loop, &server->secret, error);
    if (!server->network)
        return false;
    server->callers = callers_open(server);
    server->mesh = mesh_open(server);
    server->roster = roster_open(server);
    server->agreement = agreement_open(server);
    if (!upkeep_open(server, error) || !open_replica(server, error))
        return false;
    const char *address = *config->listen ? config->listen : server->self->address;
    server->listener = listener_open(server->network, address, on_accepted, server, error);
    if (!server->listener || !gateway_open(server, error))
        return false;
    server->pulse_ms = monotonic_ms();
    uv_timer_start(&server->pulse, on_pulse, 0, PULSE_MS);
    log_info("allot-server " ALLOT_VERSION ": %s of the cluster %s is listening on %s",
             config->name, config->cluster, address);
    return true;
}

void server_close(struct server *server)
{
    gateway_close(&server->gateway);
    step_down(server);
    providers_close(&server->providers);
    upkeep_close(server);
    if (server->listener)
        listener_close(server->listener);
    if (server->replica)
        replica_close(server->replica);
    if (server->network) {
        agreement_close(server->agreement);
        roster_close(server->roster);
        callers_close(server->callers);
        mesh_close(server->mesh);
        network_close(server->network);
    }
    chores_close(server->chores);
    machine_close(&server->machine);
    arena_close(&server->scratch);
    uv_close((uv_handle_t *)&server->kick, NULL);
    uv_close((uv_handle_t *)&server->alarm, NULL);
    uv_close((uv_handle_t *)&server->pulse, NULL);
}
