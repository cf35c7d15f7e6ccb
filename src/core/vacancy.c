#include "core/vacancy.h"

#include <stdlib.h>

#include "core/booked_job.h"
#include "core/contract.h"
#include "core/earnings.h"
#include "core/node.h"

/* A booking made with --asap is moved up for no less, unless it can then begin at once. */
#define WORTH_MOVING_MS MINUTE_MS

struct offer {
    const struct node *node;
    int64_t clear_ms;
    int64_t open_ms;
    int64_t cost; /* Of two that open together, the lower is taken. */
};

bool vacancy_suits(const struct state *state, const struct booking *booking,
                   const struct node *node)
{
    (void)state;
    return node_is_sound(node) && !node_is_interruptible(node) &&
           node->capacity.milli_gpus == booking->node_milli_gpus;
}

int64_t vacancy_clear_ms(const struct vacancy_search *search, const struct node *node)
{
    const struct state *state = search->state;
    int64_t by_ms = 0;
    for (size_t i = 0; i < node->members.count; i++) {
        const struct job *job = node->members.items[i]->job;
        if (booking_excludes(search->booking, &job->terms))
            by_ms = max_i64(by_ms, contract_gone_by_ms(state, job, search->now_ms));
    }
    if (node->promised)
        by_ms = max_i64(by_ms, max_i64(node->promised->pledge->due_ms, search->now_ms) +
                                   contract_hold_ms(state, &node->promised->terms) +
                                   node->promised->terms.grace_ms);
    return by_ms ? by_ms + booking_margin_ms(state) : 0;
}

/* The first start from then on at which no other booking has the node for that long. */
static int64_t unbooked_ms(const struct vacancy_search *search, const struct node *node,
                           int64_t from_ms, int64_t length_ms)
{
    for (size_t i = 0; i < node->berths.count; i++) {
        const struct berth *berth = node->berths.items[i];
        const struct booking *other = berth->booking;
        bool movable = !other->maintenance && other->state == BOOKING_BOOKED;
        if (other->id != search->booking->id && !(movable && search->past_movable) &&
            berth->from_ms < from_ms + length_ms)
            from_ms = max_i64(from_ms, other->until_ms);
    }
    return from_ms;
}

static int compare_offers(const void *left, const void *right)
{
    const struct offer *a = left, *b = right;
    if (a->open_ms != b->open_ms)
        return COMPARE(a->open_ms, b->open_ms);
    return a->cost != b->cost ? COMPARE(a->cost, b->cost) : COMPARE(a->node->id, b->node->id);
}

/* It keeps the nodes that it has, and then takes those with the least allocated work to stop. */
static struct offer offer_of(const struct vacancy_search *search, const struct node *node)
{
    return (struct offer){node, vacancy_clear_ms(search, node), 0,
                          berth_of(node, search->booking->id)
                              ? -1
                              : node->held.milli_gpus + node->pinned.milli_gpus -
                                    node->unallocated};
}

static size_t gather_offers(const struct vacancy_search *search, struct offer *offers)
{
    const struct booking *booking = search->booking;
    const struct pool *pool = state_pool(search->state, booking->pool);
    size_t count = 0;
    for (size_t i = 0; booking->maintenance && i < booking->n_berths; i++)
        offers[count++] = offer_of(search, state_node(search->state, booking->berths[i].node));
    for (size_t i = 0; !booking->maintenance && i < pool->nodes.count; i++)
        if (vacancy_suits(search->state, booking, pool->nodes.items[i]))
            offers[count++] = offer_of(search, pool->nodes.items[i]);
    return count;
}

static int compare_berths(const void *a, const void *b)
{
    return COMPARE(((const struct berth *)a)->node, ((const struct berth *)b)->node);
}

static struct slot slot_of(const struct vacancy_search *search, int64_t from_ms,
                           const struct offer *offers, size_t count)
{
    struct slot slot = {from_ms, ARENA_NEW(search->arena, struct berth, count), count};
    for (size_t i = 0; i < count; i++)
        slot.berths[i] = (struct berth){.node = offers[i].node->id, .from_ms = offers[i].open_ms};
    qsort(slot.berths, count, sizeof *slot.berths, compare_berths);
    return slot;
}

static struct offer *new_offers(const struct vacancy_search *search)
{
    return must_alloc(state_pool(search->state, search->booking->pool)->nodes.count *
                      sizeof(struct offer));
}

struct slot vacancy_find(const struct vacancy_search *search, int64_t from_ms)
{
    const struct booking *booking = search->booking;
    struct offer *offers = new_offers(search);
    size_t count = gather_offers(search, offers);
    size_t needed = booking->maintenance ? count : (size_t)booking->nodes;
    struct slot slot = {0};
    /* Each round but the first and last takes it past the end of some booking. */
    while (needed && count >= needed && !slot.from_ms) {
        for (size_t i = 0; i < count; i++)
            offers[i].open_ms = unbooked_ms(
                search, offers[i].node, max_i64(from_ms, offers[i].clear_ms), booking->length_ms);
        qsort(offers, count, sizeof *offers, compare_offers);
        if (offers[needed - 1].open_ms == from_ms)
            slot = slot_of(search, from_ms, offers, needed);
        from_ms = offers[needed - 1].open_ms;
    }
    free(offers);
    return slot;
}

struct slot vacancy_find_allowed(const struct vacancy_search *search, int64_t from_ms)
{
    const struct booking *booking = search->booking;
    while (from_ms && from_ms <= search->now_ms + BOOKING_AHEAD_MAX_MS) {
        struct slot slot = vacancy_find(search, from_ms);
        if (!slot.from_ms || booking->maintenance)
            return slot;
        from_ms = earnings_open_ms(search->state, booking, slot.from_ms);
        if (from_ms == slot.from_ms)
            return slot;
    }
    return (struct slot){0};
}

static bool is_whole(const struct vacancy_search *search)
{
    const struct booking *booking = search->booking;
    for (size_t i = 0; i < booking->n_berths; i++) {
        const struct node *node = state_node(search->state, booking->berths[i].node);
        if (booking->berths[i].from_ms > max_i64(booking->from_ms, search->now_ms) ||
            (booking->maintenance ? node->removed : !vacancy_suits(search->state, booking, node)))
            return false;
    }
    return booking->maintenance || (int64_t)booking->n_berths == booking->nodes;
}

/* When the node is or could be the booking's, for the rest of its time; 0 if it cannot. */
static int64_t joins_ms(const struct vacancy_search *search, const struct offer *offer)
{
    const struct booking *booking = search->booking;
    const struct berth *berth = berth_of(offer->node, booking->id);
    if (booking->maintenance)
        return offer->node->removed ? 0 : booking->from_ms;
    int64_t at_ms = max_i64(max_i64(booking->from_ms, search->now_ms), offer->clear_ms);
    for (size_t i = 0; i < offer->node->berths.count; i++) {
        const struct berth *other = offer->node->berths.items[i];
        if (other != berth && other->from_ms < booking->until_ms)
            at_ms = max_i64(at_ms, other->booking->until_ms);
    }
    return berth ? min_i64(at_ms, berth->from_ms) : at_ms < booking->until_ms ? at_ms : 0;
}

static bool mend(const struct vacancy_search *search, struct slot *slot)
{
    const struct booking *booking = search->booking;
    struct offer *offers = new_offers(search);
    size_t count = gather_offers(search, offers), usable = 0;
    for (size_t i = 0; i < count; i++) {
        offers[i].open_ms = joins_ms(search, &offers[i]);
        if (offers[i].open_ms)
            offers[usable++] = offers[i];
    }
    qsort(offers, usable, sizeof *offers, compare_offers);
    *slot =
        slot_of(search, booking->from_ms, offers, (size_t)min_i64((int64_t)usable, booking->nodes));
    free(offers);
    bool differs = slot->n_berths != booking->n_berths;
    for (size_t i = 0; !differs && i < slot->n_berths; i++) {
        const struct berth *berth =
            berth_of(state_node(search->state, slot->berths[i].node), booking->id);
        differs = !berth || berth->from_ms != slot->berths[i].from_ms;
    }
    return differs;
}

bool vacancy_rethink(const struct vacancy_search *search, struct slot *slot)
{
    const struct booking *booking = search->booking;
    bool whole = is_whole(search);
    if (!booking->asap || booking->state == BOOKING_ACTIVE || (booking->maintenance && !whole))
        return !whole && mend(search, slot);
    int64_t soonest_ms = max_i64(booking->not_before_ms, search->now_ms);
    if (whole && booking->from_ms <= soonest_ms)
        return false;
    *slot = vacancy_find_allowed(search, soonest_ms);
    if (!whole)
        return slot->from_ms || booking->from_ms;
    return slot->from_ms &&
           (slot->from_ms == soonest_ms || slot->from_ms + WORTH_MOVING_MS <= booking->from_ms);
}

const struct node *vacancy_stand_in(const struct vacancy_search *search, const bool *taken)
{
    const struct booking *booking = search->booking;
    const struct pool *pool = state_pool(search->state, booking->pool);
    for (size_t i = 0; i < pool->nodes.count; i++) {
        const struct node *node = pool->nodes.items[i];
        if (!taken[i] && vacancy_suits(search->state, booking, node) &&
            !berth_of(node, booking->id) &&
            unbooked_ms(search, node, booking->from_ms, booking->length_ms) == booking->from_ms &&
            vacancy_clear_ms(search, node) <= booking->from_ms)
            return node;
    }
    return NULL;
}
