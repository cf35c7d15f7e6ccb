/* Autoscaling in the property test. The model is the provider's own list of machines, and what each
 * node had on it just before it left. */
#include "core/scaling.h"
#include "tests/unit/core/trial.h"
#include "tests/unit/unit.h"

enum { RENTED_MAX = 5 };

struct memory {
    int64_t max_nodes, machines;
    bool was_needed[LAB_NODES_MAX + 1];
};

static void scale(struct trial *trial, struct memory *memory, int64_t rented, bool allocated_only)
{
    struct pool_scale scale = {"",
                               SCALE_ALL,
                               {"acme",
                                roll(trial, 0, trial->nodes + rented),
                                trial->nodes + rented,
                                roll(trial, 0, 1),
                                {8 * WHOLE_GPU, 64 * THOUSAND, 512 * 1024},
                                roll(trial, SECOND_MS, 30 * MINUTE_MS),
                                15 * MINUTE_MS,
                                10 * MINUTE_MS,
                                .allocated_only = allocated_only}};
    memory->machines = (int64_t)trial->lab.provider.machines.count;
    memory->max_nodes = scale.values.max_nodes;
    lab_do(&trial->lab, LAB_ADMIN, COMMAND_POOL_SCALE, &scale);
}

static void set_up(struct trial *trial, void *memory)
{
    trial->lab.provider.boot_ms = roll(trial, 0, 10 * MINUTE_MS);
    scale(trial, memory, roll(trial, 1, RENTED_MAX), false);
}

/* What a leader with a bug might propose. */
static void send_nonsense(struct trial *trial)
{
    struct lab *lab = &trial->lab;
    const struct node *node =
        state_node(lab->state, roll(trial, 1, (int64_t)lab->state->nodes.count));
    struct decision decision = {COMMAND_RENT, .body.rent = {1, roll(trial, 0, RENTED_MAX)}};
    if (chance(trial, 70))
        decision = (struct decision){COMMAND_RENTAL_STEP,
                                     .body.rental = {roll(trial, RENTAL_OVERDUE, RENTAL_SHRINK), 1,
                                                     node->rental.order, &node->id, 1, ""}};
    if (lab_try(lab, LAB_LEADER, decision.type, &decision.body))
        lab_provider_follow(lab, &decision);
}

static void move(struct trial *trial, void *memory)
{
    struct lab *lab = &trial->lab;
    int64_t kind = roll(trial, 0, 9), id = roll(trial, 1, (int64_t)lab->state->nodes.count);
    if (kind == 0) {
        scale(trial, memory, roll(trial, 0, RENTED_MAX), chance(trial, 30));
    } else if (kind == 1) {
        lab->provider.has_stock = chance(trial, 40);
        lab->provider.stock = roll(trial, 0, 3);
        lab->provider.cannot_stop = chance(trial, 20);
    } else if (kind == 2) {
        lab->provider.duds = 1;
    } else if (kind == 3 && !trial->is_calm &&
               state_node(lab->state, id)->rental.stage == RENTAL_SERVING) {
        lab_lose_node(lab, id);
    } else if (!trial->is_calm) {
        send_nonsense(trial);
    }
}

static void check(struct trial *trial, void *opaque)
{
    struct memory *memory = opaque;
    const struct lab *lab = &trial->lab;
    int64_t machines = (int64_t)lab->provider.machines.count;
    if (machines > memory->machines && trial->nodes + machines > memory->max_nodes)
        fail_msg("the provider was asked for machines beyond the maximum");
    memory->machines = machines;
    for (size_t i = 0; i < lab->provider.machines.count; i++) {
        struct lab_machine machine = lab->provider.machines.items[i];
        if (state_node(lab->state, machine.node)->rental.order != machine.order)
            fail_msg("the cluster has forgotten a machine that it pays for");
    }
    for (size_t i = 0; i < lab->state->nodes.count; i++) {
        const struct node *node = lab->state->nodes.items[i];
        if (node->rental.stage && node->removed && memory->was_needed[node->id])
            fail_msg("%s was given back with a job, a promise or a booking", node->name);
        memory->was_needed[node->id] =
            !node->lost && !node->evicted_ms &&
            (node->members.count || node->promised || node->berths.count);
    }
}

static void wind_down(struct trial *trial, void *memory)
{
    struct lab_provider *provider = &trial->lab.provider;
    provider->has_stock = provider->cannot_stop = false;
    scale(trial, memory, RENTED_MAX, false);
}

const struct trial_part trial_scaling = {sizeof(struct memory), .set_up = set_up, .move = move,
                                         .check = check, .wind_down = wind_down};
