#include "policy/promises.h"

#include "core/account.h"
#include "core/constraint.h"
#include "core/job.h"
#include "core/options.h"
#include "core/promise.h"
#include "policy/bookings.h"
#include "policy/claims.h"
#include "policy/constraints.h"
#include "policy/grounds.h"
#include "policy/limits.h"
#include "policy/options.h"
#include "policy/placement.h"

static int64_t opens_ms(const struct rooms *rooms, const struct room *room, const struct job *job,
                        int64_t room_by_ms)
{
    if (!room->promised || room->promised->id == job->id ||
        promise_admits(rooms->state, room->due_ms, &job->terms, room_by_ms))
        return room_by_ms;
    const struct terms *promised = &room->promised->terms;
    return max_i64(room_by_ms + 1, room->due_ms + promised->min_runtime_ms + promised->grace_ms);
}

static void say(struct buffer *text, const struct state *state, const struct room *room,
                const struct job *job)
{
    (void)state, (void)job;
    buffer_printf(text,
                  "the room that it could have is promised to job %" PRId64
                  ", and it might not be gone in time",
                  room->promised->id);
}

const struct filter promise_filter = {"promised_to_another", NULL, opens_ms, say};

/* Whether the job would fit on all its nodes, were everything stopped that may be. */
static bool is_ripe(struct pass *pass, const struct job *job)
{
    for (size_t i = 0; i < job->pledge->n_nodes; i++) {
        const struct room *room = room_of(&pass->rooms, job->pledge->nodes[i]);
        if (room_offer(room, REACH_EXPOSED) <
            share_rate(terms_share(&job->terms, room->node->capacity, 0)))
            return false;
    }
    return true;
}

/* A job with a long grace needs its notice before the last protection on the nodes has ended. */
static void give_notices(struct pass *pass, const struct job *job)
{
    for (size_t i = 0; i < job->pledge->n_nodes; i++) {
        const struct room *room = room_of(&pass->rooms, job->pledge->nodes[i]);
        if (room_fits_now(room, terms_share(&job->terms, room->node->capacity, 0)))
            continue;
        for (size_t j = 0; j < room->node->members.count; j++) {
            const struct job *occupant = room->node->members.items[j]->job;
            int64_t notice_ms = pledge_clear_by_ms(job->pledge) - occupant->terms.grace_ms;
            if (!pass_may_stop(pass, occupant) || room_has_taken(room, occupant))
                continue;
            if (notice_ms > pass->now_ms) {
                pass_wake_at(pass, notice_ms);
                continue;
            }
            options_bid(pass, job, PROSPECT_NOTICE, 0);
            pass_stop(pass, occupant, OUTCOME_PREEMPTED, job->id);
        }
    }
}

void promises_keep(struct pass *pass)
{
    for (size_t i = 0; i < pass->pool->n_promised; i++) {
        const struct job *job = pass->pool->promised[i];
        if (plan_has_ceded(pass->plan, job))
            continue;
        if (!is_ripe(pass, job) || !placement_find(pass, job))
            give_notices(pass, job);
    }
}

static void make_promise(struct pass *pass, const struct job *job, const struct site *site)
{
    int64_t count = job->terms.nodes, due_ms = site->room_by_ms;
    struct room **rooms = site->rooms;
    for (int64_t i = 0; i < count; i++)
        room_promise(&pass->rooms, rooms[i], job, due_ms);
    pass_tally(pass, account_top(job->account))->promised = true;
    pass_tally(pass, account_top(job->account))->newly_promised = job;
    pass->promises++;
    pass_count_added(pass, job);
    struct promise promise = {job->id, pass_node_ids(pass, rooms, count), (size_t)count, due_ms,
                              job->option};
    options_bid(pass, job, PROSPECT_PROMISE, due_ms);
    VECTOR_PUSH(&pass->plan->decisions, (struct decision){COMMAND_PROMISE, {.promise = promise}});
}

static bool suitable_nodes_are_enough(struct pass *pass, const struct job *job)
{
    return constraint_count_nodes(job->constraint, pass->pool, node_could_hold, &job->terms,
                                  job->terms.nodes) >= job->terms.nodes;
}

static enum promise_verdict check_size(const struct pass *pass, const struct terms *terms)
{
    if (terms->nodes == 1 && !rooms_have_size(&pass->rooms, terms_rate(terms)))
        return PROMISE_TOO_SMALL;
    /* One that the nodes in service could not hold must not use up its team's turn. */
    return rooms_large_enough(&pass->rooms, terms) < terms->nodes ? PROMISE_NO_NODES : PROMISE_MADE;
}

bool promises_suit(const struct pass *pass, const struct terms *terms)
{
    return check_size(pass, terms) == PROMISE_MADE;
}

bool promises_turn_is_open(struct pass *pass, const struct account *top)
{
    const struct tally *tally = pass_tally(pass, top);
    return !tally->promised && !tally->unpromised && pass->promises < POOL_PROMISES_MAX;
}

/* PROMISE_MADE if nothing stands in its way but finding the nodes. */
static enum promise_verdict check_turn(struct pass *pass, const struct job *job)
{
    if (job_principal(job)->pledge)
        return PROMISE_HELD;
    if (!promises_suit(pass, &job->terms))
        return check_size(pass, &job->terms);
    struct tally *top = pass_tally(pass, account_top(job->account));
    if (top->promised)
        return PROMISE_BUDGET_HAS_ONE;
    if (top->unpromised)
        return top->unpromised->id == job->id ? PROMISE_NO_NODES : PROMISE_NOT_ITS_TURN;
    return pass->promises < POOL_PROMISES_MAX ? PROMISE_MADE : PROMISE_POOL_IS_FULL;
}

const struct job *promises_soonest(struct pass *pass, const struct job *const *options,
                                   size_t count)
{
    const struct job *soonest = options[0];
    int64_t soonest_ms = INT64_MAX;
    for (size_t i = 0; count > 1 && i < count; i++) {
        struct site site;
        if (check_turn(pass, options[i]) == PROMISE_MADE && claims_find(pass, options[i], &site) &&
            site.room_by_ms < soonest_ms) {
            soonest = options[i];
            soonest_ms = site.room_by_ms;
        }
    }
    return soonest;
}

enum promise_verdict promises_offer(struct pass *pass, const struct job *job)
{
    enum promise_verdict verdict = check_turn(pass, job);
    if (verdict != PROMISE_MADE)
        return verdict;
    struct site site;
    if (claims_find(pass, job, &site)) {
        if (!limits_spare_bookings(pass, job, site.room_by_ms))
            return PROMISE_NO_NODES;
        make_promise(pass, job, &site);
        return PROMISE_MADE;
    }
    if (job_constraint(job) && !suitable_nodes_are_enough(pass, job))
        return PROMISE_NO_NODES;
    pass_tally(pass, account_top(job->account))->unpromised =
        bookings_keep_out(pass, job) ? NULL : job;
    wake_when_window_slides(pass);
    return PROMISE_NO_NODES;
}
