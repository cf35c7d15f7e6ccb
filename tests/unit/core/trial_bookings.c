/* Bookings, made and cancelled at random. What they promise is checked against the requests as they
 * were sent, and against the executors' own records of what runs. */
#include <stdlib.h>
#include <string.h>

#include "core/booking.h"
#include "core/budget.h"
#include "core/standing.h"
#include "tests/unit/core/trial.h"
#include "tests/unit/unit.h"

enum { DEALS_MAX = 64 };

/* A booking that was acknowledged. */
struct deal {
    int64_t id, milli_gpus;
    char word[24];
    const char *budget;
    int64_t from_ms, for_ms; /* With --asap, the first is only the earliest. */
    bool asap, maintenance;

    /* As last seen. */
    int64_t joined_ms[LAB_NODES_MAX], until_ms, node_milli_gpus;
    size_t nodes;
    int64_t owed; /* For the time that it has had those nodes. */
};

struct memory {
    struct deal deals[DEALS_MAX];
    size_t count;
    int64_t seen_ms;
};

/* Tries each window that begins or ends with a booking, against the top-level budget's share. */
static void check_earnings(const struct state *state, const struct booking *made)
{
    const struct pool *pool = state_pool(state, made->pool);
    const struct budget *top = state_budget(state, made->budget);
    while (top->parent->parent)
        top = top->parent;
    double earned = (double)account_share_of(top->accounts.items[pool->id - 1], MILLION * MILLION) /
                    1e12 * (double)pool->milli_gpus * (double)pool->window_ms;
    for (size_t i = 0; i < 2 * state->bookings.count; i++) {
        const struct booking *edge = state->bookings.items[i / 2];
        int64_t from_ms = i % 2 ? edge->from_ms : edge->until_ms - pool->window_ms;
        int64_t to_ms = from_ms + pool->window_ms, booked = 0;
        for (size_t j = 0; j < state->bookings.count; j++) {
            const struct booking *other = state->bookings.items[j];
            if (other->pool == made->pool &&
                budget_is_within(state_budget(state, other->budget), top))
                booked +=
                    other->nodes * other->node_milli_gpus *
                    max_i64(min_i64(other->until_ms, to_ms) - max_i64(other->from_ms, from_ms), 0);
        }
        if (from_ms < made->until_ms && to_ms > made->from_ms && (double)booked > earned * 1.000001)
            fail_msg("booking %" PRId64 " is more than %s earns", made->id, top->path);
    }
}

static void see(struct deal *deal, const struct booking *booking)
{
    deal->nodes = booking && booking->state < BOOKING_ENDED ? booking->n_berths : 0;
    for (size_t i = 0; i < deal->nodes; i++) {
        deal->joined_ms[i] = booking->berths[i].from_ms;
        deal->until_ms = booking->until_ms;
        deal->node_milli_gpus = booking->node_milli_gpus;
    }
}

static void book(struct trial *trial, struct memory *memory)
{
    static const int64_t gpus[] = {1, 4, 8, 8, 16, 24};
    struct lab *lab = &trial->lab;
    const char *nodes[] = {state_node(lab->state, roll(trial, 1, trial->nodes))->name,
                           state_node(lab->state, roll(trial, 1, trial->nodes))->name};
    struct reserve reserve = {.maintenance = chance(trial, 25), .asap = chance(trial, 30)};
    reserve.in_ms = chance(trial, 20) ? 0 : roll(trial, 0, 12 * HOUR_MS);
    reserve.for_ms = roll(trial, SECOND_MS, chance(trial, 80) ? 4 * HOUR_MS : DAY_MS);
    if (reserve.maintenance) {
        reserve.nodes = nodes;
        reserve.n_nodes = (size_t)roll(trial, 1, COUNT_OF(nodes));
        reserve.reason = "a test";
    } else {
        reserve.budget = PICK(trial, trial_leaves);
        reserve.milli_gpus = PICK(trial, gpus) * WHOLE_GPU;
        reserve.within = chance(trial, 15) ? "rack" : "";
    }
    if (!lab_try(lab, PICK(trial, trial->users), COMMAND_RESERVE, &reserve)) {
        /* The start that a refusal offers can be had. */
        const char *offered = strstr(lab->error.message, ", at ");
        if (!offered || !strstr(lab->error.message, "The earliest"))
            return;
        reserve.from_ms = strtoll(strrchr(offered, ' '), NULL, 10);
        assert_true(reserve.from_ms > lab->now_ms + reserve.in_ms);
        lab_do(lab, LAB_ADMIN, COMMAND_RESERVE, &reserve);
    }
    const struct booking *booking = booking_find(lab->state, lab->receipt_id);
    struct deal *deal = &memory->deals[memory->count++];
    *deal =
        (struct deal){booking->id,
                      reserve.milli_gpus,
                      .budget = reserve.budget,
                      .from_ms = reserve.from_ms ? reserve.from_ms : lab->now_ms + reserve.in_ms,
                      .for_ms = reserve.for_ms,
                      .asap = reserve.asap,
                      .maintenance = reserve.maintenance};
    memcpy(deal->word, show_decimal(deal->id, 1).text, sizeof deal->word - 1);
    see(deal, booking);
    if (!reserve.maintenance && booking->from_ms) {
        assert_true((int64_t)booking->n_berths * booking->node_milli_gpus >= reserve.milli_gpus);
        check_earnings(lab->state, booking);
    }
}

static struct deal *recent_deal(struct trial *trial, struct memory *memory)
{
    int64_t count = (int64_t)memory->count;
    return count ? &memory->deals[roll(trial, max_i64(count - 4, 0), count - 1)] : NULL;
}

static void move(struct trial *trial, void *untyped)
{
    struct memory *memory = untyped;
    const struct deal *deal = recent_deal(trial, memory);
    if (deal && chance(trial, 12))
        lab_try(&trial->lab, LAB_ADMIN, COMMAND_BOOKING_CANCEL,
                &(struct booking_cancel){deal->word});
    else if (memory->count < DEALS_MAX && chance(trial, 50))
        book(trial, memory);
}

static void submit(struct trial *trial, void *memory, struct submit *job)
{
    const struct deal *deal = recent_deal(trial, memory);
    if (!deal || deal->maintenance || !chance(trial, 30))
        return;
    job->reservation = deal->word;
    job->budget = deal->budget;
    job->milli_gpus = min_i64(job->milli_gpus, deal->milli_gpus);
}

/* In a calm trial every executor answers, so the nodes are clear to the millisecond. */
static void check_nodes(struct trial *trial, const struct deal *deal, const struct booking *booking)
{
    const struct lab *lab = &trial->lab;
    for (size_t i = 0; i < lab->processes.count; i++) {
        const struct process *process = &lab->processes.items[i];
        const struct job *job = job_table_get(&lab->state->jobs, process->member.job);
        bool inside = false;
        for (size_t j = 0; j < deal->nodes; j++)
            inside |= booking->berths[j].node == process->member.node &&
                      deal->joined_ms[j] <= lab->now_ms;
        if (job->terms.booking == deal->id) {
            if (lab->now_ms < booking->from_ms)
                fail_msg("job %" PRId64 " runs before its booking", job->id);
        } else if (trial->is_calm && inside && process->end_ms > lab->now_ms &&
                   (deal->maintenance || process->min_runtime_ms)) {
            fail_msg("job %" PRId64 " is still on a node of booking %" PRId64, job->id, deal->id);
        }
    }
}

static void check_deal(struct trial *trial, struct deal *deal, int64_t since_ms)
{
    int64_t now_ms = trial->lab.now_ms;
    const struct booking *booking = booking_find(trial->lab.state, deal->id);
    for (size_t i = 0; i < deal->nodes; i++)
        deal->owed +=
            deal->node_milli_gpus *
            max_i64(min_i64(now_ms, deal->until_ms) - max_i64(since_ms, deal->joined_ms[i]), 0);
    see(deal, booking);
    if (!booking)
        return;
    assert_int_equal(booking->charged + booking->rate * (now_ms - booking->charged_until_ms),
                     deal->owed);
    if (booking->from_ms && booking->state != BOOKING_CANCELLED) {
        assert_true(deal->asap ? booking->from_ms >= deal->from_ms
                               : booking->from_ms == deal->from_ms);
        assert_int_equal(booking->until_ms, booking->from_ms + deal->for_ms);
    }
    if (booking->state < BOOKING_ENDED)
        check_nodes(trial, deal, booking);
}

static void check(struct trial *trial, void *untyped)
{
    struct memory *memory = untyped;
    for (size_t i = 0; i < memory->count; i++)
        check_deal(trial, &memory->deals[i], memory->seen_ms);
    memory->seen_ms = trial->lab.now_ms;
}

/* One that still has no start may never have one. */
static void wind_down(struct trial *trial, void *untyped)
{
    const struct memory *memory = untyped;
    for (size_t i = 0; i < memory->count; i++) {
        const struct booking *booking = booking_find(trial->lab.state, memory->deals[i].id);
        if (booking && booking->asap && booking->state < BOOKING_ACTIVE)
            lab_do(&trial->lab, LAB_ADMIN, COMMAND_BOOKING_CANCEL,
                   &(struct booking_cancel){memory->deals[i].word});
    }
}

const struct trial_part trial_bookings = {sizeof(struct memory), .submit = submit, .move = move,
                                          .check = check, .wind_down = wind_down};
