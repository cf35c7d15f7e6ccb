/* Interruptible nodes and evictions. */
#include "core/spot.h"
#include "tests/unit/core/trial.h"
#include "tests/unit/unit.h"

struct memory {
    int64_t turn;
};

static void join(struct trial *trial, void *memory, struct node_join *joining)
{
    (void)memory;
    joining->interruptible = trial->lab.state->nodes.count > 1 && chance(trial, 20);
}

static void move(struct trial *trial, void *memory)
{
    (void)memory;
    struct lab *lab = &trial->lab;
    const struct node *node = state_node(lab->state, roll(trial, 1, trial->nodes));
    if (trial->is_calm)
        return;
    if (chance(trial, 60))
        lab_try(lab, LAB_ADMIN, COMMAND_NODE_MARK,
                &(struct node_mark){node->name, chance(trial, 40)});
    else
        lab_try(lab, chance(trial, 50) ? LAB_ADMIN : lab->node_identities[node->id],
                COMMAND_NODE_EVICT,
                &(struct node_evict){node->name, roll(trial, 0, 2 * MINUTE_MS), false, ""});
}

static void check(struct trial *trial, void *context)
{
    struct memory *memory = context;
    const struct state *state = trial->lab.state;
    for (size_t i = 0; i < state->nodes.count; i++) {
        const struct node *node = state->nodes.items[i];
        bool is_spot = node->spot_configured || node->spot_marked;
        assert_false((is_spot || node->evicted_ms) && node->promised);
        for (size_t j = 0; j < node->members.count; j++) {
            const struct member *member = node->members.items[j];
            const struct attempt *attempt = member->job->attempt;
            if (is_spot && member->job->terms.min_runtime_ms)
                assert_true(attempt->launch_ms && attempt->turn <= memory->turn);
            if (node->evicted_ms)
                assert_true(attempt->outcome || member->ending);
        }
    }
    memory->turn = state->cluster.last_turn;
}

const struct trial_part trial_spot = {sizeof(struct memory), .join = join, .move = move,
                                      .check = check};
