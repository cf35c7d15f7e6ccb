#include "policy/inquiry.h"

#include "core/account.h"
#include "core/job.h"
#include "core/promise.h"
#include "core/queue.h"
#include "core/standing.h"
#include "policy/bookings.h"
#include "policy/constraints.h"
#include "policy/debug_lane.h"
#include "policy/domains.h"
#include "policy/filler.h"
#include "policy/gaps.h"
#include "policy/guarantees.h"
#include "policy/order.h"
#include "policy/placement.h"
#include "policy/scoring.h"

/* Counting further would hold the leader up, and tell nobody anything. */
enum { OWN_AHEAD_COUNTED_MAX = 100000 };

struct job *inquiry_stand_in(struct pass *pass, const struct job *job)
{
    struct job *copy = arena_copy(pass->arena, job, sizeof *job);
    copy->account = account_find_user(pass->state, job->pool, job->budget, job->user);
    if (!copy->account) {
        struct account *parent =
            state_budget(pass->state, job->budget)->accounts.items[job->pool - 1];
        copy->account = ARENA_NEW(pass->arena, struct account, 1);
        *copy->account = (struct account){job->pool,
                                          job->budget,
                                          job->user,
                                          .index = pass->state->accounts.count,
                                          .depth = parent->depth + 1,
                                          .parent = parent,
                                          .weight = WEIGHT_ONE};
    }
    return copy;
}

static const struct decision *decision_about(const struct pass *pass, int64_t job,
                                             enum command_type type)
{
    for (size_t i = 0; i < pass->plan->decisions.count; i++) {
        const struct decision *decision = &pass->plan->decisions.items[i];
        if (decision->type == type &&
            (type == COMMAND_PLACE ? decision->body.place.job : decision->body.promise.job) == job)
            return decision;
    }
    return NULL;
}

static bool offer_place(struct pass *pass, const struct job *job)
{
    if (gate_against(pass, job))
        return false;
    if (job->terms.booking)
        return booking_find_room(pass, job);
    if (!terms_allocated(&job->terms))
        return filler_find(pass, job);
    return account_has_share(job->account) &&
           (guarantees_place(pass, job) ||
            (!debug_lane_keeps_from(pass, job) && placement_find(pass, job)));
}

static int64_t standing_with(struct pass *pass, const struct account *account, int64_t more)
{
    return standing_of_load(account, pass->pool, pass->now_ms,
                            pass_tally(pass, account)->load + more);
}

static void count_own_ahead(const struct job *job, struct finding *finding)
{
    bool allocated = terms_allocated(&job->terms);
    for (size_t i = 0; i < job->account->lanes[allocated].count; i++) {
        const struct queue *queue = job->account->lanes[allocated].items[i].queue;
        if (order_job_before(queue->jobs->prev, job)) {
            finding->own_ahead += queue->length;
            continue;
        }
        for (const struct job *other = queue->jobs;
             finding->own_ahead < OWN_AHEAD_COUNTED_MAX && order_job_before(other, job);
             other = other->next)
            finding->own_ahead++;
    }
    finding->ahead += finding->own_ahead;
}

static void find_who_is_ahead(struct pass *pass, const struct job *job, struct finding *finding)
{
    bool allocated = terms_allocated(&job->terms);
    count_own_ahead(job, finding);
    for (const struct account *side = job->account; side->parent; side = side->parent) {
        const struct tally *own = pass_tally(pass, side), *first = own;
        for (size_t i = 0; i < side->parent->children.count; i++) {
            const struct account *other = side->parent->children.items[i];
            if (other == side || !other->waiting[allocated] ||
                !order_account_before(pass_tally(pass, other), own, allocated))
                continue;
            finding->ahead += other->waiting[allocated];
            if (order_account_before(pass_tally(pass, other), first, allocated))
                first = pass_tally(pass, other);
        }
        if (first != own) {
            finding->leader = first->account;
            finding->leader_side = side;
            finding->leader_standing = standing_with(pass, first->account, 0);
            finding->leader_side_standing = standing_with(pass, side, 0);
        }
    }
}

static void find_holder(struct pass *pass, const struct job *job, struct finding *finding)
{
    int64_t protection = terms_rate(&job->terms) * job->terms.min_runtime_ms;
    double closest = 0;
    for (const struct account *side = job->account->parent; side->parent; side = side->parent)
        for (size_t i = 0; i < side->parent->children.count; i++) {
            const struct account *other = side->parent->children.items[i];
            if (other == side || !other->holdings.exposed ||
                !time_to_outrank_ms(pass, &job->terms, side, other, 0))
                continue;
            int64_t theirs = standing_with(pass, other, 0),
                    ours = standing_with(pass, side, protection);
            double ratio = (double)theirs / (double)max_i64(ours, 1);
            if (finding->holder && ratio <= closest)
                continue;
            closest = ratio;
            finding->holder = other;
            finding->holder_side = side;
            finding->holder_standing = theirs;
            finding->holder_side_standing = ours;
        }
}

/* How many of the marked rooms it could have together. */
static int64_t count_together(struct pass *pass, const struct job *job, const bool *marked,
                              int64_t count, struct finding *finding)
{
    int64_t together = domains_most(&pass->rooms, job, marked);
    if (count >= job->terms.nodes && together < job->terms.nodes)
        finding->filter = &constraint_filter;
    return together;
}

/* How many rooms could offer the job its GPUs, and no filter keeps it out of. */
static int64_t count_allowed(struct pass *pass, const struct job *job, enum reach reach,
                             struct finding *finding)
{
    bool *allowed = ARENA_NEW(pass->arena, bool, pass->rooms.count);
    int64_t count = 0;
    for (size_t i = 0; i < pass->rooms.count; i++) {
        const struct room *room = &pass->rooms.all[i];
        if (!room->open || room_offer(room, reach) * job->terms.nodes < terms_rate(&job->terms))
            continue;
        const struct filter *filter = room_filter(&pass->rooms, room, job, pass->now_ms);
        allowed[i] = !filter;
        count += !filter;
        /* One that will let it in says more about its wait than one that never will. */
        if (filter && (!finding->filter || !room_barrier(&pass->rooms, room, job))) {
            finding->filter = filter;
            finding->filtered = room;
        }
    }
    return count_together(pass, job, allowed, count, finding);
}

/* A shared GPU counts for what its tenants hold. */
static void count_holdings(const struct room *room, struct finding *finding)
{
    finding->exposed += room->exposed;
    finding->unallocated += room->unallocated;
    finding->protected += room_size(room) - resources_rate(room->soon, room->unit) -
                          room->unallocated - room->exposed;
    for (size_t i = 0; i < room->sharing.count; i++) {
        const struct shared_gpu *gpu = &room->sharing.gpus[i];
        int64_t protected = shared_gpu_load(gpu, TENURE_EXPOSED),
                exposed = gpu->parts[TENURE_EXPOSED];
        finding->protected += protected ? protected - WHOLE_GPU : 0;
        finding->exposed += exposed && !protected ? exposed - WHOLE_GPU : exposed;
        int64_t unallocated = gpu->parts[TENURE_UNALLOCATED];
        finding->unallocated +=
            unallocated && !protected && !exposed ? unallocated - WHOLE_GPU : unallocated;
    }
}

/* Whether the job would have its GPUs now, if what is idle on a node could be put together. */
static bool is_idle_in_pieces(const struct pass *pass, const struct job *job)
{
    int64_t count = 0;
    for (size_t i = 0; pass->rooms.idle_in_gaps && i < pass->rooms.count; i++) {
        const struct room *room = &pass->rooms.all[i];
        int64_t idle = max_i64(room->now.milli_gpus, 0);
        for (size_t j = 0; j < room->sharing.count; j++)
            idle += shared_gpu_gap(&room->sharing.gpus[j], TENURES);
        count += room->open && idle * job->terms.nodes >= job->terms.milli_gpus;
    }
    return count >= job->terms.nodes &&
           rooms_offering(&pass->rooms, &job->terms, REACH_FREE) < job->terms.nodes;
}

static void survey_pool(struct pass *pass, const struct job *job, struct finding *finding)
{
    bool *usable = ARENA_NEW(pass->arena, bool, pass->rooms.count);
    int64_t barred = 0;
    finding->idle = pass->rooms.idle;
    finding->idle_in_gaps = pass->rooms.idle_in_gaps;
    finding->widest_gap = gaps_widest(&pass->rooms);
    for (size_t i = 0; i < pass->rooms.count; i++) {
        const struct room *room = &pass->rooms.all[i];
        struct resources capacity = room->node->capacity;
        if (!room->open && !room->node->maintenances)
            continue;
        if (resources_fit(terms_share(&job->terms, capacity, 0), capacity)) {
            const struct filter *barrier = room_barrier(&pass->rooms, room, job);
            usable[i] = !barrier;
            *(barrier ? &barred : &finding->usable_nodes) += 1;
            finding->filter = barrier ? barrier : finding->filter;
            finding->filtered = barrier ? room : finding->filtered;
        }
        if (room->open)
            count_holdings(room, finding);
    }
    if (finding->usable_nodes >= job->terms.nodes ||
        finding->usable_nodes + barred < job->terms.nodes)
        finding->filter = NULL;
    finding->usable_nodes = count_together(pass, job, usable, finding->usable_nodes, finding);
}

/* As rooms_offering, and exact for a part of a core too. */
static int64_t count_offering(const struct pass *pass, const struct terms *terms, enum reach reach)
{
    int64_t count = 0;
    for (size_t i = 0; i < pass->rooms.count; i++) {
        const struct room *room = &pass->rooms.all[i];
        count += room->open && room_offer(room, reach) * terms->nodes >= terms_rate(terms);
    }
    return count;
}

static enum cause find_cause(struct pass *pass, const struct job *job, struct finding *finding)
{
    const struct terms *terms = &job->terms;
    bool allocated = terms_allocated(terms);
    enum reach reach = allocated ? REACH_EXPOSED : REACH_FREE;
    if (finding->promised_ms)
        return CAUSE_PROMISED;
    if (allocated && !account_has_share(job->account))
        return CAUSE_NO_SHARE;
    if (finding->usable_nodes < terms->nodes)
        return CAUSE_NODES;
    if (allocated && debug_lane_keeps_from(pass, job))
        return CAUSE_KEPT;
    if (count_offering(pass, terms, reach) < terms->nodes)
        return is_idle_in_pieces(pass, job) ? CAUSE_SHARED
               : allocated                  ? CAUSE_PROTECTION
                                            : CAUSE_NO_IDLE;
    if (count_allowed(pass, job, reach, finding) < terms->nodes ||
        (allocated && count_offering(pass, terms, REACH_UNALLOCATED) >= terms->nodes &&
         count_allowed(pass, job, REACH_UNALLOCATED, finding) < terms->nodes))
        return CAUSE_FILTERED;
    if (!allocated)
        return rooms_best_fit(&pass->rooms, job) ? CAUSE_KEPT : CAUSE_RESOURCES;
    return count_offering(pass, terms, REACH_UNALLOCATED) < terms->nodes ? CAUSE_STANDING
                                                                         : CAUSE_RESOURCES;
}

static bool try_remedy(struct pass *pass, const struct job *job, enum remedy remedy,
                       struct terms terms, struct finding *finding)
{
    /* As a new job, since that is how its owner would make the change. */
    struct job *changed = inquiry_stand_in(pass, job);
    changed->terms = terms;
    changed->attempts = 0;
    changed->pledge = NULL;
    changed->principal = NULL;
    if (!offer_place(pass, changed))
        return false;
    finding->remedy = remedy;
    finding->remedy_terms = terms;
    return true;
}

/* The first that works spoils the pass, so this comes last. */
static void find_remedy(struct pass *pass, const struct job *job, struct finding *finding)
{
    struct terms terms = job->terms;
    for (size_t i = 0; i < pass->rooms.count; i++)
        if (pass->rooms.all[i].promised == job)
            room_promise(&pass->rooms, &pass->rooms.all[i], NULL, 0);
    for (int64_t ms = terms.min_runtime_ms; ms > DEBUG_MIN_RUNTIME_MAX_MS; terms = job->terms) {
        terms.min_runtime_ms = ms =
            max_i64(ms / 2 / MINUTE_MS * MINUTE_MS, DEBUG_MIN_RUNTIME_MAX_MS);
        if (try_remedy(pass, job, REMEDY_SHORTER, terms, finding))
            return;
    }
    terms.min_runtime_ms = terms_allocated(&terms) ? 0 : DEBUG_MIN_RUNTIME_MAX_MS;
    terms.grace_ms = min_i64(terms.grace_ms, UNALLOCATED_GRACE_MAX_MS);
    if (try_remedy(pass, job, terms.min_runtime_ms ? REMEDY_ALLOCATED : REMEDY_SHORTER, terms,
                   finding))
        return;
    terms = job->terms;
    terms.priority = min_i64(terms.priority + 1, PRIORITY_MAX);
    if (try_remedy(pass, job, REMEDY_PRIORITY, terms, finding))
        return;
    terms = job->terms;
    terms.constraint = 0;
    if (job->terms.constraint && try_remedy(pass, job, REMEDY_ANYWHERE, terms, finding))
        return;
    for (terms = job->terms; terms.milli_gpus > WHOLE_GPU;) {
        terms.milli_gpus = terms.milli_gpus / WHOLE_GPU / 2 * WHOLE_GPU;
        terms.nodes = divide_up(terms.milli_gpus, max_i64(pass->rooms.largest, 1) * WHOLE_GPU);
        if (try_remedy(pass, job, REMEDY_SMALLER, terms, finding))
            return;
    }
    for (terms = job->terms; terms_count_cores(&terms) && terms.milli_cpus > THOUSAND;) {
        terms.milli_cpus = max_i64(terms.milli_cpus / THOUSAND / 2, 1) * THOUSAND;
        if (try_remedy(pass, job, REMEDY_SMALLER, terms, finding))
            return;
    }
    terms = job->terms;
    terms.milli_gpus = finding->widest_gap;
    if (job->terms.milli_gpus <= WHOLE_GPU && terms.milli_gpus < job->terms.milli_gpus &&
        terms.milli_gpus >= FRACTION_MIN && !terms.gpu_memory_mib)
        try_remedy(pass, job, REMEDY_SMALLER, terms, finding);
}

static void find_promise(struct pass *pass, const struct job *job, struct finding *finding)
{
    finding->promise = PROMISE_TOO_SMALL;
    if (!terms_allocated(&job->terms) || job->terms.booking || !account_has_share(job->account) ||
        debug_lane_keeps_from(pass, job))
        return;
    if (!decision_about(pass, job->id, COMMAND_PROMISE))
        finding->promise = promises_offer(pass, job);
    const struct decision *made = decision_about(pass, job->id, COMMAND_PROMISE);
    if (made && made->body.promise.option == job->option)
        finding->promised_ms = promise_start_ms(pass->state, made->body.promise.due_ms);
}

struct finding policy_inquire(struct plan *plan, const struct state *state,
                              const struct outlook *outlook, const struct job *job)
{
    struct pass pass;
    pass_init(&pass, plan, state, state_pool(state, job->pool), outlook);
    pass_run(&pass);
    if (!job->queue)
        job = inquiry_stand_in(&pass, job);
    if (decision_about(&pass, job->id, COMMAND_PLACE) || offer_place(&pass, job))
        return (struct finding){.cause = CAUSE_FITS,
                                .place =
                                    &decision_about(&pass, job->id, COMMAND_PLACE)->body.place};

    struct finding finding = {.promised_ms = job->pledge ? job->pledge->start_ms : 0};
    finding.gate = gate_against(&pass, job);
    if (finding.gate) {
        finding.cause = CAUSE_GATE;
        finding.gate_reason = finding.gate->explain(&pass, job);
        find_remedy(&pass, job, &finding);
        return finding;
    }
    survey_pool(&pass, job, &finding);
    finding.forecast = forecast_start(&pass, job);
    find_promise(&pass, job, &finding);
    finding.cause = find_cause(&pass, job, &finding);
    find_who_is_ahead(&pass, job, &finding);
    if (finding.cause == CAUSE_STANDING)
        find_holder(&pass, job, &finding);
    find_remedy(&pass, job, &finding);
    return finding;
}
