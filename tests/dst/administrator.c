#include "core/pool.h"
#include "tests/dst/world.h"

enum {
    SET_SETTINGS,
    SET_POOL,
    SET_OTHER_POOL,
    SET_CPU_POOL,
    SET_BUDGETS,
    ADD_USERS,
    ADD_NODES = ADD_USERS + USERS
};

static void hand_out_identity(struct client *client, struct bytes reply)
{
    struct world *world = client->terminal.world;
    size_t step = client->set_up_steps - 1;
    struct terminal *terminal = step < ADD_NODES ? &world->users[step - ADD_USERS].terminal
                                                 : &world->executors[step - ADD_NODES].terminal;
    struct receipt receipt;
    struct error error;
    terminal_decode(&client->terminal, reply, &receipt_schema, &receipt);
    REQUIRE(principal_parse(receipt.identity, &terminal->principal, &error), "%s", error.message);
    if (step < ADD_NODES)
        world->users[step - ADD_USERS].name = terminal->principal.name;
    else
        world->executors[step - ADD_NODES].name = terminal->principal.name;
}

/* Every duration is close to the least allowed, so that a few seconds see them all run out. */
static void set_up(struct client *client, size_t step)
{
    struct world *world = client->terminal.world;
    struct arena *arena = &world->arena;
    int64_t duration_ms = roll(world, SECOND_MS, 2 * SECOND_MS);
    if (step == SET_SETTINGS) {
        client_begin(client, COMMAND_CLUSTER_SET,
                     KEEP(client, struct cluster_settings, 0, duration_ms, SECOND_MS),
                     client_ignore_reply);
    } else if (step == SET_POOL || step == SET_OTHER_POOL) {
        client_begin(client, COMMAND_POOL_SET,
                     KEEP(client, struct pool_set, step == SET_POOL ? DEFAULT_POOL : OTHER_POOL,
                          .window_ms = 3 * duration_ms),
                     client_ignore_reply);
    } else if (step == SET_CPU_POOL) {
        client_begin(client, COMMAND_POOL_SET,
                     KEEP(client, struct pool_set, CPU_POOL, .window_ms = 3 * duration_ms,
                          .has_unit = true, .unit = UNIT_CORES),
                     client_ignore_reply);
    } else if (step == SET_BUDGETS) {
        struct budget_weight *weights = ARENA_NEW(arena, struct budget_weight, USERS);
        for (size_t i = 0; i < USERS; i++)
            weights[i] = (struct budget_weight){world->users[i].budget,
                                                .weight = world->users[i].weight_known};
        client_begin(client, COMMAND_BUDGET_SET,
                     KEEP(client, struct budget_set, weights, .n_budgets = USERS),
                     client_ignore_reply);
    } else if (step < ADD_NODES) {
        client_begin(client, COMMAND_USER_ADD,
                     KEEP(client, struct user_add, arena_printf(arena, "user%zu", step - ADD_USERS),
                          "nobody", .administrator = true),
                     hand_out_identity);
    } else {
        client_begin(client, COMMAND_NODE_ADD,
                     KEEP(client, struct node_add, arena_printf(arena, "n%zu", step - ADD_NODES),
                          abilities_pool_of(world, step - ADD_NODES)),
                     hand_out_identity);
    }
}

static void rest(struct client *client, struct bytes reply)
{
    (void)reply;
    struct world *world = client->terminal.world;
    client->due_ms = world->now_ms + roll(world, 100, 800);
}

void administrator_act(struct client *client)
{
    struct world *world = client->terminal.world;
    if (client->set_up_steps < ADD_NODES + world->n_executors) {
        set_up(client, client->set_up_steps++);
    } else if (client->draining) {
        client_begin(client, COMMAND_NODE_RESUME,
                     KEEP(client, struct node_drain, client->draining, ""), rest);
        client->draining = NULL;
    } else if (abilities_act(client)) {
        return;
    } else if (world->is_calm) {
        client->is_finished = true;
    } else if (chance(world, 25)) {
        client->draining = world->executors[pick(world, world->n_executors)].name;
        client_begin(client, COMMAND_NODE_DRAIN,
                     KEEP(client, struct node_drain, client->draining, "a repair"), rest);
    } else {
        rest(client, (struct bytes){0});
    }
}
