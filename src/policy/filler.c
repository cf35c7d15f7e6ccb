#include "policy/filler.h"

#include "core/account.h"
#include "policy/consolidation.h"
#include "policy/gaps.h"
#include "policy/limits.h"
#include "policy/order.h"
#include "policy/placement.h"
#include "policy/scoring.h"
#include "policy/sieve.h"

enum { GPUS_PER_HEADROOM = 400 };

/* The GPUs, in thousandths, that small unallocated jobs leave idle, so that the next small
 * allocated job need not stop one that has only just started. None in a small pool. */
static int64_t filler_headroom(const struct pass *pass)
{
    return min_i64(pass->pool->rate / WHOLE_GPU / GPUS_PER_HEADROOM, pass->rooms.largest / 2) *
           WHOLE_GPU;
}

static bool leaves_headroom(const struct pass *pass, const struct job *job)
{
    int64_t headroom = filler_headroom(pass);
    int64_t rate = terms_rate(&job->terms), whole = pass->rooms.idle - pass->rooms.idle_in_gaps;
    return rate > headroom || whole - rate >= headroom ||
           (is_fraction(rate) && rate <= gaps_widest(&pass->rooms));
}

static bool take_free(struct pass *pass, const struct job *job)
{
    return leaves_headroom(pass, job) && placement_take_free(pass, job);
}

/* Small jobs are what fills the gaps, so they leave an empty node to a job that can fill it; but
 * not those of a top-level budget that holds less than a node, which keeps its turn, nor those that
 * would be left with an option that they like less. */
static bool spares_nodes(struct pass *pass, const struct job *job)
{
    const struct rooms *rooms = &pass->rooms;
    int64_t node = rooms->largest * WHOLE_GPU;
    return terms_rate(&job->terms) < node && !job->choice &&
           pass_tally(pass, account_top(job->account))->unallocated >= node &&
           rooms_offering(rooms, &job->terms, REACH_FREE) ==
               rooms->offering[REACH_FREE][rooms->largest];
}

static bool take_free_sparing_nodes(struct pass *pass, const struct job *job)
{
    return !spares_nodes(pass, job) && take_free(pass, job);
}

static bool displace(struct pass *pass, const struct job *job)
{
    return pass->rooms.idle > filler_headroom(pass) && consolidate(pass, job);
}

bool filler_find(struct pass *pass, const struct job *job)
{
    return take_free(pass, job) || displace(pass, job);
}

static bool might_take_free(struct pass *pass, const struct shape *shape, const struct lane *lane)
{
    if (!shape->is_free)
        return false;
    struct fit *fit = sieve_fit(pass, lane);
    if (fit->takes_free == FILLER_UNKNOWN) {
        const struct job *job = lane->queue->jobs;
        fit->takes_free = leaves_headroom(pass, job) && rooms_best_fit(&pass->rooms, job)
                              ? FILLER_FITS
                              : FILLER_FAILS;
    }
    return fit->takes_free == FILLER_FITS;
}

static bool might_take_sparing(struct pass *pass, const struct shape *shape,
                               const struct lane *lane)
{
    return might_take_free(pass, shape, lane) && !spares_nodes(pass, lane->queue->jobs);
}

static bool might_displace(struct pass *pass, const struct shape *shape, const struct lane *lane)
{
    if (!shape->is_gentle)
        return false;
    struct fit *fit = sieve_fit(pass, lane);
    if (fit->displaces == FILLER_UNKNOWN && consolidation_is_hopeless(pass, lane->queue->jobs))
        fit->displaces = FILLER_FAILS;
    return fit->displaces != FILLER_FAILS;
}

static bool sift(struct pass *pass, const struct account *user,
                 bool (*might)(struct pass *, const struct shape *, const struct lane *))
{
    int64_t leeway = limits_leeway(pass, user).now;
    const struct lane *lane = user->lanes[false].items, *end = lane + user->lanes[false].count;
    for (; lane < end; lane++) {
        struct shape *shape = lane->form ? sieve_shape(pass, lane) : NULL;
        if (!shape || (shape->rate <= leeway && might(pass, shape, lane)))
            return true;
    }
    return false;
}

static bool sift_sparing(struct pass *pass, const struct account *user)
{
    return sift(pass, user, might_take_sparing);
}

static bool sift_free(struct pass *pass, const struct account *user)
{
    return sift(pass, user, might_take_free);
}

static bool sift_displacing(struct pass *pass, const struct account *user)
{
    return sift(pass, user, might_displace);
}

void fill_idle_gpus(struct pass *pass)
{
    if (pass->rooms.idle <= filler_headroom(pass) && !pass->rooms.idle_in_gaps)
        return;
    /* A sweep that places anything is the last, since the queues still hold what it placed. The
     * pass that follows its decisions goes on. */
    size_t before = pass_stamp(pass);
    order_serve(pass, false, take_free_sparing_nodes, sift_sparing);
    if (pass_stamp(pass) == before)
        order_serve(pass, false, take_free, sift_free);
    if (pass_stamp(pass) == before && pass->rooms.idle > filler_headroom(pass))
        order_serve(pass, false, displace, sift_displacing);
}
