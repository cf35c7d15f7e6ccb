#include "policy/debug_lane.h"

#include "core/account.h"
#include "core/queue.h"
#include "policy/guarantees.h"

/* One node is kept for each of these, so a small pool keeps none. */
enum { NODES_PER_KEPT = 24, KEPT_MAX = 4 };

bool debug_lane_fits(const struct job *job)
{
    return terms_allocated(&job->terms) && !job->attempts && job->terms.nodes == 1 &&
           job->terms.min_runtime_ms <= DEBUG_MIN_RUNTIME_MAX_MS;
}

bool debug_lane_has_room(struct pass *pass, const struct account *top, int64_t rate)
{
    return pass_tally(pass, top)->debug + rate <= pass->rooms.largest * WHOLE_GPU;
}

bool debug_lane_is_open(struct pass *pass, const struct job *job)
{
    return debug_lane_fits(job) &&
           debug_lane_has_room(pass, account_top(job->account), terms_rate(&job->terms));
}

int ground_by_debug_lane(struct pass *pass, const struct job *job, const struct room *room,
                         const struct job *victim)
{
    int ground = ground_by_rank(pass, job, room, victim);
    return ground == NO_GROUND && victim->terms.nodes == 1 && !guarantee_shields(pass, job, victim)
               ? GROUND_DEBUG
               : ground;
}

/* The rate that waiting unallocated jobs of any one node ask for, counted up to `enough`. */
static int64_t count_fillers(const struct account *account, int64_t enough)
{
    int64_t rate = 0;
    for (size_t i = 0; rate < enough && i < account->lanes[0].count; i++) {
        const struct queue *queue = account->lanes[0].items[i].queue;
        if (queue->key.terms.nodes == 1 && !queue->key.terms.constraint && !queue->key.proxies)
            rate += queue->length * terms_rate(&queue->key.terms);
    }
    for (size_t i = 0; rate < enough && i < account->children.count; i++)
        if (account->children.items[i]->waiting[0])
            rate += count_fillers(account->children.items[i], enough - rate);
    return rate;
}

bool debug_lane_might_keep_from(struct pass *pass, const struct terms *terms)
{
    const struct rooms *rooms = &pass->rooms;
    int64_t kept = min_i64((int64_t)rooms->count / NODES_PER_KEPT, KEPT_MAX);
    int64_t left = rooms->offering[REACH_UNALLOCATED][rooms->largest] - terms->nodes;
    if (left < 0 || left >= kept || terms_rate(terms) < rooms->largest * WHOLE_GPU ||
        terms->min_runtime_ms <= DEBUG_MIN_RUNTIME_MAX_MS)
        return false;
    if (pass->fillers < rooms->idle && pass->fillers >= pass->fillers_sought) {
        pass->fillers_sought = rooms->idle;
        pass->fillers = count_fillers(pass->pool->root, rooms->idle);
    }
    return pass->fillers >= rooms->idle;
}

bool debug_lane_keeps_from(struct pass *pass, const struct job *job)
{
    if (job->pledge || !debug_lane_might_keep_from(pass, &job->terms) ||
        is_under_served(pass, account_top(job->account)))
        return false;
    wake_when_window_slides(pass);
    return true;
}
