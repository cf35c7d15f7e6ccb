#include "tests/dst/client.h"

#include <stdlib.h>

#include "server/queries.h"
#include "tests/dst/world.h"

enum { PATIENCE_MS_MIN = 20, PATIENCE_MS_MAX = 250, REDIAL_MS_MAX = 40 };

static void send_request(struct client *client)
{
    struct world *world = client->terminal.world;
    client->call =
        terminal_post(&client->terminal,
                      (struct message){client->kind, .request_id = client->request_id,
                                       .copies = client->sends ? COPIES_UNANSWERED : COPIES_NONE,
                                       .refusal = client->refusal},
                      client->schema, client->body);
    client->due_ms = world->now_ms + roll(world, PATIENCE_MS_MIN, PATIENCE_MS_MAX);
    client->sends++;
}

void client_begin(struct client *client, int64_t kind, const void *body,
                  void (*done)(struct client *client, struct bytes reply))
{
    struct world *world = client->terminal.world;
    const struct command_rule *command = command_rule(kind);
    client->done = done;
    client->kind = kind;
    client->schema = command ? command->schema : query_rule(kind)->schema;
    client->body = body;
    client->request_id = command ? arena_printf(&world->arena, "%" PRId64, ++client->requests) : "";
    client->sends = client->refusal = 0;
    trace(world, "%s asks to %s", client->name, command ? command->name : query_rule(kind)->name);
    send_request(client);
}

void client_ignore_reply(struct client *client, struct bytes reply)
{
    (void)client, (void)reply;
}

static void receive(struct terminal *terminal, const struct message *message)
{
    struct client *client = CONTAINER_OF(terminal, struct client, terminal);
    struct world *world = terminal->world;
    if (!client->done || (message->kind != MESSAGE_RESET && message->call != client->call))
        return;
    if (message->code == ERROR_OUTDATED)
        client->refusal = message->refusal;
    if (message->kind == MESSAGE_RESET || message->code == ERROR_UNAVAILABLE ||
        message->code == ERROR_OUTDATED || message->code == ERROR_BUSY ||
        (client->insists && message->code == ERROR_REFUSED)) {
        client->call = 0;
        client->due_ms = world->now_ms + roll(world, 1, REDIAL_MS_MAX);
        return;
    }
    /* Every request is valid, given what had been acknowledged before it. */
    REQUIRE(!message->code || client->may_be_refused,
            "an acknowledged write is missing: %s was told \"%s\"", client->name, message->text);
    trace(world, "%s is answered by replica %" PRId64, client->name,
          terminal->connection->host->id);
    world->counts[*client->request_id ? COUNT_WRITES : COUNT_READS]++;
    world->counts[COUNT_RETRIES] += *client->request_id && client->sends > 1;
    void (*done)(struct client *, struct bytes) = client->done;
    client->done = NULL;
    client->due_ms = world->now_ms + (client->budget ? roll(world, 0, world->pause_ms_max) : 0);
    client->may_be_refused = false;
    if (!message->code)
        done(client, message->body);
    if (chance(world, 30))
        terminal_hang_up(terminal);
}

void clients_init(struct world *world)
{
    static const char *const budgets[USERS] = {"a/x", "a/y", "b"};
    world->administrator = (struct client){
        .terminal = {world,
                     {.kind = IDENTITY_USER, ADMINISTRATOR_NAME, ADMINISTRATOR_NONCE},
                     .receive = receive},
        .name = ADMINISTRATOR_NAME,
    };
    world->onlooker = world->administrator;
    operator_init(world);
    for (size_t i = 0; i < USERS; i++) {
        int64_t weight = roll(world, 1, 4) * WEIGHT_ONE;
        world->users[i] = (struct client){.terminal = {world, .receive = receive},
                                          .budget = budgets[i],
                                          .weight_written = weight,
                                          .weight_known = weight};
    }
}

void clients_close(struct world *world)
{
    for (size_t i = 0; i < USERS; i++)
        free(world->users[i].jobs.items);
}

static void step(struct client *client, void (*act)(struct client *client))
{
    if (!client->name || client->terminal.world->now_ms < client->due_ms)
        return;
    if (client->done) {
        terminal_hang_up(&client->terminal);
        send_request(client);
    } else if (!client->is_finished) {
        act(client);
    }
}

void clients_step(struct world *world)
{
    step(&world->administrator, administrator_act);
    operator_step(world);
    step(&world->operations.client, operator_act);
    step(&world->onlooker, onlooker_act);
    for (size_t i = 0; i < USERS; i++)
        step(&world->users[i], user_act);
}

bool clients_can_submit(const struct world *world)
{
    for (size_t i = 0; i < world->n_executors; i++)
        if (!world->executors[i].has_joined)
            return false;
    return true;
}

bool clients_are_finished(const struct world *world)
{
    for (size_t i = 0; i < USERS; i++)
        if (!world->users[i].is_finished || world->users[i].done)
            return false;
    return world->administrator.is_finished && !world->onlooker.done && operator_is_finished(world);
}

const struct submitted *clients_find_job(const struct world *world, int64_t id)
{
    for (size_t i = 0; i < USERS; i++)
        for (size_t j = 0; j < world->users[i].jobs.count; j++)
            if (world->users[i].jobs.items[j].id == id)
                return &world->users[i].jobs.items[j];
    return NULL;
}
