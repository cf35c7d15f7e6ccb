#include "policy/limits.h"

#include <stdlib.h>

#include "core/allowance.h"
#include "core/budget.h"
#include "core/guarantee.h"
#include "core/limit.h"
#include "policy/bookings.h"
#include "policy/debug_lane.h"
#include "policy/search.h"

/* A budget's jobs in this pool that the contract lets go, the cheapest to stop first. */
struct crowd {
    const struct job **jobs;
    size_t count;
};

/* Those that are to be stopped, in that order. */
struct leavers {
    VECTOR(const struct job *) jobs;
};

static struct tally *tally_of(struct pass *pass, const struct limit *limit)
{
    return pass_tally(pass, limit->budget->accounts.items[pass->pool->id - 1]);
}

static struct limit_use use_of(struct pass *pass, const struct limit *limit)
{
    struct limit_use use = limit_use(pass->state, limit->budget, limit->pool);
    const struct tally *tally = tally_of(pass, limit);
    return (struct limit_use){use.staying - tally->stopped, use.leaving + tally->stopped,
                              use.promised + tally->added};
}

static bool find_reached(struct pass *pass, const struct job *job, struct limit *reached)
{
    struct limit limits[LIMITS_ON_PATH_MAX];
    for (size_t i = 0, count = limits_over(pass->state, job->budget, pass->pool, limits); i < count;
         i++) {
        *reached = limits[i];
        if (limit_use_total(use_of(pass, reached)) + terms_rate(&job->terms) > reached->rate)
            return true;
    }
    return false;
}

struct leeway limits_leeway(struct pass *pass, const struct account *user)
{
    const struct state *state = pass->state;
    struct leeway leeway = {.now = INT64_MAX, .soon = INT64_MAX};
    struct limit limits[LIMITS_ON_PATH_MAX];
    for (size_t i = limits_over(state, user->budget, pass->pool, limits); i-- > 0;) {
        struct limit_use use = use_of(pass, &limits[i]);
        int64_t left = limits[i].rate - limit_use_total(use);
        leeway.now = min_i64(leeway.now, left);
        if (left + use.leaving < leeway.soon) {
            leeway.soon = left + use.leaving;
            leeway.tightest = tally_of(pass, &limits[i])->account;
        }
        leeway.awaits_bookings |=
            limits[i].pool == EVERY_POOL && state->pools.count > 1 && state->bookings.count;
    }
    return leeway;
}

static const struct booking *find_booking(struct pass *pass, const struct job *job,
                                          int64_t room_by_ms, struct limit *limit)
{
    struct limit limits[LIMITS_ON_PATH_MAX];
    size_t count =
        pass->state->bookings.count ? limits_over(pass->state, job->budget, pass->pool, limits) : 0;
    for (size_t i = 0; i < count; i++) {
        *limit = limits[i];
        const struct booking *booking = limit_booking_in_way(pass->state, *limit, job, room_by_ms,
                                                             tally_of(pass, limit)->added_firm);
        if (!booking)
            continue;
        /* This pool is not planned again when a booking or a protection ends in another. */
        if (limit->pool == EVERY_POOL && pass->state->pools.count > 1)
            pass_wake_at(pass, pass->now_ms + MINUTE_MS);
        return booking;
    }
    return NULL;
}

bool limits_spare_bookings(struct pass *pass, const struct job *job, int64_t room_by_ms)
{
    return !find_booking(pass, job, room_by_ms, &(struct limit){0});
}

static bool admits(struct pass *pass, const struct job *job)
{
    struct limit reached;
    return !pass->state->limited.count ||
           (!find_reached(pass, job, &reached) && limits_spare_bookings(pass, job, pass->now_ms));
}

static const char *part(struct pass *pass, int64_t rate, const char *what)
{
    return rate ? arena_printf(pass->arena, ", %s %s", show_decimal(rate, WHOLE_GPU).text, what)
                : "";
}

static const char *explain(struct pass *pass, const struct job *job)
{
    struct limit limit;
    const struct booking *booking =
        find_reached(pass, job, &limit) ? NULL : find_booking(pass, job, pass->now_ms, &limit);
    const char *rule = limit_describe(pass->state, limit, pass->arena);
    if (booking)
        return arena_printf(pass->arena,
                            "%s, and what booking %" PRId64 " needs of that is lent only to work "
                            "that can be stopped in time",
                            rule, booking->id);
    if (terms_rate(&job->terms) > limit.rate)
        return arena_printf(pass->arena, "%s, so it cannot start until that is raised", rule);
    struct limit_use use = use_of(pass, &limit);
    int64_t own = pass_tally(pass, job->account)->waiter == job ? terms_rate(&job->terms) : 0;
    return arena_printf(pass->arena, "%s, and has %s in use%s%s", rule,
                        show_decimal(use.staying, WHOLE_GPU).text,
                        part(pass, use.leaving, "stopping"),
                        part(pass, max_i64(use.promised - own, 0), "spoken for"));
}

static int compare_costs(const void *left, const void *right)
{
    const struct job *a = *(const struct job *const *)left, *b = *(const struct job *const *)right;
    if (terms_allocated(&a->terms) != terms_allocated(&b->terms))
        return terms_allocated(&a->terms) - terms_allocated(&b->terms);
    return COMPARE(b->attempt->turn, a->attempt->turn);
}

/* Returns how many there are, and adds to the crowd those that may be stopped, if there is one. */
static size_t gather_crowd(struct pass *pass, const struct account *account, struct crowd *crowd)
{
    const struct holdings *held = &account->holdings;
    size_t count = 0;
    if (held->unallocated + held->allocated == held->firm)
        return 0;
    for (size_t i = 0; i < account->children.count; i++)
        count += gather_crowd(pass, account->children.items[i], crowd);
    for (size_t i = 0; i < COUNT_OF(account->stoppable); i++)
        for (const struct job *job = account->stoppable[i]; job; job = job->next, count++)
            if (crowd && pass_may_stop(pass, job))
                crowd->jobs[crowd->count++] = job;
    return count;
}

static const struct crowd *crowd_of(struct pass *pass, struct tally *tally)
{
    if (tally->crowd)
        return tally->crowd;
    struct crowd *crowd = tally->crowd = ARENA_NEW(pass->arena, struct crowd, 1);
    crowd->jobs =
        ARENA_NEW(pass->arena, const struct job *, gather_crowd(pass, tally->account, NULL));
    gather_crowd(pass, tally->account, crowd);
    qsort(crowd->jobs, crowd->count, sizeof(const struct job *), compare_costs);
    return crowd;
}

/* A job in a booking is served first, so it would only take its place again. */
static bool may_displace(struct pass *pass, const struct job *waiter, const struct job *job)
{
    return !room_has_taken(room_of(&pass->rooms, job->attempt->members[0].node), job) &&
           (!waiter ||
            (!job->terms.booking && (waiter->terms.booking || !terms_allocated(&job->terms) ||
                                     outranks(pass, waiter, job) != NO_GROUND)));
}

static bool is_among(const struct job *job, const struct leavers *leavers, size_t count)
{
    while (count && leavers->jobs.items[count - 1] != job)
        count--;
    return count;
}

/* Adds jobs until `excess` is made up, none of which could be spared. False if they fall short. */
static bool choose_leavers(struct pass *pass, const struct limit *limit, const struct job *waiter,
                           int64_t excess, struct leavers *leavers)
{
    struct tally *tally = tally_of(pass, limit);
    size_t first = leavers->jobs.count;
    for (size_t i = 0; i < first; i++)
        if (account_is_within(leavers->jobs.items[i]->account, tally->account))
            excess -= terms_rate(&leavers->jobs.items[i]->terms);
    if (excess <= 0)
        return true;
    const struct crowd *crowd = crowd_of(pass, tally);
    for (size_t i = 0; excess > 0 && i < crowd->count; i++) {
        if (is_among(crowd->jobs[i], leavers, first) || !may_displace(pass, waiter, crowd->jobs[i]))
            continue;
        VECTOR_PUSH(&leavers->jobs, crowd->jobs[i]);
        excess -= terms_rate(&crowd->jobs[i]->terms);
    }
    for (size_t i = leavers->jobs.count; i-- > first;) {
        const struct job *job = leavers->jobs.items[i];
        if (excess + terms_rate(&job->terms) <= 0) {
            excess += terms_rate(&job->terms);
            leavers->jobs.items[i] = leavers->jobs.items[--leavers->jobs.count];
        }
    }
    return excess <= 0;
}

/* Stops them or not, and frees the list. */
static void settle(struct pass *pass, struct leavers *leavers, bool stop, const struct job *waiter)
{
    for (size_t i = 0; stop && i < leavers->jobs.count && !pass_is_full(pass); i++)
        pass_stop(pass, leavers->jobs.items[i], OUTCOME_PREEMPTED, waiter ? waiter->id : 0);
    free(leavers->jobs.items);
}

static bool would_have_room(struct pass *pass, const struct job *job, const struct leavers *leavers)
{
    const struct site *site = NULL;
    for (size_t i = 0; i < leavers->jobs.count; i++)
        rooms_take(&pass->rooms, leavers->jobs.items[i]);
    if (job->terms.booking)
        site = search_site(pass, job, REACH_EXPOSED, ground_in_booking);
    else if (!debug_lane_keeps_from(pass, job))
        site = search_site(pass, job, REACH_EXPOSED, ground_by_rank);
    if (site)
        search_abandon(pass, site);
    for (size_t i = leavers->jobs.count; i-- > 0;)
        rooms_give_back(&pass->rooms, leavers->jobs.items[i]);
    return site;
}

/* Whether a guarantee would hold the job, once the leavers had gone. */
static bool would_be_covered(struct pass *pass, const struct job *job,
                             const struct leavers *leavers)
{
    for (const struct account *owner = job->account; owner; owner = owner->parent) {
        if (!owner->guarantee)
            continue;
        int64_t held = guarantee_firm(pass->pool, owner) + owner->holdings.exposed +
                       pass_tally(pass, owner)->added_firm;
        for (size_t i = 0; i < leavers->jobs.count; i++) {
            const struct job *leaver = leavers->jobs.items[i];
            if (terms_allocated(&leaver->terms) && account_is_within(leaver->account, owner))
                held -= terms_rate(&leaver->terms);
        }
        if (held + terms_rate(&job->terms) <= owner->guarantee)
            return true;
    }
    return false;
}

/* Covered jobs are served first, so one would only take its place again. */
static bool would_come_back(struct pass *pass, const struct job *waiter,
                            const struct leavers *leavers)
{
    for (size_t i = 0; pass->rooms.keep && i < leavers->jobs.count; i++)
        if (terms_allocated(&leavers->jobs.items[i]->terms) &&
            would_be_covered(pass, leavers->jobs.items[i], leavers))
            return !would_be_covered(pass, waiter, leavers);
    return false;
}

/* What is freed is kept for the job by counting it, in each pass until the last leaver has gone. */
static void make_way(struct pass *pass, const struct job *job)
{
    struct tally *user = pass_tally(pass, job->account);
    if (!terms_allocated(&job->terms) || user->waiter ||
        !limits_spare_bookings(pass, job, pass->now_ms))
        return;
    struct limit limits[LIMITS_ON_PATH_MAX];
    struct leavers leavers = {0};
    bool enough = true;
    for (size_t i = 0, count = limits_over(pass->state, job->budget, pass->pool, limits);
         enough && i < count; i++) {
        struct limit_use use = use_of(pass, &limits[i]);
        enough = choose_leavers(
            pass, &limits[i], job,
            use.staying + use.promised + terms_rate(&job->terms) - limits[i].rate, &leavers);
    }
    enough = enough && (!leavers.jobs.count || (!would_come_back(pass, job, &leavers) &&
                                                would_have_room(pass, job, &leavers)));
    settle(pass, &leavers, enough, job);
    if (!enough) {
        /* For when standings could next give it grounds. */
        grounds_by_rank_exist(pass, job);
        return;
    }
    user->waiter = job;
    for (const struct account *account = job->account; account; account = account->parent)
        pass_tally(pass, account)->added += terms_rate(&job->terms);
}

const struct gate limit_gate = {"limit", admits, explain, make_way};

void limits_enforce(struct pass *pass)
{
    for (size_t i = pass->state->limited.count; i-- > 0;) {
        const struct budget *budget = pass->state->limited.items[i];
        struct limit limits[LIMITS_ON_PATH_MAX];
        size_t count = limits_over(pass->state, budget->id, pass->pool, limits);
        for (size_t j = 0; j < count && limits[j].budget == budget; j++) {
            struct leavers leavers = {0};
            choose_leavers(pass, &limits[j], NULL,
                           use_of(pass, &limits[j]).staying - limits[j].rate, &leavers);
            settle(pass, &leavers, true, NULL);
        }
    }
}

static bool touch_budget(const struct budget *budget, int64_t pool, int64_t *touched)
{
    for (; budget; budget = budget->parent) {
        if (pool_weight_get(budget->limits, budget->n_limits, EVERY_POOL) < 0)
            continue;
        if (touched[budget->id] && touched[budget->id] != pool)
            return false;
        touched[budget->id] = pool;
    }
    return true;
}

static bool touch(const struct state *state, int64_t job, int64_t pool, int64_t *touched)
{
    return touch_budget(state_budget(state, job_table_get(&state->jobs, job)->budget), pool,
                        touched);
}

/* They may move, and so need their limits sooner. They wait for no other pool. */
static void touch_bookings(const struct state *state, const struct pool *pool, int64_t *touched)
{
    for (size_t i = 0; i < pool->bookings.count; i++)
        if (!pool->bookings.items[i]->maintenance)
            touch_budget(state_budget(state, pool->bookings.items[i]->budget), pool->id, touched);
}

static bool touch_all(const struct state *state, const struct decision *decision, int64_t pool,
                      int64_t *touched)
{
    if (decision->type == COMMAND_BOOKINGS_TEND)
        touch_bookings(state, state_pool(state, pool), touched);
    if (decision->type == COMMAND_STOP)
        return touch(state, decision->body.stop.job, pool, touched);
    if (decision->type == COMMAND_PROMISE)
        return touch(state, decision->body.promise.job, pool, touched);
    if (decision->type != COMMAND_PLACE)
        return true;
    const struct place *place = &decision->body.place;
    for (size_t i = 0; i < place->n_victims; i++)
        if (!touch(state, place->victims[i].job, pool, touched))
            return false;
    return touch(state, place->job, pool, touched);
}

void limits_cut_plan(const struct state *state, struct plan *plan, int64_t pool, int64_t *touched,
                     int64_t now_ms)
{
    for (size_t i = 0; i < plan->decisions.count; i++)
        if (!touch_all(state, &plan->decisions.items[i], pool, touched)) {
            plan->decisions.count = i;
            plan->wake_ms = now_ms + 1;
        }
}
