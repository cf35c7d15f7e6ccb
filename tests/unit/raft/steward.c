#include "tests/unit/raft/steward.h"

#include <string.h>

enum wish wishes[REPLICAS_MAX + 1];
const char *leader_site;
int64_t wishes_revision;
static int64_t steered[REPLICAS_MAX + 1];

void begin(int64_t founders, uint64_t seed)
{
    static const char *const sites[] = {"east", "west", "north"};
    world_init(&world, REPLICAS_MAX, seed);
    world.options.n_members = (size_t)founders;
    leader_site = "";
    wishes_revision = 1;
    for (int64_t id = 1; id <= REPLICAS_MAX; id++) {
        wishes[id] = id <= founders ? WANTED : UNUSED;
        steered[id] = 0;
        world.members[id - 1].site = sites[(id - 1) % 3];
    }
}

struct world_node *begin_healthy(int64_t founders, uint64_t seed)
{
    begin(founders, seed);
    start_all();
    RUN_UNTIL(1000, world_leader(&world));
    run(500, 5);
    return world_leader(&world);
}

void wish(int64_t id, enum wish wish)
{
    wishes[id] = wish;
    wishes_revision++;
}

void start_all(void)
{
    for (int64_t id = 1; id <= REPLICAS_MAX; id++)
        if (wishes[id] != UNUSED)
            world_start(&world, id);
}

static void steer(struct world_node *node)
{
    struct replica_plan plan = {.leader_site = leader_site};
    for (int64_t id = 1; id <= REPLICAS_MAX; id++) {
        if (wishes[id] == WANTED)
            plan.joining[plan.n_joining++] = world.members[id - 1];
        if (wishes[id] == UNWANTED)
            plan.leaving[plan.n_leaving++] = id;
    }
    consensus_steer(node->consensus, &plan);
}

void run(int64_t duration_ms, int load_percent)
{
    for (int64_t end_ms = world.now_ms + duration_ms; world.now_ms < end_ms; world_step(&world))
        for (int64_t id = 1; id <= REPLICAS_MAX; id++) {
            struct world_node *node = &world.nodes[id];
            uint64_t entry = dice_roll(&world.dice);
            if (!node->consensus || !node->machine.status.serving)
                steered[id] = 0;
            if (!node->consensus || node->is_paused || !node->machine.status.serving)
                continue;
            if (steered[id] != wishes_revision)
                steer(node);
            steered[id] = wishes_revision;
            if (dice_chance(&world.dice, load_percent))
                consensus_propose(node->consensus,
                                  (struct bytes){(const uint8_t *)&entry, sizeof entry});
        }
}

void heal(void)
{
    memset(world.is_cut, 0, sizeof world.is_cut);
    world.loss_percent = world.repeat_percent = 0;
    world.delay_ms_max = 1;
    for (int64_t id = 1; id <= REPLICAS_MAX; id++) {
        world.nodes[id].is_paused = false;
        world.nodes[id].sync_ms = 1;
    }
    start_all();
}
