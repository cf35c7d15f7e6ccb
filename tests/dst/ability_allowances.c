/* Guarantees and limits. */
#include "tests/dst/world.h"
#include "tests/support/allowance_model.h"

static const char *const paths[] = {"a/x", "a/y", "a", "b"};

struct memory {
    struct allowance_model model;
    bool is_wound_down;
};

static void move(struct client *client, void *memory)
{
    (void)memory;
    struct world *world = client->terminal.world;
    bool is_limit = chance(world, 50);
    int64_t rate = chance(world, 20) ? -1 : roll(world, 1, 2 * world->node_gpus) * WHOLE_GPU;
    struct budget_weight *row =
        KEEP(client, struct budget_weight, paths[pick(world, COUNT_OF(paths))], 0, true, !is_limit,
             is_limit, rate, rate);
    client->may_be_refused = true;
    client_begin(client, COMMAND_BUDGET_SET, KEEP(client, struct budget_set, row, .n_budgets = 1),
                 client_ignore_reply);
}

static void submit(struct client *client, void *memory, struct submit *job)
{
    (void)memory;
    client->may_be_refused |= job->milli_gpus > WHOLE_GPU || job->gpu_memory_mib;
}

static void wind_down(struct client *client, void *untyped)
{
    struct memory *memory = untyped;
    if (memory->is_wound_down)
        return;
    memory->is_wound_down = true;
    struct budget_weight *rows =
        ARENA_NEW(&client->terminal.world->arena, struct budget_weight, COUNT_OF(paths));
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        rows[i] = (struct budget_weight){paths[i], 0, true, true, true, -1, -1};
    client_begin(client, COMMAND_BUDGET_SET,
                 KEEP(client, struct budget_set, rows, .n_budgets = COUNT_OF(paths)),
                 client_ignore_reply);
}

static void check(const struct host *host, void *untyped)
{
    struct error error;
    REQUIRE(allowance_model_check(&((struct memory *)untyped)->model, &host->machine.state, &error),
            "%s", error.message);
}

const struct ability ability_allowances = {sizeof(struct memory), submit, move, wind_down,
                                           .check = check};
