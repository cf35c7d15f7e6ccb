/* The queries about bookings. */
#include "wire/booking_views.h"

#include "core/booking.h"
#include "core/budget.h"
#include "core/pool.h"
#include "core/reserve.h"
#include "server/queries.h"
#include "server/usage_sweep.h"

static void count_jobs(const struct node *node, const struct booking *booking,
                       struct booking_view *view)
{
    for (size_t i = 0; i < node->members.count; i++) {
        const struct member *member = node->members.items[i];
        const struct job *job = member->job;
        if (job->terms.booking != booking->id || !job->attempt->launch_ms)
            continue;
        view->milli_gpus_used += member->share.milli_gpus;
        view->jobs_running += member == job->attempt->members;
    }
}

static struct booking_view view_booking(struct asking *asking, const struct booking *booking)
{
    const struct state *state = asking->state;
    int64_t now_ms = asking->outlook.now_ms;
    int64_t uncharged_ms = min_i64(now_ms, booking->until_ms) - booking->charged_until_ms;
    struct booking_view view = {
        .id = booking->id,
        .name = booking->name,
        .state = booking->state,
        .maintenance = booking->maintenance,
        .asap = booking->asap,
        .pool = state_pool(state, booking->pool)->name,
        .budget = state_budget(state, booking->budget)->path,
        .user = state_identity(state, booking->user)->name,
        .reason = booking->reason,
        .from_ms = booking->from_ms,
        .until_ms = booking->until_ms,
        .length_ms = booking->length_ms,
        .milli_gpus = booking_milli_gpus(booking),
        .nodes = ARENA_NEW(asking->arena, const char *, booking->n_berths),
        .n_nodes = booking->n_berths,
        .gpu_hours = (double)(booking_milli_gpus(booking) * booking->length_ms) / GPU_HOUR,
        .charged_gpu_hours = (double)(booking->charged + booking->rate * uncharged_ms) / GPU_HOUR,
        .created_ms = booking->made_ms,
        .require = (const char **)booking->require,
        .n_require = booking->n_require,
        .within = booking->within,
    };
    for (size_t i = 0; i < booking->n_berths; i++) {
        const struct berth *berth = &booking->berths[i];
        const struct node *node = state_node(state, berth->node);
        view.nodes[i] = node->name;
        view.milli_gpus += booking->maintenance ? node->capacity.milli_gpus : 0;
        if (booking_is_over(booking))
            continue;
        if (berth->from_ms > max_i64(booking->from_ms, now_ms))
            view.whole_by_ms = max_i64(view.whole_by_ms, berth->from_ms);
        else
            view.milli_gpus_held += node->capacity.milli_gpus;
        count_jobs(node, booking, &view);
    }
    view.jobs_waiting = booking->jobs - view.jobs_running;
    return view;
}

bool answer_bookings(struct asking *asking, const void *query, void *view)
{
    const struct bookings_query *wanted = query;
    const struct state *state = asking->state;
    const struct booking *only = NULL;
    const struct pool *pool = NULL;
    const struct budget *budget = state_budget(state, 0);
    if ((*wanted->booking && !(only = booking_lookup(state, wanted->booking, asking->error))) ||
        (*wanted->pool && !(pool = pool_lookup(state, wanted->pool, asking->error))) ||
        (*wanted->budget && !(budget = budget_lookup(state, wanted->budget, asking->error))))
        return false;
    struct booking_view *rows =
        ARENA_NEW(asking->arena, struct booking_view, state->bookings.count);
    size_t count = 0;
    for (size_t i = 0; i < state->bookings.count; i++) {
        const struct booking *booking = state->bookings.items[i];
        if ((only ? booking == only : wanted->all || !booking_is_over(booking)) &&
            (!pool || booking->pool == pool->id) &&
            budget_is_within(state_budget(state, booking->budget), budget))
            rows[count++] = view_booking(asking, booking);
    }
    *(struct bookings_view *)view = (struct bookings_view){rows, count, asking->outlook.now_ms};
    return true;
}

bool answer_offer(struct asking *asking, const void *query, void *view)
{
    struct proposal proposal;
    struct offer_view *offer = view;
    if (!reserve_check(query, asking->error) ||
        !reserve_propose(asking->state, asking->user, query, asking->outlook.now_ms, asking->arena,
                         &proposal, asking->error))
        return false;
    *offer = (struct offer_view){!proposal.obstacle, proposal.obstacle,
                                 view_booking(asking, &proposal.booking), asking->outlook.now_ms};
    offer->booking.id = 0;
    return true;
}
