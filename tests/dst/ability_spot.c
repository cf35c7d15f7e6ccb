/* One node at a time is marked interruptible, then evicted, and then put back as it was. */
#include "core/spot.h"
#include "tests/dst/world.h"

enum step { MARK, EVICT, RESUME, UNMARK, STEPS };

struct memory {
    enum step next;
    const char *node;
    int64_t turn;    /* These two as of the last entry. */
    unsigned marked; /* A bit for each node. */
};

static void take_step(struct client *client, struct memory *memory)
{
    struct world *world = client->terminal.world;
    enum step step = memory->next;
    memory->next = (step + 1) % STEPS;
    client->may_be_refused = step == EVICT;
    if (step == EVICT)
        client_begin(client, COMMAND_NODE_EVICT,
                     KEEP(client, struct node_evict, memory->node, roll(world, 0, 100), false, ""),
                     client_ignore_reply);
    else if (step == RESUME)
        client_begin(client, COMMAND_NODE_RESUME, KEEP(client, struct node_drain, memory->node, ""),
                     client_ignore_reply);
    else
        client_begin(client, COMMAND_NODE_MARK,
                     KEEP(client, struct node_mark, memory->node, step == MARK),
                     client_ignore_reply);
}

static void move(struct client *client, void *untyped)
{
    struct memory *memory = untyped;
    struct world *world = client->terminal.world;
    if (memory->next == MARK)
        memory->node = world->executors[pick(world, world->n_executors)].name;
    take_step(client, memory);
}

static void wind_down(struct client *client, void *untyped)
{
    struct memory *memory = untyped;
    if (memory->next != MARK)
        take_step(client, memory);
}

static void submit(struct client *client, void *memory, struct submit *job)
{
    (void)memory;
    client->may_be_refused |= job->min_runtime_ms > 0;
}

static void check(const struct host *host, void *untyped)
{
    struct memory *memory = untyped;
    const struct state *state = &host->machine.state;
    for (size_t i = 0; i < state->nodes.count; i++) {
        const struct node *node = state->nodes.items[i];
        bool was_marked = memory->marked >> i & 1;
        for (size_t j = 0; j < node->members.count; j++) {
            const struct job *job = node->members.items[j]->job;
            REQUIRE(!was_marked || !node->spot_marked || !job->terms.min_runtime_ms ||
                        job->attempt->turn <= memory->turn,
                    "job %" PRId64 " was protected on the interruptible node %s", job->id,
                    node->name);
            REQUIRE(!node->evicted_ms || job->attempt->outcome || node->members.items[j]->ending,
                    "job %" PRId64 " has no notice of the eviction of %s", job->id, node->name);
        }
        memory->marked = (memory->marked & ~(1U << i)) | (unsigned)node->spot_marked << i;
    }
    memory->turn = state->cluster.last_turn;
}

const struct ability ability_spot = {sizeof(struct memory), submit, move, wind_down,
                                     .check = check};
