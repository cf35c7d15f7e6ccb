#include "policy/debug_lane.h"

#include "core/account.h"
#include "policy/guarantees.h"

/* One node is kept for each of these, so a small pool keeps none. */
enum { NODES_PER_KEPT = 24, KEPT_MAX = 4 };

bool debug_lane_fits(const struct job *job)
{
    return terms_allocated(&job->terms) && !job->attempts && job->terms.nodes == 1 &&
           job->terms.min_runtime_ms <= DEBUG_MIN_RUNTIME_MAX_MS;
}

bool debug_lane_is_open(struct pass *pass, const struct job *job)
{
    return debug_lane_fits(job) &&
           pass_tally(pass, account_top(job->account))->debug + terms_rate(&job->terms) <=
               pass->rooms.largest * WHOLE_GPU;
}

int ground_by_debug_lane(struct pass *pass, const struct job *job, const struct room *room,
                         const struct job *victim)
{
    int ground = ground_by_rank(pass, job, room, victim);
    return ground == NO_GROUND && victim->terms.nodes == 1 && !guarantee_shields(pass, job, victim)
               ? GROUND_DEBUG
               : ground;
}

/* Thousandths of a GPU that waiting unallocated jobs of any one node ask for. */
static int64_t count_fillers(const struct account *account)
{
    int64_t milli_gpus = 0;
    for (const struct queue *queue = account->queues; queue; queue = queue->next)
        if (!terms_allocated(&queue->key.terms) && queue->key.terms.nodes == 1 &&
            !queue->key.terms.constraint && !queue->key.proxies)
            milli_gpus += queue->length * terms_rate(&queue->key.terms);
    for (size_t i = 0; i < account->children.count; i++)
        if (account->children.items[i]->waiting[0])
            milli_gpus += count_fillers(account->children.items[i]);
    return milli_gpus;
}

bool debug_lane_keeps_from(struct pass *pass, const struct job *job)
{
    const struct rooms *rooms = &pass->rooms;
    int64_t kept = min_i64((int64_t)rooms->count / NODES_PER_KEPT, KEPT_MAX);
    int64_t left = rooms->offering[REACH_UNALLOCATED][rooms->largest] - job->terms.nodes;
    if (left < 0 || left >= kept || job->pledge ||
        terms_rate(&job->terms) < rooms->largest * WHOLE_GPU ||
        job->terms.min_runtime_ms <= DEBUG_MIN_RUNTIME_MAX_MS ||
        is_under_served(pass, account_top(job->account)))
        return false;
    if (pass->fillers < 0)
        pass->fillers = count_fillers(pass->pool->root);
    if (pass->fillers < rooms->idle)
        return false;
    wake_when_window_slides(pass);
    return true;
}
