#include "server/procurement.h"

#include "server/leader.h"
#include "wire/codec.h"

bool procurement_check(struct leader *leader, const struct pool_scale *scale, struct error *error)
{
    const struct leader_host *host = leader->host;
    return !(scale->fields & SCALE_PROVIDER) || !host->check_provider ||
           host->check_provider(host->context, scale->values.provider, error);
}

static void decode(struct leader *leader, const struct waiter *waiter, void *body)
{
    ALLOT_ASSERT(codec_decode(waiter->body, command_rule(waiter->kind)->schema, CODEC_STRICT, body,
                              &leader->scratch, &(struct error){0}));
}

static struct provider_task task_of_order(struct leader *leader, const struct rent *rent,
                                          int64_t order)
{
    const struct pool *pool = state_pool(&leader->machine->state, rent->pool);
    int64_t *nodes = ARENA_NEW(&leader->scratch, int64_t, rent->nodes);
    struct provider_task task = {true, pool, order, .nodes = nodes};
    for (size_t i = 0; i < pool->nodes.count; i++)
        if (pool->nodes.items[i]->rental.order == order)
            nodes[task.n_nodes++] = pool->nodes.items[i]->id;
    return task;
}

void procurement_follow_up(struct leader *leader, const struct waiter *waiter,
                           const struct receipt *receipt)
{
    const struct state *state = &leader->machine->state;
    struct provider_task task = {0};
    struct rent rent;
    struct rental_step step;
    if (waiter->kind == COMMAND_RENT) {
        decode(leader, waiter, &rent);
        task = task_of_order(leader, &rent, receipt->id);
    } else if (waiter->kind == COMMAND_RENTAL_STEP) {
        decode(leader, waiter, &step);
        if (step.event == RENTAL_SHRINK)
            task = (struct provider_task){false, state_pool(state, step.pool), step.order,
                                          step.nodes, .n_nodes = step.n_nodes};
    }
    if (!task.n_nodes || !leader->host->provide)
        return;
    task.patience_ms = state_node(state, task.nodes[0])->rental.due_ms - leader_time_ms(leader);
    leader->host->provide(leader->host->context, &task);
}

void procurement_report(struct leader *leader, bool grows, struct rental_step step)
{
    if (grows && !*step.failure)
        return;
    step.event = grows ? RENTAL_REFUSED : *step.failure ? RENTAL_NOT_SHRUNK : RENTAL_SHRUNK;
    leader_propose(leader, COMMAND_RENTAL_STEP, &step, NULL);
    leader_kick(leader);
}
