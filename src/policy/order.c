#include "policy/order.h"

#include "core/queue.h"
#include "core/standing.h"
#include "policy/gates.h"
#include "policy/heap.h"
#include "policy/options.h"
#include "policy/sieve.h"

enum { PREFETCHED_MAX = 16 };

/* What is left, in this pass, of one queue. */
struct rest {
    const struct job *first;
};

struct sweep {
    bool allocated;
    order_offer *offer;
    order_sift *sift;
};

static bool has_waited_longer(const struct tally *a, const struct tally *b)
{
    if (a->turn != b->turn)
        return a->turn < b->turn;
    return a->account->budget != b->account->budget ? a->account->budget < b->account->budget
                                                    : a->account->user < b->account->user;
}

static bool stands_lower(const void *left, const void *right)
{
    const struct tally *a = left, *b = right;
    int order = load_compare(a->load, a->account->weight, b->load, b->account->weight);
    return order ? order < 0 : has_waited_longer(a, b);
}

static bool holds_less(const void *left, const void *right)
{
    const struct tally *a = left, *b = right;
    return a->unallocated != b->unallocated ? a->unallocated < b->unallocated
                                            : has_waited_longer(a, b);
}

bool order_account_before(const struct tally *a, const struct tally *b, bool allocated)
{
    return allocated ? stands_lower(a, b) : holds_less(a, b);
}

bool order_job_before(const struct job *a, const struct job *b)
{
    if (a->terms.priority != b->terms.priority)
        return a->terms.priority > b->terms.priority;
    /* One that has had its protection waits for those of its owner's that have had none. */
    if (terms_allocated(&a->terms) && !a->attempts != !b->attempts)
        return !a->attempts;
    return a->id < b->id;
}

static bool rest_before(const void *a, const void *b)
{
    return order_job_before(((const struct rest *)a)->first, ((const struct rest *)b)->first);
}

static struct heap *gather_lanes(struct pass *pass, const struct account *user, bool allocated)
{
    size_t count = user->lanes[allocated].count;
    struct heap *heap = heap_new(pass->arena, count, rest_before);
    struct rest *rests = ARENA_NEW(pass->arena, struct rest, count);
    for (size_t i = 0; i < count; i++) {
        rests[i].first = user->lanes[allocated].items[i].queue->jobs;
        heap_push(heap, &rests[i]);
    }
    return heap;
}

/* A pass visits thousands, and would spend most of its time waiting for each in turn. */
static void prefetch_users(const struct account *budget, bool allocated)
{
    for (size_t i = 0; i < budget->children.count && i < PREFETCHED_MAX; i++) {
        const struct account *child = budget->children.items[i];
        __builtin_prefetch(&child->user);
        __builtin_prefetch(&child->parent);
        __builtin_prefetch(&child->waiting[allocated]);
        __builtin_prefetch(&child->lanes[allocated]);
        __builtin_prefetch(&child->stoppable[true]);
        __builtin_prefetch(&child->summary.special);
        __builtin_prefetch(&child->summary.priority);
    }
}

static struct heap *gather_children(struct pass *pass, const struct account *account,
                                    bool allocated)
{
    struct heap *heap =
        heap_new(pass->arena, account->children.count, allocated ? stands_lower : holds_less);
    for (size_t i = 0; i < account->children.count; i++)
        window_prefetch(&account->children.items[i]->usage);
    for (size_t i = 0; i < account->children.count; i++) {
        const struct account *child = account->children.items[i];
        if (!child->waiting[allocated] || (allocated && !child->weight))
            continue;
        struct tally *tally = pass_tally(pass, child);
        tally->heap = NULL;
        heap_push(heap, tally);
        prefetch_users(child, allocated);
    }
    return heap;
}

/* A job that finds no place takes its whole lane out of the pass, and blocks nothing else. */
static bool serve_user(struct pass *pass, struct heap *lanes, order_offer *offer)
{
    while (lanes->count) {
        struct rest *lane = lanes->items[0];
        const struct job *job = lane->first;
        bool kept = pass_has_kept(pass, job) || options_are_settled(pass, job);
        bool placed = !kept && (pass->survey  ? offer(pass, job)
                                : job->choice ? options_offer(pass, job, offer)
                                              : gates_pass(pass, job) && offer(pass, job));
        lane->first = kept || placed ? job->next : NULL;
        (lane->first ? heap_sink : heap_pop)(lanes);
        if (placed)
            return true;
        pass->failed = kept ? pass->failed : pass_stamp(pass);
    }
    return false;
}

static bool is_sifted_out(struct pass *pass, const struct account *user, const struct sweep *sweep)
{
    pass->effort += (int64_t)user->lanes[sweep->allocated].count / LANES_PER_EFFORT;
    return sweep->sift && sieve_applies(pass, user) && !sweep->sift(pass, user);
}

/* Their order matters only if one of them can get something. */
static bool are_users_sifted_out(struct pass *pass, const struct account *budget,
                                 const struct sweep *sweep)
{
    for (size_t i = 0; i < budget->children.count && i < PREFETCHED_MAX; i++) {
        const struct account *child = budget->children.items[i];
        if (!sweep->allocated)
            __builtin_prefetch(child->lanes[false].items);
        if (child->stoppable[true])
            __builtin_prefetch(&child->stoppable[true]->terms.priority);
    }
    for (size_t i = 0; i < budget->children.count; i++) {
        const struct account *child = budget->children.items[i];
        if (child->waiting[sweep->allocated] && !(child->user && is_sifted_out(pass, child, sweep)))
            return false;
    }
    return true;
}

static bool stops_after(struct pass *pass, int64_t effort)
{
    struct plan *plan = pass->plan;
    return plan->is_cut_short |=
           pass->effort > effort && plan->decisions.count && !pass->survey && !plan->is_exhaustive;
}

/* Places one job under the account, or returns false when no more can be. */
static bool serve(struct pass *pass, struct tally *tally, const struct sweep *sweep)
{
    const struct account *account = tally->account;
    if (!tally->heap &&
        (account->user ? is_sifted_out : are_users_sifted_out)(pass, account, sweep))
        return false;
    if (!tally->heap)
        tally->heap =
            (account->user ? gather_lanes : gather_children)(pass, account, sweep->allocated);
    if (account->user)
        return serve_user(pass, tally->heap, sweep->offer);
    for (; tally->heap->count && !stops_after(pass, PASS_EFFORT_MAX); heap_pop(tally->heap))
        if (serve(pass, tally->heap->items[0], sweep)) {
            heap_sink(tally->heap);
            return true;
        }
    return false;
}

void order_serve(struct pass *pass, bool allocated, order_offer *offer, order_sift *sift)
{
    if (!pass->pool->root->waiting[allocated])
        return;
    struct tally *root = pass_tally(pass, pass->pool->root);
    root->heap = NULL;
    while (!pass_is_full(pass) && (allocated || pass->rooms.idle) &&
           serve(pass, root, &(struct sweep){allocated, offer, sift}))
        stops_after(pass, PASS_EFFORT_ENOUGH);
}
