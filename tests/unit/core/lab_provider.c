#include "tests/unit/core/lab_provider.h"

#include "core/identity.h"
#include "tests/unit/core/lab.h"
#include "tests/unit/unit.h"

static size_t list_order(const struct lab *lab, int64_t pool, int64_t order, int64_t *ids)
{
    size_t count = 0;
    for (size_t i = 0; i < lab->state->nodes.count; i++) {
        const struct node *node = lab->state->nodes.items[i];
        if (node->pool == pool && node->rental.order == order)
            ids[count++] = node->id;
    }
    return count;
}

static void grow(struct lab *lab, int64_t pool, int64_t order)
{
    struct lab_provider *provider = &lab->provider;
    int64_t ids[LAB_NODES_MAX];
    assert_in_range(lab->state->nodes.count, 1, LAB_NODES_MAX);
    size_t count = list_order(lab, pool, order, ids);
    if (provider->has_stock && (int64_t)(provider->machines.count + count) > provider->stock) {
        VECTOR_PUSH(&provider->results, (struct lab_result){.step = {RENTAL_REFUSED, pool, order,
                                                                     .failure = "none left"}});
        return;
    }
    for (size_t i = 0; i < count; i++) {
        bool is_dud = provider->duds && provider->duds--;
        VECTOR_PUSH(&provider->machines,
                    (struct lab_machine){ids[i], order,
                                         is_dud ? LAB_NEVER : lab->now_ms + provider->boot_ms});
    }
}

static void shrink(struct lab *lab, struct rental_step step, int64_t node)
{
    struct lab_provider *provider = &lab->provider;
    for (size_t i = 0; i < provider->machines.count && !provider->cannot_stop; i++)
        if (provider->machines.items[i].node == node &&
            provider->machines.items[i].order == step.order)
            provider->machines.items[i] = provider->machines.items[--provider->machines.count];
    for (size_t i = 0; i < lab->processes.count; i++)
        if (lab->processes.items[i].member.node == node && !lab->silent[node])
            fail_msg("job %" PRId64 " is on a machine that was shut down",
                     lab->processes.items[i].member.job);
    step.event = provider->cannot_stop ? RENTAL_NOT_SHRUNK : RENTAL_SHRUNK;
    step.failure = provider->cannot_stop ? "the API is down" : "";
    VECTOR_PUSH(&provider->results, (struct lab_result){step, node});
}

void lab_provider_follow(struct lab *lab, const struct decision *decision)
{
    const struct rental_step *step = &decision->body.rental;
    if (decision->type == COMMAND_RENT)
        grow(lab, decision->body.rent.pool, lab->receipt_id);
    else if (decision->type == COMMAND_RENTAL_STEP && step->event == RENTAL_SHRINK)
        for (size_t i = 0; i < step->n_nodes; i++)
            shrink(lab, *step, step->nodes[i]);
}

static void report(struct lab *lab)
{
    struct lab_result result = lab->provider.results.items[--lab->provider.results.count];
    struct rental_step *step = &result.step;
    int64_t ids[LAB_NODES_MAX] = {result.node};
    step->nodes = ids;
    step->n_nodes = result.node ? 1 : list_order(lab, step->pool, step->order, ids);
    lab_do(lab, LAB_LEADER, COMMAND_RENTAL_STEP, step);
    if (lab->provider.on_result)
        lab->provider.on_result(lab, step);
}

static void join(struct lab *lab, struct lab_machine machine)
{
    const struct node *node = state_node(lab->state, machine.node);
    int64_t gpus = state_pool(lab->state, node->pool)->scaling.node.milli_gpus / WHOLE_GPU;
    if (node->rental.order != machine.order)
        return;
    lab->silent[node->id] = false;
    lab->node_identities[node->id] = identity_find(lab->state, IDENTITY_NODE, node->name)->id;
    if (lab_try(lab, lab->node_identities[node->id], COMMAND_NODE_JOIN,
                &(struct node_join){gpus, 64 * THOUSAND, 512 * 1024, .host = ""}) &&
        lab->provider.on_join)
        lab->provider.on_join(lab, node);
}

bool lab_provider_run(struct lab *lab)
{
    struct lab_provider *provider = &lab->provider;
    if (provider->results.count) {
        report(lab);
        return true;
    }
    for (size_t i = 0; i < provider->machines.count; i++) {
        struct lab_machine *machine = &provider->machines.items[i];
        if (machine->join_ms <= lab->now_ms) {
            machine->join_ms = LAB_NEVER;
            join(lab, *machine);
            return true;
        }
        lab->wake_ms = min_i64(lab->wake_ms, machine->join_ms);
    }
    return false;
}
