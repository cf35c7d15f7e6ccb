#include "policy/sieve.h"

#include "core/account.h"
#include "core/form.h"
#include "policy/debug_lane.h"
#include "policy/guarantees.h"
#include "policy/keep.h"
#include "policy/limits.h"
#include "policy/openings.h"
#include "policy/promises.h"
#include "policy/rivals.h"
#include "policy/rulings.h"

enum { LANES_IN_A_LINE = 64 / sizeof(struct lane) };

/* A search that failed although the openings were enough. */
struct failure {
    uint32_t form;
    bool with_debug_lane;
    struct failure *next;
};

/* The openings of one outline, for the jobs that have no rivals below `side`. */
struct chances {
    const struct account *side, *owner;
    struct openings openings;
    bool are_enough; /* With the gentle ones, and but for CPUs and memory. */
    struct failure *failures;
    enum { UNKNOWN, NOWHERE, SOMEWHERE } at_worst; /* At the root: openings_exist. */
};

/* The order finishes with one subtree before the next, so a shape keeps only the latest chances at
 * each depth: for a job that is under no guarantee, and for one that is. */
struct memory {
    struct openings unguaranteed; /* The gentle ones, if there were no guarantees. */
    bool has_unguaranteed;
    struct chances *latest[BUDGET_DEPTH_MAX + 2][2];
};

struct sieve {
    struct shape **shapes; /* These two by number. */
    struct fit *fits;
    /* Users of one budget have the same rivals. Each budget in turn gets a new mark, which goes on
     * the forms that are of no use to it. */
    const struct account *budget;
    size_t stamp;
    int64_t wake_ms;
    struct leeway leeway; /* A job that waits at a limit takes some, with no decision. */
    uint32_t mark, *marks;
    struct rulings rulings;
    bool has_weighed_form; /* The last verdict took more than the outline. */
};

/* What holds for all of one user's allocated jobs. */
struct asker {
    struct pass *pass;
    const struct account *user, *owner, *top;
    bool has_woken;         /* The plan wakes by the time that usage next leaves the window. */
    int64_t least_priority; /* Of the user's own that are past their protection. */
    const struct rivals *rivals[BUDGET_DEPTH_MAX + 1]; /* By depth. */
    int64_t soon;                                      /* The most of theirs. */

    /* Only for admits_lane. */
    struct leeway leeway;
    bool is_due_promise;
    bool would_wake; /* Were standings different, it could stop others; so the plan must wake. */
};

/* What one job has against those. */
struct claim_on {
    const struct account *side; /* The deepest that outranks something, or the root. */
    int64_t rate;               /* Of the jobs that it outranks, at most. */
    bool is_imminent;           /* It will outrank more before the plan wakes. */
};

static struct sieve *sieve_of(struct pass *pass)
{
    if (!pass->sieve) {
        size_t forms = forms_numbered(pass->state);
        pass->sieve = ARENA_NEW(pass->arena, struct sieve, 1);
        pass->sieve->shapes = ARENA_NEW(pass->arena, struct shape *, forms);
        pass->sieve->fits = ARENA_NEW(pass->arena, struct fit, forms);
        pass->sieve->marks = ARENA_NEW(pass->arena, uint32_t, forms);
    }
    return pass->sieve;
}

static struct shape *learn_shape(struct pass *pass, const struct lane *lane)
{
    struct shape **shape = &sieve_of(pass)->shapes[lane->outline];
    if (!*shape)
        *shape = ARENA_NEW(pass->arena, struct shape, 1);
    const struct job *job = lane->queue->jobs;
    const struct terms *terms = &job->terms;
    pass->effort += EFFORT_ROOM;
    **shape = (struct shape){
        .rate = terms_rate(terms),
        .protection = terms_protection(terms),
        .is_in_reach = rooms_offering(&pass->rooms, terms, REACH_EXPOSED) >= terms->nodes,
        .is_gentle = rooms_offering(&pass->rooms, terms, REACH_UNALLOCATED) >= terms->nodes,
        .is_free = rooms_offering(&pass->rooms, terms, REACH_FREE) >= terms->nodes,
        .may_be_promised = promises_suit(pass, terms),
        .may_be_kept = debug_lane_might_keep_from(pass, terms),
        .may_debug = debug_lane_fits(job),
        .stamp = pass_stamp(pass),
    };
    return *shape;
}

static inline struct shape *shape_of(struct pass *pass, const struct lane *lane)
{
    struct shape *shape = pass->sieve ? pass->sieve->shapes[lane->outline] : NULL;
    return shape && shape->stamp == pass_stamp(pass) ? shape : learn_shape(pass, lane);
}

struct shape *sieve_shape(struct pass *pass, const struct lane *lane)
{
    return shape_of(pass, lane);
}

struct fit *sieve_fit(struct pass *pass, const struct lane *lane)
{
    struct fit *fit = &pass->sieve->fits[lane->form];
    if (fit->stamp != pass_stamp(pass))
        *fit = (struct fit){.stamp = pass_stamp(pass)};
    return fit;
}

bool sieve_applies(const struct pass *pass, const struct account *user)
{
    /* A promised job has rights that others of its form lack. */
    for (size_t i = 0; i < pass->pool->n_promised; i++)
        if (pass->pool->promised[i]->account == user)
            return false;
    return pass->failed == pass_stamp(pass) && !pass->plan->is_exhaustive;
}

static void ask(struct asker *asker, struct pass *pass, const struct account *user)
{
    const struct job *least = user->stoppable[true];
    asker->pass = pass;
    asker->user = user;
    asker->owner = pass->rooms.keep ? guarantee_owner(user) : NULL;
    asker->top = account_top(user);
    asker->least_priority = least ? least->terms.priority : INT64_MAX;
    asker->has_woken = wakes_when_window_slides(pass);
    asker->soon = 0;
    for (const struct account *side = user->parent; side->parent; side = side->parent) {
        asker->rivals[side->depth] = rivals_of(pass, side);
        asker->soon = max_i64(asker->soon, asker->rivals[side->depth]->soon);
    }
}

/* `rate` counts only those that are deeper than `depth`. */
static struct claim_on claim_of(const struct asker *asker, const struct lane *lane,
                                int64_t protection, int depth)
{
    const struct account *user = asker->user, *side = user->parent, *root = asker->top->parent;
    bool has_own = lane->priority > asker->least_priority;
    struct claim_on claim = {has_own ? user : root, has_own ? user->holdings.exposed : 0, false};
    for (; protection <= asker->soon && side != root; side = side->parent) {
        const struct rivals *rivals = asker->rivals[side->depth];
        for (size_t i = 0; protection <= rivals->soon && i < rivals->count; i++) {
            const struct rival *rival = &rivals->items[i];
            if (protection > rival->now) {
                claim.is_imminent |= protection <= rival->soon;
                continue;
            }
            claim.side = claim.side == root ? side : claim.side;
            claim.rate += side->depth > depth ? rival->account->holdings.exposed : 0;
        }
    }
    return claim;
}

/* Most jobs are kept out by other filters, and then one look will do for all owners. */
static struct openings find_gentle(struct pass *pass, const struct job *job, struct shape *shape)
{
    struct memory *memory = shape->memory;
    if (pass->rooms.keep && !memory->has_unguaranteed) {
        keep_choose(pass, KEEP_NOTHING);
        memory->unguaranteed = openings_gentle(pass, job, true);
        memory->has_unguaranteed = true;
        keep_choose(pass, KEEP_ALL);
    }
    return pass->rooms.keep && memory->unguaranteed.rooms < job->terms.nodes
               ? memory->unguaranteed
               : openings_gentle(pass, job, true);
}

static struct chances *chances_of(const struct asker *asker, const struct lane *lane,
                                  struct shape *shape, const struct account *side)
{
    struct pass *pass = asker->pass;
    if (!shape->memory)
        shape->memory = ARENA_NEW(pass->arena, struct memory, 1);
    struct chances **chances = &shape->memory->latest[side->depth][asker->owner != NULL];
    if (*chances && (*chances)->side == side && (*chances)->owner == asker->owner)
        return *chances;
    const struct job *job = lane->queue->jobs;
    int64_t gentle =
        side->parent ? chances_of(asker, lane, shape, pass->pool->root)->openings.rooms : 0;
    *chances = ARENA_NEW(pass->arena, struct chances, 1);
    **chances = (struct chances){side, asker->owner,
                                 .openings = side->parent ? openings_by_rank(pass, job)
                                                          : find_gentle(pass, job, shape)};
    (*chances)->are_enough = gentle + (*chances)->openings.rooms >= job->terms.nodes;
    return *chances;
}

static bool has_failed(const struct chances *chances, const struct lane *lane, bool with_debug_lane)
{
    const struct failure *failure = chances->failures;
    while (failure && (failure->form != lane->form || failure->with_debug_lane < with_debug_lane))
        failure = failure->next;
    return failure;
}

static bool has_chance(struct pass *pass, const struct lane *lane, const struct chances *gentle,
                       const struct chances *chances)
{
    if (!chances->are_enough)
        return false;
    pass->sieve->has_weighed_form = true;
    struct fit *fit = sieve_fit(pass, lane);
    if (fit->weighed != chances) {
        const struct terms *terms = &lane->queue->key.terms;
        int64_t rooms = openings_fitting(gentle->openings, terms) +
                        (chances == gentle ? 0 : openings_fitting(chances->openings, terms));
        fit->weighed = chances;
        fit->has_chance = rooms >= terms->nodes && !has_failed(chances, lane, false);
    }
    return fit->has_chance;
}

static bool may_debug(const struct asker *asker, const struct shape *shape)
{
    return shape->may_debug && debug_lane_has_room(asker->pass, asker->top, shape->rate);
}

static enum reach least_reach(const struct asker *asker, const struct lane *lane,
                              struct shape *shape, struct claim_on claim)
{
    const struct account *root = asker->top->parent;
    bool debugs = may_debug(asker, shape);
    bool outranks = claim.side != root;
    if (!shape->is_gentle && !outranks && !debugs)
        return REACH_COUNT;
    struct chances *gentle = chances_of(asker, lane, shape, root);
    if (shape->is_gentle && has_chance(asker->pass, lane, gentle, gentle))
        return REACH_FREE;
    if (!outranks && !debugs)
        return REACH_COUNT;
    if (gentle->at_worst == UNKNOWN)
        gentle->at_worst = openings_exist(asker->pass, lane->queue->jobs) ? SOMEWHERE : NOWHERE;
    if (gentle->at_worst == NOWHERE)
        return REACH_COUNT;
    struct chances *chances = chances_of(asker, lane, shape, claim.side);
    asker->pass->sieve->has_weighed_form |= debugs;
    return (debugs ? !has_failed(chances, lane, true)
                   : has_chance(asker->pass, lane, gentle, chances))
               ? REACH_EXPOSED
               : REACH_COUNT;
}

/* Whether it might have jobs stopped, or those that are stopping counted, for its limits. */
static bool might_make_way(const struct asker *asker, const struct lane *lane,
                           const struct shape *shape, const struct leeway *leeway)
{
    struct claim_on claim = claim_of(asker, lane, shape->protection, leeway->tightest->depth);
    return claim.is_imminent ||
           shape->rate <= leeway->soon + leeway->tightest->holdings.unallocated + claim.rate;
}

static bool might_place(const struct asker *asker, const struct lane *lane, struct shape *shape)
{
    struct claim_on claim = claim_of(asker, lane, shape->protection, 0);
    return claim.is_imminent || least_reach(asker, lane, shape, claim) != REACH_COUNT;
}

/* `cover` is the most that its guarantees would hold, or -1 for the offers of placement_try. */
static bool admits_lane(const struct asker *asker, const struct lane *lane, int64_t cover)
{
    struct pass *pass = asker->pass;
    struct shape *shape = shape_of(pass, lane);
    if (shape->rate > asker->leeway.now)
        return asker->would_wake || might_make_way(asker, lane, shape, &asker->leeway);
    if (cover >= 0)
        return shape->rate <= cover && shape->is_in_reach;
    if (shape->may_be_kept && !is_under_served(pass, asker->top))
        return !asker->has_woken;
    return (asker->is_due_promise && shape->may_be_promised) ||
           (shape->is_in_reach && (asker->would_wake || might_place(asker, lane, shape)));
}

static uint32_t mark_of(struct pass *pass, const struct account *budget, struct leeway leeway)
{
    struct sieve *sieve = sieve_of(pass);
    sieve->mark += sieve->budget != budget || sieve->stamp != pass_stamp(pass) ||
                   sieve->wake_ms != pass->plan->wake_ms || !leeways_equal(sieve->leeway, leeway);
    sieve->leeway = leeway;
    sieve->budget = budget;
    sieve->stamp = pass_stamp(pass);
    sieve->wake_ms = pass->plan->wake_ms;
    return sieve->mark;
}

/* `rulings` may be NULL. */
static bool admits_any_lane(const struct asker *asker, struct rulings *rulings, int64_t cover)
{
    struct pass *pass = asker->pass;
    const struct account *user = asker->user;
    /* The two kinds of offer share no marks. */
    uint32_t mark = 2 * mark_of(pass, user->parent, asker->leeway) + (cover < 0),
             *marks = pass->sieve->marks;
    const struct lane *lane = user->lanes[true].items, *end = lane + user->lanes[true].count;
    for (const struct lane *ahead = lane; ahead < end; ahead += LANES_IN_A_LINE)
        __builtin_prefetch(ahead);
    for (; lane < end; lane++) {
        bool is_like_others = lane->priority <= asker->least_priority;
        if (is_like_others &&
            ((rulings && rulings_cover_lane(rulings, lane)) || marks[lane->form] == mark))
            continue;
        pass->sieve->has_weighed_form = false;
        if (!lane->form || admits_lane(asker, lane, cover))
            return true;
        marks[lane->form] = mark;
        if (rulings && is_like_others)
            rulings_add(rulings, lane, shape_of(pass, lane)->protection,
                        !pass->sieve->has_weighed_form);
    }
    return false;
}

static bool admits(struct pass *pass, const struct account *user, int64_t cover)
{
    struct asker asker;
    asker.leeway = limits_leeway(pass, user);
    if (!cover && !asker.leeway.tightest)
        return false;
    if (asker.leeway.awaits_bookings)
        return true;
    ask(&asker, pass, user);
    asker.is_due_promise = promises_turn_is_open(pass, asker.top);
    asker.would_wake =
        !asker.has_woken && pass->pool->root->holdings.exposed != user->parent->holdings.exposed;
    if (cover >= 0 || pass->survey)
        return admits_any_lane(&asker, NULL, cover);
    struct rulings *rulings = &sieve_of(pass)->rulings;
    rulings_turn_to(rulings,
                    &(struct circumstances){pass_stamp(pass), pass->plan->wake_ms, asker.owner,
                                            asker.leeway, asker.is_due_promise, asker.would_wake},
                    user->parent, asker.rivals);
    return (user->summary.priority > asker.least_priority || !rulings_cover_user(rulings, user)) &&
           admits_any_lane(&asker, rulings, cover);
}

bool sieve_admits(struct pass *pass, const struct account *user)
{
    return admits(pass, user, -1);
}

bool sieve_admits_owner(struct pass *pass, const struct account *user)
{
    return admits(pass, user, guarantees_most_covered(pass, user));
}

/* NULL if the sieve has nothing to say of the job. */
static const struct lane *lane_of(const struct pass *pass, const struct job *job)
{
    return job->queue && job->queue->form && sieve_applies(pass, job->account)
               ? &job->account->lanes[true].items[job->queue->lane]
               : NULL;
}

enum reach sieve_least_reach(struct pass *pass, const struct job *job)
{
    const struct lane *lane = lane_of(pass, job);
    if (!lane)
        return REACH_FREE;
    struct shape *shape = sieve_shape(pass, lane);
    if (!shape->is_in_reach)
        return REACH_COUNT;
    struct asker asker;
    ask(&asker, pass, job->account);
    return least_reach(&asker, lane, shape, claim_of(&asker, lane, shape->protection, 0));
}

static void add_failure(struct pass *pass, struct chances *chances, const struct lane *lane,
                        bool with_debug_lane)
{
    struct failure *failure = ARENA_NEW(pass->arena, struct failure, 1);
    *failure = (struct failure){lane->form, with_debug_lane, chances->failures};
    chances->failures = failure;
    sieve_fit(pass, lane)->weighed = NULL;
}

void sieve_note_failure(struct pass *pass, const struct job *job, enum reach reach)
{
    const struct lane *lane = lane_of(pass, job);
    if (!lane)
        return;
    struct shape *shape = sieve_shape(pass, lane);
    struct asker asker;
    ask(&asker, pass, job->account);
    struct chances *gentle = chances_of(&asker, lane, shape, asker.top->parent);
    if (gentle->openings.is_partial)
        gentle->openings = openings_gentle(pass, job, false);
    if (has_chance(pass, lane, gentle, gentle))
        add_failure(pass, gentle, lane, false);
    const struct account *side = claim_of(&asker, lane, shape->protection, 0).side;
    /* A user's other priorities may find more to stop. */
    if (reach == REACH_EXPOSED && !side->user)
        add_failure(pass, chances_of(&asker, lane, shape, side), lane, may_debug(&asker, shape));
}
