/* Parts of GPUs, placement and a CPU pool. The model executors check that no GPU or core is held
 * twice. */
#include "core/pool.h"
#include "tests/dst/world.h"

static bool has_cpu_pool(const struct world *world)
{
    return world->n_executors == EXECUTORS_MAX;
}

static const char *pool_of(struct world *world, void *memory, size_t executor)
{
    (void)memory;
    return has_cpu_pool(world) && executor == 2 ? CPU_POOL : NULL;
}

static void submit(struct client *client, void *memory, struct submit *submit)
{
    (void)memory;
    struct world *world = client->terminal.world;
    submit->placement = roll(world, PLACEMENT_USUAL, PLACEMENT_SPREAD);
    client->may_be_refused |=
        has_cpu_pool(world) && submit->milli_gpus > world->node_gpus * WHOLE_GPU;
    if (submit->milli_gpus > world->node_gpus * WHOLE_GPU || submit->nodes > 1 ||
        !chance(world, 60))
        return;
    if (has_cpu_pool(world) && chance(world, 40)) {
        submit->pool = CPU_POOL;
        submit->milli_gpus = 0;
        submit->milli_cpus = roll(world, 1, 16) * NODE_MILLI_CPUS / 16;
        return;
    }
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

const struct ability ability_sharing = {.submit = submit, .move = move, .pool_of = pool_of};
