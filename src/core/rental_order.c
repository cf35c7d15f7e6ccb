/* Ordering nodes: their records, names and identities. */
#include "core/rental.h"

#include <string.h>

#include "core/booking.h"
#include "core/check.h"
#include "core/identity.h"
#include "core/labels.h"
#include "core/node.h"
#include "core/scaling.h"

enum { NAME_STEM_BYTES_MAX = NAME_BYTES_MAX - 8 };

static bool is_reusable(const struct state *state, const struct node *node)
{
    return node->rental.stage == RENTAL_GONE && !node->members.count && !bookings_need_node(node) &&
           identity_find(state, IDENTITY_NODE, node->name)->revoked;
}

/* Leaves it as node_insert would a new one. */
static void wipe(struct node *node)
{
    struct node fresh = {.id = node->id, .name = node->name, .pool = node->pool};
    schema_adopt(&node_schema, &fresh);
    schema_release(&node_schema, node);
    memcpy(node, &fresh, offsetof(struct node, changed));
}

/* `serial` is the last that was tried in a name. */
static struct node *add_node(struct state *state, const struct pool *pool, int64_t *serial)
{
    char *name;
    do
        name = arena_printf(&state->scratch, "%.*s-%" PRId64, NAME_STEM_BYTES_MAX, pool->name,
                            ++*serial);
    while (identity_find(state, IDENTITY_NODE, name));
    return node_insert(
        state,
        &(struct node){.id = (int64_t)state->nodes.count + 1, .name = name, .pool = pool->id});
}

static bool check_order(const struct call *call, const struct pool *pool, int64_t nodes)
{
    const struct state *state = call->state;
    if (!check_range("the number of nodes", nodes, 1, GANG_NODES_MAX, call->error))
        return false;
    if (scaling_headcount(pool).all + nodes > pool->scaling.max_nodes)
        return REFUSE(call->error, "the pool %s would pass its maximum of %" PRId64 " nodes",
                      pool->name, pool->scaling.max_nodes);
    if (supply_is_backing_off(&pool->supply, state->cluster.now_ms) &&
        nodes >= pool->supply.refused_nodes)
        return REFUSE(call->error, "it is too soon to ask %s again", pool->scaling.provider);
    return nodes <= rental_records_left(state, pool) ||
           REFUSE(call->error, "the cluster has its limit of nodes");
}

int64_t rental_records_left(const struct state *state, const struct pool *pool)
{
    int64_t left = min_i64(NODES_MAX - (int64_t)state->nodes.count,
                           IDENTITIES_MAX - (int64_t)state->identities.count);
    for (size_t i = 0; left < GANG_NODES_MAX && i < pool->nodes.count; i++)
        left += is_reusable(state, pool->nodes.items[i]);
    return left;
}

bool rent_apply(struct call *call, const void *body)
{
    const struct rent *rent = body;
    struct state *state = call->state;
    struct pool *pool = scaling_pool(call, rent->pool);
    if (!pool || !check_order(call, pool, rent->nodes))
        return false;
    int64_t now_ms = state->cluster.now_ms, serial = 0;
    /* Taken from the time, so that none is repeated after a restore. */
    int64_t order = pool->supply.last_order = max_i64(pool->supply.last_order + 1, now_ms);
    size_t at = 0;
    for (int64_t i = 0; i < rent->nodes; i++) {
        for (; at < pool->nodes.count && !is_reusable(state, pool->nodes.items[at]); at++)
            continue;
        if (at < pool->nodes.count)
            wipe(pool->nodes.items[at]);
        struct node *node =
            at < pool->nodes.count ? pool->nodes.items[at] : add_node(state, pool, &serial);
        ALLOT_ASSERT(identity_create(
            call, (struct identity){.kind = IDENTITY_NODE, .name = node->name, .node = node->id}));
        node->rental = (struct rental){RENTAL_COMING, order, rent->nodes, now_ms,
                                       .due_ms = now_ms + pool->scaling.deadline_ms};
        labels_replace(&node->set_labels, &node->n_set_labels, LABELS_OF(&pool->scaling, labels));
        node->spot_marked = pool->scaling.interruptible;
        pool->has_labels |= node->n_set_labels > 0;
        node_touch(state, node);
        node_record(call, node, "ordered", "");
    }
    scaling_touch(state, pool);
    *call->receipt = (struct receipt){.id = order};
    return true;
}
