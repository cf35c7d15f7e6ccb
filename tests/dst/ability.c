#include "tests/dst/ability.h"

#include "tests/dst/world.h"

#define PART(name) extern const struct ability name;
PARTS
#undef PART
#define PART(name) &(name),
static const struct ability *const abilities[ABILITIES_MAX + 1] = {PARTS NULL};

void abilities_draw(struct world *world)
{
    bool all = chance(world, 20);
    for (size_t i = 0; abilities[i]; i++)
        if (all || chance(world, 50))
            world->memories[i] = arena_alloc(&world->arena, abilities[i]->memory_size + 1);
}

const char *abilities_pool_of(struct world *world, size_t executor)
{
    const char *pool = NULL;
    for (size_t i = 0; abilities[i] && !pool; i++)
        if (world->memories[i] && abilities[i]->pool_of)
            pool = abilities[i]->pool_of(world, world->memories[i], executor);
    return pool ? pool : "";
}

void abilities_submit(struct client *client, struct submit *submit)
{
    void **memories = client->terminal.world->memories;
    for (size_t i = 0; abilities[i]; i++)
        if (memories[i] && abilities[i]->submit)
            abilities[i]->submit(client, memories[i], submit);
}

void abilities_check(const struct host *host)
{
    void **memories = host->world->memories;
    for (size_t i = 0; abilities[i]; i++)
        if (memories[i] && abilities[i]->check)
            abilities[i]->check(host, memories[i]);
}

bool abilities_act(struct client *client)
{
    struct world *world = client->terminal.world;
    for (size_t i = 0; abilities[i] && !client->done; i++) {
        void (*act)(struct client *, void *) =
            world->is_calm ? abilities[i]->wind_down : abilities[i]->move;
        if (world->memories[i] && act && (world->is_calm || chance(world, 35)))
            act(client, world->memories[i]);
    }
    return client->done;
}
