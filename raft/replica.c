#include "raft/replica.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/system.h"
#include "raft/consensus.h"
#include "raft/peers.h"
#include "storage/store.h"

struct replica {
    struct store *store;
    struct consensus *consensus;
    struct peers *peers;
    uv_async_t written;
    uv_prepare_t before_poll;
    uv_check_t after_poll;
    uv_timer_t alarm;
    int64_t alarm_ms, polled_ms;
    int open_handles;
};

static int64_t read_clock(void *context)
{
    (void)context;
    return monotonic_ms();
}

static void send_packet(void *context, int64_t to, struct bytes packet)
{
    struct replica *replica = context;
    if (replica->peers)
        peers_send(replica->peers, to, packet);
}

static bool has_room(void *context, int64_t to)
{
    struct replica *replica = context;
    return replica->peers && peers_have_room(replica->peers, to);
}

static bool on_received(void *context, int64_t from, struct bytes packet, struct error *error)
{
    return consensus_receive(((struct replica *)context)->consensus, from, packet, error);
}

static void on_connected(void *context, int64_t member)
{
    consensus_connected(((struct replica *)context)->consensus, member);
}

static int64_t round_trip_ms(void *context, int64_t member)
{
    return consensus_round_trip_ms(((struct replica *)context)->consensus, member);
}

static void on_disconnected(void *context, int64_t member)
{
    consensus_disconnected(((struct replica *)context)->consensus, member);
}

static void wake_loop(void *context)
{
    uv_async_send(&((struct replica *)context)->written);
}

static void on_written(uv_async_t *handle)
{
    consensus_written(((struct replica *)handle->data)->consensus);
}

static void update_peers(struct replica *replica)
{
    struct replica_member contacts[CONTACTS_MAX];
    size_t count = consensus_contacts(replica->consensus, contacts);
    peers_update(replica->peers, contacts, count,
                 consensus_status(replica->consensus).election_timeout_ms);
}

/* The alarm only ends the loop's sleep. The tick waits until the sockets have been read once more.
 */
static void on_alarm(uv_timer_t *timer)
{
    (void)timer;
}

static void before_poll(uv_prepare_t *handle)
{
    struct replica *replica = handle->data;
    records_release(consensus_records(replica->consensus));
    update_peers(replica);
    replica->polled_ms = monotonic_ms();
    int64_t due_ms = consensus_due_ms(replica->consensus);
    if (due_ms != replica->alarm_ms || !uv_is_active((uv_handle_t *)&replica->alarm)) {
        replica->alarm_ms = due_ms;
        uv_timer_start(&replica->alarm, on_alarm, (uint64_t)max_i64(due_ms - replica->polled_ms, 0),
                       0);
    }
}

static void after_poll(uv_check_t *handle)
{
    struct replica *replica = handle->data;
    if (consensus_due_ms(replica->consensus) <= replica->polled_ms)
        consensus_tick(replica->consensus);
}

static struct credential own_credential(struct replica *replica,
                                        const struct replica_options *options)
{
    struct principal principal = {
        .kind = IDENTITY_REPLICA, .name = "replica", .nonce = options->id};
    size_t count;
    const struct replica_member *members = consensus_members(replica->consensus, &count);
    for (size_t i = 0; i < count; i++)
        if (members[i].id == options->id)
            snprintf(principal.name, sizeof principal.name, "%s", members[i].name);
    return credential_derive(options->secret, &principal);
}

struct replica *replica_open(uv_loop_t *loop, struct network *network,
                             const struct replica_options *options,
                             const struct replica_hooks *hooks, void *context, struct error *error)
{
    struct replica *replica = must_alloc(sizeof *replica);
    int status = uv_async_init(loop, &replica->written, on_written);
    if (status < 0) {
        error_set(error, ERROR_SYSTEM, "cannot set up the event loop: %s", uv_strerror(status));
        free(replica);
        return NULL;
    }
    uv_prepare_init(loop, &replica->before_poll);
    uv_check_init(loop, &replica->after_poll);
    uv_timer_init(loop, &replica->alarm);

    struct store_options store = {options->directory, options->cluster, options->id, wake_loop,
                                  .context = replica};
    replica->store = store_open(&store, error);
    if (replica->store) {
        struct consensus_host host = {
            replica, store_disk(replica->store), (uint64_t)random_id(), read_clock, send_packet,
            has_room};
        replica->consensus = consensus_open(&host, options, hooks, context, error);
    }
    if (!replica->consensus) {
        replica_close(replica);
        return NULL;
    }

    /* Loading may have taken long, and the timers about to start count from the loop's clock. */
    uv_update_time(loop);
    static const struct peers_hooks peers_hooks = {on_received, on_connected, on_disconnected,
                                                   round_trip_ms};
    struct credential credential = own_credential(replica, options);
    replica->peers = peers_open(network, &credential, &peers_hooks, replica);
    update_peers(replica);
    replica->written.data = replica->before_poll.data = replica->after_poll.data = replica;
    uv_prepare_start(&replica->before_poll, before_poll);
    uv_check_start(&replica->after_poll, after_poll);
    return replica;
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct replica *replica = handle->data;
    if (!--replica->open_handles)
        free(replica);
}

void replica_close(struct replica *replica)
{
    if (!replica)
        return;
    /* The connections go first, so that a successor is chosen while the disk finishes. */
    if (replica->consensus)
        consensus_abdicate(replica->consensus);
    peers_close(replica->peers);
    replica->peers = NULL;
    consensus_close(replica->consensus);
    store_close(replica->store);
    uv_handle_t *handles[] = {(uv_handle_t *)&replica->written,
                              (uv_handle_t *)&replica->before_poll,
                              (uv_handle_t *)&replica->after_poll, (uv_handle_t *)&replica->alarm};
    replica->open_handles = COUNT_OF(handles);
    for (size_t i = 0; i < COUNT_OF(handles); i++) {
        handles[i]->data = replica;
        uv_close(handles[i], on_handle_closed);
    }
}

void replica_accept(struct replica *replica, struct channel *channel)
{
    peers_accept(replica->peers, channel);
}

int64_t replica_propose(struct replica *replica, struct bytes entry)
{
    return consensus_propose(replica->consensus, entry);
}

void replica_reassure(struct replica *replica)
{
    consensus_reassure(replica->consensus);
}

struct consensus *replica_consensus(const struct replica *replica)
{
    return replica->consensus;
}

struct store *replica_store(const struct replica *replica)
{
    return replica->store;
}

struct replica_status replica_status(const struct replica *replica)
{
    return consensus_status(replica->consensus);
}

const struct replica_member *replica_members(struct replica *replica, size_t *count)
{
    return consensus_members(replica->consensus, count);
}
