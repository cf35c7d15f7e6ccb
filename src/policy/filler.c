#include "policy/filler.h"

#include "core/account.h"
#include "policy/consolidation.h"
#include "policy/gaps.h"
#include "policy/order.h"
#include "policy/placement.h"

enum { GPUS_PER_HEADROOM = 400 };

int64_t filler_headroom(const struct pass *pass)
{
    return min_i64(pass->pool->rate / WHOLE_GPU / GPUS_PER_HEADROOM, pass->rooms.largest / 2) *
           WHOLE_GPU;
}

static bool take_free(struct pass *pass, const struct job *job)
{
    int64_t headroom = filler_headroom(pass);
    int64_t rate = terms_rate(&job->terms), whole = pass->rooms.idle - pass->rooms.idle_in_gaps;
    if (rate <= headroom && whole - rate < headroom &&
        !(is_fraction(rate) && rate <= gaps_widest(&pass->rooms)))
        return false;
    return placement_take_free(pass, job);
}

/* Small jobs are what fills the gaps, so they leave an empty node to a job that can fill it; but
 * not those of a top-level budget that holds less than a node, which keeps its turn, nor those that
 * would be left with an option that they like less. */
static bool take_free_sparing_nodes(struct pass *pass, const struct job *job)
{
    const struct rooms *rooms = &pass->rooms;
    int64_t node = rooms->largest * WHOLE_GPU;
    if (terms_rate(&job->terms) < node && !job->choice &&
        pass_tally(pass, account_top(job->account))->unallocated >= node &&
        rooms_offering(rooms, &job->terms, REACH_FREE) ==
            rooms->offering[REACH_FREE][rooms->largest])
        return false;
    return take_free(pass, job);
}

static bool displace(struct pass *pass, const struct job *job)
{
    return pass->rooms.idle > filler_headroom(pass) && consolidate(pass, job);
}

bool filler_find(struct pass *pass, const struct job *job)
{
    return take_free(pass, job) || displace(pass, job);
}

void fill_idle_gpus(struct pass *pass)
{
    static order_offer *const sweeps[] = {take_free_sparing_nodes, take_free, displace};
    /* A sweep that places anything is the last, since the queues still hold what it placed. The
     * pass that follows its decisions goes on. */
    size_t before = pass->plan->decisions.count;
    for (size_t i = 0; i < COUNT_OF(sweeps) && pass->plan->decisions.count == before; i++)
        order_serve(pass, false, sweeps[i]);
}
