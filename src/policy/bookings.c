#include "policy/bookings.h"

#include "core/booked_job.h"
#include "core/booking.h"
#include "core/promise.h"
#include "core/reserve.h"
#include "policy/gates.h"
#include "policy/order.h"
#include "policy/placement.h"
#include "policy/search.h"

static bool in_use(const struct state *state, const struct pool *pool)
{
    (void)state;
    return pool->bookings.count;
}

static int64_t opens_ms(const struct rooms *rooms, const struct room *room, const struct job *job,
                        int64_t room_by_ms)
{
    const struct berth *berth;
    if (room->node->maintenances)
        return FILTER_NEVER;
    if (job->terms.booking) {
        berth = berth_of(room->node, job->terms.booking);
        if (!berth)
            return FILTER_NEVER;
        if (berth->from_ms > rooms->now_ms)
            return max_i64(berth->from_ms, room_by_ms + 1);
    }
    if (!berth_in_way(rooms->state, room->node, job, room_by_ms))
        return room_by_ms;
    int64_t at_ms = room_by_ms + 1;
    for (size_t i = 0; i < room->node->berths.count; i++) {
        berth = room->node->berths.items[i];
        if (booking_excludes(berth->booking, &job->terms) &&
            !promise_admits(rooms->state, berth->from_ms - booking_margin_ms(rooms->state) - 1,
                            &job->terms, at_ms))
            at_ms = max_i64(at_ms, berth->booking->until_ms);
    }
    return at_ms;
}

static void say(struct buffer *text, const struct state *state, const struct room *room,
                const struct job *job)
{
    int64_t now_ms = state->cluster.now_ms;
    const struct berth *berth = berth_in_way(state, room->node, job, now_ms);
    for (size_t i = 0; !berth && i < room->node->berths.count; i++)
        if (booking_excludes(room->node->berths.items[i]->booking, &job->terms))
            berth = room->node->berths.items[i];
    if (!berth) {
        buffer_add_text(text, "the room that it could have is outside its booking");
        return;
    }
    const struct booking *booking = berth->booking;
    buffer_printf(text, "the room that it could have is booked for %s (booking %" PRId64 ")",
                  booking->maintenance ? "maintenance" : state_budget(state, booking->budget)->path,
                  booking->id);
    if (berth->from_ms > now_ms)
        buffer_printf(text, " in %s, and it might not be gone in time",
                      show_rough_duration(berth->from_ms - now_ms).text);
    else
        buffer_printf(text, " for another %s",
                      show_rough_duration(booking->until_ms - now_ms).text);
}

const struct filter booking_filter = {"booked", in_use, opens_ms, say};

bool tend_bookings(struct pass *pass)
{
    const struct pool *pool = pass->pool;
    if (!pool->bookings.count)
        return false;
    if (bookings_need_tending(pass->state, pool, pass->now_ms, pass->arena)) {
        VECTOR_PUSH(&pass->plan->decisions,
                    (struct decision){COMMAND_BOOKINGS_TEND, .body.bookings = {pool->id}});
        return true;
    }
    for (size_t i = 0; i < pool->bookings.count; i++)
        if (booking_due_ms(pool->bookings.items[i]))
            pass_wake_at(pass, booking_due_ms(pool->bookings.items[i]));
    return false;
}

bool bookings_keep_out(struct pass *pass, const struct job *job)
{
    if (!pass->pool->bookings.count)
        return false;
    int64_t nodes = 0, empty_ms = pass->now_ms;
    for (size_t i = 0; i < pass->rooms.count; i++)
        empty_ms = max_i64(empty_ms, room_empty_ms(&pass->rooms, &pass->rooms.all[i]));
    for (size_t i = 0; i < pass->rooms.count; i++) {
        const struct room *room = &pass->rooms.all[i];
        nodes += room->open && !berth_in_way(pass->state, room->node, job, empty_ms);
    }
    return nodes < job->terms.nodes;
}

/* Each job has its notice as late as its grace allows. */
static void clear_berth(struct pass *pass, const struct berth *berth)
{
    const struct room *room = room_of(&pass->rooms, berth->node);
    for (size_t i = 0; i < room->node->members.count && !pass_is_full(pass); i++) {
        const struct job *job = room->node->members.items[i]->job;
        if (!booking_excludes(berth->booking, &job->terms) || !pass_may_stop(pass, job) ||
            room_has_taken(room, job))
            continue;
        int64_t notice_ms = berth_notice_ms(pass->state, berth, job);
        if (notice_ms > pass->now_ms)
            pass_wake_at(pass, notice_ms);
        else
            pass_stop(pass, job, OUTCOME_DRAINED, 0);
    }
}

int ground_in_booking(struct pass *pass, const struct job *job, const struct room *room,
                      const struct job *victim)
{
    if (victim->terms.booking != job->terms.booking)
        return terms_allocated(&victim->terms) ? NO_GROUND : GROUND_BOOKING;
    if (!terms_allocated(&job->terms))
        return NO_GROUND;
    return !terms_allocated(&victim->terms) || victim->account == job->account
               ? ground_by_rank(pass, job, room, victim)
               : NO_GROUND;
}

bool booking_find_room(struct pass *pass, const struct job *job)
{
    if (placement_take_free(pass, job))
        return true;
    struct site *site =
        search_site(pass, job, terms_allocated(&job->terms) ? REACH_EXPOSED : REACH_UNALLOCATED,
                    ground_in_booking);
    if (site)
        pass_place(pass, job, site);
    return site;
}

/* The booking is paid for already, so standings do not matter: its users take turns. */
static bool goes_before(struct pass *pass, const struct job *a, const struct job *b)
{
    if (terms_allocated(&a->terms) != terms_allocated(&b->terms))
        return terms_allocated(&a->terms);
    int order = COMPARE(pass_tally(pass, a->account)->turn, pass_tally(pass, b->account)->turn);
    return a->account == b->account ? order_job_before(a, b) : order ? order < 0 : a->id < b->id;
}

static void serve_booking(struct pass *pass, const struct booking *booking)
{
    size_t count = 0;
    for (const struct queue *queue = booking->queues; queue; queue = queue->next)
        count++;
    const struct job **heads = ARENA_NEW(pass->arena, const struct job *, count);
    count = 0;
    for (const struct queue *queue = booking->queues; queue; queue = queue->next)
        heads[count++] = queue->jobs;
    while (count && !pass_is_full(pass)) {
        size_t first = 0;
        for (size_t i = 1; i < count; i++)
            if (goes_before(pass, heads[i], heads[first]))
                first = i;
        const struct job *job = heads[first];
        bool placed = gates_pass(pass, job) && booking_find_room(pass, job);
        heads[first] = placed && job->next ? job->next : heads[--count];
    }
}

void bookings_keep(struct pass *pass)
{
    for (size_t i = 0; i < pass->pool->bookings.count; i++) {
        const struct booking *booking = pass->pool->bookings.items[i];
        int64_t clearing_ms = booking->from_ms - booking_margin_ms(pass->state) - GRACE_MAX_MS;
        if (clearing_ms > pass->now_ms)
            pass_wake_at(pass, clearing_ms);
        for (size_t j = 0; clearing_ms <= pass->now_ms && j < booking->n_berths; j++)
            clear_berth(pass, &booking->berths[j]);
        if (booking->state == BOOKING_ACTIVE)
            serve_booking(pass, booking);
    }
}
