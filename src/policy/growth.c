#include "policy/growth.h"

#include <stdlib.h>

#include "core/booking.h"
#include "core/guarantee.h"
#include "core/node.h"
#include "core/rate.h"
#include "core/rental.h"
#include "policy/demand.h"

/* Nodes that are to take one step. */
struct party {
    const struct node **nodes;
    size_t count;
};

static struct party party_new(struct pass *pass)
{
    return (struct party){ARENA_NEW(pass->arena, const struct node *, pass->rooms.count), 0};
}

static int compare_by_order(const void *left, const void *right)
{
    const struct node *a = *(const struct node *const *)left,
                      *b = *(const struct node *const *)right;
    return a->rental.order != b->rental.order ? COMPARE(a->rental.order, b->rental.order)
                                              : COMPARE(a->id, b->id);
}

/* One decision for the nodes of each order. */
static void take_step(struct pass *pass, enum rental_event event, struct party party)
{
    int64_t *ids = ARENA_NEW(pass->arena, int64_t, party.count);
    qsort((void *)party.nodes, party.count, sizeof(const struct node *), compare_by_order);
    for (size_t first = 0, end = 0; first < party.count && !pass_is_full(pass); first = end) {
        int64_t order = party.nodes[first]->rental.order;
        for (; end < party.count && party.nodes[end]->rental.order == order; end++)
            ids[end] = party.nodes[end]->id;
        struct rental_step step = {event, pass->pool->id, order, ids + first, end - first, ""};
        VECTOR_PUSH(&pass->plan->decisions,
                    (struct decision){COMMAND_RENTAL_STEP, .body.rental = step});
    }
}

/* If not, the pass wakes when it has. */
static bool has_come(struct pass *pass, int64_t at_ms)
{
    if (at_ms > pass->now_ms)
        pass_wake_at(pass, at_ms);
    return at_ms <= pass->now_ms;
}

/* True if any was due. */
static bool meet_deadlines(struct pass *pass, enum rental_stage stage, enum rental_event event)
{
    struct party due = party_new(pass);
    for (size_t i = 0; i < pass->rooms.count; i++) {
        const struct node *node = pass->rooms.all[i].node;
        if (node->rental.stage == stage && has_come(pass, node->rental.due_ms))
            due.nodes[due.count++] = node;
    }
    take_step(pass, event, due);
    return due.count;
}

struct stock {
    int64_t working; /* Nodes in service. */
    int64_t spare;   /* Those of them that no job has, is promised or counts on. */
    int64_t excess;  /* Over the maximum, and not yet on their way out. */
    int64_t slack;   /* As rental_slack. */
};

static bool is_spare(const struct demand *demand, const struct room *room)
{
    return room_is_spare(demand->pass, room) && !room->promised &&
           !bookings_need_node(room->node) && !demand->claimed[room->node->index];
}

static struct stock take_stock(const struct demand *demand)
{
    const struct pass *pass = demand->pass;
    struct stock stock = {.excess = demand->count.all - demand->count.leaving -
                                    pass->pool->scaling.max_nodes};
    int64_t reach_ms = guarantee_reach_ms(pass->state);
    stock.slack = rental_slack(pass->state, pass->pool);
    /* That is of the state, so it does not hold after this pass's other decisions. */
    if (pool_has_guarantees(pass->pool) && pass->plan->decisions.count)
        stock.slack = 0;
    for (size_t i = 0; i < pass->rooms.count; i++) {
        const struct room *room = &pass->rooms.all[i];
        /* Nor once a booking has drawn near, since the state's last entry. */
        if (pool_has_guarantees(pass->pool) &&
            node_backs_guarantees(room->node, pass->state->cluster.now_ms + reach_ms) !=
                node_backs_guarantees(room->node, pass->now_ms + reach_ms))
            stock.slack = min_i64(stock.slack, 0);
        stock.working += node_takes_work(room->node);
        stock.spare += is_spare(demand, room);
        stock.excess -= rental_is_retiring(room->node);
    }
    return stock;
}

static bool may_go(const struct demand *demand, const struct room *room, const struct stock *stock)
{
    struct pass *pass = demand->pass;
    const struct scaling *scaling = &pass->pool->scaling;
    const struct node *node = room->node;
    if (node->rental.stage != RENTAL_SERVING || rental_hindrance(pass->state, node))
        return false;
    if (rental_is_retiring(node) || node->evicted_ms)
        return !node->members.count;
    if (node_takes_work(node) &&
        (!room_is_spare(pass, room) || room->promised || stock->working <= scaling->min_nodes))
        return false;
    if (rental_backing(pass->pool, node) > max_i64(stock->slack, 0))
        return false;
    if (stock->excess > 0)
        return true;
    return (!node_takes_work(node) || (is_spare(demand, room) && !demand->is_cut_short &&
                                       stock->spare > scaling->spare_nodes)) &&
           has_come(pass, node->rental.since_ms + scaling->shrink_after_ms);
}

/* From the end, since jobs are packed from the start. */
static void shrink(const struct demand *demand, struct stock stock)
{
    struct pass *pass = demand->pass;
    struct party going = party_new(pass);
    for (size_t i = pass->rooms.count; i-- > 0;) {
        const struct room *room = &pass->rooms.all[i];
        if (!may_go(demand, room, &stock))
            continue;
        going.nodes[going.count++] = room->node;
        stock.working -= node_takes_work(room->node);
        stock.slack -= rental_backing(pass->pool, room->node);
        stock.spare -= is_spare(demand, room);
        stock.excess -= !rental_is_retiring(room->node);
    }
    take_step(pass, RENTAL_RETIRE, going);
}

static void order(struct pass *pass, int64_t nodes)
{
    if (nodes && !pass_is_full(pass))
        VECTOR_PUSH(&pass->plan->decisions,
                    (struct decision){COMMAND_RENT, .body.rent = {pass->pool->id, nodes}});
}

/* A booking that has lost a node takes the next that joins. */
static int64_t lacked_by_bookings(const struct pool *pool)
{
    int64_t nodes = 0;
    for (size_t i = 0; i < pool->bookings.count && !pool->scaling.interruptible; i++) {
        const struct booking *booking = pool->bookings.items[i];
        if (booking->state == BOOKING_ACTIVE && !booking->maintenance &&
            booking->node_milli_gpus == pool->scaling.node.milli_gpus)
            nodes += booking->nodes - (int64_t)booking->n_berths;
    }
    return nodes;
}

/* Each gang has an order of its own, so that a provider can put it together, or refuse it whole. */
static void grow(struct demand *demand, struct stock stock)
{
    struct pass *pass = demand->pass;
    const struct scaling *scaling = &pass->pool->scaling;
    int64_t expected = stock.working + demand->count.coming + demand->batch;
    for (size_t i = 0; i < demand->n_gangs; i++) {
        expected += demand->gangs[i];
        order(pass, demand->gangs[i]);
    }
    demand_add_nodes(demand, max_i64(scaling->min_nodes - expected,
                                     scaling->spare_nodes + lacked_by_bookings(pass->pool) -
                                         stock.spare - demand->unclaimed_coming));
    if (stock.slack < 0 && !scaling->interruptible)
        demand_add_nodes(demand,
                         divide_up(-stock.slack, resources_rate(scaling->node, pass->pool->unit)) -
                             demand->count.coming - demand->batch);
    order(pass, demand->batch);
}

void growth_plan(struct pass *pass)
{
    has_come(pass, pass->pool->supply.retry_at_ms);
    meet_deadlines(pass, RENTAL_LEAVING, RENTAL_SHRINK);
    /* That starts a back-off, which the next pass will see. */
    if (meet_deadlines(pass, RENTAL_COMING, RENTAL_OVERDUE))
        return;
    struct demand *demand = demand_survey(pass, NULL);
    struct stock stock = take_stock(demand);
    shrink(demand, stock);
    grow(demand, stock);
}
