#include "core/occupancy.h"

#include <string.h>

#include "core/account.h"
#include "core/meter.h"
#include "core/rate.h"

void occupancy_count(struct node *node, const struct member *member, int64_t sign)
{
    const struct job *job = member->job;
    struct resources share = resources_times(member->share, sign);
    if (!job->attempt->launch_ms) {
        node->pinned = resources_plus(node->pinned, share);
        return;
    }
    node->held = resources_plus(node->held, share);
    if (job->attempt->outcome)
        node->leaving = resources_plus(node->leaving, share);
    else if (!terms_allocated(&job->terms))
        node->unallocated += share_rate(share);
    else if (job->attempt->exposed)
        node->exposed += share_rate(share);
    for (size_t i = 0; i < member->n_devices; i++) {
        int64_t *use = &node->device_use[member->devices[i]];
        *use += share.milli_gpus / (int64_t)member->n_devices;
        ALLOT_ASSERT(*use >= 0 && *use <= WHOLE_GPU);
    }
}

/* Where the job's member is, or belongs, among the node's. */
static size_t position(const struct node *node, const struct job *job)
{
    size_t low = 0, high = node->members.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (node->members.items[middle]->job->id < job->id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void count_in_accounts(struct state *state, const struct job *job, int64_t sign)
{
    meter_count(state, job, sign);
    for (struct account *account = job->account; account; account = account->parent)
        holdings_count(&account->holdings, job, sign);
}

void occupancy_add(struct state *state, struct job *job)
{
    for (size_t rank = 0; rank < job->attempt->n_members; rank++) {
        struct member *member = &job->attempt->members[rank];
        struct node *node = state_node(state, member->node);
        size_t at = position(node, job), after = node->members.count - at;
        member->job = job;
        VECTOR_PUSH(&node->members, member);
        memmove(&node->members.items[at + 1], &node->members.items[at],
                after * sizeof(struct member *));
        node->members.items[at] = member;
        occupancy_count(node, member, 1);
    }
    count_in_accounts(state, job, 1);
}

void occupancy_remove(struct state *state, struct job *job)
{
    for (size_t rank = 0; rank < job->attempt->n_members; rank++) {
        struct member *member = &job->attempt->members[rank];
        struct node *node = state_node(state, member->node);
        size_t at = position(node, job);
        ALLOT_ASSERT(at < node->members.count && node->members.items[at] == member);
        size_t after = --node->members.count - at;
        memmove(&node->members.items[at], &node->members.items[at + 1],
                after * sizeof(struct member *));
        occupancy_count(node, member, -1);
    }
    count_in_accounts(state, job, -1);
}

void occupancy_choose_devices(const struct node *node, struct member *member)
{
    int64_t count = node->capacity.milli_gpus / WHOLE_GPU;
    int64_t each = min_i64(member->share.milli_gpus, WHOLE_GPU);
    member->n_devices = (size_t)divide_up(member->share.milli_gpus, WHOLE_GPU);
    member->devices = must_alloc(member->n_devices * sizeof *member->devices);
    for (size_t i = 0; i < member->n_devices; i++) {
        int64_t best = -1;
        for (int64_t device = i ? member->devices[i - 1] + 1 : 0; device < count; device++) {
            int64_t use = node->device_use[device];
            if (use + each <= WHOLE_GPU && (best < 0 || use > node->device_use[best]))
                best = device;
            if (use + each == WHOLE_GPU)
                break;
        }
        ALLOT_ASSERT(best >= 0);
        member->devices[i] = best;
    }
}
