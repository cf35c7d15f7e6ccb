/* Parts of GPUs, and placement. The model executors check that no GPU or core is held twice. */
#include "core/pool.h"
#include "tests/dst/world.h"

static void submit(struct client *client, void *memory, struct submit *submit)
{
    (void)memory;
    struct world *world = client->terminal.world;
    submit->placement = roll(world, PLACEMENT_USUAL, PLACEMENT_SPREAD);
    if (submit->milli_gpus > world->node_gpus * WHOLE_GPU || submit->nodes > 1 ||
        !chance(world, 60))
        return;
    bool by_memory = chance(world, 30);
    submit->milli_gpus = by_memory ? 0 : roll(world, 2, 8) * WHOLE_GPU / 10;
    submit->gpu_memory_mib = by_memory ? roll(world, 1, NODE_GPU_MEMORY_MIB) : 0;
}

static void move(struct client *client, void *memory)
{
    (void)memory;
    struct world *world = client->terminal.world;
    if (chance(world, 30))
        client_begin(client, COMMAND_POOL_SET,
                     KEEP(client, struct pool_set, DEFAULT_POOL,
                          .placement = roll(world, PLACEMENT_PACK, PLACEMENT_SPREAD)),
                     client_ignore_reply);
}

const struct ability ability_sharing = {.submit = submit, .move = move};
