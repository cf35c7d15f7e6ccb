#include "core/mending.h"

#include <stdlib.h>
#include <string.h>

#include "core/booked_job.h"
#include "core/labels.h"

/* A booking made with --asap is moved up for no less, unless it can then begin at once. */
#define WORTH_MOVING_MS MINUTE_MS

static bool belongs(const struct booking *booking, const struct node *node)
{
    return opening_suits(booking, node) &&
           (!*booking->domain ||
            strcmp(node_label_value(node, booking->within), booking->domain) == 0);
}

static bool is_whole(const struct opening_search *search)
{
    const struct booking *booking = search->booking;
    for (size_t i = 0; i < booking->n_berths; i++) {
        const struct node *node = state_node(search->state, booking->berths[i].node);
        if (booking->berths[i].from_ms > max_i64(booking->from_ms, search->now_ms) ||
            (booking->maintenance ? node->removed : !belongs(booking, node)))
            return false;
    }
    return booking->maintenance || (int64_t)booking->n_berths == booking->nodes;
}

/* When the node is or could be the booking's, for the rest of its time; 0 if it cannot. */
static int64_t joins_ms(const struct opening_search *search, const struct offer *offer)
{
    const struct booking *booking = search->booking;
    const struct berth *berth = berth_of(offer->node, booking->id);
    if (booking->maintenance)
        return offer->node->removed ? 0 : booking->from_ms;
    if (!belongs(booking, offer->node))
        return 0;
    int64_t at_ms = max_i64(max_i64(booking->from_ms, search->now_ms), offer->clear_ms);
    for (size_t i = 0; i < offer->node->berths.count; i++) {
        const struct berth *other = offer->node->berths.items[i];
        if (other != berth && other->from_ms < booking->until_ms)
            at_ms = max_i64(at_ms, other->booking->until_ms);
    }
    return berth ? min_i64(at_ms, berth->from_ms) : at_ms < booking->until_ms ? at_ms : 0;
}

/* False if no start between those times is possible. This is asked in every pass, and
 * the answer is mostly no, which a count can tell. */
static bool could_start_by(const struct opening_search *search, int64_t from_ms, int64_t latest_ms)
{
    size_t count;
    struct offer *offers = offers_gather(search, &count);
    int64_t open = 0,
            needed = search->booking->maintenance ? (int64_t)count : search->booking->nodes;
    for (size_t i = 0; i < count; i++)
        open += opening_unbooked_ms(search, offers[i].node, max_i64(from_ms, offers[i].clear_ms)) <=
                latest_ms;
    free(offers);
    return open >= needed;
}

/* Leaves out the offers that are no better than the nodes that it has, if those are enough. */
static size_t drop_worse(const struct booking *booking, struct offer *offers, size_t count)
{
    int64_t own = 0, last_ms = 0;
    for (size_t i = 0; i < count; i++)
        if (berth_of(offers[i].node, booking->id)) {
            own++;
            last_ms = max_i64(last_ms, offers[i].open_ms);
        }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (own < booking->nodes || offers[i].open_ms < last_ms ||
            berth_of(offers[i].node, booking->id))
            offers[kept++] = offers[i];
    return kept;
}

static bool mend(const struct opening_search *search, struct slot *slot)
{
    const struct booking *booking = search->booking;
    size_t count, usable = 0;
    struct offer *offers = offers_gather(search, &count);
    for (size_t i = 0; i < count; i++) {
        offers[i].open_ms = joins_ms(search, &offers[i]);
        if (offers[i].open_ms)
            offers[usable++] = offers[i];
    }
    usable = drop_worse(booking, offers, usable);
    offers_sort(offers, usable);
    /* With no node left it has no domain, and takes that of the first that it can have. */
    size_t kept = 0;
    for (size_t i = 0; i < usable; i++)
        if (!*booking->within || strcmp(node_label_value(offers[i].node, booking->within),
                                        node_label_value(offers->node, booking->within)) == 0)
            offers[kept++] = offers[i];
    usable = kept;
    *slot = offers_slot(search, booking->from_ms, offers,
                        (size_t)min_i64((int64_t)usable, booking->nodes));
    free(offers);
    bool differs = slot->n_berths != booking->n_berths;
    for (size_t i = 0; !differs && i < slot->n_berths; i++) {
        const struct berth *berth =
            berth_of(state_node(search->state, slot->berths[i].node), booking->id);
        differs = !berth || berth->from_ms != slot->berths[i].from_ms;
    }
    return differs;
}

bool mending_rethink(const struct opening_search *search, struct slot *slot)
{
    const struct booking *booking = search->booking;
    bool whole = is_whole(search);
    if (!whole && !booking->asap && booking->state == BOOKING_BOOKED && *booking->within) {
        *slot = opening_find(search, booking->from_ms);
        if (slot->from_ms == booking->from_ms)
            return true;
    }
    if (!booking->asap || booking->state == BOOKING_ACTIVE || (booking->maintenance && !whole))
        return !whole && mend(search, slot);
    int64_t soonest_ms = max_i64(booking->not_before_ms, search->now_ms);
    if (whole && (booking->from_ms <= soonest_ms ||
                  !could_start_by(search, soonest_ms,
                                  max_i64(soonest_ms, booking->from_ms - WORTH_MOVING_MS))))
        return false;
    *slot = opening_find_allowed(search, soonest_ms);
    if (!whole)
        return slot->from_ms || booking->from_ms;
    return slot->from_ms &&
           (slot->from_ms == soonest_ms || slot->from_ms + WORTH_MOVING_MS <= booking->from_ms);
}

const struct node *mending_stand_in(const struct opening_search *search, const bool *taken)
{
    const struct booking *booking = search->booking;
    const struct node *found = NULL;
    size_t count;
    struct offer *offers = offers_gather(search, &count);
    for (size_t i = 0; i < count && !found; i++) {
        const struct node *node = offers[i].node;
        if (!taken[node->index] && belongs(booking, node) && !berth_of(node, booking->id) &&
            opening_unbooked_ms(search, node, booking->from_ms) == booking->from_ms &&
            offers[i].clear_ms <= booking->from_ms)
            found = node;
    }
    free(offers);
    return found;
}
