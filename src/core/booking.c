#include "core/booking.h"

#include <stdlib.h>
#include <string.h>

#include "core/booked_job.h"
#include "core/booking_charge.h"
#include "core/earnings.h"
#include "core/labels.h"
#include "core/ledger.h"
#include "core/node.h"

#define VECTOR_DROP(vector, at)                                                                    \
    memmove(&(vector)->items[at], &(vector)->items[(at) + 1],                                      \
            (--(vector)->count - (at)) * sizeof(void *))

static void note_due(struct state *state, const struct booking *booking)
{
    int64_t due_ms = booking_due_ms(booking);
    if (due_ms && (!state->bookings_due_ms || due_ms < state->bookings_due_ms))
        state->bookings_due_ms = due_ms;
}

/* Puts a booking that is not over on its nodes, and in its account. */
static void enter(struct state *state, struct booking *booking)
{
    for (size_t i = 0; i < booking->n_berths; i++) {
        struct berth *berth = &booking->berths[i];
        struct node *node = state_node(state, berth->node);
        size_t at = node->berths.count;
        berth->booking = booking;
        VECTOR_PUSH(&node->berths, berth);
        for (; at && node->berths.items[at - 1]->from_ms > berth->from_ms; at--)
            node->berths.items[at] = node->berths.items[at - 1];
        node->berths.items[at] = berth;
        node->maintenances += booking->maintenance && booking->state == BOOKING_ACTIVE;
    }
    booking_count(state, booking, 1);
}

/* Every change to its state, berths or charge goes between this and `enter`. */
static void leave(struct state *state, struct booking *booking)
{
    for (size_t i = 0; i < booking->n_berths; i++) {
        struct node *node = state_node(state, booking->berths[i].node);
        size_t at = 0;
        while (node->berths.items[at] != &booking->berths[i])
            at++;
        VECTOR_DROP(&node->berths, at);
        node->maintenances -= booking->maintenance && booking->state == BOOKING_ACTIVE;
    }
    booking_count(state, booking, -1);
    booking_touch(state, booking);
}

struct booking *booking_insert(struct state *state, const struct booking *record)
{
    struct booking *booking = must_copy(record, sizeof *record);
    schema_adopt(&booking_schema, booking);
    VECTOR_PUSH(&state->bookings, booking);
    if (!booking_is_over(booking)) {
        VECTOR_PUSH(&state_pool(state, booking->pool)->bookings, booking);
        enter(state, booking);
    }
    note_due(state, booking);
    return booking;
}

static void booking_free(struct booking *booking)
{
    schema_release(&booking_schema, booking);
    free(booking);
}

void bookings_close(struct state *state)
{
    for (size_t i = 0; i < state->bookings.count; i++)
        booking_free(state->bookings.items[i]);
    free(state->bookings.items);
    for (size_t i = 0; i < state->pools.count; i++)
        free(state->pools.items[i]->bookings.items);
    for (size_t i = 0; i < state->nodes.count; i++)
        free(state->nodes.items[i]->berths.items);
}

static int compare_with_id(const void *id, const void *item)
{
    return COMPARE(*(const int64_t *)id, (*(struct booking *const *)item)->id);
}

struct booking *booking_find(const struct state *state, int64_t id)
{
    struct booking **found = state->bookings.count
                                 ? bsearch(&id, state->bookings.items, state->bookings.count,
                                           sizeof(struct booking *), compare_with_id)
                                 : NULL;
    return found ? *found : NULL;
}

struct booking *booking_lookup(const struct state *state, const char *word, struct error *error)
{
    int64_t id = 0;
    struct error not_a_number;
    struct booking *booking =
        parse_integer(word, 1, INT64_MAX, &id, &not_a_number) ? booking_find(state, id) : NULL;
    for (size_t i = state->bookings.count; !booking && *word && i--;)
        if (strcmp(state->bookings.items[i]->name, word) == 0)
            booking = state->bookings.items[i];
    if (!booking && id > 0 && id <= state->cluster.last_booking)
        error_set(error, ERROR_NOT_FOUND,
                  "booking %" PRId64 " is over, and is now only in the ledger", id);
    else if (!booking)
        error_set(error, ERROR_NOT_FOUND,
                  "there is no booking \"%.64s\"; `allot reserve list` shows those there are",
                  word);
    return booking;
}

void booking_touch(struct state *state, struct booking *booking)
{
    state_touch(state, RECORD_BOOKING, booking->id, &booking->changed);
    state_pool(state, booking->pool)->revision++;
}

void booking_record(struct state *state, const struct identity *actor,
                    const struct booking *booking, const char *event)
{
    struct buffer nodes = {0};
    for (size_t i = 0; i < booking->n_berths; i++)
        buffer_printf(&nodes, "%s%s", i ? "," : "",
                      state_node(state, booking->berths[i].node)->name);
    ledger_begin(state, booking->maintenance ? "maintenance" : "booking", actor);
    ledger_int(state, "booking", booking->id);
    ledger_text(state, "event", event);
    ledger_text(state, "pool", state_pool(state, booking->pool)->name);
    if (!booking->maintenance) {
        ledger_text(state, "budget", state_budget(state, booking->budget)->path);
        ledger_int(state, "budget_id", booking->budget);
        ledger_int(state, "milli_gpus", booking_milli_gpus(booking));
    }
    if (booking->from_ms) {
        ledger_int(state, "from_ms", booking->from_ms);
        ledger_int(state, "to_ms", booking->until_ms);
    }
    ledger_text(state, "nodes", buffer_text(&nodes));
    if (*booking->reason)
        ledger_text(state, "reason", booking->reason);
    ledger_end(state);
    buffer_close(&nodes);
}

const char *booking_domain(const struct state *state, const struct booking *booking,
                           const struct berth *berths, size_t n_berths)
{
    const char *value = *booking->within && n_berths
                            ? node_label_value(state_node(state, berths->node), booking->within)
                            : NULL;
    return value ? value : "";
}

void booking_move(struct state *state, struct booking *booking, int64_t from_ms,
                  const struct berth *berths, size_t n_berths)
{
    leave(state, booking);
    struct berth *copy = must_copy(berths, n_berths * sizeof *berths);
    free(booking->berths);
    booking->berths = copy;
    booking->n_berths = n_berths;
    replace_text(&booking->domain, booking_domain(state, booking, copy, n_berths));
    if (booking->state == BOOKING_ACTIVE) {
        booking_charge(state, booking, state->cluster.now_ms);
    } else {
        booking->state = from_ms ? BOOKING_BOOKED : BOOKING_WAITING;
        booking->from_ms = from_ms;
        booking->until_ms = from_ms ? from_ms + booking->length_ms : 0;
    }
    enter(state, booking);
    note_due(state, booking);
    booking_record(state, NULL, booking, "moved");
}

/* It has left, and has been charged to its end. */
static void finish(struct state *state, const struct identity *actor, struct booking *booking,
                   enum booking_state final)
{
    struct pool *pool = state_pool(state, booking->pool);
    size_t at = 0;
    while (pool->bookings.items[at] != booking)
        at++;
    VECTOR_DROP(&pool->bookings, at);
    struct span counted = earnings_counted(
        state, booking, final == BOOKING_ENDED ? booking->until_ms : state->cluster.now_ms);
    booking->counted_from_ms = counted.from_ms;
    booking->counted_until_ms = counted.to_ms;
    if (booking->state != BOOKING_ACTIVE)
        booking->from_ms = booking->until_ms = 0;
    booking->state = final;
    booking->rate = 0;
    booking->forget_ms = state->cluster.now_ms + max_i64(pool->window_ms, WINDOW_DEFAULT_MS);
    note_due(state, booking);
    booking_record(state, actor, booking, booking_state_labels[final]);
    booked_jobs_release(state, booking);
}

void booking_cancel(struct state *state, const struct identity *actor, struct booking *booking)
{
    leave(state, booking);
    if (booking->state == BOOKING_ACTIVE) {
        booking->until_ms = state->cluster.now_ms;
        booking_charge(state, booking, booking->until_ms);
    }
    finish(state, actor, booking, BOOKING_CANCELLED);
}

/* When it next begins, ends or gains a node. */
static int64_t next_edge_ms(const struct booking *booking)
{
    if (booking->state != BOOKING_ACTIVE)
        return booking->state == BOOKING_BOOKED ? booking->from_ms : 0;
    int64_t at_ms = booking->until_ms;
    for (size_t i = 0; i < booking->n_berths; i++)
        if (booking->berths[i].from_ms > booking->charged_until_ms)
            at_ms = min_i64(at_ms, booking->berths[i].from_ms);
    return at_ms;
}

int64_t booking_due_ms(const struct booking *booking)
{
    if (booking_is_over(booking))
        return booking->forget_ms;
    int64_t edge_ms = next_edge_ms(booking);
    return booking->rate ? min_i64(edge_ms, booking->charged_until_ms + CONFIRM_INTERVAL_MS)
                         : edge_ms;
}

static void advance(struct state *state, struct booking *booking, int64_t to_ms)
{
    leave(state, booking);
    bool begins = booking->state == BOOKING_BOOKED;
    booking->state = BOOKING_ACTIVE;
    booking_charge(state, booking, to_ms);
    if (to_ms == booking->until_ms) {
        finish(state, NULL, booking, BOOKING_ENDED);
        return;
    }
    enter(state, booking);
    if (begins)
        booking_record(state, NULL, booking, "began");
    for (size_t i = 0; begins && booking->maintenance && i < booking->n_berths; i++)
        node_withdraw(state, state_node(state, booking->berths[i].node));
}

void bookings_settle(struct state *state)
{
    int64_t now_ms = state->cluster.now_ms, due_ms;
    for (size_t i = 0; i < state->bookings.count; i++) {
        struct booking *booking = state->bookings.items[i];
        while (!booking_is_over(booking) && (due_ms = booking_due_ms(booking)) && due_ms <= now_ms)
            advance(state, booking, min_i64(next_edge_ms(booking), now_ms));
    }
    bookings_forget(state);
}

void bookings_forget(struct state *state)
{
    size_t kept = 0;
    state->bookings_due_ms = 0;
    for (size_t i = 0; i < state->bookings.count; i++) {
        struct booking *booking = state->bookings.items[i];
        if (booking_is_over(booking) && booking->forget_ms <= state->cluster.now_ms) {
            state_touch(state, RECORD_BOOKING, booking->id, &booking->changed);
            booking_free(booking);
        } else {
            state->bookings.items[kept++] = booking;
            note_due(state, booking);
        }
    }
    state->bookings.count = kept;
}

static int64_t counted_amount(const struct booking *booking)
{
    return booking_milli_gpus(booking) * (booking->counted_until_ms - booking->counted_from_ms);
}

void bookings_make_room(struct state *state)
{
    struct booking *least = NULL;
    size_t over = 0;
    for (size_t i = 0; i < state->bookings.count; i++) {
        struct booking *booking = state->bookings.items[i];
        over += booking_is_over(booking);
        if (booking_is_over(booking) && (!least || counted_amount(booking) < counted_amount(least)))
            least = booking;
    }
    if (!least || over < ENDED_BOOKINGS_MAX)
        return;
    least->forget_ms = state->cluster.now_ms;
    bookings_forget(state);
}
