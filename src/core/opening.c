#include "core/opening.h"

#include <stdlib.h>
#include <string.h>

#include "core/booked_job.h"
#include "core/booking.h"
#include "core/ceiling.h"
#include "core/constraint.h"
#include "core/contract.h"
#include "core/earnings.h"
#include "core/guarantee.h"
#include "core/node.h"

bool opening_suits(const struct booking *booking, const struct node *node)
{
    struct constraint constraint = booking_constraint(booking);
    return node_is_sound(node) && !node_is_interruptible(node) &&
           node->capacity.milli_gpus == booking->node_milli_gpus &&
           constraint_admits_node(&constraint, node);
}

/* When the contracts and the promise on the node let it be cleared; 0 if nothing is in the way. */
static int64_t clear_ms(const struct opening_search *search, const struct node *node)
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

int64_t opening_unbooked_ms(const struct opening_search *search, const struct node *node,
                            int64_t from_ms)
{
    for (size_t i = 0; i < node->berths.count; i++) {
        const struct berth *berth = node->berths.items[i];
        const struct booking *other = berth->booking;
        bool movable = !other->maintenance && other->state == BOOKING_BOOKED;
        if (other->id != search->booking->id && !(movable && search->past_movable) &&
            berth->from_ms < from_ms + search->booking->length_ms)
            from_ms = max_i64(from_ms, other->until_ms);
    }
    return from_ms;
}

static int compare_offers(const void *left, const void *right)
{
    const struct offer *a = left, *b = right;
    if (a->open_ms != b->open_ms)
        return COMPARE(a->open_ms, b->open_ms);
    if (a->rank != b->rank)
        return COMPARE(a->rank, b->rank);
    return a->cost != b->cost ? COMPARE(a->cost, b->cost) : COMPARE(a->node->id, b->node->id);
}

void offers_sort(struct offer *offers, size_t count)
{
    qsort(offers, count, sizeof *offers, compare_offers);
}

/* It keeps the nodes that it has, and then takes those with the least allocated work to stop. */
static struct offer offer_of(const struct opening_search *search, const struct node *node)
{
    return (struct offer){node, clear_ms(search, node),
                          .cost = berth_of(node, search->booking->id)
                                      ? -1
                                      : node->held.milli_gpus + node->pinned.milli_gpus -
                                            node->unallocated};
}

/* A node that a guarantee rests on can be had only once others can be loose in its place. Nodes
 * that other bookings use anyway are taken first, which leaves the guarantees more. */
static void spare_guarantees(const struct opening_search *search, struct offer *offers,
                             size_t count)
{
    const struct pool *pool = state_pool(search->state, search->booking->pool);
    bool *kept = must_alloc(pool->nodes.count * sizeof *kept);
    guarantees_mark_kept(search->state, pool, kept);
    for (size_t i = 0; i < count; i++) {
        offers[i].cost = offers[i].cost < 0             ? -2
                         : offers[i].node->berths.count ? -1
                                                        : offers[i].cost;
        offers[i].guaranteed = kept[offers[i].node->index];
        if (offers[i].guaranteed)
            offers[i].clear_ms =
                max_i64(offers[i].clear_ms, search->now_ms + 2 * guarantee_reach_ms(search->state));
    }
    free(kept);
}

struct offer *offers_gather(const struct opening_search *search, size_t *n_offers)
{
    const struct booking *booking = search->booking;
    const struct pool *pool = state_pool(search->state, booking->pool);
    struct offer *offers = must_alloc(pool->nodes.count * sizeof *offers);
    size_t count = 0;
    for (size_t i = 0; booking->maintenance && i < booking->n_berths; i++)
        offers[count++] = offer_of(search, state_node(search->state, booking->berths[i].node));
    for (size_t i = 0; !booking->maintenance && i < pool->nodes.count; i++)
        if (opening_suits(booking, pool->nodes.items[i]))
            offers[count++] = offer_of(search, pool->nodes.items[i]);
    if (!booking->maintenance && pool_has_guarantees(pool))
        spare_guarantees(search, offers, count);
    *n_offers = count;
    return offers;
}

static int compare_berths(const void *a, const void *b)
{
    return COMPARE(((const struct berth *)a)->node, ((const struct berth *)b)->node);
}

struct slot offers_slot(const struct opening_search *search, int64_t from_ms,
                        const struct offer *offers, size_t count)
{
    struct slot slot = {from_ms, ARENA_NEW(search->arena, struct berth, count), count};
    for (size_t i = 0; i < count; i++)
        slot.berths[i] = (struct berth){.node = offers[i].node->id, .from_ms = offers[i].open_ms};
    qsort(slot.berths, count, sizeof *slot.berths, compare_berths);
    return slot;
}

static int compare_domains(const void *a, const void *b)
{
    return strcmp(((const struct offer *)a)->domain, ((const struct offer *)b)->domain);
}

/* Sorts the offers by their nodes' values for a key, which may be "". */
static void sort_by_domain(struct offer *offers, size_t count, const char *key)
{
    for (size_t i = 0; i < count; i++) {
        const char *value = *key ? node_label_value(offers[i].node, key) : NULL;
        offers[i].domain = value ? value : "";
    }
    if (*key)
        qsort(offers, count, sizeof *offers, compare_domains);
}

static size_t domain_size(const struct offer *offers, size_t count)
{
    size_t size = 1;
    while (size < count && compare_domains(offers, &offers[size]) == 0)
        size++;
    return size;
}

/* Of nodes that are all vacant, puts first those that span the fewest of the pool's narrowest
 * domains: the smallest that has enough, or else the largest ones. */
static void keep_together(const struct pool *pool, struct offer *offers, size_t count,
                          size_t needed)
{
    struct labels keys = pool_topology(pool);
    if (!pool->has_labels || !keys.count || needed < 2)
        return;
    sort_by_domain(offers, count, keys.items[keys.count - 1]);
    for (size_t first = 0, size; first < count; first += size) {
        size = domain_size(offers + first, count - first);
        size_t rank = size >= needed ? size : 2 * count - size;
        for (size_t i = first; i < first + size; i++)
            offers[i].rank = (int64_t)(rank * count + first);
    }
    offers_sort(offers, count);
}

/* The first start from then on at which enough of the offers are open, which it puts first. Each
 * round but the first and last takes it past the end of some booking. */
static int64_t first_start_ms(const struct opening_search *search, struct offer *offers,
                              size_t count, size_t needed, int64_t from_ms)
{
    for (;; from_ms = offers[needed - 1].open_ms) {
        for (size_t i = 0; i < count; i++)
            offers[i].open_ms =
                opening_unbooked_ms(search, offers[i].node, max_i64(from_ms, offers[i].clear_ms));
        offers_sort(offers, count);
        if (offers[needed - 1].open_ms == from_ms)
            return from_ms;
    }
}

struct slot opening_find(const struct opening_search *search, int64_t from_ms)
{
    const struct booking *booking = search->booking;
    size_t count, open = 0;
    struct offer *offers = offers_gather(search, &count), *best = NULL;
    size_t needed = booking->maintenance ? count : (size_t)booking->nodes;
    sort_by_domain(offers, count, booking->within);
    for (size_t first = 0, size; first < count; first += size) {
        struct offer *domain = offers + first;
        size = domain_size(domain, count - first);
        int64_t start_ms =
            size >= needed ? first_start_ms(search, domain, size, needed, from_ms) : 0;
        if (!start_ms || (best && best->open_ms <= start_ms))
            continue;
        best = domain;
        for (open = needed; open < size && domain[open].open_ms == start_ms;)
            open++;
    }
    if (best && !booking->n_berths)
        keep_together(state_pool(search->state, booking->pool), best, open, needed);
    struct slot slot = best ? offers_slot(search, best->open_ms, best, needed) : (struct slot){0};
    free(offers);
    return slot;
}

struct slot opening_find_allowed(const struct opening_search *search, int64_t from_ms)
{
    const struct booking *booking = search->booking;
    while (from_ms && from_ms <= search->now_ms + BOOKING_AHEAD_MAX_MS) {
        struct slot slot = opening_find(search, from_ms);
        if (!slot.from_ms || booking->maintenance)
            return slot;
        struct ceiling ceiling;
        from_ms = ceiling_passed(search, slot, &ceiling)
                      ? ceiling.next_ms
                      : earnings_open_ms(search->state, booking, slot.from_ms);
        if (from_ms == slot.from_ms)
            return slot;
    }
    return (struct slot){0};
}
