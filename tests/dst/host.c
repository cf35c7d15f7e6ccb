#include "tests/dst/host.h"

#include <stdlib.h>

#include "raft/membership.h"
#include "tests/dst/ability_scaling.h"
#include "tests/dst/plants.h"
#include "tests/dst/world.h"

enum { PULSE_MS = 250, STALL_MS = 1000 };

#define EPOCH_MS INT64_C(1800000000000)

/* Once the power has gone, the call in progress runs on to its end with no effect on anything. */
static bool has_power(const struct host *host)
{
    return !host->disk.is_cut_off;
}

static int64_t read_monotonic(void *context)
{
    const struct host *host = context;
    return drifted_ms(host->world, host->drift);
}

static int64_t read_wall(void *context)
{
    const struct host *host = context;
    return EPOCH_MS + host->world->now_ms + host->wall_error_ms;
}

static void send_packet(void *context, int64_t to, struct bytes packet)
{
    struct host *host = context;
    if (has_power(host))
        network_send(host->world, (struct parcel){PARCEL_PACKET, host->id, to, .bytes = packet});
}

static bool has_room(void *context, int64_t to)
{
    (void)to;
    struct world *world = ((struct host *)context)->world;
    return !chance(world, world->network.weather.congestion_percent);
}

static void cut_power(struct host *host)
{
    memory_disk_sync(&host->disk, pick(host->world, host->disk.queue.count + 1));
    host->disk.is_cut_off = true;
    host->fails_in_wait = false;
}

static void wait_for_disk(struct disk *disk)
{
    struct host *host = CONTAINER_OF(disk, struct host, disk.disk);
    if (host->fails_in_wait && host->consensus && host->disk.queue.count)
        cut_power(host);
    memory_disk_sync(&host->disk, SIZE_MAX);
    host->syncing = 0;
}

static void follow_clock(struct host *host)
{
    clock_follow(&host->clock, host->machine.state.cluster.now_ms, read_monotonic(host));
}

static void on_restore(void *context, struct records *records)
{
    struct host *host = context;
    struct error error;
    if (!has_power(host))
        return;
    ALLOT_ASSERT(!host->leader);
    REQUIRE(machine_restore(&host->machine, records, &error), "%s", error.message);
    trace(host->world, "replica %" PRId64 " loads its records", host->id);
    host->world->counts[COUNT_COPIES] += host->consensus != NULL;
    history_restored(host);
    follow_clock(host);
}

static void on_apply(void *context, int64_t index, struct bytes entry)
{
    struct host *host = context;
    struct error error;
    int64_t previous = host->machine.index;
    if (!has_power(host))
        return;
    REQUIRE(host->leader ? leader_apply(host->leader, index, entry, &error)
                         : machine_apply(&host->machine, index, entry, NULL, NULL, &error),
            "%s", error.message);
    history_applied(host, previous, entry);
    REQUIRE(!host->is_wiped, "replica %" PRId64 " took part again after its disk was wiped",
            host->id);
    operator_watch(host);
    if (!host->leader)
        follow_clock(host);
}

static void step_down(struct host *host)
{
    if (host->leader)
        leader_close(host->leader);
    host->leader = NULL;
}

static void on_changed(void *context, const struct replica_status *status)
{
    static const char *const roles[] = {"a follower", "a candidate", "the leader"};
    struct host *host = context;
    if (!has_power(host))
        return;
    trace(host->world,
          "replica %" PRId64 " is %s%s in term %" PRId64 ", with %" PRId64 " of %" PRId64
          " applied",
          host->id, roles[status->role], status->serving ? ", serving," : "", status->term,
          status->applied_index, status->last_index);
    history_announced(host, status);
    if (status->leader != host->status.leader || status->term != host->status.term ||
        !status->serving)
        step_down(host);
    host->status = *status;
    host->is_kicked = true;
    if (status->serving && !host->leader)
        host->leader = leader_open(&host->machine, &host->clock, &host->leader_host);
}

static int64_t propose(void *context, struct bytes entry)
{
    return consensus_propose(((struct host *)context)->consensus, entry);
}

static struct consensus *consensus_of(void *context)
{
    return ((struct host *)context)->consensus;
}

static int64_t draw_random(void *context)
{
    return roll(((struct host *)context)->world, 1, INT64_MAX - 1);
}

static void kick(void *context)
{
    ((struct host *)context)->is_kicked = true;
}

static void give_disk(struct host *host)
{
    memory_disk_init(&host->disk);
    host->disk.disk.wait = wait_for_disk;
}

void host_init(struct host *host, struct world *world, int64_t id)
{
    static const struct digest secret = {{1}};
    *host = (struct host){.world = world, .id = id, .sync_ms = 1};
    /* No client asks for QUERY_CLUSTER. */
    host->leader_host = (struct leader_host){
        .propose = propose,
        .monotonic_ms = read_monotonic,
        .wall_ms = read_wall,
        .random = draw_random,
        .kick = kick,
        .context = host,
        .secret = &secret,
        .founding = {ADMINISTRATOR_NAME, ADMINISTRATOR_NONCE, "nobody"},
        .consensus = consensus_of,
        .provide = scaling_provide,
    };
    give_disk(host);
}

void host_start(struct host *host)
{
    static const struct replica_hooks hooks = {on_restore, on_apply, on_changed};
    struct world *world = host->world;
    if (host->consensus || (host->is_wiped && operator_has_retired(host)))
        return;
    trace(world, "replica %" PRId64 " starts", host->id);
    struct consensus_host outside = {host,           &host->disk.disk, dice_roll(&world->dice),
                                     read_monotonic, send_packet,      has_room};
    struct error error;
    memory_disk_reopen(&host->disk);
    host->drift = drift_choose(world);
    host->clock = (struct cluster_clock){0};
    host->status = (struct replica_status){0};
    host->alarm_ms = host->pulse_ms = 0;
    struct replica_options options = world->options;
    options.id = host->id;
    options.is_joining = host->id > (int64_t)options.n_members;
    if (options.is_joining) {
        options.members = &world->members[host->id - 1];
        options.n_members = 1;
    }
    host->consensus = consensus_open(&outside, &options, &hooks, host, &error);
    REQUIRE(host->consensus, "%s", error.message);
}

static void end_session(struct host *host, struct connection *connection)
{
    if (!connection->session)
        return;
    if (host->leader)
        leader_forget(host->leader, connection->session);
    session_close(connection->session);
    connection->session = NULL;
}

static void broadcast(struct host *host, struct parcel parcel)
{
    parcel.from = host->id;
    for (parcel.to = 1; parcel.to <= (int64_t)host->world->n_hosts; parcel.to++)
        if (parcel.to != host->id)
            network_send(host->world, parcel);
}

void host_crash(struct host *host)
{
    if (!host->consensus)
        return;
    trace(host->world, "replica %" PRId64 " crashes", host->id);
    cut_power(host);
    for (size_t i = 0; i < host->connections.count; i++) {
        end_session(host, host->connections.items[i]);
        host->connections.items[i]->is_reset = true;
    }
    host->connections.count = 0;
    step_down(host);
    consensus_close(host->consensus);
    machine_close(&host->machine);
    host->consensus = NULL;
    host->is_paused = false;
    host->syncing = 0;
    if (plant == PLANT_NO_SYNC)
        plant_lose_durable_entries(&host->disk);
    /* A process that is killed has its connections closed, and one that loses power does not. */
    if (chance(host->world, 60))
        broadcast(host, (struct parcel){.kind = PARCEL_CLOSE});
}

void host_wipe(struct host *host)
{
    trace(host->world, "replica %" PRId64 " loses its disk", host->id);
    host_crash(host);
    memory_disk_close(&host->disk);
    give_disk(host);
    host->is_wiped = true;
    host->world->counts[COUNT_WIPES]++;
    host_start(host);
}

void host_close(struct host *host)
{
    host_crash(host);
    memory_disk_close(&host->disk);
    free(host->connections.items);
}

static void take_request(struct host *host, struct connection *connection, struct bytes frame)
{
    struct message message;
    terminal_decode(connection->terminal, frame, &message_schema, &message);
    if (connection->is_reset || !host->leader || !leader_is_ready(host->leader)) {
        struct session refuser = {.send = connection_reply, .owner = connection};
        session_refuse(&refuser, message.call, &(struct error){ERROR_UNAVAILABLE, "no leader"});
        return;
    }
    if (!connection->session) {
        connection->session =
            session_open(&connection->terminal->principal, connection_reply, connection);
        VECTOR_PUSH(&host->connections, connection);
    }
    leader_receive(host->leader, connection->session, &message);
}

static void end_turn(struct host *host)
{
    if (!has_power(host))
        host_crash(host);
    else
        records_release(consensus_records(host->consensus));
}

static struct membership membership_of(const struct host *host)
{
    struct membership membership = {0};
    membership.members =
        (struct replica_member *)consensus_members(host->consensus, &membership.n_members);
    return membership;
}

static void hear_clock(struct host *host, const struct parcel *parcel)
{
    struct membership membership = membership_of(host);
    if (membership_has_voter(&membership, parcel->from))
        clock_hear(&host->clock, parcel->from, parcel->wall_ms, read_monotonic(host));
}

void host_receive(struct host *host, const struct parcel *parcel)
{
    struct error error;
    if (parcel->kind == PARCEL_REQUEST)
        take_request(host, parcel->connection, parcel->bytes);
    if (!host->consensus)
        return;
    if (parcel->kind == PARCEL_PACKET)
        REQUIRE(consensus_receive(host->consensus, parcel->from, parcel->bytes, &error), "%s",
                error.message);
    else if (parcel->kind == PARCEL_CLOSE)
        consensus_disconnected(host->consensus, parcel->from);
    else if (parcel->kind == PARCEL_CLOCK)
        hear_clock(host, parcel);
    else if (parcel->kind == PARCEL_HANG_UP)
        end_session(host, parcel->connection);
    end_turn(host);
}

static void step_disk(struct host *host)
{
    struct world *world = host->world;
    if (host->syncing && host->synced_ms <= world->now_ms) {
        memory_disk_sync(&host->disk, host->syncing);
        host->syncing = 0;
        consensus_written(host->consensus);
    }
    if (!host->syncing && host->disk.queue.count) {
        host->syncing = host->disk.queue.count;
        host->synced_ms = world->now_ms + roll(world, host->sync_ms, 2 * host->sync_ms);
    }
}

static void step_server(struct host *host)
{
    int64_t now_ms = read_monotonic(host);
    if (now_ms - host->pulse_ms >= PULSE_MS || !host->pulse_ms) {
        if (host->leader && now_ms - host->pulse_ms > PULSE_MS + STALL_MS)
            leader_was_stalled(host->leader);
        host->pulse_ms = now_ms;
        broadcast(host, (struct parcel){PARCEL_CLOCK, .wall_ms = read_wall(host)});
    }
    if (host->leader && (host->is_kicked || (host->alarm_ms && host->alarm_ms <= now_ms))) {
        struct membership membership = membership_of(host);
        host->clock.replicas = membership_count_voters(&membership);
        host->is_kicked = false;
        host->alarm_ms = leader_work(host->leader);
    }
}

void host_step(struct host *host)
{
    if (!host->consensus || host->is_paused)
        return;
    step_disk(host);
    if (has_power(host))
        consensus_tick(host->consensus);
    if (has_power(host))
        step_server(host);
    end_turn(host);
}
