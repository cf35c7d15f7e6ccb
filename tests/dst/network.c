#include "tests/dst/network.h"

#include <stdlib.h>

#include "storage/checksum.h"
#include "tests/dst/world.h"
#include "wire/codec.h"

enum { STRAGGLER_MS_MAX = 800, STALL_MS_MAX = 1500 };

static void post(struct world *world, struct parcel parcel)
{
    parcel.bytes.data = must_copy(parcel.bytes.data, parcel.bytes.size);
    VECTOR_PUSH(&world->network.parcels, parcel);
}

static int64_t arrival_ms(struct world *world)
{
    return world->now_ms + roll(world, 1, 2 + world->network.weather.extra_delay_ms_max);
}

void network_send(struct world *world, struct parcel parcel)
{
    const struct weather *weather = &world->network.weather;
    if (weather->is_cut[parcel.from][parcel.to] || chance(world, weather->loss_percent))
        return;
    for (int copies = 1 + chance(world, weather->repeat_percent); copies; copies--) {
        parcel.due_ms = arrival_ms(world);
        if (chance(world, weather->straggler_percent))
            parcel.due_ms += roll(world, 1, STRAGGLER_MS_MAX);
        post(world, parcel);
    }
}

static void stream(struct connection *connection, enum parcel_kind kind, struct bytes frame)
{
    struct world *world = connection->terminal->world;
    struct direction *direction = kind == PARCEL_REPLY ? &connection->down : &connection->up;
    direction->clear_ms = max_i64(direction->clear_ms, arrival_ms(world));
    direction->is_dead |= connection->terminal->is_cut_off;
    if (chance(world, world->network.weather.connection_trouble_percent)) {
        direction->is_dead |= chance(world, 50);
        direction->clear_ms += roll(world, 1, STALL_MS_MAX);
    }
    if (!direction->is_dead)
        post(world, (struct parcel){kind, .to = connection->host->id, .connection = connection,
                                    .bytes = frame, .due_ms = direction->clear_ms});
}

void connection_reply(void *connection, struct bytes frame)
{
    stream(connection, PARCEL_REPLY, frame);
}

/* This stands in for forwarding. A deposed leader that has not heard is as likely as the true one.
 */
static struct host *choose_host(struct world *world)
{
    size_t first = pick(world, world->n_hosts);
    if (chance(world, 80))
        for (size_t i = 0; i < world->n_hosts; i++)
            if (world->hosts[(first + i) % world->n_hosts].leader)
                return &world->hosts[(first + i) % world->n_hosts];
    return &world->hosts[first];
}

int64_t terminal_send(struct terminal *terminal, int64_t kind, const char *request_id,
                      const struct schema *schema, const void *body)
{
    return terminal_post(terminal, (struct message){kind, .request_id = request_id}, schema, body);
}

int64_t terminal_post(struct terminal *terminal, struct message message,
                      const struct schema *schema, const void *body)
{
    if (!terminal->connection) {
        terminal->connection = ARENA_NEW(&terminal->world->arena, struct connection, 1);
        terminal->connection->terminal = terminal;
        terminal->connection->host = choose_host(terminal->world);
    }
    struct buffer frame = {0};
    message.call = ++terminal->last_call;
    message_encode(&frame, message, schema, body);
    stream(terminal->connection, PARCEL_REQUEST, buffer_bytes(&frame));
    buffer_close(&frame);
    return terminal->last_call;
}

void terminal_hang_up(struct terminal *terminal)
{
    if (terminal->connection)
        stream(terminal->connection, PARCEL_HANG_UP, (struct bytes){0});
    terminal->connection = NULL;
}

void terminal_decode(struct terminal *terminal, struct bytes bytes, const struct schema *schema,
                     void *object)
{
    struct error error;
    REQUIRE(codec_decode(bytes, schema, CODEC_STRICT, object, &terminal->world->scratch, &error),
            "an unreadable %s: %s", schema->name, error.message);
}

static void deliver(struct world *world, const struct parcel *parcel)
{
    uint32_t when = (uint32_t)(world->now_ms * (HOSTS_MAX + 1) + parcel->to);
    world->fingerprint = world->fingerprint * 1000003 + checksum_add(when, parcel->bytes);
    if (parcel->kind != PARCEL_REPLY) {
        host_receive(&world->hosts[parcel->to - 1], parcel);
        return;
    }
    struct terminal *terminal = parcel->connection->terminal;
    struct message message;
    if (terminal->connection == parcel->connection) {
        terminal_decode(terminal, parcel->bytes, &message_schema, &message);
        terminal->receive(terminal, &message);
    }
}

void network_step(struct world *world)
{
    struct network_model *network = &world->network;
    size_t kept = 0;
    for (size_t i = 0; i < network->parcels.count; i++) {
        struct parcel parcel = network->parcels.items[i];
        if (parcel.due_ms > world->now_ms ||
            (parcel.kind != PARCEL_REPLY && world->hosts[parcel.to - 1].is_paused)) {
            network->parcels.items[kept++] = parcel;
            continue;
        }
        if (!network->weather.is_cut[parcel.from][parcel.to])
            deliver(world, &parcel);
        free((void *)parcel.bytes.data);
    }
    network->parcels.count = kept;
}

void network_discard(struct world *world)
{
    for (size_t i = 0; i < world->network.parcels.count; i++)
        free((void *)world->network.parcels.items[i].bytes.data);
    free(world->network.parcels.items);
}
